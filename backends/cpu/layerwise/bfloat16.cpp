// The GEMM of `fast_math`: both factors are rounded to bfloat16, and the sums are float32. Highway
// 1.0 has neither AMX nor AVX-512's bfloat16 instructions, so this file uses intrinsics.

#include "backends/cpu/layerwise/gemm.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#include <immintrin.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/layerwise/sliding.h"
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

using Bfloat16 = std::uint16_t;
using Sums = float[strip_width][strip_width];

// 32 rows of the left factor, and a strip of the right one. Their depth is in runs, each of `steps`
// tiles. Each step also prefetches some cache lines.
struct Strips {
  const Bfloat16* left = nullptr;
  std::size_t row_stride = tile_depth, half_stride = side * tile_depth,
              step_stride = 2 * half_stride;
  std::span<const std::size_t> runs = one_run;  // Where each starts, from `left`.
  const float* right = nullptr;
  std::size_t right_run_stride = 0;
  std::size_t steps = 0, rows = 0;
  std::size_t ahead = 0, ahead_lines = 0;  // In words from the right factor's tile.

  static constexpr std::size_t one_run[] = {0};
};

// Calls `visit(left, right)` with the first of each step's two tiles.
template <class Visit>
CONVOY_BFLOAT16 inline void for_each_step(const Strips& strips, const Visit& visit) {
  for (std::size_t run = 0; run < strips.runs.size(); ++run) {
    const Bfloat16* left = strips.left + strips.runs[run];
    const float* right = strips.right + run * strips.right_run_stride;
    for (std::size_t step = 0; step < strips.steps; ++step) {
      visit(left, right);
      for (std::size_t line = 0; line < strips.ahead_lines; ++line)
        __builtin_prefetch(right + strips.ahead + line * side, 0, 2);
      left += strips.step_stride;
      right += 2 * tile_words;
    }
  }
}

#ifdef __linux__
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
    const std::size_t row_bytes = strips.row_stride * sizeof(Bfloat16);
    for_each_step(strips, [&](const Bfloat16* left, const float* right) CONVOY_BFLOAT16 {
      _tile_loadd(4, left, row_bytes);
      _tile_loadd(6, right, 64);
      _tile_dpbf16ps(0, 4, 6);
      _tile_loadd(7, right + tile_words, 64);
      _tile_dpbf16ps(1, 4, 7);
      if (strips.rows <= side) return;
      _tile_loadd(5, left + strips.half_stride, row_bytes);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
    });
    _tile_stored(0, &sums[0][0], sizeof sums[0]);
    _tile_stored(1, &sums[0][side], sizeof sums[0]);
    _tile_stored(2, &sums[side][0], sizeof sums[0]);
    _tile_stored(3, &sums[side][side], sizeof sums[0]);
  }
};
#endif

struct DotProducts {
  CONVOY_BFLOAT16 static void multiply(Strips strips, Sums& sums) {
    constexpr std::size_t rows = 8;
    for (std::size_t top = 0; top < strips.rows; top += rows) {
      __m512 totals[rows][2] = {};
      const std::size_t offset = top / side * strips.half_stride + top % side * strips.row_stride;
      for_each_step(strips, [&](const Bfloat16* left, const float* right) CONVOY_BFLOAT16 {
        for (std::size_t pair = 0; pair < side; ++pair) {
          const auto first = (__m512bh)_mm512_load_ps(right + pair * side);
          const auto second = (__m512bh)_mm512_load_ps(right + pair * side + tile_words);
#pragma GCC unroll 8
          for (std::size_t row = 0; row < rows; ++row) {
            std::int32_t word = 0;
            std::memcpy(&word, left + offset + row * strips.row_stride + 2 * pair, sizeof word);
            const auto value = (__m512bh)_mm512_set1_epi32(word);
            totals[row][0] = _mm512_dpbf16_ps(totals[row][0], value, first);
            totals[row][1] = _mm512_dpbf16_ps(totals[row][1], value, second);
          }
        }
      });
      strips.ahead_lines = 0;
#pragma GCC unroll 8
      for (std::size_t row = 0; row < rows; ++row) {
        _mm512_store_ps(&sums[top + row][0], totals[row][0]);
        _mm512_store_ps(&sums[top + row][side], totals[row][1]);
      }
    }
  }
};

