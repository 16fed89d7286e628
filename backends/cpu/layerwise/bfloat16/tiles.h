#pragma once

// The kernels of `fast_math`: both factors are rounded to bfloat16, and the sums are float32.
// Highway 1.0 has neither AMX nor AVX-512's bfloat16 instructions, so they use intrinsics.

#include "backends/cpu/layerwise/gemm.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

#include <cstdint>
#include <span>

#define CONVOY_BFLOAT16 __attribute__((target("avx512f,avx512bw,avx512bf16,amx-tile,amx-bf16")))
#ifndef __clang__
// GCC 12's own intrinsics start from an undefined vector, and it then warns of that.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

// NOLINTBEGIN(portability-simd-intrinsics)
namespace convoy::cpu::layerwise::bfloat16 {

// A tile is 16 x 16 words, each with two neighbours in depth: [row][pair] of the left factor, and
// [pair][column] of the right one. A "strip" is the tiles of 32 rows or columns, through the depth.
inline constexpr std::size_t side = 16;
inline constexpr std::size_t tile_depth = 2 * side;
inline constexpr std::size_t tile_words = side * side;
inline constexpr std::size_t strip_width = 2 * side;

inline std::size_t strip_words(std::size_t depth) {
  return 2 * tile_words * divide_up(depth, tile_depth);
}

inline __mmask16 first_lanes(std::size_t end, std::size_t begin) {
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

/// Rounds two vectors, and makes a word of each lane's two values.
CONVOY_BFLOAT16 inline __m512 pair_up(__m512 first, __m512 second) {
  const __m512i lane = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const __m512i order = _mm512_add_epi32(_mm512_mullo_epi32(lane, _mm512_set1_epi32(0x10001)),
                                         _mm512_set1_epi32(16 << 16));
  return (__m512)_mm512_permutexvar_epi16(order, (__m512i)_mm512_cvtne2ps_pbh(second, first));
}

using Bfloat16 = std::uint16_t;
using Sums = float[strip_width][strip_width];

/// 32 rows of the left factor, and a strip of the right one. Their depth is in runs, each of
/// `steps` tiles. The strides start as those of packed strips.
struct Strips {
  /// Makes each of so many passes over this strip prefetch its share of the next one.
  void fetch_next_strip(std::size_t depth, std::size_t passes) {
    ahead = strip_words(depth);
    ahead_lines = divide_up(2 * side, passes);
  }

  const Bfloat16* left = nullptr;
  std::size_t row_stride = tile_depth, half_stride = side * tile_depth,
              step_stride = 2 * half_stride;
  std::span<const std::size_t> runs = one_run;  ///< Where each starts, from `left`.
  const float* right = nullptr;
  std::size_t right_run_stride = 0;
  std::size_t steps = 0, rows = 0;
  std::size_t right_half_stride = tile_words, right_step_stride = 2 * tile_words;
  std::size_t ahead = 0, ahead_lines = 0;  ///< In words from the right factor's tile.

  static constexpr std::size_t one_run[] = {0};
};

/// Multiplies strips, on AMX if it can, and holds AMX's registers while it lives.
class Multiplier {
 public:
  static bool has_amx();

  /// It will prefetch what is `upcoming`, over so many calls.
  Multiplier(Upcoming& upcoming, std::size_t calls);
  Multiplier(const Multiplier&) = delete;
  Multiplier& operator=(const Multiplier&) = delete;
  ~Multiplier();

  void operator()(const Strips& strips, Sums& sums);

 private:
  Upcoming& upcoming_;
  const std::size_t piece_;
};

/// Writes some `rows` of the result from column `left` on, with the GEMM's bias, addend and ReLU.
CONVOY_BFLOAT16 void store_sums(const Gemm& gemm, const float (*sums)[strip_width], Range rows,
                                std::size_t left);

inline Range columns_of(Range strips, const Gemm& gemm) {
  return {std::min(strips.begin * strip_width, gemm.columns),
          std::min(strips.end * strip_width, gemm.columns)};
}

Range convolve(const Gemm& gemm, const Convolution& convolution, Buffer<float>& room,
               Upcoming& upcoming);
void correlate(const Correlation& correlation, Buffer<float>& room, Upcoming& upcoming);

}  // namespace convoy::cpu::layerwise::bfloat16
// NOLINTEND(portability-simd-intrinsics)
#endif
