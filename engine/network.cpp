#include "engine/network.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/architecture.h"
#include "engine/layer_definition.h"
#include "engine/losses.h"
#include "engine/optimizers.h"
#include "engine/outputs.h"
#include "engine/random.h"
#include "engine/support/text.h"

namespace convoy::engine {
namespace {

bool augments(const std::string& kind) {
  return kind == "RandomShift" || kind == "RandomFlip";
}

class NetworkBuilder {
 public:
  NetworkBuilder(const Shape& input_shape, const NetworkSettings& settings, bool with_weights)
      : settings_(settings),
        frozen_(settings.frozen.begin(), settings.frozen.end()),
        with_weights_(with_weights) {
    if (input_shape.empty() || *std::min_element(input_shape.begin(), input_shape.end()) < 1 ||
        value_count(input_shape) > most_values) {
      throw InvalidArgument(
          fmt::format("the input shape is {}; give one sample's sizes, each 1 or more and under "
                      "2^31 values in all, such as {{28, 28, 1}}",
                      to_string(input_shape)));
    }
    graph().seed = settings.seed;
    graph().nodes.push_back({{"Input"}, input_name, {}, input_shape});
  }

  void append(const ListedLayer& listed_layer, bool is_last) {
    const Layer::Definition& layer = Layer::Definition::of(listed_layer.layer);
    const std::string& name = listed_layer.name;
    std::vector<LayerRecord>& records = built_.network.layers;
    LayerRecord record{name, layer.kind, {}};
    std::vector<std::size_t> nodes;
    for (const std::size_t source : listed_layer.inputs) {
      nodes.push_back(output_nodes_[source]);
      record.inputs.push_back(source == 0 ? input_name : records[source - 1].name);
    }
    const LayerInput input = describe_input(record, nodes);
    if (listed_layer.inputs == std::vector{records.size()}) record.inputs.clear();

    if (!augments(layer.kind)) {
      for (std::size_t& node : nodes) node = standardised(node, input);
    }

    const std::size_t parameters_before = graph().parameter_count;
    if (layer.lower) nodes = {add_node(layer.lower(input), name, nodes, input)};
    record.shape = graph().nodes[nodes[0]].shape;
    if (is_last && loss_takes_over(layer.activation, input)) {
      built_.network.final_activation = layer.activation;
    } else if (layer.activation != Activation::linear) {
      nodes = {
          add_node({activation_operation(layer.activation), record.shape}, name, nodes, input)};
    }
    if (is_last && record.shape.size() != 1) {
      input.refuse(fmt::format(
          "the last layer gives {}, not a score for each class; end with Flatten and Dense",
          to_string(record.shape)));
    }
    record.parameter_count = graph().parameter_count - parameters_before;
    records.push_back(record);
    output_nodes_.push_back(nodes[0]);
  }

  Graph& graph() { return built_.network.graph; }
  BuiltNetwork take() { return std::move(built_); }

 private:
  bool is_the_image(const Node& node) {
    const std::string& kind = node.operation.kind;
    if (kind == "Rescaling") return is_the_image(graph().nodes[node.inputs[0]]);
    return kind == "Input" || kind == "RandomShift" || kind == "RandomFlip";
  }

  LayerInput describe_input(const LayerRecord& layer, const std::vector<std::size_t>& nodes) {
    const auto describe = [&](std::size_t index) {
      const Node& node = graph().nodes[nodes[index]];
      const std::string& source = layer.inputs[index];
      return LayerInput{
          node.shape, fmt::format("{} '{}'", layer.kind, layer.name),
          source == input_name ? "the model's input" : fmt::format("from '{}'", source),
          is_the_image(node)};
    };
    LayerInput input = describe(0);
    for (std::size_t index = 1; index < nodes.size(); ++index)
      input.others.push_back(describe(index));
    return input;
  }

  bool loss_takes_over(Activation activation, const LayerInput& input) const {
    const Activation own = activation_within(settings_.loss);
    if (own == softmax && activation == sigmoid) {
      input.refuse("a final sigmoid needs the loss BinaryCrossentropy; set that, or use softmax");
    }
    if (own == sigmoid && activation == softmax) {
      input.refuse("a final softmax does not suit BinaryCrossentropy; use sigmoid");
    }
    return activation == own;
  }

