#include "models/io/onnx.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/layer_definition.h"
#include "engine/operations.h"
#include "models/io/onnx_writer.h"

namespace convoy::models {
namespace {

using engine::TypedNode;
namespace op = engine::op;
using Integers = std::vector<std::int64_t>;

// ONNX's layers want channels first, so every value between the input and the output has them
// there.
class OnnxExport {
 public:
  OnnxExport(const Graph& graph, std::span<const float> parameters)
      : graph_(graph, "export_onnx"), parameters_(parameters) {}

  std::string run(const std::map<std::string, std::string>& metadata) {
    for (const TypedNode& node : graph_.nodes) {
      values_.push_back(
          std::visit([&](const auto& layer) { return translate(node, layer); }, node.op));
    }
    return writer_.finish(values_.back(), graph_.nodes.back().shape, metadata);
  }

 private:
  template <class Unknown>
  std::string translate(const TypedNode& node, const Unknown& /*layer*/) {
    if (node.is_random()) return source(node);
    engine::refuse_node("export_onnx", node,
                        node.operation.kind + " has no ONNX form yet; use save instead");
  }

  std::string translate(const TypedNode& node, const op::MaxPool& layer) {
    return emit(node, "MaxPool", {source(node)}, attributes_of(layer.window));
  }

  std::string translate(const TypedNode& node, const op::AveragePool& layer) {
    if (node.shape.size() == 1) {
      return emit(node, "Flatten", {emit(node, "GlobalAveragePool", {source(node)})});
    }
    return emit(node, "AveragePool", {source(node)}, attributes_of(layer.window));
  }

  std::string translate(const TypedNode& node, const op::BatchNorm& layer) {
    return emit(node, "BatchNormalization", with_weights(node, {source(node)}),
                {{"epsilon", static_cast<float>(layer.epsilon)}});
  }

  std::string translate(const TypedNode& node, const op::Activate& layer) {
    const engine::ActivationRow& row = engine::activation_rows[layer.function.kind];
    OnnxWriter::Attributes attributes;
    if (row.has(engine::has_parameter)) attributes["alpha"] = layer.function.parameter;
    if (row.onnx.alpha != 0) attributes["alpha"] = row.onnx.alpha;
    std::vector inputs{source(node)};
    if (row.onnx.max != 0) {
      for (const float bound : {0.0F, row.onnx.max}) {
        inputs.push_back(writer_.constant(node.name + ".bound", {}, {&bound, 1}));
      }
    }
    const std::string result = emit(node, row.onnx.type, inputs, attributes);
    return row.onnx.times_input ? emit(node, "Mul", {source(node), result}) : result;
  }

  std::string translate(const TypedNode& node, const op::Rescale& layer) {
    Shape channels(node.shape.size(), 1);
    channels.front() = node.shape.back();
    const std::string scale = writer_.constant(node.name + ".scale", channels, layer.scale);
    const std::string offset = writer_.constant(node.name + ".offset", channels, layer.offset);
    return emit(node, "Add", {emit(node, "Mul", {source(node), scale}), offset});
  }

  std::string translate(const TypedNode& node, const op::ZeroPad& layer) {
    const engine::WindowAxis& rows = layer.window.rows;
    const engine::WindowAxis& columns = layer.window.columns;
    const Integers pads{0, 0, rows.pad_before,  columns.pad_before,
                        0, 0, rows.pad_after(), columns.pad_after()};
    return emit(node, "Pad", {source(node), emit(node, "Constant", {}, {{"value_ints", pads}})});
  }

  std::string translate(const TypedNode& node, const op::Softmax& /*layer*/) {
    return emit(node, "Softmax", {source(node)}, {{"axis", std::int64_t{1}}});
  }

  std::string translate(const TypedNode& node, const op::Add& /*layer*/) {
    return emit(node, "Add", {source(node), source(node, 1)});
  }

  std::string translate(const TypedNode& node, const op::Multiply& /*layer*/) {
    const auto factor = [&](std::size_t input) {
      if (source_shape(node, input).size() == node.shape.size()) return source(node, input);
      const std::string axes = emit(node, "Constant", {}, {{"value_ints", Integers{2, 3}}});
      return emit(node, "Unsqueeze", {source(node, input), axes});
    };
    return emit(node, "Mul", {factor(0), factor(1)});
  }

  std::string translate(const TypedNode& node, const op::Input& /*layer*/) {
    return channels_first(node,
                          emit(node, "Mul",
                               {writer_.input(node.shape),
                                writer_.constant("input_scale", {}, {&graph_.input_scale, 1})}));
  }

