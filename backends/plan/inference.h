#pragma once

#include <vector>

#include "engine/operations.h"

namespace convoy::plan {

/// A BatchNorm that becomes part of the linear layer before it. With `scale = gamma / sqrt(variance
/// + epsilon)`, the new kernel is `kernel * scale`, and the new bias `(bias - mean) * scale +
/// beta`. They take the slots of the kernel and of beta.
struct Fold {
  engine::TypedNode linear;
  engine::TypedNode norm;
};

/// A graph as it runs outside training: every node is frozen, the random layers are gone, and each
/// BatchNorm that is the only reader of a linear layer is folded into it.
struct InferenceGraph {
  explicit InferenceGraph(const engine::TypedGraph& source) : InferenceGraph(source, false) {}

  /// The graph as it trains, but for the frozen BatchNorms before the first trained layer, which
  /// are folded.
  static InferenceGraph of_frozen_start(const engine::TypedGraph& source) { return {source, true}; }

  engine::TypedGraph graph;
  std::vector<Fold> folds;

 private:
  InferenceGraph(const engine::TypedGraph& source, bool training);
};

}  // namespace convoy::plan
