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
