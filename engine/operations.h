#pragma once

// A graph with its strings parsed. Strings cross the backend seam so that plugins survive new
// layers; everything built in reads this form instead.

#include <convoy/graph.h>
#include <convoy/layers.h>

#include <string_view>
#include <variant>
#include <vector>

#include "engine/activations.h"
#include "engine/random.h"
#include "engine/training_settings.h"
#include "engine/window.h"

namespace convoy::engine {
namespace op {

/// Weights times inputs, plus any bias. A dense layer is a 1x1 window on one pixel.
struct Linear {
  enum Form { convolution, depthwise, dense };
  Form form = convolution;
  Window window{};
};

struct MaxPool {
  Window window{};
};

/// Global average pooling is one whose window is the whole image.
struct AveragePool {
  Window window{};
};

struct BatchNorm {
  /// The order of its parameters.
  enum Slot { gamma, beta, moving_mean, moving_variance };
  double momentum = 0;
  double epsilon = 0;
};

struct Activate {
  ActivationFunction function{};
};

/// x * scale + offset, with a value of each for every channel.
struct Rescale {
  std::vector<float> scale{};
  std::vector<float> offset{};
};

/// Copies what lies under a 1x1 window, whose padding is the layer's.
struct ZeroPad {
  Window window{};
};

// The next three act in training alone. `draws` is the node's random stream, and
// `draws.at(step, sample)` gives the numbers for one sample of one step.

struct Dropout {
  double rate = 0;
  RandomStream draws{};
  bool whole_samples = false;  ///< Every value then goes by the first draw.
};

struct RandomShift {
  int height = 0;
  int width = 0;
  Fill fill = Fill::reflect;
  RandomStream draws{};
};

struct RandomFlip {
  bool horizontal = false;
  bool vertical = false;
  RandomStream draws{};
};

// An operation with no attributes needs no parser: an empty struct with a `kind` is found by it.

struct Input {
  static constexpr std::string_view kind = "Input";
};

/// A Reshape too: its node has another shape, and no value moves.
struct Flatten {
  static constexpr std::string_view kind = "Flatten";
};

/// Over the last axis.
struct Softmax {
  static constexpr std::string_view kind = "Softmax";
};

struct Add {
  static constexpr std::string_view kind = "Add";
};

/// The smaller of its two inputs, if they differ, is repeated for each pixel of the larger.
struct Multiply {
  static constexpr std::string_view kind = "Multiply";
};

}  // namespace op

using Op = std::variant<op::Input, op::Linear, op::MaxPool, op::AveragePool, op::BatchNorm,
                        op::Activate, op::Dropout, op::RandomShift, op::RandomFlip, op::Flatten,
                        op::Softmax, op::Add, op::Multiply, op::Rescale, op::ZeroPad>;

struct TypedNode : Node {
  Op op{};
  bool frozen = false;  ///< It has parameters, and none is updated.

  /// Null if it is another operation.
  template <class Operation>
  const Operation* as() const {
    return std::get_if<Operation>(&op);
  }
  template <class... Operations>
  bool is() const {
    return (std::holds_alternative<Operations>(op) || ...);
  }
  bool trains() const { return !parameters.empty() && !frozen; }
  bool is_random() const { return is<op::Dropout, op::RandomShift, op::RandomFlip>(); }
  /// Whether it is a BatchNorm that uses the batch's own statistics.
  bool uses_batch_statistics() const { return is<op::BatchNorm>() && !frozen; }
};

struct TypedGraph {
  /// Throws Unsupported for a kind or an attribute that is not known, as "the cpu backend refuses
  /// layer 'name': ..." if `refuser` is "the cpu backend".
  TypedGraph(const Graph& graph, std::string_view refuser);

  std::vector<TypedNode> nodes;
  LossSettings loss;
  OptimizerSettings optimizer;
  std::size_t parameter_count;
  std::size_t optimizer_buffers;
  float input_scale;
};

/// Throws Unsupported with the cause, as TypedGraph does.
[[noreturn]] void refuse_node(std::string_view refuser, const Node& node, std::string_view cause);

}  // namespace convoy::engine