  std::string channels_first(const Node& node, const std::string& value) {
    Integers axes(node.shape.size() + 1);
    std::iota(axes.begin(), axes.end(), 0);
    std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
    return axes.size() == 2 ? value : emit(node, "Transpose", {value}, {{"perm", axes}});
  }

  std::string translate(const TypedNode& node, const op::Flatten& /*layer*/) {
    Integers axes(source_shape(node).size() + 1);
    std::iota(axes.begin(), axes.end(), 0);
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    const std::string in_order =
        axes.size() == 2 ? source(node) : emit(node, "Transpose", {source(node)}, {{"perm", axes}});
    if (node.shape.size() == 1) return emit(node, "Flatten", {in_order});
    Integers sizes = node.shape;
    sizes.insert(sizes.begin(), 0);  // Keeps the batch's size.
    return channels_first(
        node,
        emit(node, "Reshape", {in_order, emit(node, "Constant", {}, {{"value_ints", sizes}})}));
  }

  std::string translate(const TypedNode& node, const op::Linear& layer) {
    if (layer.form == op::Linear::dense)
      return emit(node, "Gemm", with_weights(node, {source(node)}));
    const ParameterSlot& kernel = node.parameters[0];
    // In memory, a depthwise kernel is an ordinary one with one input to each output.
    const bool depthwise = layer.form == op::Linear::depthwise;
    const Shape shape{node.shape[2], depthwise ? 1 : kernel.shape[2], kernel.shape[0],
                      kernel.shape[1]};
    const auto outputs = static_cast<std::size_t>(shape[0]);
    const auto inputs = static_cast<std::size_t>(shape[1]);
    const std::size_t cells = kernel.size() / outputs / inputs;
    std::vector<float> transposed(kernel.size());
    const float* next = &parameters_[kernel.offset];
    for (std::size_t cell = 0; cell < cells; ++cell) {
      for (std::size_t in = 0; in < inputs; ++in) {
        for (std::size_t out = 0; out < outputs; ++out) {
          transposed[(out * inputs + in) * cells + cell] = *next++;
        }
      }
    }
    OnnxWriter::Attributes attributes = attributes_of(layer.window);
    if (depthwise) attributes["group"] = kernel.shape[2];
    return emit(
        node, "Conv",
        with_weights(node, {source(node), writer_.constant(kernel.name, shape, transposed)}),
        attributes);
  }

  static OnnxWriter::Attributes attributes_of(const engine::Window& window) {
    const engine::WindowAxis& rows = window.rows;
    const engine::WindowAxis& columns = window.columns;
    return {{"kernel_shape", Integers{rows.window, columns.window}},
            {"strides", Integers{rows.stride, columns.stride}},
            {"pads",
             Integers{rows.pad_before, columns.pad_before, rows.pad_after(), columns.pad_after()}}};
  }

  // Adds the weights that `inputs`, which begins with the source, does not have yet.
  std::vector<std::string> with_weights(const Node& node, std::vector<std::string> inputs) {
    while (inputs.size() <= node.parameters.size()) {
      const ParameterSlot& slot = node.parameters[inputs.size() - 1];
      inputs.push_back(
          writer_.constant(slot.name, slot.shape, parameters_.subspan(slot.offset, slot.size())));
    }
    return inputs;
  }

  const std::string& source(const Node& node, std::size_t input = 0) const {
    return values_[node.inputs[input]];
  }
  const Shape& source_shape(const Node& node, std::size_t input = 0) const {
    return graph_.nodes[node.inputs[input]].shape;
  }

  std::string emit(const Node& node, const std::string& type,
                   const std::vector<std::string>& inputs,
                   const OnnxWriter::Attributes& attributes = {}) {
    return writer_.node(node.name + '/' + type, type, inputs, attributes);
  }

  const engine::TypedGraph graph_;
  std::span<const float> parameters_;
  OnnxWriter writer_;
  std::vector<std::string> values_;  // Each node's output.
};

}  // namespace

std::string encode_onnx(const engine::Network& network, std::span<const float> parameters,
                        const std::map<std::string, std::string>& metadata) {
  Graph graph = network.graph;
  if (network.final_activation != Activation::linear) {
    const Node last = graph.nodes.back();
    graph.nodes.push_back({engine::activation_operation(network.final_activation),
                           last.name,
                           {graph.nodes.size() - 1},
                           last.shape});
  }
  return OnnxExport(graph, parameters).run(metadata);
}

}  // namespace convoy::models
