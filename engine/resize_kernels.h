#pragma once

// The resize's inner loops. Each sum is taken in the order of its taps, and each product is
// rounded, so every instruction set gives the same bits.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace convoy::engine {

/// For each row or column of the output, the input's that make it, and their weights.
struct AxisTaps {
  struct Run {
    std::size_t first = 0;  ///< Counted from `begin`.
    std::size_t count = 0;
    std::size_t weights = 0;  ///< Where its own start.
  };

  std::span<const float> weights_of(const Run& run) const {
    return {weights.data() + run.weights, run.count};
  }
  /// How many of the input's rows or columns are read.
  std::size_t length() const { return runs.back().first + runs.back().count; }

  std::size_t begin = 0;  ///< The first that is read.
  std::vector<Run> runs{};
  std::vector<float> weights{};
};

struct ResizeKernels {
  /// `weigh_columns` takes this many lines at once, since one line's sums wait for each other.
  static constexpr std::size_t lines = 4;
  /// It reads and writes up to this many floats past the end of each line.
  static constexpr std::size_t overrun = 4;

  /// Sets `sums` to the weighted sum of one row for each weight or, with `add`, adds that to them.
  template <class Number>
  using WeighRows = void (*)(const Number* rows, std::size_t stride, std::span<const float> weights,
                             std::span<float> sums, bool add);

  WeighRows<std::uint8_t> weigh_byte_rows;
  WeighRows<float> weigh_float_rows;
  /// Resizes lines whose pixels have `channels` values.
  void (*weigh_columns)(const float* from, std::size_t from_stride, std::size_t channels,
                        const AxisTaps& columns, float* to, std::size_t to_stride);
  /// Rounds and clips.
  void (*round_to_bytes)(std::span<const float> values, std::uint8_t* bytes);
  void (*transpose)(const std::uint8_t* from, std::size_t from_stride, std::size_t rows,
                    std::size_t columns, std::uint8_t* to, std::size_t to_stride);
};

/// For the best instruction set that this processor has.
ResizeKernels resize_kernels();

}  // namespace convoy::engine
