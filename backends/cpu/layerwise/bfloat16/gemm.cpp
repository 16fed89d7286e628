#include "backends/cpu/layerwise/bfloat16/tiles.h"

#ifdef CONVOY_BFLOAT16
#include "backends/cpu/processor.h"

// NOLINTBEGIN(portability-simd-intrinsics)
namespace convoy::cpu::layerwise::bfloat16 {
namespace {

// `source` has a row for each of the tile's rows or columns, and as much of it as exists is
// `count` x `depth`. Its rows are multiplied by any `scale`, which needs a row stride of 1.
CONVOY_BFLOAT16 inline void pack_tile(Matrix source, std::size_t count, std::size_t depth,
                                      const float* scale, bool is_left, float* tile) {
  __m512 words[side];
  const bool along_depth = source.column_stride == 1 && scale == nullptr;
  if (along_depth) {
    const __mmask16 first = first_lanes(depth, 0);
    const __mmask16 second = first_lanes(depth, side);
#pragma GCC unroll 16
    for (std::size_t row = 0; row < side; ++row) {
      const float* values = source.values + row * source.row_stride;
      words[row] = row >= count
                       ? _mm512_setzero_ps()
                       : (__m512)_mm512_cvtne2ps_pbh(_mm512_maskz_loadu_ps(second, values + side),
                                                     _mm512_maskz_loadu_ps(first, values));
    }
  } else {
    const __mmask16 mask = first_lanes(count, 0);
    const __m512 factors =
        scale != nullptr ? _mm512_maskz_loadu_ps(mask, scale) : _mm512_set1_ps(1);
#pragma GCC unroll 16
    for (std::size_t pair = 0; pair < side; ++pair) {
      const float* values = source.values + 2 * pair * source.column_stride;
      __m512 even = _mm512_maskz_loadu_ps(2 * pair < depth ? mask : 0, values);
      __m512 odd =
          _mm512_maskz_loadu_ps(2 * pair + 1 < depth ? mask : 0, values + source.column_stride);
      if (scale != nullptr) {
        even = _mm512_mul_ps(even, factors);
        odd = _mm512_mul_ps(odd, factors);
      }
      words[pair] = pair_up(even, odd);
    }
  }
  if (along_depth != is_left) transpose(words);
#pragma GCC unroll 16
  for (std::size_t row = 0; row < side; ++row) _mm512_store_ps(tile + row * side, words[row]);
}

// Packs some of the `strips` of a factor, with zeros beyond its edges.
CONVOY_BFLOAT16 void pack_strips(Matrix source, std::size_t count, std::size_t depth,
                                 const float* scale, bool is_left, Range strips, float* packed) {
  const std::size_t steps = divide_up(depth, tile_depth);
  const std::size_t halves = 2 * strips.size();
  // In the order in which the source lies in memory.
  const bool depth_first = source.column_stride == 1;
  for (std::size_t outer = 0; outer < (depth_first ? halves : steps); ++outer) {
    for (std::size_t inner = 0; inner < (depth_first ? steps : halves); ++inner) {
      const std::size_t half = depth_first ? outer : inner;
      const std::size_t step = depth_first ? inner : outer;
      const std::size_t first = std::min((2 * strips.begin + half) * side, count);
      pack_tile(source.from(first, step * tile_depth), count - first, depth - step * tile_depth,
                scale != nullptr ? scale + first : nullptr, is_left,
                packed + ((half / 2 * steps + step) * 2 + half % 2) * tile_words);
    }
  }
}

std::size_t packed_size(std::size_t depth, std::size_t columns) {
  return divide_up(columns, strip_width) * strip_words(depth);
}

void pack(Matrix right, std::size_t depth, std::size_t columns, const float* scale, Part part,
          float* packed) {
  const Range strips = part.of({0, divide_up(columns, strip_width)});
  pack_strips(right.transposed(), columns, depth, scale, false, strips,
              packed + strips.begin * strip_words(depth));
}

Range multiply(const Gemm& gemm, Buffer<float>& room, Upcoming& upcoming) {
  const bool prepacked = gemm.packed_right != nullptr;
  const std::size_t block_depth = std::min<std::size_t>(prepacked ? 1152 : 256, gemm.depth);
  const std::size_t block_strips = prepacked ? 0 : 16;
  const std::size_t row_strips = divide_up(gemm.rows, strip_width);
  float* const left = room.reserve((row_strips + block_strips) * strip_words(block_depth));
  float* const fresh = left + row_strips * strip_words(block_depth);
  const Range own = gemm.part.of({0, divide_up(gemm.columns, strip_width)});
  Multiplier multiply_strips(upcoming,
                             row_strips * divide_up(gemm.depth, block_depth) * own.size());
  for (std::size_t k = 0; k < gemm.depth; k += block_depth) {
    const std::size_t depth = std::min(block_depth, gemm.depth - k);
    const std::size_t words = strip_words(depth);
    Gemm block = gemm;
    if (k > 0) block.bias = nullptr;
    if (k > 0) block.addend = gemm.result;
    block.relu = gemm.relu && k + depth == gemm.depth;
    pack_strips(gemm.left.from(0, k), gemm.rows, depth, nullptr, true, {0, row_strips}, left);
    for (std::size_t strip = own.begin; strip < own.end; ++strip) {
      Strips strips{.left = reinterpret_cast<const Bfloat16*>(left),
                    .steps = divide_up(depth, tile_depth)};
      if (prepacked) {
        strips.right = gemm.packed_right + strip * strip_words(gemm.depth) + strip_words(k);
        if (strip + 1 < own.end) strips.fetch_next_strip(gemm.depth, row_strips);
      } else {
        const std::size_t index = (strip - own.begin) % block_strips;
        if (index == 0) {
          pack_strips(gemm.right.from(k, 0).transposed(), gemm.columns, depth, nullptr, false,
                      {strip, std::min(strip + block_strips, own.end)}, fresh);
        }
        strips.right = fresh + index * words;
      }
      for (std::size_t top = 0; top < gemm.rows; top += strip_width) {
        alignas(64) Sums sums;
        strips.rows = std::min(strip_width, gemm.rows - top);
        multiply_strips(strips, sums);
        store_sums(block, sums, {top, top + strips.rows}, strip * strip_width);
        strips.left += 2 * words;
        strips.ahead += strips.ahead_lines * side;
      }
    }
  }
  return columns_of(own, gemm);
}

}  // namespace
}  // namespace convoy::cpu::layerwise::bfloat16
// NOLINTEND(portability-simd-intrinsics)
#endif

namespace convoy::cpu::layerwise {

const GemmKernels* bfloat16_gemm() {
#ifdef CONVOY_BFLOAT16
  using namespace bfloat16;
  if (instruction_set() == InstructionSet::avx512 && __builtin_cpu_supports("avx512bf16")) {
    const bool amx = Multiplier::has_amx();
    static const GemmKernels table{
        amx ? "AMX bfloat16" : "bfloat16", amx, packed_size, pack, multiply, convolve, correlate};
    return &table;
  }
#endif
  return nullptr;
}

}  // namespace convoy::cpu::layerwise