// `gemm` has the bias, addend and ReLU for this block of the depth.
CONVOY_BFLOAT16 void store_sums(const Gemm& gemm, const float (*sums)[strip_width], Range rows,
                                std::size_t left) {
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

Range columns_of(Range strips, const Gemm& gemm) {
  return {std::min(strips.begin * strip_width, gemm.columns),
          std::min(strips.end * strip_width, gemm.columns)};
}

// Each of so many passes over a strip fetches its share of the next.
void fetch_next_strip(Strips& strips, std::size_t depth, std::size_t passes) {
  strips.ahead = strip_words(depth);
  strips.ahead_lines = divide_up(2 * side, passes);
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
      Strips strips{.left = reinterpret_cast<const Bfloat16*>(left),
                    .steps = divide_up(depth, tile_depth)};
      if (prepacked) {
        strips.right = gemm.packed_right + strip * strip_words(gemm.depth) + strip_words(k);
        if (strip + 1 < own.end) fetch_next_strip(strips, gemm.depth, row_strips);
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
        strips.left += 2 * words;
        strips.ahead += strips.ahead_lines * side;
      }
    }
  }
  return columns_of(own, gemm);
}

// A convolution's input in bfloat16, with its padding. Rows that are a stride apart lie together,
// so the windows of successive outputs are evenly spaced, even from one row to the next. The
// "positions" past the end of each row are computed and dropped.
struct PaddedImage {
  PaddedImage(const engine::Window& source, std::size_t most_rows)
      : window(source),
        positions(window.columns.output + (window.columns.window - 1) / window.columns.stride),
        position_stride(std::size_t{1} * window.columns.stride * window.input_channels),
        line(positions * position_stride),
        plane((most_rows + (window.rows.window - 1) / window.rows.stride) * line),
        size(round_up(std::min(window.rows.stride, window.rows.window) * plane + tile_depth,
                      tile_depth)) {}

  std::size_t offset_of(std::size_t y) const {
    return y % window.rows.stride * plane + y / window.rows.stride * line;
  }

  // `image` has the first of the input's rows under these output rows of one sample.
  CONVOY_BFLOAT16 void fill(const float* image, int first_row, int rows, Bfloat16* result) const {
    const std::size_t row_size = std::size_t{1} * window.columns.input * window.input_channels;
    const std::size_t before = std::size_t{1} * window.columns.pad_before * window.input_channels;
    const std::size_t count = std::min(row_size, line - before);
    const int top = window.rows.origin(first_row);
    const int end =
        std::min(window.rows.origin(first_row + rows - 1) + window.rows.window, window.rows.input);
    std::fill_n(result, size, 0);
    for (int y = std::max(top, 0); y < end; ++y, image += row_size) {
      if ((y - top) % window.rows.stride >= window.rows.window) continue;
      Bfloat16* row = result + offset_of(y - top) + before;
      for (std::size_t at = 0; at < count; at += tile_depth) {
        const __mmask16 low = first_lanes(count, at);
        const __mmask16 high = first_lanes(count, at + side);
        _mm512_mask_storeu_epi16(
            row + at, low | __mmask32{high} << side,
            (__m512i)_mm512_cvtne2ps_pbh(_mm512_maskz_loadu_ps(high, image + at + side),
                                         _mm512_maskz_loadu_ps(low, image + at)));
      }
    }
  }

  const engine::Window& window;
  const std::size_t positions, position_stride, line, plane, size;
};

