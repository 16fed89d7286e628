#include "engine/layer_definition.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace convoy::engine {
namespace {

// A window or a stride may be larger than the image, but not so much that an index could overflow.
constexpr std::int64_t most_overhang = 1024;

struct Axis {
  std::int64_t output;
  std::int64_t padding_before;
};

Axis slide_along(std::int64_t input, std::int64_t window, std::int64_t stride, Padding padding) {
  if (padding == Padding::valid) return {(input - window) / stride + 1, 0};
  const std::int64_t output = (input + stride - 1) / stride;
  return {output, std::max<std::int64_t>((output - 1) * stride + window - input, 0) / 2};
}

}  // namespace

double value_count(const Shape& shape) {
  double count = 1;
  for (const std::int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

std::string LayerInput::description() const {
  return fmt::format("its {} input ({})", to_string(shape), source);
}

void LayerInput::refuse(const std::string& problem) const {
  throw InvalidArgument(fmt::format("{}: {}", layer, problem));
}

void LayerInput::require_positive(const std::string& option, std::int64_t value) const {
  if (value < 1) refuse(fmt::format("{} is {}; set it to 1 or more", option, value));
}

void LayerInput::require_fraction(const std::string& option, double value) const {
  // As a float, since that is what the kernels get.
  if (!(value >= 0 && value < 1 && static_cast<float>(value) < 1)) {
    refuse(fmt::format("{} is {}; it must be at least 0 and below 1", option, value));
  }
}

void LayerInput::require_image() const {
  if (shape.size() == 3) return;
  refuse(fmt::format("{} is not height x width x channels; {}", description(),
                     shape.size() == 2 ? "give a grey image a last axis of 1"
                                       : "put it before any Flatten or Dense"));
}

std::vector<WeightDefinition> kernel_and_bias(const LayerInput& input, const Shape& kernel,
                                              std::int64_t biases, Initializer initializer,
                                              double l2) {
  using enum Initializer;
  if (!(l2 >= 0 && l2 <= std::numeric_limits<float>::max())) {
    input.refuse(fmt::format("l2 is {}; it must be a finite float, 0 or more, such as 0.0001", l2));
  }
  const std::size_t rank = kernel.size();
  const bool he = initializer == he_uniform || initializer == he_normal;
  auto fans = static_cast<double>(kernel[rank - 2] + (he ? 0 : kernel[rank - 1]));
  for (std::size_t axis = 0; axis + 2 < rank; ++axis) fans *= static_cast<double>(kernel[axis]);
  // Either way the variance is 2 / fans. This is the deviation of a unit normal cut off at 2.
  constexpr double cut_deviation = 0.87962566103423978;
  const bool normal = initializer == glorot_normal || initializer == he_normal;
  const double bound = normal ? 2 * std::sqrt(2 / fans) / cut_deviation : std::sqrt(6 / fans);
  std::vector<WeightDefinition> weights{
      {"kernel", kernel, static_cast<float>(bound), 0, SlotRole::trained, normal, l2}};
  if (biases > 0) weights.push_back({"bias", {biases}});
  return weights;
}

Lowered slide_window(const LayerInput& input, const std::string& kind, const char* window_name,
                     Size2D window, Size2D stride, Padding padding) {
  input.require_positive(fmt::format("the {}'s size", window_name),
                         std::min(window.height, window.width));
  input.require_positive("stride", std::min(stride.height, stride.width));
  input.require_image();
  if (padding == Padding::valid &&
      (window.height > input.shape[0] || window.width > input.shape[1])) {
    input.refuse(
        fmt::format("a {}x{} {} does not fit {}; use padding \"same\" or remove a pooling layer",
                    window.height, window.width, window_name, input.description()));
  }
  if (window.height - input.shape[0] > most_overhang ||
      window.width - input.shape[1] > most_overhang) {
    input.refuse(fmt::format("a {}x{} {} is far larger than {}; make it smaller", window.height,
                             window.width, window_name, input.description()));
  }
  if (stride.height - input.shape[0] > most_overhang ||
      stride.width - input.shape[1] > most_overhang) {
    input.refuse(fmt::format("a {}x{} stride is far larger than {}; make it smaller", stride.height,
                             stride.width, input.description()));
  }
  const Shape reach{input.shape[0] + window.height, input.shape[1] + window.width, input.shape[2]};
  if (value_count(reach) > most_values) {
    input.refuse(
        fmt::format("with a {}x{} {}, {} is padded to 2^31 values or more; make it smaller",
                    window.height, window.width, window_name, input.description()));
  }
  const Axis rows = slide_along(input.shape[0], window.height, stride.height, padding);
  const Axis columns = slide_along(input.shape[1], window.width, stride.width, padding);
  return {{kind,
           {{"window_height", std::int64_t{window.height}},
            {"window_width", std::int64_t{window.width}},
            {"stride_height", std::int64_t{stride.height}},
            {"stride_width", std::int64_t{stride.width}},
            {"pad_top", rows.padding_before},
            {"pad_left", columns.padding_before}}},
          {rows.output, columns.output, input.shape[2]}};
}

}  // namespace convoy::engine
