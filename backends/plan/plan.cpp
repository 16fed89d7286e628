#include "backends/plan/plan.h"

#include <algorithm>

#include "backends/plan/lifetimes.h"
#include "backends/plan/padding.h"

namespace convoy::plan {
namespace {

using engine::ActivationFunction;
using engine::TypedGraph;
using engine::TypedNode;
namespace op = engine::op;

std::vector<bool> find_gradients(const TypedGraph& graph) {
  std::vector<bool> has_gradient;
  for (const TypedNode& node : graph.nodes) {
    has_gradient.push_back(
        node.trains() ||
        std::ranges::any_of(node.inputs, [&](std::size_t input) { return has_gradient[input]; }));
  }
  return has_gradient;
}

// Whether `next` keeps its meaning as a part of `fused`.
bool is_right_to_fuse(const FusedOp& fused, const TypedNode& next, bool recomputes) {
  const bool activated = fused.activation.kind != ActivationFunction::linear;
  if (next.is<op::Add>()) return !fused.adds && !fused.pool && !activated;
  if (next.is<op::MaxPool>()) {
    return !fused.pool && engine::activation_rows[fused.activation.kind].has(engine::keeps_order);
  }
  const auto* activate = next.as<op::Activate>();
  if (activate == nullptr || activated) return false;
  // The activation's input is never stored.
  return !fused.has_backward || recomputes ||
         engine::activation_rows[activate->function.kind].has(engine::gradient_from_output);
}

// Fuses as many nodes as it can, from `first` on. The result's `inputs` are numbers of nodes, which
// the caller turns into numbers of tensors.
FusedOp fuse_from(const Plan& plan, std::size_t first, const std::vector<bool>& has_gradient,
                  const CanFuse& can_fuse, bool recomputes) {
  const TypedNode& node = plan.graph.nodes[first];
  FusedOp fused{.node = node,
                .first_node = first,
                .last_node = first,
                .label = node.name + " (" + node.operation.kind,
                .inputs = node.inputs,
                .has_backward = has_gradient[first]};
  while (const TypedNode* next = plan.sole_reader(fused.last_node)) {
    if (!is_right_to_fuse(fused, *next, recomputes) || !can_fuse(fused, *next)) break;
    if (const auto* pool = next->as<op::MaxPool>()) fused.pool = pool->window;
    if (const auto* activate = next->as<op::Activate>()) fused.activation = activate->function;
    if (next->is<op::Add>()) {
      fused.adds = true;
      fused.inputs.push_back(next->inputs[next->inputs[0] == fused.last_node ? 1 : 0]);
    }
    fused.has_backward = has_gradient[++fused.last_node];
    fused.label += " + " + next->operation.kind;
  }
  fused.label += ")";
  return fused;
}

void assign_buffers(Plan& plan) {
  std::vector<Lifetime> lifetimes{{0, 0}};
  for (const FusedOp& fused : plan.ops) {
    const std::size_t now = lifetimes.size();
    for (const std::size_t input : fused.inputs) lifetimes[input].last = now;
    lifetimes.push_back({now, now});
  }
  const std::vector<std::size_t> buffers = share_buffers(lifetimes);
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    plan.tensors[index].buffer = buffers[index];
  }
}

}  // namespace

Plan::Plan(TypedGraph source, const CanFuse& can_fuse, bool recomputes)
    : graph(fold_padding(std::move(source))),
      readers(graph.nodes.size()),
      tensors{{graph.nodes.front().shape}} {
  for (std::size_t index = 1; index < graph.nodes.size(); ++index) {
    for (const std::size_t input : graph.nodes[index].inputs) ++readers[input];
    if (graph.nodes[index].is<op::MaxPool>()) last_max_pool = index;
  }
  const std::vector<bool> has_gradient = find_gradients(graph);
  std::vector<std::size_t> tensor_of(graph.nodes.size());
  for (std::size_t index = 1; index < graph.nodes.size(); ++index) {
    const TypedNode& node = graph.nodes[index];
    if (node.is<op::Flatten>()) {
      tensor_of[index] = tensor_of[node.inputs[0]];
      continue;
    }
    FusedOp& fused = ops.emplace_back(fuse_from(*this, index, has_gradient, can_fuse, recomputes));
    for (std::size_t& input : fused.inputs) input = tensor_of[input];
    index = fused.last_node;
    tensor_of[index] = tensors.size();
    tensors.push_back({graph.nodes[index].shape, index, fused.has_backward});
  }
  assign_buffers(*this);
}

const TypedNode* Plan::sole_reader(std::size_t node) const {
  if (readers[node] != 1 || std::ranges::count(graph.nodes[node + 1].inputs, node) == 0)
    return nullptr;
  return &graph.nodes[node + 1];
}

}  // namespace convoy::plan
