#pragma once

// What the operations with a window share. Their bands overlap in the input, so the rows that one
// band has computed, or has begun to sum, are kept for the next.

#include "backends/cpu/layerwise/op.h"

namespace convoy::cpu::layerwise {

/// The input's rows under the windows of some output rows.
Rows rows_under(const engine::WindowAxis& axis, Rows outputs);

inline std::size_t reach_below(const engine::WindowAxis& axis) {
  return std::max(axis.window - axis.stride - axis.pad_before, 0);
}

/// With a stride of 1, the input's gradient is a convolution of the output's: by this window, and
/// with the kernel's taps in reverse order.
engine::Window reversed(engine::Window window);

/// Lays a band of the input's rows and the gradient's rows under it on one grid, on which each tap
/// is a constant shift. Neighbouring rows share their padding, and so do neighbouring samples.
/// The caller sets the channels and the result.
Correlation correlation_of(Context& context, const engine::Window& window, Rows band,
                           const float* values, const float* grad);

/// Reads an operation's values, or its gradient, in bands that overlap. No row is computed twice.
struct SlidingReader {
  const float* read(Context& context, Rows rows) const;

  const Op& reader;
  const Op& source;
  bool gradient = false;
};

/// Sums a gradient in bands that overlap, and passes on each row once it is whole.
class SlidingSum {
 public:
  /// For the input of an operation with these windows, whose `outputs` are whole samples.
  SlidingSum(Context& context, const Op& input, const engine::WindowAxis& axis, Rows outputs,
             const Bands& bands);

  /// The sums of these rows. Earlier rows are taken to be whole.
  float* sums_of(Rows rows);
  void finish() { pass_on(end_); }

 private:
  void extend(std::size_t end);
  void pass_on(std::size_t end);

  Context& context_;
  const Op& input_;
  Rows held_;
  std::size_t end_;
  std::size_t capacity_;
  float* sums_;
};

/// A pointer to each pixel under the windows of some `outputs` of one sample, or else `padding`.
/// `first` points to the first of the `rows_under` them.
template <class Value>
Value* const* pixel_table(Context& context, const engine::Window& window, Rows outputs,
                          std::size_t table_width, Value* first, Value* padding) {
  const engine::WindowAxis& rows = window.rows;
  const std::size_t height = (outputs.size() - 1) * rows.stride + rows.window;
  const std::size_t before = window.columns.pad_before;
  const std::size_t inside = std::min<std::size_t>(window.columns.input, table_width - before);
  const std::size_t channels = window.input_channels;
  Value** const table = context.scratch.take<Value*>(height * table_width);
  int y = rows.origin(static_cast<int>(outputs.begin % rows.output));
  for (Value** row = table; row != table + height * table_width; row += table_width, ++y) {
    if (y < 0 || y >= rows.input) {
      std::fill_n(row, table_width, padding);
      continue;
    }
    std::fill_n(row, before, padding);
    for (std::size_t x = 0; x < inside; ++x) row[before + x] = first + x * channels;
    std::fill(row + before + inside, row + table_width, padding);
    first += window.columns.input * channels;
  }
  return table;
}

/// Calls `visit(patches, output, gradients)` for each sample's piece of a band: `output` is its
/// offset in the band. With a `sum`, `gradients` is the table of the pixels' gradients.
template <class Visit>
void for_each_patches(Context& context, const SlidingReader& input, const engine::Window& window,
                      Rows band, float padding, SlidingSum* sum, const Visit& visit) {
  const Rows under = rows_under(window.rows, band);
  float* const sums = sum != nullptr ? sum->sums_of(under) : nullptr;
  const float* const values = input.read(context, under);
  const float* const outside = context.scratch.take_filled(window.input_channels, padding);
  const std::size_t width = (window.columns.output + most_outputs_at_once) * window.columns.stride +
                            window.columns.window;
  for_each_sample(band, window.rows.output, [&](std::size_t /*sample*/, Rows piece) {
    const Scratch::Frame frame(context.scratch);
    const std::size_t first =
        (rows_under(window.rows, piece).begin - under.begin) * input.source.image.row_size();
    visit(Patches{window, piece.size(),
                  pixel_table(context, window, piece, width, values + first, outside), width,
                  context.upcoming},
          (piece.begin - band.begin) * window.columns.output * window.output_channels,
          sums != nullptr ? pixel_table<float>(context, window, piece, width, sums + first, nullptr)
                          : nullptr);
  });
}

}  // namespace convoy::cpu::layerwise
