#pragma once

// Matrix multiplication (GEMM), in float32 or with bfloat16 products. Its "depth" is K.

#include <array>
#include <cstddef>
#include <span>

#include "backends/cpu/buffer.h"
#include "engine/window.h"

namespace convoy::cpu::layerwise {

/// One of its strides is 1. Loads may run a vector past its end.
struct Matrix {
  const float* values = nullptr;
  std::size_t row_stride = 0;
  std::size_t column_stride = 1;

  Matrix from(std::size_t row, std::size_t column) const {
    return {values + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {values, column_stride, row_stride}; }
};

/// Memory that a kernel fetches into the cache while it computes.
struct Ahead {
  const float* values = nullptr;
  std::size_t count = 0;
};

/// What the next band will touch. Fetching it during this band's arithmetic hides the wait.
class Upcoming {
 public:
  void add(Ahead range) {
    if (count_ < ranges_.size() && range.count > 0) ranges_[count_++] = range;
  }
  void clear() { count_ = 0; }

  std::size_t size() const {
    std::size_t floats = 0;
    for (std::size_t index = 0; index < count_; ++index) floats += ranges_[index].count;
    return floats;
  }

  /// Removes a run of up to so many floats.
  Ahead take(std::size_t most) {
    if (count_ == 0) return {};
    Ahead& range = ranges_[count_ - 1];
    const Ahead taken{range.values, std::min(most, range.count)};
    range = {range.values + taken.count, range.count - taken.count};
    if (range.count == 0) --count_;
    return taken;
  }

 private:
  std::array<Ahead, 8> ranges_{};
  std::size_t count_ = 0;
};

/// `result = left * right + bias + addend`, then any ReLU. A row's bits depend on no other row.
struct Gemm {
  std::size_t rows = 0, depth = 0, columns = 0;
  Matrix left{};
  Matrix right{};
  const float* packed_right = nullptr;  ///< From `pack`, in place of `right`.
  float* result = nullptr;
  std::size_t result_stride = 0;
  const float* bias = nullptr;
  const float* addend = nullptr;  ///< Laid out as the result is, which it may be.
  bool relu = false;
  Part part{};  ///< Of the columns.
};

/// A matrix of input channels by filters for each tap of a kernel.
template <class Value>
struct Taps {
  Value* values;
  std::size_t tap_stride, row_stride;
};

/// Makes a GEMM the convolution that gives some output `rows`. Its left factor is the input's rows
/// under them. Its right one is cut into `runs` that are packed one by one: the kernel's rows, or
/// its taps.
struct Convolution {
  const engine::Window& window;
  Range rows;
  std::size_t runs;
};

/// A kernel's gradient: for each tap, the sum of `pixels[n]` times `grads[n + shifts[tap]]`. A null
/// pointer stands for zeros.
struct Correlation {
  static constexpr std::size_t pixels_at_once = 32;  ///< There is a multiple of so many.

  std::span<const float*const> pixels, grads;
  std::span<const std::size_t> shifts;
  Range channels;  ///< Those of the pixels that are wanted.
  std::size_t filters;
  Taps<float> result;
  bool adds;  ///< Or else it overwrites the result.
};

struct GemmKernels {
  const char* name;
  /// Whether it is so fast that Winograd's algorithm in float32 cannot keep up.
  bool beats_winograd;
  /// In floats.
  std::size_t (*packed_size)(std::size_t depth, std::size_t columns);
  /// Each column is multiplied by its `scale`, unless that is null, as it must be for a transpose.
  void (*pack)(Matrix right, std::size_t depth, std::size_t columns, const float* scale, Part part,
               float* packed);
  /// Returns the columns that were its part.
  Range (*multiply)(const Gemm& gemm, Buffer<float>& room, Upcoming& upcoming);
  /// Both are null if a convolution needs a copy of its patches.
  Range (*convolve)(const Gemm& gemm, const Convolution& convolution, Buffer<float>& room,
                    Upcoming& upcoming) = nullptr;
  void (*correlate)(const Correlation& correlation, Buffer<float>& room,
                    Upcoming& upcoming) = nullptr;
};

/// Null unless the processor multiplies bfloat16.
const GemmKernels* bfloat16_gemm();

}  // namespace convoy::cpu::layerwise