template <class Unit>
Range convolve_bfloat16(const Gemm& gemm, const engine::Window& window, Range rows,
                        Buffer<float>& room) {
  [[maybe_unused]] const Unit unit;
  const std::size_t height = window.rows.output;
  const std::size_t width = window.columns.output;
  const std::size_t first_sample = rows.begin / height;
  const std::size_t samples = divide_up(rows.end, height) - first_sample;
  const PaddedImage padded(window, std::min(rows.size(), height));
  const std::size_t values =
      samples * padded.size + round_up(strip_width * padded.position_stride, tile_depth);
  const std::size_t taps = window.rows.window;
  auto* const images = reinterpret_cast<Bfloat16*>(room.reserve(values / 2 + 2 * taps));
  auto* const runs = reinterpret_cast<std::size_t*>(images + values);
  for (std::size_t tap = 0; tap < taps; ++tap) runs[tap] = padded.offset_of(tap);
  const std::size_t top = rows_under(window.rows, rows).begin;
  for_each_sample(rows, height, [&](std::size_t sample, Range piece) {
    const std::size_t skipped = rows_under(window.rows, piece).begin - top;
    padded.fill(gemm.left.values + skipped * window.columns.input * window.input_channels,
                static_cast<int>(piece.begin % height), static_cast<int>(piece.size()),
                images + (sample - first_sample) * padded.size);
  });

  const std::size_t depth = gemm.depth / taps;
  const Range own = gemm.part.of({0, divide_up(gemm.columns, strip_width)});
  for (std::size_t strip = own.begin; strip < own.end; ++strip) {
    Strips strips{nullptr,
                  padded.position_stride,
                  side * padded.position_stride,
                  tile_depth,
                  {runs, taps},
                  gemm.packed_right + strip * strip_words(depth),
                  bfloat16_packed_size(depth, gemm.columns),
                  divide_up(depth, tile_depth)};
    if (strip + 1 < own.end)
      fetch_next_strip(strips, depth, divide_up(rows.size() * padded.positions, strip_width));
    for_each_sample(rows, height, [&](std::size_t sample, Range piece) {
      const std::size_t end = (piece.size() - 1) * padded.positions + width;
      for (std::size_t first = 0; first < end; first += strip_width) {
        alignas(64) Sums sums;
        strips.left =
            images + (sample - first_sample) * padded.size + first * padded.position_stride;
        strips.rows = std::min(strip_width, end - first);
        Unit::multiply(strips, sums);
        strips.ahead += strips.ahead_lines * side;
        for (std::size_t y = first / padded.positions; y * padded.positions < first + strips.rows;
             ++y) {
          const std::size_t start = y * padded.positions;
          const std::size_t begin = std::max(start, first);
          const std::size_t stop = std::max(std::min(start + width, first + strips.rows), begin);
          const std::size_t pixel = (piece.begin - rows.begin + y) * width;
          store_sums(gemm, sums + (begin - first), {pixel + begin - start, pixel + stop - start},
                     strip * strip_width);
        }
      }
    });
  }
  return columns_of(own, gemm);
}

template <class Unit>
constexpr GemmKernels kernels_on(const char* name, bool beats_winograd) {
  return {name,          beats_winograd,          bfloat16_packed_size,
          pack_bfloat16, multiply_bfloat16<Unit>, convolve_bfloat16<Unit>};
}

GemmKernels best_kernels() {
#ifdef __linux__
  // Linux gives a process AMX's registers only when it asks. CONVOY_SIMD rules them out.
  unsigned a = 0, b = 0, c = 0, features = 0;
  constexpr unsigned amx_bfloat16 = 1U << 22;
  constexpr int request_permission = 0x1023, tile_data = 18;
  if (std::getenv("CONVOY_SIMD") == nullptr &&
      __get_cpuid_count(7, 0, &a, &b, &c, &features) != 0 && (features & amx_bfloat16) != 0 &&
      syscall(SYS_arch_prctl, request_permission, tile_data) == 0) {
    return kernels_on<Amx>("AMX bfloat16", true);
  }
#endif
  return kernels_on<DotProducts>("bfloat16", false);
}

}  // namespace

const GemmKernels* bfloat16_gemm() {
  if (instruction_set() != InstructionSet::avx512 || !__builtin_cpu_supports("avx512bf16"))
    return nullptr;
  static const GemmKernels table = best_kernels();
  return &table;
}

}  // namespace convoy::cpu::layerwise
// NOLINTEND(portability-simd-intrinsics)

#else

const convoy::cpu::layerwise::GemmKernels* convoy::cpu::layerwise::bfloat16_gemm() {
  return nullptr;
}

#endif
