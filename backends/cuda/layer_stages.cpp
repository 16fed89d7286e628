// Which calls each operation makes. Those of a kernel or two are written here.

#include "backends/cuda/stages.h"

namespace convoy::cuda {
namespace {

namespace op = engine::op;
using Gradients = std::vector<float*>;

/// Adds a kernel with a thread for each of `count` values.
template <class Arguments>
void for_each_value(const Stage& stage, std::size_t count, Arguments arguments) {
  stage.list.add_kernel(stage.node.name, thread_for_each(count), arguments);
}

Draws draws_of(const Stage& stage, const engine::RandomStream& stream) {
  return {stage.list.shared.step, stream.seed, u32(stream.use) << 24 | stream.node};
}

/// The gradient before an activation that was fused with the stage, and any bias's gradient.
float* epilogue_gradient(const Stage& stage, float* grad, const Shape& before,
                         const std::optional<engine::Window>& pool, const std::int32_t* winners) {
  CallList& list = stage.list;
  const engine::TypedNode& node = stage.node;
  const bool trains_bias = node.trains() && node.parameters.size() > 1;
  const bool activated = stage.op.activation.kind != engine::ActivationFunction::linear;
  if (!trains_bias && !activated && !pool) return grad;
  const std::uint32_t count = list.count(element_count(before), node);
  const ColumnTiles tiles = column_tiles(count / before.back(), before.back());
  const BiasGradient gradient{
      tiles, grad, list.scratch(count, node),
      trains_bias ? list.partial_sums(node.parameters[1], tiles.parts, node) : nullptr};
  if (pool) {
    list.add_kernel(node.name, grid_of(tiles), BiasPoolBackward{gradient, sliding(*pool), winners});
  } else {
    list.add_kernel(node.name, grid_of(tiles),
                    BiasActivateBackward{gradient, stage.output.data, stage.op.activation});
  }
  return gradient.input_gradient;
}

Backward write(const Stage& stage, const op::Linear& /*layer*/) {
  return write_linear(stage);
}

Backward write(const Stage& stage, const op::BatchNorm& /*layer*/) {
  return write_batch_norm(stage);
}

Backward write(const Stage& stage, const op::MaxPool& layer) {
  // Not the input tensor's shape, which a Reshape leaves as it was.
  const Shape& image = stage.list.plan.graph.nodes[stage.node.inputs[0]].shape;
  return write_epilogue(stage, stage.inputs[0].data, image, layer.window);
}

Backward write(const Stage& stage, const op::AveragePool& layer) {
  const auto map = [=](const float* source, float* result, std::size_t count) {
    return WindowMap{source, result, u32(count), divisor(layer.window.input_channels),
                     sliding(layer.window)};
  };
  const View input = stage.inputs[0];
  for_each_value(stage, stage.output.size(),
                 AveragePool{map(input.data, stage.output.data, stage.output.size())});
  return [=](const float* grad) {
    float* result = stage.gradient_for(0);
    for_each_value(stage, input.size(), AveragePoolBackward{map(grad, result, input.size())});
    return Gradients{result};
  };
}

Backward write(const Stage& stage, const op::Activate& layer) {
  const auto activate = [=](const float* grad, float* result) {
    const auto count = u32(stage.output.size());
    for_each_value(stage, count,
                   Activate{stage.inputs[0].data, grad, result, count, layer.function});
    return Gradients{result};
  };
  activate(nullptr, stage.output.data);
  return [=](const float* grad) { return activate(grad, stage.gradient_for(0)); };
}

Backward write(const Stage& stage, const op::Rescale& layer) {
  const float* scale = stage.list.table(layer.scale);
  const auto rescale = [=](const float* source, const float* offset, float* result) {
    const auto count = u32(stage.output.size());
    for_each_value(stage, count,
                   Rescale{source, scale, offset, result, count, divisor(stage.output.channels())});
    return Gradients{result};
  };
  rescale(stage.inputs[0].data, stage.list.table(layer.offset), stage.output.data);
  return [=](const float* grad) { return rescale(grad, nullptr, stage.gradient_for(0)); };
}

Backward write(const Stage& stage, const op::ZeroPad& layer) {
  return write_padding(stage, layer.window, stage.output.data);
}

Backward write(const Stage& stage, const op::Add& /*layer*/) {
  const auto count = u32(stage.output.size());
  for_each_value(stage, count,
                 AddTensors{stage.inputs[0].data, stage.inputs[1].data, stage.output.data, count,
                            stage.op.activation});
  return [=](float* grad) {
    return Gradients(2, epilogue_gradient(stage, grad, stage.node.shape, std::nullopt, nullptr));
  };
}

Backward write(const Stage& stage, const op::Multiply& /*layer*/) {
  const View output = stage.output;
  const auto multiply = [=](const float* whole, const View& repeated, float* result) {
    for_each_value(stage, output.size(),
                   MultiplyTensors{whole, repeated.data, result, u32(output.size()),
                                   divisor(output.sample_size()), divisor(repeated.sample_size())});
  };
  const std::size_t larger = stage.inputs[0].size() == output.size() ? 0 : 1;
  multiply(stage.inputs[larger].data, stage.inputs[1 - larger], output.data);
  return [=](const float* grad) {
    Gradients results{stage.gradient_for(0), stage.gradient_for(1)};
    for (const std::size_t input : {0, 1}) {
      if (results[input] == nullptr) continue;
      const View& other = stage.inputs[1 - input];
      if (stage.inputs[input].size() == output.size()) {
        multiply(grad, other, results[input]);
        continue;
      }
      const std::size_t channels = output.channels();
      const std::size_t blocks = divide_up(channels, warp_threads);
      stage.list.add_kernel(
          stage.node.name, {u32(output.samples * blocks)},
          SumChannelProducts{grad, other.data, results[input], u32(output.sample_size() / channels),
                             u32(channels), divisor(blocks)});
    }
    return results;
  };
}

Backward write(const Stage& stage, const op::Softmax& /*layer*/) {
  const View output = stage.output;
  const auto width = u32(output.channels());
  const auto rows = u32(output.size() / width);
  stage.list.add_kernel(stage.node.name, warp_for_each(rows),
                        SoftmaxRows{stage.inputs[0].data, output.data, rows, width});
  return [=](const float* grad) {
    float* result = stage.gradient_for(0);
    stage.list.add_kernel(stage.node.name, warp_for_each(rows),
                          SoftmaxRowsBackward{output.data, grad, result, rows, width});
    return Gradients{result};
  };
}

Backward write(const Stage& stage, const op::Dropout& layer) {
  const auto drop = [=](const float* source, float* result) {
    const std::size_t size = stage.output.sample_size();
    const std::size_t threads = divide_up(size, 4);
    const auto count = u32(threads * stage.output.samples);
    for_each_value(stage, count,
                   DropValues{draws_of(stage, layer.draws), source, result, count, u32(size),
                              divisor(threads), static_cast<float>(layer.rate),
                              static_cast<float>(1 / (1 - layer.rate)), u32(layer.whole_samples)});
    return Gradients{result};
  };
  drop(stage.inputs[0].data, stage.output.data);
  return [=](const float* grad) { return drop(grad, stage.gradient_for(0)); };
}

Backward write_move(const Stage& stage, const engine::RandomStream& draws, MoveAxis rows,
                    MoveAxis columns, Fill fill) {
  const Shape& shape = stage.node.shape;
  rows.size = divisor(shape[0]);
  columns.size = divisor(shape[1]);
  const auto count = u32(stage.output.size());
  for_each_value(stage, count,
                 MoveImages{draws_of(stage, draws), stage.inputs[0].data, stage.output.data, count,
                            divisor(shape[2]), rows, columns, u32(fill == Fill::reflect)});
  return {};  // These layers go before any that trains, so they pass no gradient.
}

Backward write(const Stage& stage, const op::RandomShift& layer) {
  return write_move(stage, layer.draws, {{}, u32(layer.height), 0}, {{}, u32(layer.width), 0},
                    layer.fill);
}

Backward write(const Stage& stage, const op::RandomFlip& layer) {
  return write_move(stage, layer.draws, {{}, 0, u32(layer.vertical)},
                    {{}, 0, u32(layer.horizontal)}, Fill::zeros);
}

template <class Operation>
constexpr bool can_write = requires(const Stage& stage, const Operation& layer) {
  write(stage, layer);
};

}  // namespace

bool has_kernels(const engine::TypedNode& node) {
  return std::visit([](const auto& layer) { return can_write<decltype(layer)>; }, node.op);
}

Backward write_stage(const Stage& stage) {
  return std::visit(
      [&](const auto& layer) -> Backward {
        if constexpr (can_write<decltype(layer)>) return write(stage, layer);
        return {};
      },
      stage.node.op);
}

Backward write_padding(const Stage& stage, const engine::Window& window, float* result) {
  const int channels = window.input_channels;
  const auto resize = [=](const float* source, float* resized, const engine::Window& how) {
    const std::uint32_t count = stage.list.count(how.output_size(), stage.node);
    for_each_value(
        stage, count,
        ResizeImages{source, resized, count, u32(how.rows.input), u32(how.columns.input) * channels,
                     divisor(how.rows.output), divisor(how.output_size() / how.rows.output),
                     how.rows.pad_before, how.columns.pad_before * channels});
    return Gradients{resized};
  };
  resize(stage.inputs[0].data, result, window);
  engine::Window crop = window;
  for (engine::WindowAxis* axis : {&crop.rows, &crop.columns}) {
    std::swap(axis->input, axis->output);
    axis->pad_before = -axis->pad_before;
  }
  return [=](const float* grad) { return resize(grad, stage.gradient_for(0), crop); };
}

Backward write_epilogue(const Stage& stage, const float* source, const Shape& before,
                        const std::optional<engine::Window>& pool) {
  const auto count = u32(stage.output.size());
  const BiasActivate each{source, stage.list.weights_of(stage.node, 1), stage.output.data,
                          count,  divisor(stage.output.channels()),     stage.op.activation};
  std::int32_t* winners = nullptr;
  if (pool) {
    if (stage.op.has_backward) winners = stage.list.scratch<std::int32_t>(count, stage.node);
    for_each_value(stage, count, BiasPool{each, sliding(*pool), winners});
  } else {
    for_each_value(stage, count, each);
  }
  return
      [=](float* grad) { return Gradients{epilogue_gradient(stage, grad, before, pool, winners)}; };
}

}  // namespace convoy::cuda
