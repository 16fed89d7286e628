#pragma once

// A graph's loss and optimizer, with their strings parsed.

#include <convoy/graph.h>

#include <cstdint>
#include <vector>

namespace convoy::engine {

struct LossSettings {
  /// `categorical` takes labels, and `categorical_rows` a probability for each class.
  enum class Kind { categorical, binary, squared_error, categorical_rows };

  /// Throws Unsupported for a loss or an attribute that is not known.
  explicit LossSettings(const Operation& loss);

  Kind kind = Kind::categorical;
  double label_smoothing = 0;
  std::vector<double> class_weights;  ///< Empty if there are none.
};

struct OptimizerSettings {
  enum class Kind { adam, sgd, rmsprop };
  enum class Clip { none, value, norm, global_norm };

  /// Throws Unsupported for an optimizer or an attribute that is not known.
  explicit OptimizerSettings(const Operation& optimizer);

  /// The learning rate, with Adam's bias corrections after `step` earlier updates folded in.
  double step_size(std::int64_t step, float learning_rate) const;

  Kind kind = Kind::adam;
  double beta_1 = 0;
  double beta_2 = 0;  ///< Or RMSprop's rho.
  double epsilon = 0;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  Clip clip = Clip::none;
  double clip_limit = 0;
};

}  // namespace convoy::engine
