#pragma once

// What training minimises, and how. The definitions and defaults are Keras's.

#include <convoy/export.h>

#include <memory>
#include <variant>
#include <vector>

namespace convoy {

/// Labels are class numbers.
struct SparseCategoricalCrossentropy {
  double label_smoothing = 0;
  /// Empty, or one for each class. They scale each sample's loss in training alone.
  std::vector<double> class_weights{};
};

/// Each output has a target from 0 to 1.
struct BinaryCrossentropy {
  double label_smoothing = 0;
  /// Empty, or, with one output, a weight for target 0 and one for target 1.
  std::vector<double> class_weights{};
};

/// Each output has a target of any value.
struct MeanSquaredError {};

/// Each sample has a row of probabilities, such as a one-hot one. Its class is the likeliest.
struct CategoricalCrossentropy {
  double label_smoothing = 0;
  std::vector<double> class_weights{};  ///< As in SparseCategoricalCrossentropy.
};

using Loss = std::variant<SparseCategoricalCrossentropy, BinaryCrossentropy, MeanSquaredError,
                          CategoricalCrossentropy>;

/// Limits on the gradient. Set at most one; 0 is none.
struct Clipping {
  double value = 0;        ///< For each element.
  double norm = 0;         ///< For each weight tensor's Euclidean norm.
  double global_norm = 0;  ///< For that of all the gradients together.
};

/// Epsilon is added to the uncorrected root.
struct Adam {
  double learning_rate = 1e-3;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  Clipping clip{};
};

/// Adam, after each weight has lost `weight_decay` times the learning rate of itself.
struct AdamW {
  double learning_rate = 1e-3;
  double weight_decay = 0.004;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  Clipping clip{};
};

struct SGD {
  double learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;  ///< As AdamW's.
  Clipping clip{};
};

/// Epsilon is added to the mean square, under the root.
struct RMSprop {
  double learning_rate = 1e-3;
  double rho = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
  double weight_decay = 0;  ///< As AdamW's.
  Clipping clip{};
};

/// Any one of the optimizers above. Throws InvalidArgument for a value out of range.
class CONVOY_API Optimizer {
 public:
  Optimizer(const Adam& optimizer);
  Optimizer(const AdamW& optimizer);
  Optimizer(const SGD& optimizer);
  Optimizer(const RMSprop& optimizer);

  struct Definition;  ///< Opaque outside the library.

 private:
  std::shared_ptr<const Definition> definition_;
};

// A schedule scales the learning rate at each step. It starts with the `fit` that it is given to,
// and `epochs = 0` makes it end with that fit. Given to the next fit too, a schedule that has not
// reached its end goes on.

struct ConstantRate {
  bool operator==(const ConstantRate&) const = default;
};

/// Multiplies the rate by `factor` after every so many epochs.
struct StepDecay {
  double every_epochs = 1;
  double factor = 0.5;
  double epochs = 0;  ///< A fit that begins after so many starts again from the whole rate.

  bool operator==(const StepDecay&) const = default;
};

/// Rises evenly from 0, then falls along a cosine to `final_factor` of the rate.
struct CosineDecay {
  double warmup_epochs = 0;
  double final_factor = 0;
  double epochs = 0;  ///< The warm-up included.

  bool operator==(const CosineDecay&) const = default;
};

/// Rises along a cosine from 1/25 of the rate to the whole of it, then falls to 1/250,000.
struct OneCycle {
  double rising_share = 0.3;
  double epochs = 0;

  bool operator==(const OneCycle&) const = default;
};

using Schedule = std::variant<ConstantRate, StepDecay, CosineDecay, OneCycle>;

}  // namespace convoy
