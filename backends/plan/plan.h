#pragma once

// The planner that the fast backends share. It turns a graph into fused operations, and the tensors
// between them. It knows no device: a backend says which fusions it has, and supplies the kernels.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/operations.h"

namespace convoy::plan {

/// Nodes that run as one kernel: `node`, then an optional Add, max pooling and activation, in that
/// order. If the graph has the activation before the pooling, the two are swapped: the results are
/// the same, and fewer values are activated.
struct FusedOp {
  engine::TypedNode node{};
  std::size_t first_node = 0;
  std::size_t last_node = 0;  ///< The one whose output it gives.
  std::string label{};        ///< "conv2d (Conv2D + ReLU)"
  /// Tensors: the node's inputs, then the other side of any fused Add.
  std::vector<std::size_t> inputs{};
  bool adds = false;
  std::optional<engine::Window> pool{};
  engine::ActivationFunction activation{};
  bool has_backward = false;  ///< Whether it, or anything that feeds it, is trained.
};

struct Tensor {
  Shape shape{};  ///< Of one sample. A Flatten makes no tensor, since NHWC is already in its order.
  std::size_t node = 0;
  bool has_gradient = false;
  /// Tensors that are never live together get the same number, so in inference they can share
  /// memory. In training each needs its own, since the backward pass reads them all.
  std::size_t buffer = 0;

  std::size_t size() const { return element_count(shape); }
};

/// Whether a backend's kernel for `op` can also do `next`: an Add, a max pooling or an activation.
/// The planner asks only where the fused form would be right.
using CanFuse = std::function<bool(const FusedOp& op, const engine::TypedNode& next)>;

/// Depends on the graph and the backend's fusions alone, never on timing.
struct Plan {
  /// For inference, give it the graph of an InferenceGraph.
  /// A backend that `recomputes` a fused activation's input in the backward pass may fuse any.
  Plan(engine::TypedGraph source, const CanFuse& can_fuse, bool recomputes = false);

  /// The node that reads this one, if that is the next and no other does. Otherwise null.
  const engine::TypedNode* sole_reader(std::size_t node) const;

  engine::TypedGraph graph;          ///< After `fold_padding`. Numbers of nodes refer to this.
  std::vector<std::size_t> readers;  ///< How many read each node.
  std::size_t last_max_pool = 0;     ///< A node; 0 if there is none.
  std::vector<FusedOp> ops;
  /// The input first. Then `ops[n]` writes tensor `n + 1`, and the loss reads the last.
  std::vector<Tensor> tensors;
};

}  // namespace convoy::plan
