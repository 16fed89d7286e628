#include "engine/operations.h"

#include <fmt/format.h>

#include <optional>

namespace convoy::engine {
namespace {

int int_of(const Operation& operation, const char* name) {
  return static_cast<int>(operation.integer(name));
}

Window sliding_window(const Node& node, const Shape& input) {
  const Operation& operation = node.operation;
  operation.expect(operation.kind, {"window_height", "window_width", "stride_height",
                                    "stride_width", "pad_top", "pad_left", "frozen"});
  const auto axis = [&](std::size_t index, const char* window, const char* stride,
                        const char* pad) {
    return WindowAxis{static_cast<int>(input[index]), static_cast<int>(node.shape[index]),
                      int_of(operation, window), int_of(operation, stride), int_of(operation, pad)};
  };
  return {axis(0, "window_height", "stride_height", "pad_top"),
          axis(1, "window_width", "stride_width", "pad_left"), static_cast<int>(input[2]),
          static_cast<int>(node.shape[2])};
}

Window padding_window(const Node& node, const Shape& input) {
  node.operation.expect(node.operation.kind, {"pad_top", "pad_left"});
  const auto axis = [&](std::size_t index, const char* pad) {
    return WindowAxis{static_cast<int>(input[index]), static_cast<int>(node.shape[index]), 1, 1,
                      int_of(node.operation, pad)};
  };
  const auto channels = static_cast<int>(input[2]);
  return {axis(0, "pad_top"), axis(1, "pad_left"), channels, channels};
}

Window whole_image(const Shape& image) {
  const auto height = static_cast<int>(image[0]);
  const auto width = static_cast<int>(image[1]);
  const auto channels = static_cast<int>(image[2]);
  return {{height, 1, height, 1}, {width, 1, width, 1}, channels, channels};
}

std::optional<Op> parse_windowed(const Node& node, const Shape& input) {
  const std::string& kind = node.operation.kind;
  if (kind == "Conv2D") return op::Linear{op::Linear::convolution, sliding_window(node, input)};
  if (kind == "DepthwiseConv2D") {
    return op::Linear{op::Linear::depthwise, sliding_window(node, input)};
  }
  if (kind == "Dense") {
    node.operation.expect(kind, {"frozen"});
    return op::Linear{op::Linear::dense,
                      pointwise(1, 1, static_cast<int>(input[0]), static_cast<int>(node.shape[0]))};
  }
  if (kind == "ZeroPadding2D") return op::ZeroPad{padding_window(node, input)};
  if (kind == "MaxPool2D") return op::MaxPool{sliding_window(node, input)};
  if (kind == "AveragePool2D") return op::AveragePool{sliding_window(node, input)};
  if (kind != "GlobalAveragePool2D") return std::nullopt;
  node.operation.expect(kind);
  return op::AveragePool{whole_image(input)};
}

std::optional<Op> parse_random(const Operation& operation, const RandomStream& draws) {
  const std::string& kind = operation.kind;
  if (kind == "Dropout") {
    operation.expect(kind, {"rate", "whole_samples"});
    return op::Dropout{operation.real("rate"), draws, operation.has("whole_samples")};
  }
  if (kind == "RandomFlip") {
    operation.expect(kind, {"horizontal", "vertical"});
    return op::RandomFlip{operation.integer("horizontal") != 0, operation.integer("vertical") != 0,
                          draws};
  }
  if (kind != "RandomShift") return std::nullopt;
  operation.expect(kind, {"height", "width", "fill"});
  const auto& fill = operation.get<std::string>("fill");
  if (fill != "reflect" && fill != "zeros") {
    throw Unsupported("RandomShift's fill '" + fill + "' is not implemented");
  }
  return op::RandomShift{int_of(operation, "height"), int_of(operation, "width"),
                         fill == "zeros" ? Fill::zeros : Fill::reflect, draws};
}

std::optional<Op> parse_activation(const Operation& operation) {
  for (const ActivationRow& row : activation_rows) {
    if (operation.kind != row.kind) continue;
    const bool parameter = row.has(has_parameter);
    parameter ? operation.expect(row.kind, {"negative_slope"}) : operation.expect(row.kind);
    return op::Activate{{static_cast<ActivationFunction::Kind>(&row - activation_rows),
                         parameter ? static_cast<float>(operation.real("negative_slope")) : 0}};
  }
  return std::nullopt;
}

std::vector<float> for_each_channel(const Node& node, const char* attribute) {
  const auto& given = node.operation.get<std::vector<double>>(attribute);
  std::vector<float> values(node.shape.back());
  for (std::size_t channel = 0; channel < values.size(); ++channel) {
    values[channel] = static_cast<float>(given.at(given.size() == 1 ? 0 : channel));
  }
  return values;
}

// Tries each alternative of Op that names its kind.
template <std::size_t Index = 0>
Op parse_without_attributes(const Operation& operation) {
  if constexpr (Index == std::variant_size_v<Op>) {
    throw Unsupported(operation.kind + " is not implemented");
  } else {
    using Candidate = std::variant_alternative_t<Index, Op>;
    if constexpr (std::is_empty_v<Candidate>) {
      if (operation.kind == Candidate::kind) {
        operation.expect(Candidate::kind, {"frozen"});
        return Candidate{};
      }
    }
    return parse_without_attributes<Index + 1>(operation);
  }
}

Op parse_node(const Graph& graph, std::size_t index) {
  const Node& node = graph.nodes[index];
  const Operation& operation = node.operation;
  if (node.inputs.empty()) return parse_without_attributes(operation);
  if (operation.kind == "BatchNorm") {
    operation.expect("BatchNorm", {"momentum", "epsilon", "frozen"});
    return op::BatchNorm{operation.real("momentum"), operation.real("epsilon")};
  }
  if (operation.kind == "Reshape") {
    operation.expect("Reshape");
    return op::Flatten{};
  }
  if (operation.kind == "Rescaling") {
    operation.expect("Rescaling", {"scale", "offset"});
    return op::Rescale{for_each_channel(node, "scale"), for_each_channel(node, "offset")};
  }
  const RandomStream draws{
      .seed = graph.seed, .use = RandomUse::layers, .node = static_cast<std::uint32_t>(index)};
  if (auto parsed = parse_windowed(node, graph.nodes[node.inputs[0]].shape)) return *parsed;
  if (auto parsed = parse_random(operation, draws)) return *parsed;
  if (auto parsed = parse_activation(operation)) return *parsed;
  return parse_without_attributes(operation);
}

}  // namespace

TypedGraph::TypedGraph(const Graph& graph, std::string_view refuser)
    : loss(graph.loss),
      optimizer(graph.optimizer),
      parameter_count(graph.parameter_count),
      optimizer_buffers(graph.optimizer_buffers),
      input_scale(graph.input_scale) {
  for (const Node& node : graph.nodes) {
    try {
      nodes.push_back({node, parse_node(graph, nodes.size()), node.operation.has("frozen")});
    } catch (const Unsupported& cause) {
      refuse_node(refuser, node, cause.what());
    }
  }
}

void refuse_node(std::string_view refuser, const Node& node, std::string_view cause) {
  throw Unsupported(fmt::format("{} refuses layer '{}': {}", refuser, node.name, cause));
}

}  // namespace convoy::engine
