#pragma once

#include <convoy/graph.h>
#include <convoy/training.h>

#include <cstddef>

struct convoy::Optimizer::Definition {
  Operation operation;
  std::size_t buffers = 0;
  double learning_rate = 0;

  static const Definition& of(const Optimizer& optimizer) { return *optimizer.definition_; }
};

namespace convoy::engine {

void check_learning_rate(double learning_rate);

/// The optimizer that is defined by this operation. Throws InvalidArgument if there is none.
Optimizer optimizer_from(const Operation& operation, double learning_rate);

}  // namespace convoy::engine