  // The input, perhaps augmented. Behind any other layer, it has been standardised already.
  bool is_unscaled(std::size_t index) {
    const Node& node = graph().nodes[index];
    return index == 0 || (augments(node.operation.kind) && is_unscaled(node.inputs[0]));
  }

  // The mean and deviation apply after any augmentation, which has to read the input itself.
  std::size_t standardised(std::size_t node, const LayerInput& input) {
    if (settings_.mean.empty() || !is_unscaled(node)) return node;
    std::vector<double> scale;
    std::vector<double> offset;
    for (std::size_t at = 0; at < settings_.mean.size(); ++at) {
      scale.push_back(1.0 / settings_.deviation[at]);
      offset.push_back(-settings_.mean[at] * scale.back());
    }
    const Operation rescaling{"Rescaling", {{"scale", scale}, {"offset", offset}}};
    return add_node({rescaling, graph().nodes[node].shape}, input_name, {node}, input);
  }

  // Returns the node that holds the result.
  std::size_t add_node(const Lowered& lowered, const std::string& name,
                       const std::vector<std::size_t>& inputs, const LayerInput& input) {
    if (lowered.operation.kind.empty()) return inputs[0];
    if (value_count(lowered.shape) > most_values) {
      input.refuse(fmt::format("its {} output has 2^31 values or more; make it smaller",
                               to_string(lowered.shape)));
    }
    Node node{lowered.operation, name, inputs, lowered.shape};
    const bool frozen = !lowered.weights.empty() && frozen_.contains(name);
    if (frozen) node.operation.attributes["frozen"] = std::int64_t{1};
    for (const WeightDefinition& weight : lowered.weights) {
      if (static_cast<double>(graph().parameter_count) + value_count(weight.shape) > most_values) {
        input.refuse(
            fmt::format("its {} {} takes the model to 2^31 parameters or more; make it smaller",
                        to_string(weight.shape), weight.name));
      }
      node.parameters.push_back({name + "." + weight.name, weight.shape, graph().parameter_count,
                                 frozen ? SlotRole::frozen : weight.role});
      if (weight.l2 != 0 && !frozen)
        built_.network.penalties.push_back({node.parameters.back(), weight.l2});
      if (with_weights_) draw_weights(weight, node.parameters.size() - 1);
      graph().parameter_count += element_count(weight.shape);
    }
    if (lowered.measured && !frozen) {
      built_.network.measured.push_back({node.parameters[2], node.parameters[3]});
    }
    graph().nodes.push_back(std::move(node));
    return graph().nodes.size() - 1;
  }

  void draw_weights(const WeightDefinition& weight, std::size_t slot) {
    const RandomStream stream{graph().seed, RandomUse::weights, 0,
                              static_cast<std::uint32_t>(built_.network.layers.size()),
                              static_cast<std::uint32_t>(slot)};
    const std::size_t count = element_count(weight.shape);
    std::vector<float>& parameters = built_.initial_state.parameters;
    parameters.resize(graph().parameter_count + count, weight.initial_mean);
    for (std::uint32_t element = 0; weight.initial_bound != 0 && element < count; ++element) {
      parameters[graph().parameter_count + element] +=
          (weight.starts_normal ? stream.cut_normal(element) / 2
                                : 2 * stream.uniform(element) - 1) *
          weight.initial_bound;
    }
  }

