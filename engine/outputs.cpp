#include "engine/outputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/losses.h"

namespace convoy::engine {
namespace {

bool is_one_of(std::string_view kind, std::initializer_list<std::string_view> kinds) {
  return std::ranges::find(kinds, kind) != kinds.end();
}

bool is_rectifier(const Node& node) {
  return is_one_of(node.operation.kind, {"ReLU", "ReLU6", "LeakyReLU"});
}

bool is_idle_rescaling(const Node& node) {
  const auto is_all = [&](const char* name, double value) {
    const auto& values = node.operation.get<std::vector<double>>(name);
    return std::ranges::count(values, value) == std::ssize(values);
  };
  return node.operation.kind == "Rescaling" && is_all("scale", 1) && is_all("offset", 0);
}

// Whether, outside training, it leaves probabilities as they are.
bool changes_nothing(const Node& node, const Node& input) {
  if (is_rectifier(node) ||
      is_one_of(node.operation.kind, {"Flatten", "Reshape", "Dropout", "Rescaling"}))
    return true;
  if (node.operation.kind == "ZeroPadding2D") return node.shape == input.shape;
  const Operation& pool = node.operation;
  return node.size() == input.size() &&
         (input.shape[0] * input.shape[1] == 1 ||
          pool.integer("window_height") * pool.integer("window_width") == 1);
}

// Empty if the activation can come after these nodes instead. They end the graph.
std::string obstacle_to_loss(std::span<const Node> nodes, Activation activation, Activation own) {
  const Node& squashing = nodes.front();
  const char* name = activation == softmax ? "softmax" : "sigmoid";
  if (activation != own) {
    return fmt::format("the final {} of '{}' does not suit {}; use {}", name, squashing.name,
                       own == softmax ? "a categorical cross-entropy" : "BinaryCrossentropy",
                       own == softmax ? "softmax, or the loss BinaryCrossentropy" : "sigmoid");
  }
  for (std::size_t index = 1; index < nodes.size(); ++index) {
    const Node& node = nodes[index];
    // The largest logit has the largest sigmoid.
    const bool commutes = activation == sigmoid && node.operation.kind == "MaxPool2D";
    const bool of_each_pixel = activation == softmax &&
                               static_cast<std::size_t>(squashing.shape.back()) != squashing.size();
    if (!of_each_pixel && (commutes || changes_nothing(node, nodes[index - 1]))) continue;
    return fmt::format(
        "the loss would apply a second {0} to the probabilities that '{1}' gives; move the {0} "
        "to the end of the model",
        name, squashing.name);
  }
  return {};
}

bool moves_the_image(const Node& node) {
  const auto used = [&](const char* name) { return node.operation.integer(name) != 0; };
  if (node.operation.kind == "RandomShift") return used("height") || used("width");
  return node.operation.kind == "RandomFlip" && (used("horizontal") || used("vertical"));
}

// Whether the outputs stand for places in the image, as a mask's do.
bool gives_a_map(const Graph& graph) {
  std::vector<bool> has_places;
  for (const Node& node : graph.nodes) {
    const bool inherits =
        !is_one_of(node.operation.kind, {"Dense", "GlobalAveragePool2D"}) &&
        std::ranges::any_of(node.inputs, [&](std::size_t input) { return has_places[input]; });
    has_places.push_back(node.shape.size() == 3 ? node.shape[0] * node.shape[1] > 1 : inherits);
  }
  return has_places.back();
}

bool targets_are_classes(const Graph& graph, const DataView& data) {
  const auto is_yes_or_no = [](float value) { return value == 0 || value == 1; };
  return gives_classes(graph) &&
         (!data.labels.empty() || std::ranges::all_of(data.targets, is_yes_or_no));
}

}  // namespace

bool gives_classes(const Graph& graph) {
  if (gives_a_map(graph) || graph.loss.kind == "MeanSquaredError") return false;
  if (graph.loss.kind != "BinaryCrossentropy") return true;
  // A dense layer gives a mask too, if it has an output for each pixel.
  const Shape& input = graph.nodes.front().shape;
  const std::int64_t outputs = graph.nodes.back().shape[0];
  return input.size() == 1 ? outputs != input[0] : outputs < input[0] * input[1];
}

bool keeps_probabilities(std::string_view kind) {
  return is_one_of(kind, {"ReLU", "ReLU6", "LeakyReLU", "ZeroPadding2D", "Flatten", "Reshape",
                          "Dropout", "MaxPool2D", "AveragePool2D", "GlobalAveragePool2D"});
}

void give_final_activation_to_loss(Network& network, const Loss& loss) {
  const Activation own = activation_within(loss);
  if (own == Activation::linear || network.final_activation == own) return;
  // Every node leads to the output, so a last node with one input reads the node before it.
  std::vector<Node>& nodes = network.graph.nodes;
  std::size_t first = nodes.size() - 1;
  while (keeps_probabilities(nodes[first].operation.kind) || is_idle_rescaling(nodes[first]))
    --first;
  if (nodes[first].operation.kind == "HardSigmoid" && own == sigmoid) {
    network.loss_refusal = fmt::format(
        "BinaryCrossentropy would take the probabilities that '{}' gives for logits; use sigmoid",
        nodes[first].name);
  }
  if (!is_one_of(nodes[first].operation.kind, {"Softmax", "Sigmoid"})) return;

  const Activation activation = nodes[first].operation.kind == "Softmax" ? softmax : sigmoid;
  network.loss_refusal = obstacle_to_loss(std::span(nodes).subspan(first), activation, own);
  if (!network.loss_refusal.empty()) return;
  network.final_activation = activation;
  const std::vector<Node> later(nodes.begin() + static_cast<std::ptrdiff_t>(first) + 1,
                                nodes.end());
  nodes.resize(first);
  for (Node node : later) {
    if (is_rectifier(node)) continue;  // It leaves a probability alone, but not a logit.
    node.inputs = {nodes.size() - 1};
    nodes.push_back(std::move(node));
  }
}

void check_augmentation(const Graph& graph, const DataView& data, const std::string& call) {
  const auto moving = std::ranges::find_if(graph.nodes, moves_the_image);
  if (moving == graph.nodes.end() || targets_are_classes(graph, data)) return;
  throw InvalidArgument(fmt::format(
      "{}: {} '{}' moves each image but not its targets, which would make a mask or a position "
      "wrong; remove the layer or, if a moved image has the same targets, set the "
      "model's option augmentation_keeps_targets",
      call, moving->operation.kind, moving->name));
}

}  // namespace convoy::engine
