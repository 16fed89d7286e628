#include "backends/plan/inference.h"

namespace convoy::plan {

using engine::TypedNode;
namespace op = engine::op;

InferenceGraph::InferenceGraph(const engine::TypedGraph& source, bool training) : graph(source) {
  std::vector<std::size_t> readers(source.nodes.size());
  for (const TypedNode& node : source.nodes) {
    for (const std::size_t input : node.inputs) ++readers[input];
  }
  graph.nodes.clear();
  std::vector<std::size_t> new_index;
  bool trained = false;
  for (TypedNode node : source.nodes) {
    trained = trained || (training && node.trains());
    const bool folded = !trained && node.is<op::BatchNorm>() && readers[node.inputs[0]] == 1 &&
                        source.nodes[node.inputs[0]].is<op::Linear>();
    for (std::size_t& input : node.inputs) input = new_index[input];
    if (!training) {
      node.frozen = !node.parameters.empty();
      for (ParameterSlot& slot : node.parameters) slot.role = SlotRole::frozen;
    }

    if (folded) {
      TypedNode& linear = graph.nodes[node.inputs[0]];
      folds.push_back({linear, node});
      linear.parameters.resize(1);
      linear.parameters.push_back(node.parameters[op::BatchNorm::beta]);
      linear.name += " with " + node.name;
    }
    const bool vanishes = folded || (!training && node.is_random());
    new_index.push_back(vanishes ? node.inputs[0] : graph.nodes.size());
    if (!vanishes) graph.nodes.push_back(std::move(node));
  }
}

}  // namespace convoy::plan