  const NetworkSettings& settings_;
  const std::set<std::string> frozen_;
  const bool with_weights_;
  BuiltNetwork built_;
  std::vector<std::size_t> output_nodes_{0};  // The input's, then each layer's.
};

void check_frozen(const std::vector<std::string>& frozen, const std::vector<ListedLayer>& layers) {
  std::vector<std::string> names;
  names.reserve(layers.size());
  for (const ListedLayer& layer : layers) names.push_back(layer.name);
  const std::set<std::string> known(names.begin(), names.end());
  for (const std::string& name : frozen) {
    if (known.contains(name)) continue;
    throw InvalidArgument(
        fmt::format("there is no layer '{}' to freeze; the layers are {}", name, listed(names)));
  }
}

std::string with_commas(std::size_t number) {
  std::string text = std::to_string(number);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

BuiltNetwork assemble(const Architecture& architecture, const NetworkSettings& settings,
                      bool with_weights) {
  const std::vector<ListedLayer> layers = list_layers(architecture);
  const float input_scale = settings.input_scale;
  if (layers.empty()) throw InvalidArgument("the model has no layers; give it at least one");
  if (!std::isfinite(input_scale) || input_scale == 0) {
    throw InvalidArgument(
        fmt::format("input_scale is {}; use 1.0F / 255 for raw pixels, or 1 to leave inputs alone",
                    input_scale));
  }
  check_frozen(settings.frozen, layers);
  NetworkBuilder builder(architecture.input_shape(), settings, with_weights);
  for (const ListedLayer& layer : layers) builder.append(layer, &layer == &layers.back());

  BuiltNetwork built = builder.take();
  give_final_activation_to_loss(built.network, settings.loss);
  Graph& graph = built.network.graph;
  graph.input_scale = input_scale;
  graph.loss = loss_operation(settings.loss, graph.nodes.back().size());
  graph.optimizer = Optimizer::Definition::of(settings.optimizer).operation;
  graph.optimizer_buffers = Optimizer::Definition::of(settings.optimizer).buffers;
  return built;
}

}  // namespace

BuiltNetwork build_network(const Architecture& architecture, const NetworkSettings& settings) {
  BuiltNetwork built = assemble(architecture, settings, true);
  const Graph& graph = built.network.graph;
  built.initial_state.optimizer.assign(graph.optimizer_buffers,
                                       std::vector<float>(graph.parameter_count));
  return built;
}

Network lay_out_network(const Architecture& architecture, const NetworkSettings& settings) {
  return assemble(architecture, settings, false).network;
}

std::vector<float> initial_parameters(const Architecture& architecture,
                                      const NetworkSettings& settings) {
  return assemble(architecture, settings, true).initial_state.parameters;
}

void apply_final_activation(const Network& network, std::span<float> outputs) {
  if (network.final_activation == sigmoid) {
    for (float& value : outputs) value = 1 / (1 + std::exp(-value));
  }
  if (network.final_activation != softmax) return;
  const std::size_t classes = element_count(network.output_shape());
  for (std::size_t first = 0; first < outputs.size(); first += classes) {
    const std::span<float> row = outputs.subspan(first, classes);
    const float largest = *std::max_element(row.begin(), row.end());
    double sum = 0;
    for (float& value : row) sum += value = std::exp(value - largest);
    for (float& value : row) value = static_cast<float>(value / sum);
  }
}

std::string summarize(const Network& network) {
  std::size_t trainable = 0;
  for (const ParameterSlot& slot : parameter_slots(network.graph)) {
    if (slot.role == SlotRole::trained) trainable += slot.size();
  }
  std::size_t name_width = 9;
  std::size_t kind_width = 10;
  for (const LayerRecord& layer : network.layers) {
    name_width = std::max(name_width, layer.name.size());
    kind_width = std::max(kind_width, layer.kind.size());
  }
  std::string table;
  const auto add_row = [&](const std::string& name, const std::string& kind,
                           const std::string& shape, const std::string& parameters,
                           const std::string& remarks = {}) {
    table += fmt::format("{:<{}}  {:<{}}  {:<12}  {:>10}{}\n", name, name_width, kind, kind_width,
                         shape, parameters, remarks);
  };
  add_row("Layer", "Kind", "Output", "Parameters");
  add_row(input_name, "", to_string(network.input_shape()), "0");
  for (const LayerRecord& layer : network.layers) {
    add_row(layer.name, layer.kind, to_string(layer.shape), with_commas(layer.parameter_count),
            layer.inputs.empty() ? "" : "  from " + listed(layer.inputs));
  }
  add_row("Total", "", "", with_commas(network.graph.parameter_count));
  if (trainable != network.graph.parameter_count) {
    add_row("Trainable", "", "", with_commas(trainable));
  }
  return table;
}

}  // namespace convoy::engine
