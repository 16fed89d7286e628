#include "backends/cpu/layerwise/bfloat16/tiles.h"

#ifdef CONVOY_BFLOAT16
#include <cpuid.h>

#include <cstdlib>
#include <cstring>

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

// NOLINTBEGIN(portability-simd-intrinsics)
namespace convoy::cpu::layerwise::bfloat16 {
namespace {

// Calls `visit(left, right)` with the first of each step's two tiles, and prefetches between them.
template <class Visit>
CONVOY_BFLOAT16 inline void for_each_step(const Strips& strips, Ahead ahead, const Visit& visit) {
  const std::size_t piece = divide_up(ahead.count, strips.runs.size() * strips.steps);
  std::size_t fetched = 0;
  std::size_t due = 0;
  for (std::size_t run = 0; run < strips.runs.size(); ++run) {
    const Bfloat16* left = strips.left + strips.runs[run];
    const float* right = strips.right + run * strips.right_run_stride;
    for (std::size_t step = 0; step < strips.steps; ++step) {
      visit(left, right);
      for (std::size_t line = 0; line < strips.ahead_lines; ++line)
        __builtin_prefetch(right + strips.ahead + line * side, 0, 2);
      for (due = std::min(due + piece, ahead.count); fetched < due; fetched += side)
        __builtin_prefetch(ahead.values + fetched, 0, 2);
      left += strips.step_stride;
      right += strips.right_step_stride;
    }
  }
}

CONVOY_BFLOAT16 void multiply_on_avx512(Strips strips, Ahead ahead, Sums& sums) {
  constexpr std::size_t rows = 8;
  for (std::size_t top = 0; top < strips.rows; top += rows) {
    __m512 totals[rows][2] = {};
    const std::size_t offset = top / side * strips.half_stride + top % side * strips.row_stride;
    for_each_step(strips, ahead, [&](const Bfloat16* left, const float* right) CONVOY_BFLOAT16 {
      for (std::size_t pair = 0; pair < side; ++pair) {
        const auto first = (__m512bh)_mm512_load_ps(right + pair * side);
        const auto second =
            (__m512bh)_mm512_load_ps(right + pair * side + strips.right_half_stride);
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
    strips.ahead_lines = ahead.count = 0;
#pragma GCC unroll 8
    for (std::size_t row = 0; row < rows; ++row) {
      _mm512_store_ps(&sums[top + row][0], totals[row][0]);
      _mm512_store_ps(&sums[top + row][side], totals[row][1]);
    }
  }
}

#ifdef __linux__
CONVOY_BFLOAT16 void configure_amx() {
  struct alignas(64) Configuration {
    std::uint8_t palette[16] = {1};
    std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Configuration configuration;
  _tile_loadconfig(&configuration);
}

CONVOY_BFLOAT16 void release_amx() {
  _tile_release();
}

CONVOY_BFLOAT16 void multiply_on_amx(Strips strips, Ahead ahead, Sums& sums) {
  asm volatile("" ::: "memory");  // GCC does not know that a tile's load reads memory.
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  const std::size_t row_bytes = strips.row_stride * sizeof(Bfloat16);
  for_each_step(strips, ahead, [&](const Bfloat16* left, const float* right) CONVOY_BFLOAT16 {
    _tile_loadd(4, left, row_bytes);
    _tile_loadd(6, right, 64);
    _tile_loadd(7, right + strips.right_half_stride, 64);
    if (strips.rows > side) _tile_loadd(5, left + strips.half_stride, row_bytes);
    _tile_dpbf16ps(0, 4, 6);
    _tile_dpbf16ps(1, 4, 7);
    if (strips.rows <= side) return;
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
  });
  _tile_stored(0, &sums[0][0], sizeof sums[0]);
  _tile_stored(1, &sums[0][side], sizeof sums[0]);
  _tile_stored(2, &sums[side][0], sizeof sums[0]);
  _tile_stored(3, &sums[side][side], sizeof sums[0]);
}
#endif

}  // namespace

Multiplier::Multiplier(Upcoming& upcoming, std::size_t calls)
    : upcoming_(upcoming), piece_(round_up(upcoming.size() / (calls + 1), side)) {
#ifdef __linux__
  if (has_amx()) configure_amx();
#endif
}

Multiplier::~Multiplier() {
#ifdef __linux__
  if (has_amx()) release_amx();
#endif
}

void Multiplier::operator()(const Strips& strips, Sums& sums) {
#ifdef __linux__
  if (has_amx()) return multiply_on_amx(strips, upcoming_.take(piece_), sums);
#endif
  multiply_on_avx512(strips, upcoming_.take(piece_), sums);
}

bool Multiplier::has_amx() {
#ifdef __linux__
  // Linux gives a process AMX's registers only when it asks. CONVOY_SIMD rules them out.
  static const bool granted = [] {
    unsigned a = 0, b = 0, c = 0, features = 0;
    constexpr unsigned amx_bfloat16 = 1U << 22;
    constexpr int request_permission = 0x1023, tile_data = 18;
    return std::getenv("CONVOY_SIMD") == nullptr &&
           __get_cpuid_count(7, 0, &a, &b, &c, &features) != 0 && (features & amx_bfloat16) != 0 &&
           syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  }();
  return granted;
#else
  return false;
#endif
}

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

}  // namespace convoy::cpu::layerwise::bfloat16
// NOLINTEND(portability-simd-intrinsics)
#endif
