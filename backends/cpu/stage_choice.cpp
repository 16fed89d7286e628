#include "backends/cpu/stage_choice.h"

namespace convoy::cpu {
namespace {

using engine::TypedNode;
using engine::op::Linear;

bool is_plain_3x3(const engine::Window& window) {
  const auto fits = [](const engine::WindowAxis& axis) {
    return axis.window == 3 && axis.stride == 1;
  };
  return fits(window.rows) && fits(window.columns);
}

}  // namespace

bool stage_can_fuse(const plan::FusedOp& fused, const TypedNode& next) {
  namespace op = engine::op;
  if (next.is<op::Activate>()) return fused.node.is<Linear, op::MaxPool>();
  const Linear* linear = fused.node.as<Linear>();
  const auto* pool = next.as<op::MaxPool>();
  return linear != nullptr && linear->form == Linear::convolution && pool != nullptr &&
         pool->window.halves();
}

LinearLayer linear_layer(const plan::Plan& plan, const plan::FusedOp& op) {
  const std::vector<ParameterSlot>& slots = op.node.parameters;
  const TypedNode* reader = plan.sole_reader(op.first_node);
  const bool normalised = reader != nullptr && reader->uses_batch_statistics();
  // The batch's mean moves every zero, but ties still matter to any later pooling.
  const bool pooled_later = plan.last_max_pool > op.first_node;
  return {.window = op.node.as<Linear>()->window,
          .kernel_offset = slots[0].offset,
          .bias_offset = slots.size() > 1 ? std::optional(slots[1].offset) : std::nullopt,
          .activation = op.activation,
          .pool = op.pool,
          .gives_input_gradient = plan.tensors[op.inputs[0]].has_gradient,
          .frozen = op.node.frozen,
          .needs_exact_zeros = plan.tensors.back().has_gradient && (!normalised || pooled_later)};
}

bool uses_onednn(const TypedNode& node, const BackendOptions& options) {
  return options.cpu_kernels == CpuKernels::onednn &&
         node.as<Linear>()->form == Linear::convolution;
}

bool fused_kernels_fit(const TypedNode& node) {
  constexpr std::size_t most_weights = 1 << 20;
  constexpr std::size_t most_floats = 1 << 24;
  const engine::Window& window = node.as<Linear>()->window;
  const auto reach = [](const engine::WindowAxis& axis) {
    return std::size_t{1} + axis.input + axis.window;
  };
  return node.parameters[0].size() <= most_weights && window.output_size() <= most_floats &&
         reach(window.rows) * reach(window.columns) * window.input_channels <= most_floats;
}

bool suits_winograd(const LinearLayer& layer) {
  const engine::Window& window = layer.window;
  if (!is_plain_3x3(window)) return false;
  // Pooling drops an odd last row or column.
  const std::size_t rows = window.rows.output - (layer.pool ? window.rows.output % 2 : 0);
  const std::size_t columns = window.columns.output - (layer.pool ? window.columns.output % 2 : 0);
  // Along an axis, two outputs take four points and an odd last one takes three.
  const std::size_t points = (2 * rows + rows % 2) * (2 * columns + columns % 2);
  const std::size_t tiles = divide_up(rows, 2) * divide_up(columns, 2);
  // Transforming a tile costs about this many multiplies for each channel and filter.
  constexpr std::size_t transform_cost = 64;
  const std::size_t channels = window.input_channels;
  const std::size_t filters = window.output_channels;
  // Eight for a direct output, not nine: it must win by enough to repay a larger packed kernel.
  return points * channels * filters + tiles * transform_cost * (channels + filters) <
         rows * columns * 8 * channels * filters;
}

bool suits_large_tiles(const LinearLayer& layer) {
  const engine::Window& window = layer.window;
  if (!is_plain_3x3(window)) return false;
  const std::size_t channels = round_up(window.input_channels, 8);
  const std::size_t filters = round_up(window.output_channels, 8);
  constexpr std::size_t points = 36;
  constexpr std::size_t transform_cost = 256;
  const std::size_t tiles = divide_up(window.rows.output, 4) * divide_up(window.columns.output, 4);
  // Six for a direct output, not nine: the other kernels can skip zeros. The extra tile stands for
  // transforming the kernel.
  return (tiles + 1) * points * channels * filters + tiles * transform_cost * (channels + filters) <
         window.output_pixels() * 6 * window.input_channels * window.output_channels;
}

std::unique_ptr<Stage> make_linear(const TypedNode& node, const LinearLayer& layer,
                                   const BackendOptions& options, std::size_t chunk_samples) {
  return uses_onednn(node, options) ? make_onednn_convolution(layer)
                                    : make_fused(layer, chunk_samples);
}

}  // namespace convoy::cpu
