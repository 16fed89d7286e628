#include "backends/cpu/layerwise/sliding.h"

#include <cstring>

namespace convoy::cpu::layerwise {
namespace {

// Keeps the held rows from `first` on, at the front of their memory.
void drop_before(std::size_t first, Rows& held, std::size_t row_size, float* values) {
  std::memmove(values, values + (first - held.begin) * row_size,
               (held.end - first) * row_size * sizeof(float));
  held.begin = first;
}

}  // namespace

Rows rows_under(const engine::WindowAxis& axis, Rows outputs) {
  const auto row = [&](std::size_t output, int tap) {
    const int y = axis.origin(static_cast<int>(output % axis.output)) + tap;
    return output / axis.output * axis.input + std::clamp(y, 0, axis.input);
  };
  return {row(outputs.begin, 0), row(outputs.end - 1, axis.window)};
}

engine::Window reversed(engine::Window window) {
  for (engine::WindowAxis* axis : {&window.rows, &window.columns}) {
    std::swap(axis->input, axis->output);
    axis->pad_before = axis->window - 1 - axis->pad_before;
  }
  std::swap(window.input_channels, window.output_channels);
  return window;
}

Correlation correlation_of(Context& context, const engine::Window& window, Rows band,
                           const float* values, const float* grad) {
  const engine::Window back = reversed(window);
  // Room for either image, and for the wider of the paddings before and after it.
  const auto pitch = [](const engine::WindowAxis& axis) -> std::size_t {
    return std::max(axis.input + axis.pad_before, axis.output + axis.window - 1 - axis.pad_before);
  };
  const std::size_t line = pitch(back.columns);
  const auto line_of = [&](std::size_t row, std::size_t height) {
    return row / height * pitch(back.rows) + row % height;
  };
  const std::size_t top = line_of(band.begin, window.rows.input);
  const std::size_t count = round_up((line_of(band.end - 1, window.rows.input) + 1 - top) * line,
                                     Correlation::pixels_at_once);

  const std::size_t taps = std::size_t{1} * window.rows.window * window.columns.window;
  const std::span shifts(context.scratch.take<std::size_t>(taps), taps);
  for (std::size_t tap = 0; tap < taps; ++tap)
    shifts[taps - 1 - tap] = tap / window.columns.window * line + tap % window.columns.window;

  const auto lay_out = [&](const float* pixel, Rows rows, const engine::Window& image,
                           std::size_t corner, std::size_t size) {
    const std::span grid(context.scratch.take<const float*>(size), size);
    std::ranges::fill(grid, nullptr);
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const std::size_t first = corner + (line_of(row, image.rows.input) - top) * line;
      for (int x = 0; x < image.columns.input; ++x, pixel += image.input_channels)
        grid[first + x] = pixel;
    }
    return grid;
  };
  return {lay_out(values, band, window, 0, count),
          lay_out(grad, rows_under(back.rows, band), back,
                  back.rows.pad_before * line + back.columns.pad_before, count + shifts[0]),
          shifts,
          {},
          static_cast<std::size_t>(window.output_channels),
          {},
          false};
}

const float* SlidingReader::read(Context& context, Rows rows) const {
  const auto fetch = [&](Rows fetched, float* room) {
    return gradient ? source.read_gradient(context, fetched, room)
                    : source.read(context, fetched, room);
  };
  if (gradient ? source.statistics == nullptr : source.stored) return fetch(rows, nullptr);

  HeldRows& held = context.held[reader.depth];
  const std::size_t row_size = source.image.row_size();
  if (held.source != &source || rows.begin < held.rows.begin || rows.begin >= held.rows.end ||
      held.values.size() < rows.size() * row_size) {
    held.source = &source;
    held.rows = {rows.begin, rows.begin};
  }
  float* const values = held.values.reserve(rows.size() * row_size);
  if (rows.end > held.rows.end) {
    drop_before(rows.begin, held.rows, row_size, values);
    const Rows fresh{held.rows.end, rows.end};
    float* const room = values + held.rows.size() * row_size;
    const float* const fetched = fetch(fresh, room);
    if (fetched != room) std::copy_n(fetched, fresh.size() * row_size, room);
    held.rows.end = rows.end;
  }
  return values + (rows.begin - held.rows.begin) * row_size;
}

SlidingSum::SlidingSum(Context& context, const Op& input, const engine::WindowAxis& axis,
                       Rows outputs, const Bands& bands)
    : context_(context),
      input_(input),
      held_{outputs.begin / axis.output * axis.input, outputs.begin / axis.output * axis.input},
      end_(outputs.end / axis.output * axis.input),
      // Where a band passes from one sample to the next, it may take in rows that no window reads.
      capacity_(std::min(
          bands.most_steps * axis.stride + (bands.most_steps / axis.output + 2) * axis.window,
          end_ - held_.begin)),
      sums_(context.scratch.take(capacity_ * input.image.row_size())) {}

float* SlidingSum::sums_of(Rows rows) {
  pass_on(rows.begin);
  extend(rows.end);
  return sums_;
}

void SlidingSum::extend(std::size_t end) {
  if (end <= held_.end) return;
  const std::size_t row_size = input_.image.row_size();
  std::fill(sums_ + held_.size() * row_size, sums_ + (end - held_.begin) * row_size, 0.0F);
  held_.end = end;
}

void SlidingSum::pass_on(std::size_t end) {
  while (held_.begin < end) {
    const Rows whole{held_.begin, std::min(end, held_.begin + capacity_)};
    extend(whole.end);
    input_.add_gradient(context_, whole, sums_);
    drop_before(whole.end, held_, input_.image.row_size(), sums_);
  }
}

}  // namespace convoy::cpu::layerwise
