// The GEMM of `fast_math`: both factors are rounded to bfloat16, and the sums are float32. Highway
// 1.0 has neither AMX nor AVX-512's bfloat16 instructions, so this file uses intrinsics.

#include "backends/cpu/layerwise/gemm.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#include <immintrin.h>

#include <cstdint>
#include <cstdlib>

#include "backends/cpu/processor.h"

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

#define CONVOY_BFLOAT16 __attribute__((target("avx512f,avx512bw,avx512bf16,amx-tile,amx-bf16")))
#ifndef __clang__
// GCC 12's own intrinsics start from an undefined vector, and it then warns of that.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

// NOLINTBEGIN(portability-simd-intrinsics)
namespace convoy::cpu::layerwise {
namespace {

// A tile is 16 x 16 words, each with two neighbours in depth: [row][pair] of the left factor, and
// [pair][column] of the right one. A "strip" is the tiles of 32 rows or columns, through the depth.
constexpr std::size_t side = 16;
constexpr std::size_t tile_depth = 2 * side;
constexpr std::size_t tile_words = side * side;
constexpr std::size_t strip_width = 2 * side;

std::size_t strip_words(std::size_t depth) {
  return 2 * tile_words * divide_up(depth, tile_depth);
}

__mmask16 first_lanes(std::size_t end, std::size_t begin) {
  return end >= begin + side ? 0xFFFF : end > begin ? (1U << (end - begin)) - 1 : 0;
}

CONVOY_BFLOAT16 inline void transpose(__m512 (&rows)[side]) {
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  // Interleaving the halves four times transposes the square.
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    __m512 next[side];
#pragma GCC unroll 8
    for (std::size_t row = 0; row < side / 2; ++row) {
      next[2 * row] = _mm512_permutex2var_ps(rows[row], low, rows[row + side / 2]);
      next[2 * row + 1] = _mm512_permutex2var_ps(rows[row], high, rows[row + side / 2]);
    }
#pragma GCC unroll 16
    for (std::size_t row = 0; row < side; ++row) rows[row] = next[row];
  }
}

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
    const __m512i lane = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m512i pairs = _mm512_add_epi32(_mm512_mullo_epi32(lane, _mm512_set1_epi32(0x10001)),
                                           _mm512_set1_epi32(16 << 16));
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
      words[pair] =
          (__m512)_mm512_permutexvar_epi16(pairs, (__m512i)_mm512_cvtne2ps_pbh(odd, even));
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

using Sums = float[strip_width][strip_width];

// Two strips to multiply. Each step of the depth also prefetches some cache lines.
struct Strips {
  const float *left, *right;
  std::size_t steps, rows;
  const float* ahead;
  std::size_t ahead_lines;
};

CONVOY_BFLOAT16 inline void fetch_ahead(Strips& strips) {
  for (std::size_t line = 0; line < strips.ahead_lines; ++line, strips.ahead += side)
    __builtin_prefetch(strips.ahead, 0, 2);
}

struct Amx {
  CONVOY_BFLOAT16 Amx() {
    struct alignas(64) Configuration {
      std::uint8_t palette[16] = {1};
      std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Configuration configuration;
    _tile_loadconfig(&configuration);
  }
  Amx(const Amx&) = delete;
  Amx& operator=(const Amx&) = delete;
  CONVOY_BFLOAT16 ~Amx() { _tile_release(); }

  CONVOY_BFLOAT16 static void multiply(Strips strips, Sums& sums) {
    asm volatile("" ::: "memory");  // GCC does not know that a tile's load reads memory.
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (std::size_t first = 0; first < strips.steps * 2 * tile_words; first += 2 * tile_words) {
      _tile_loadd(4, strips.left + first, 64);
      _tile_loadd(6, strips.right + first, 64);
      _tile_dpbf16ps(0, 4, 6);
      _tile_loadd(7, strips.right + first + tile_words, 64);
      _tile_dpbf16ps(1, 4, 7);
      if (strips.rows > side) {
        _tile_loadd(5, strips.left + first + tile_words, 64);
        _tile_dpbf16ps(2, 5, 6);
        _tile_dpbf16ps(3, 5, 7);
      }
      fetch_ahead(strips);
    }
    _tile_stored(0, &sums[0][0], sizeof sums[0]);
    _tile_stored(1, &sums[0][side], sizeof sums[0]);
    _tile_stored(2, &sums[side][0], sizeof sums[0]);
    _tile_stored(3, &sums[side][side], sizeof sums[0]);
  }
};

struct DotProducts {
  CONVOY_BFLOAT16 static void multiply(Strips strips, Sums& sums) {
    constexpr std::size_t rows = 8;
    for (std::size_t top = 0; top < strips.rows; top += rows) {
      __m512 totals[rows][2] = {};
      const float* left = strips.left + top * side;
      const float* right = strips.right;
      for (std::size_t step = 0; step < strips.steps; ++step) {
        for (std::size_t pair = 0; pair < side; ++pair, ++left, right += side) {
          const auto first = (__m512bh)_mm512_load_ps(right);
          const auto second = (__m512bh)_mm512_load_ps(right + tile_words);
#pragma GCC unroll 8
          for (std::size_t row = 0; row < rows; ++row) {
            const auto value = (__m512bh)_mm512_set1_ps(left[row * side]);
            totals[row][0] = _mm512_dpbf16_ps(totals[row][0], value, first);
            totals[row][1] = _mm512_dpbf16_ps(totals[row][1], value, second);
          }
        }
        left += 2 * tile_words - side;
        right += tile_words;
        if (top == 0) fetch_ahead(strips);
      }
#pragma GCC unroll 8
      for (std::size_t row = 0; row < rows; ++row) {
        _mm512_store_ps(&sums[top + row][0], totals[row][0]);
        _mm512_store_ps(&sums[top + row][side], totals[row][1]);
      }
    }
  }
};

// `gemm` has the bias, addend and ReLU for this block of the depth.
CONVOY_BFLOAT16 void store_sums(const Gemm& gemm, const Sums& sums, Range rows, std::size_t left) {
  const float* const addend = gemm.addend;
  float* const result = gemm.result;
  const std::size_t stride = gemm.result_stride;
  const bool relu = gemm.relu;
  const __m512 zero = _mm512_setzero_ps();
  for (std::size_t column = left; column < std::min(left + strip_width, gemm.columns);
       column += side) {
    const __mmask16 mask = first_lanes(gemm.columns, column);
    const __m512 bias =
        gemm.bias != nullptr ? _mm512_maskz_loadu_ps(mask, gemm.bias + column) : zero;
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const std::size_t place = row * stride + column;
      __m512 value = _mm512_add_ps(_mm512_load_ps(&sums[row - rows.begin][column - left]), bias);
      if (addend != nullptr)
        value = _mm512_add_ps(value, _mm512_maskz_loadu_ps(mask, addend + place));
      // With a NaN, this instruction gives its second operand.
      _mm512_mask_storeu_ps(result + place, mask, relu ? _mm512_max_ps(zero, value) : value);
    }
  }
}

std::size_t bfloat16_packed_size(std::size_t depth, std::size_t columns) {
  return divide_up(columns, strip_width) * strip_words(depth);
}

void pack_bfloat16(Matrix right, std::size_t depth, std::size_t columns, const float* scale,
                   Part part, float* packed) {
  const Range strips = part.of({0, divide_up(columns, strip_width)});
  pack_strips(right.transposed(), columns, depth, scale, false, strips,
              packed + strips.begin * strip_words(depth));
}

template <class Unit>
Range multiply_bfloat16(const Gemm& gemm, Buffer<float>& room, Upcoming& upcoming) {
  [[maybe_unused]] const Unit unit;
  const bool prepacked = gemm.packed_right != nullptr;
  const std::size_t block_depth = std::min<std::size_t>(prepacked ? 1152 : 256, gemm.depth);
  const std::size_t block_strips = prepacked ? 0 : 16;
  const std::size_t row_strips = divide_up(gemm.rows, strip_width);
  float* const left = room.reserve((row_strips + block_strips) * strip_words(block_depth));
  float* const fresh = left + row_strips * strip_words(block_depth);
  const Range own = gemm.part.of({0, divide_up(gemm.columns, strip_width)});
  const std::size_t piece = round_up(
      upcoming.size() / (row_strips * divide_up(gemm.depth, block_depth) * own.size() + 1), side);
  for (std::size_t k = 0; k < gemm.depth; k += block_depth) {
    const std::size_t depth = std::min(block_depth, gemm.depth - k);
    const std::size_t words = strip_words(depth);
    Gemm block = gemm;
    if (k > 0) block.bias = nullptr;
    if (k > 0) block.addend = gemm.result;
    block.relu = gemm.relu && k + depth == gemm.depth;
    pack_strips(gemm.left.from(0, k), gemm.rows, depth, nullptr, true, {0, row_strips}, left);
    for (std::size_t strip = own.begin; strip < own.end; ++strip) {
      Strips strips{left, nullptr, divide_up(depth, tile_depth), 0, nullptr, 0};
      if (prepacked) {
        strips.right = gemm.packed_right + strip * strip_words(gemm.depth) + strip_words(k);
        strips.ahead = strips.right + (strip + 1 < own.end ? strip_words(gemm.depth) : 0);
        strips.ahead_lines = 2 * side / row_strips;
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
        Unit::multiply(strips, sums);
        const Ahead ahead = upcoming.take(piece);
        for (std::size_t index = 0; index < ahead.count; index += side)
          __builtin_prefetch(ahead.values + index, 0, 2);
        store_sums(block, sums, {top, top + strips.rows}, strip * strip_width);
        strips.left += words;
        strips.ahead += strips.steps * strips.ahead_lines * side;
      }
    }
  }
  return {std::min(own.begin * strip_width, gemm.columns),
          std::min(own.end * strip_width, gemm.columns)};
}

// Linux gives a process AMX's registers only when it asks. CONVOY_SIMD rules them out.
bool may_use_amx() {
#ifdef __linux__
  unsigned a = 0, b = 0, c = 0, features = 0;
  constexpr unsigned amx_bfloat16 = 1U << 22;
  constexpr int request_permission = 0x1023, tile_data = 18;
  return std::getenv("CONVOY_SIMD") == nullptr &&
         __get_cpuid_count(7, 0, &a, &b, &c, &features) != 0 && (features & amx_bfloat16) != 0 &&
         syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

}  // namespace

const GemmKernels* bfloat16_gemm() {
  if (instruction_set() != InstructionSet::avx512 || !__builtin_cpu_supports("avx512bf16"))
    return nullptr;
  static const GemmKernels table = may_use_amx()
                                       ? GemmKernels{"AMX bfloat16", true, bfloat16_packed_size,
                                                     pack_bfloat16, multiply_bfloat16<Amx>}
                                       : GemmKernels{"bfloat16", false, bfloat16_packed_size,
                                                     pack_bfloat16, multiply_bfloat16<DotProducts>};
  return &table;
}

}  // namespace convoy::cpu::layerwise
// NOLINTEND(portability-simd-intrinsics)

#else

const convoy::cpu::layerwise::GemmKernels* convoy::cpu::layerwise::bfloat16_gemm() {
  return nullptr;
}

#endif
