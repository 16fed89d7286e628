#include "backends/cpu/layerwise/linear.h"

#include <cmath>

#include "backends/cpu/processor.h"
#include "backends/cpu/simd/kernels.h"

namespace convoy::cpu::layerwise {

using engine::op::BatchNorm;

std::vector<float> LinearOp::scales(const float* parameters) const {
  if (!folded_norm) return {};
  const auto slot = [&](BatchNorm::Slot name) {
    return parameters + folded_norm->parameters[name].offset;
  };
  std::vector<float> result(layer.window.output_channels);
  for (std::size_t filter = 0; filter < result.size(); ++filter) {
    result[filter] = static_cast<float>(slot(BatchNorm::gamma)[filter] /
                                        std::sqrt(slot(BatchNorm::moving_variance)[filter] +
                                                  folded_norm->as<BatchNorm>()->epsilon));
  }
  return result;
}

void LinearOp::write_bias(const float* parameters, float* bias) const {
  const std::vector<float> factors = scales(parameters);
  for (int filter = 0; filter < layer.window.output_channels; ++filter) {
    double value = layer.bias_offset ? parameters[*layer.bias_offset + filter] : 0;
    if (folded_norm) {
      const std::vector<ParameterSlot>& slots = folded_norm->parameters;
      value =
          (value - parameters[slots[BatchNorm::moving_mean].offset + filter]) * factors[filter] +
          parameters[slots[BatchNorm::beta].offset + filter];
    }
    bias[filter] = static_cast<float>(value);
  }
}

Linear::Linear(const LinearOp& linear) : linear_(linear) {
  rows_ahead = reach_below(window_.rows);
}

void Linear::load(const Team& team, const float* parameters) {
  linear_.write_bias(parameters, bias_.data());
  const std::vector<float> scales = linear_.scales(parameters);
  pack(team, parameters + layer_.kernel_offset, scales.empty() ? nullptr : scales.data());
}

void Linear::compute(Context& context, Rows rows, float* result) const {
  compute(context, rows, {}, result);
}

void Linear::compute(Context& context, Rows rows, Part filters, float* result) const {
  bands.for_each(context, rows, [&](Rows band) {
    float* values = result + (band.begin - rows.begin) * image.row_size();
    const float* addend = inputs.size() > 1 ? inputs[1]->read(context, band) : nullptr;
    const Range done = convolve(context, band, filters, addend, values);
    const std::size_t count = band.size() * image.row_size();
    if (done.size() == filters_) return simd().finish_activation(layer_.activation, count, values);
    for (std::size_t first = done.begin; first < count; first += filters_)
      simd().finish_activation(layer_.activation, done.size(), values + first);
  });
}

void Linear::forward(const Team& team, Range samples) {
  const std::size_t parts = team.parts_for(multiplies * samples.size());
  const Rows all = image.rows_of(samples);
  const std::size_t filter_parts = std::min(parts, most_filter_parts());
  const std::size_t row_parts = std::min(parts, bands.steps_of(all).size());
  const bool weights_outweigh = weights > (window_.input_size() + image.size()) * samples.size();
  if (!stored || filter_parts <= 1 || filter_parts < row_parts ||
      (filter_parts == row_parts && !weights_outweigh)) {
    return Op::forward(team, samples);
  }
  team.run(filter_parts, [&](Context& context, Part part) {
    compute(context, all, part, stored_values(context, all.begin));
  });
  if (statistics == nullptr) return;
  team.run(row_parts, [&](Context& context, Part part) {
    const Rows rows = part.of(all);
    statistics->measure(context, rows, stored_values(context, rows.begin));
  });
}

void Linear::backward(const Team& team, std::size_t samples) {
  const Batch& batch = team.batch();
  Wanted wanted{.input_gradient = inputs[0]->has_gradient};
  if (wanted.input_gradient) pack_transposed(team, batch.parameters + layer_.kernel_offset);
  if (!frozen) {
    wanted.kernel_gradient = batch.gradients + layer_.kernel_offset;
    if (layer_.bias_offset) {
      wanted.bias_gradient = batch.gradients + *layer_.bias_offset;
      std::fill_n(wanted.bias_gradient, filters_, 0.0F);
    }
    if (weights < cache_floats() / 2 || most_filter_parts() == 0)
      return sum_by_samples(team, samples, wanted);
    team.run(team.contexts.size(), [&](Context& context, Part part) {
      find_gradients(
          context, image.rows_of({0, samples}),
          {wanted.kernel_gradient, part.index == 0 ? wanted.bias_gradient : nullptr, part});
    });
  }
  if (!wanted.input_gradient) return;
  on_own_samples(team, samples, [&](Context& context, Rows own) {
    find_gradients(context, own, {.input_gradient = true});
  });
}

// The first thread sums straight into the gradient, and the others' sums are then added to it.
void Linear::sum_by_samples(const Team& team, std::size_t samples, const Wanted& wanted) const {
  on_own_samples(team, samples, [&](Context& context, Rows own) {
    Wanted ours = wanted;
    if (own.begin > 0) {
      ours.kernel_gradient = context.weight_gradient.reserve(weights + filters_);
      if (ours.bias_gradient != nullptr) {
        ours.bias_gradient = ours.kernel_gradient + weights;
        std::fill_n(ours.bias_gradient, filters_, 0.0F);
      }
    }
    find_gradients(context, own, ours);
  });
  const auto others = team.contexts.first(std::min(team.contexts.size(), samples)).subspan(1);
  team.run(team.parts_for(4 * weights * others.size()), [&](Context& /*context*/, Part part) {
    const Range range = part.of({0, weights});
    for (const Context& other : others) {
      const float* sums = other.weight_gradient.data();
      simd().add(range.size(), sums + range.begin, wanted.kernel_gradient + range.begin);
      if (part.index == 0 && wanted.bias_gradient != nullptr)
        simd().add(filters_, sums + weights, wanted.bias_gradient);
    }
  });
}

std::size_t Linear::start_input_band(Context& context, Rows band, std::size_t summed,
                                     const Wanted& wanted) const {
  const std::size_t height = inputs[0]->image.height;
  expect_after(context, {band.begin * image.height / height, band.end * image.height / height},
               wanted.input_gradient ? Pass::backward_by_input_rows : Pass::weights);
  const Rows under = rows_under(reversed_.rows, band);
  if (wanted.bias_gradient != nullptr) {
    const float* grad = output_gradient().read(context, under);
    add_bias_gradient({summed, under.end}, grad + (summed - under.begin) * image.row_size(),
                      wanted);
  }
  return under.end;
}

void Linear::add_bias_gradient(Rows band, const float* grad, const Wanted& wanted) const {
  if (wanted.bias_gradient == nullptr) return;
  kernels().add_pixels(band.size() * image.width, filters_, grad, nullptr, wanted.bias_gradient);
}

}  // namespace convoy::cpu::layerwise
