#include "backends/cpu/layerwise/op.h"

#include "backends/cpu/processor.h"
#include "backends/cpu/simd/kernels.h"

namespace convoy::cpu::layerwise {

Image Image::of(const Shape& shape) {
  const auto channels = static_cast<std::size_t>(shape.back());
  const auto height = static_cast<std::size_t>(shape.size() == 3 ? shape[0] : 1);
  return {height, element_count(shape) / height / channels, channels};
}

std::size_t band_floats() {
  return cache_floats() / 8;
}

void Op::forward(const Team& team, Range samples) {
  if (!stored) return;
  const Rows all = image.rows_of(samples);
  const std::size_t parts =
      std::min(team.parts_for(multiplies * samples.size()), bands.steps_of(all).size());
  team.run(parts, [&](Context& context, Part part) {
    bands.for_each(context, bands.part_of(all, part), [&](Rows rows) {
      float* values = stored_values(context, rows.begin);
      if (context.batch->gradients != nullptr) expect_after(context, rows, Pass::forward);
      compute(context, rows, values);
      if (statistics != nullptr) statistics->measure(context, rows, values);
    });
  });
}

void Op::backward(const Team& team, std::size_t samples) {
  if (!stored) return;
  on_own_samples(team, samples, [&](Context& context, Rows own) {
    bands.for_each(context, own,
                   [&](Rows rows) { pass_back(context, rows, read_gradient(context, rows)); });
  });
}

void Op::expect_after(Context& context, Rows band, Pass pass) const {
  context.upcoming.clear();
  const auto expect = [&](const Op& op, std::size_t further, float* Storage::*tensor) {
    const Storage& storage = context.batch->storage[op.id];
    const auto place = [&](std::size_t row) {
      return std::min(row * op.image.height / image.height + further, storage.rows) *
             op.image.row_size();
    };
    const std::size_t first = place(band.end);
    context.upcoming.add({storage.*tensor + first, place(band.end + band.size()) - first});
  };
  // By input rows, it is the output's gradient that is read through a window, and not the input.
  const std::size_t own_ahead = pass == Pass::backward_by_input_rows ? rows_ahead : 0;
  const bool passes_back = pass == Pass::backward || pass == Pass::backward_by_input_rows;
  for (const Op* source : sources) {
    if (passes_back && source->has_gradient) expect(*source, 0, &Storage::gradient);
    expect(*source, rows_ahead - own_ahead, &Storage::values);
  }
  if (pass != Pass::forward) expect(*this, own_ahead, &Storage::gradient);
  if (pass == Pass::forward || statistics != nullptr) expect(*this, own_ahead, &Storage::values);
}

float* Op::stored_values(const Context& context, std::size_t row) const {
  const Storage& storage = context.batch->storage[id];
  return storage.values + row % storage.rows * image.row_size();
}

const float* Op::read(Context& context, Rows rows, float* room) const {
  if (stored) return stored_values(context, rows.begin);
  if (room == nullptr) room = context.scratch.take(rows.size() * image.row_size());
  const Scratch::Frame frame(context.scratch);
  compute(context, rows, room);
  return room;
}

const float* Op::read_gradient(Context& context, Rows rows, float* room) const {
  const float* grad = context.batch->storage[id].gradient + rows.begin * image.row_size();
  if (statistics == nullptr) return grad;
  if (room == nullptr) room = context.scratch.take(rows.size() * image.row_size());
  statistics->centre(rows, stored_values(context, rows.begin), grad, room);
  return room;
}

float* Op::gradient_room(Context& context, Rows rows) const {
  return stored && has_gradient && rows.begin >= context.states[id].gradient_rows
             ? context.batch->storage[id].gradient + rows.begin * image.row_size()
             : context.scratch.take(rows.size() * image.row_size());
}

void Op::add_gradient(Context& context, Rows rows, const float* grad) const {
  if (!has_gradient) return;
  if (!stored) {
    const Scratch::Frame frame(context.scratch);
    return pass_back(context, rows, grad);
  }
  std::size_t& written = context.states[id].gradient_rows;
  float* sums = context.batch->storage[id].gradient + rows.begin * image.row_size();
  const std::size_t added =
      (std::clamp(written, rows.begin, rows.end) - rows.begin) * image.row_size();
  simd().add(added, grad, sums);
  if (grad != sums) std::copy(grad + added, grad + rows.size() * image.row_size(), sums + added);
  written = std::max(written, rows.end);
}

}  // namespace convoy::cpu::layerwise
