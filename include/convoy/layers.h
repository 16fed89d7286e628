#pragma once

#include <convoy/export.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace convoy {

/// As in Keras, `leaky_relu` has a slope of 0.2; the layer LeakyReLU has any.
enum class Activation {
  linear,
  relu,
  softmax,
  sigmoid,
  tanh,
  leaky_relu,
  silu,
  relu6,
  hard_sigmoid,
  hard_swish
};
// The others have no short name: `tanh` would clash with <cmath>'s, and a new one with a program's
// own.
inline constexpr Activation relu = Activation::relu;
inline constexpr Activation softmax = Activation::softmax;
inline constexpr Activation sigmoid = Activation::sigmoid;
inline constexpr Activation leaky_relu = Activation::leaky_relu;

/// As in Keras: `same` pads so that the output is ceil(input / stride), any odd cell going last.
enum class Padding { valid, same };

/// What lies beyond an image's edge: its mirror image (c b a | a b c), or zeros.
enum class Fill { reflect, zeros };

/// How a kernel starts. As in Keras, a normal one is cut off at two standard deviations.
enum class Initializer { glorot_uniform, glorot_normal, he_uniform, he_normal };

/// `3` for a square, or `{3, 5}` for height and width.
struct Size2D {
  constexpr Size2D(int both) : height(both), width(both) {}
  constexpr Size2D(int rows, int columns) : height(rows), width(columns) {}

  int height;
  int width;
};

/// `1` for all sides, `{1, 2}` for above and below and for left and right, or all four.
struct Sides {
  constexpr Sides(int all) : Sides(all, all) {}
  constexpr Sides(int rows, int columns) : Sides(rows, rows, columns, columns) {}
  constexpr Sides(int above, int below, int before, int after)
      : top(above), bottom(below), left(before), right(after) {}

  int top;
  int bottom;
  int left;
  int right;
};

// An empty `name` gives Keras's own: conv2d, conv2d_1, and so on. Unless a layer is frozen, `l2`
// times the sum of its kernel's squares is added to the loss.

struct Conv2D {
  int filters = 0;
  Size2D kernel = 0;
  Size2D stride = 1;
  Padding padding = Padding::valid;
  Activation activation = Activation::linear;
  bool use_bias = true;
  std::string name{};
  Initializer initializer = Initializer::glorot_uniform;
  double l2 = 0;
};

/// Gives each channel `depth_multiplier` filters of its own.
struct DepthwiseConv2D {
  Size2D kernel = 0;
  Size2D stride = 1;
  Padding padding = Padding::valid;
  int depth_multiplier = 1;
  Activation activation = Activation::linear;
  bool use_bias = true;
  std::string name{};
  Initializer initializer = Initializer::glorot_uniform;
  double l2 = 0;
};

struct MaxPool2D {
  Size2D size = 2;
  Size2D stride = 0;  ///< 0 means the same as `size`.
  Padding padding = Padding::valid;
  std::string name{};
};

/// Padding does not count toward a mean.
struct AveragePool2D {
  Size2D size = 2;
  Size2D stride = 0;  ///< 0 means the same as `size`.
  Padding padding = Padding::valid;
  std::string name{};
};

struct GlobalAveragePool2D {
  std::string name{};
};

/// Surrounds an image with zeros.
struct ZeroPadding2D {
  Sides padding = 1;
  std::string name{};
};

/// x * scale + offset. Each has one value, or one for each channel (the last axis).
struct Rescaling {
  std::vector<float> scale{1.0F};
  std::vector<float> offset{0.0F};
  std::string name{};
};

struct Flatten {
  std::string name{};
};

/// The same values in the same order. One size may be -1, for whatever the others leave.
struct Reshape {
  std::vector<int> shape{};
  std::string name{};
};

struct Dense {
  int units = 0;
  Activation activation = Activation::linear;
  bool use_bias = true;
  std::string name{};
  Initializer initializer = Initializer::glorot_uniform;
  double l2 = 0;
};

/// For each channel: by the batch's statistics in training, and by their moving means otherwise.
struct BatchNorm {
  /// Unset, `fit` measures the statistics on each epoch's final weights. Set, they are Keras's
  /// moving averages alone.
  std::optional<double> momentum{};
  double epsilon = 1e-3;
  std::string name{};
};

struct ReLU {
  std::string name{};
};

struct LeakyReLU {
  double negative_slope = 0.3;
  std::string name{};
};

struct Sigmoid {
  std::string name{};
};

struct Tanh {
  std::string name{};
};

/// x * sigmoid(x), also called swish.
struct SiLU {
  std::string name{};
};

/// ReLU that stops at 6.
struct ReLU6 {
  std::string name{};
};

/// x / 6 + 0.5, clipped to 0 and 1.
struct HardSigmoid {
  std::string name{};
};

/// x * hard_sigmoid(x).
struct HardSwish {
  std::string name{};
};

/// Over the last axis.
struct Softmax {
  std::string name{};
};

// These three act in training alone. The last two go before every other layer but Rescaling.

struct Dropout {
  double rate = 0.5;
  std::string name{};
  /// Drops all of a sample's values or none. On a residual branch, that is stochastic depth.
  bool whole_samples = false;
};

/// Moves each image by up to this many whole pixels, either way.
struct RandomShift {
  Size2D pixels = 0;
  Fill fill = Fill::reflect;
  std::string name{};
};

/// Mirrors half of the images. As in Keras, it does so both ways unless told otherwise.
struct RandomFlip {
  bool horizontal = true;
  bool vertical = true;
  std::string name{};
};

/// Any one of the layers above.
class CONVOY_API Layer {
 public:
  Layer(const Conv2D& layer);
  Layer(const DepthwiseConv2D& layer);
  Layer(const MaxPool2D& layer);
  Layer(const AveragePool2D& layer);
  Layer(const GlobalAveragePool2D& layer);
  Layer(const ZeroPadding2D& layer);
  Layer(const Rescaling& layer);
  Layer(const Flatten& layer);
  Layer(const Reshape& layer);
  Layer(const Dense& layer);
  Layer(const BatchNorm& layer);
  Layer(const ReLU& layer);
  Layer(const LeakyReLU& layer);
  Layer(const Sigmoid& layer);
  Layer(const Tanh& layer);
  Layer(const SiLU& layer);
  Layer(const ReLU6& layer);
  Layer(const HardSigmoid& layer);
  Layer(const HardSwish& layer);
  Layer(const Softmax& layer);
  Layer(const Dropout& layer);
  Layer(const RandomShift& layer);
  Layer(const RandomFlip& layer);

  struct Definition;  ///< Opaque outside the library.

 private:
  explicit Layer(std::shared_ptr<const Definition> definition);

  std::shared_ptr<const Definition> definition_;
};

}  // namespace convoy
