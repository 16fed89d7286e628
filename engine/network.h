#pragma once

#include <convoy/architecture.h>
#include <convoy/backend.h>
#include <convoy/training.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace convoy::engine {

/// A layer as its author wrote it; it may be several nodes, or none.
struct LayerRecord {
  std::string name;
  std::string kind;
  Shape shape;
  std::size_t parameter_count = 0;
  std::vector<std::string> inputs{};  ///< Empty if it reads the layer before it alone.
};

/// The statistics of a BatchNorm that has no momentum of its own, and is not frozen.
struct MeasuredNorm {
  ParameterSlot mean;
  ParameterSlot variance;
};

/// `l2` times the sum of these weights' squares is part of the loss.
struct Penalty {
  ParameterSlot slot;
  double l2 = 0;
};

/// A graph, and what the engine keeps to itself.
struct Network {
  Graph graph;
  std::vector<LayerRecord> layers;
  Activation final_activation = Activation::linear;  ///< One that the graph leaves to the loss.
  std::vector<MeasuredNorm> measured{};
  std::string loss_refusal{};  ///< Why the loss would be wrong, if it would. It can still predict.
  std::vector<Penalty> penalties{};

  const Shape& input_shape() const { return graph.nodes.front().shape; }
  const Shape& output_shape() const { return graph.nodes.back().shape; }
};

struct NetworkSettings {
  Optimizer optimizer = Adam{};
  float input_scale = 1;
  std::uint64_t seed = 0;
  Loss loss{};
  std::vector<std::string> frozen{};
  // As in Preprocessing.
  std::vector<float> mean{};
  std::vector<float> deviation{};
};

struct BuiltNetwork {
  Network network;
  TrainingState initial_state;
};

/// Names the layers, infers every shape and draws the weights. Throws InvalidArgument, naming the
/// layer at fault.
BuiltNetwork build_network(const Architecture& architecture, const NetworkSettings& settings);
/// The same, but for the weights, so it takes no memory for them.
Network lay_out_network(const Architecture& architecture, const NetworkSettings& settings);
/// The weights alone.
std::vector<float> initial_parameters(const Architecture& architecture,
                                      const NetworkSettings& settings);

/// Of a Graph or a TypedGraph.
template <class AnyGraph>
std::vector<ParameterSlot> parameter_slots(const AnyGraph& graph) {
  std::vector<ParameterSlot> slots;
  for (const Node& node : graph.nodes) {
    slots.insert(slots.end(), node.parameters.begin(), node.parameters.end());
  }
  return slots;
}

/// Turns the graph's output into the last layer's, in place.
void apply_final_activation(const Network& network, std::span<float> outputs);

std::string summarize(const Network& network);

}  // namespace convoy::engine
