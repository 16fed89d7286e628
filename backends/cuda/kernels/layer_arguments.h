#pragma once

// The arguments of the layers' kernels. Unless one says otherwise, `count` threads each write one
// value.

#include "backends/cuda/kernels/arguments.h"

namespace convoy::cuda {

/// Surrounds each image with zeros, or cuts a border off.
struct ResizeImages {
  static constexpr const char* kernel = "resize_images";
  const float* input;
  float* output;
  uint32_t count;
  uint32_t input_height;
  uint32_t input_row;  ///< Width times channels.
  Divisor output_height;
  Divisor output_row;
  int32_t down;    ///< How far each value moves; negative where the border is cut off.
  int32_t across;  ///< Pixels times channels.
};

struct Rescale {
  static constexpr const char* kernel = "rescale";
  const float* input;
  const float* scale;
  const float* offset;  ///< Null for the gradient.
  float* output;
  uint32_t count;
  Divisor channels;
};

struct BiasActivate {
  static constexpr const char* kernel = "bias_activate";
  const float* input;
  const float* bias;  ///< May be null.
  float* output;
  uint32_t count;
  Divisor channels;
  ActivationFunction activation;
};

struct AddTensors {
  static constexpr const char* kernel = "add_tensors";
  const float* left;
  const float* right;
  float* output;
  uint32_t count;
  ActivationFunction activation;
};

struct MultiplyTensors {
  static constexpr const char* kernel = "multiply_tensors";
  const float* whole;
  const float* repeated;  ///< Each sample's values are repeated to the size of the other's.
  float* output;
  uint32_t count;
  Divisor whole_size;  ///< Of one sample.
  Divisor repeated_size;
};

/// For each sample and channel, the sum over the pixels of `left * right`. A block takes a sample's
/// `warp_threads` channels.
struct SumChannelProducts {
  static constexpr const char* kernel = "sum_channel_products";
  const float* left;
  const float* right;
  float* sums;
  uint32_t pixels;
  uint32_t channels;
  Divisor sample_blocks;
};

struct SlidingAxis {
  Divisor input;
  Divisor output;
  Divisor stride;
  uint32_t window;
  uint32_t pad;
};

struct Sliding {
  SlidingAxis rows;
  SlidingAxis columns;
};

struct BiasPool {
  static constexpr const char* kernel = "bias_pool";
  BiasActivate each;  ///< Its count is of outputs.
  Sliding window;
  int32_t* winners;  ///< The pixel that each output came from, or -1 where ReLU stopped it.
};

/// Writes a gradient with a column for each channel, and sums the columns.
struct BiasGradient {
  ColumnTiles tiles;
  const float* output_gradient;
  float* input_gradient;
  float* partial_sums;  ///< Null without a trained bias.
};

struct BiasActivateBackward {
  static constexpr const char* kernel = "bias_activate_backward";
  BiasGradient gradient;
  const float* output;
  ActivationFunction activation;
};

struct BiasPoolBackward {
  static constexpr const char* kernel = "bias_pool_backward";
  BiasGradient gradient;
  Sliding window;
  const int32_t* winners;
};

/// From one side of a window to the other, in either direction.
struct WindowMap {
  const float* source;
  float* result;
  uint32_t count;
  Divisor channels;  ///< Of the result.
  Sliding window;
};

struct AveragePool {
  static constexpr const char* kernel = "average_pool";
  WindowMap map;
};

struct AveragePoolBackward {
  static constexpr const char* kernel = "average_pool_backward";
  WindowMap map;
};

// A depthwise kernel is [height, width, output channel].

struct Depthwise {
  static constexpr const char* kernel = "depthwise";
  WindowMap map;
  const float* weights;
  uint32_t input_channels;
  Divisor multiplier;
};

struct DepthwiseInputGradient {
  static constexpr const char* kernel = "depthwise_input_gradient";
  WindowMap map;
  const float* weights;
  uint32_t multiplier;
};

struct DepthwiseWeightGradient {
  static constexpr const char* kernel = "depthwise_weight_gradient";
  ColumnTiles tiles;  ///< A row for each output pixel, and a column for each weight.
  const float* input;
  const float* output_gradient;
  float* partial_sums;
  Sliding window;
  uint32_t input_channels;
  Divisor output_channels;
  Divisor multiplier;
};

struct Activate {
  static constexpr const char* kernel = "activate";
  const float* input;
  const float* output_gradient;  ///< If given, the result is the input's gradient.
  float* result;
  uint32_t count;
  ActivationFunction function;
};

// The next two give a warp to each row.

struct SoftmaxRows {
  static constexpr const char* kernel = "softmax_rows";
  const float* input;
  float* output;
  uint32_t rows;
  uint32_t width;
};

struct SoftmaxRowsBackward {
  static constexpr const char* kernel = "softmax_rows_backward";
  const float* output;
  const float* output_gradient;
  float* input_gradient;
  uint32_t rows;
  uint32_t width;
};

/// What BatchNorm's kernels share.
struct Normalization {
  ColumnTiles tiles;  ///< A row for each pixel, and a column for each four channels.
  uint32_t channels;
  const float* input;
  float* output;
  const float* gamma;
  const float* beta;
  float* mean;  ///< The batch's, or the moving one.
  float* variance;
  float* partial_sums;  ///< Two tables of them, one after the other.
  float epsilon;
  ActivationFunction activation;
};

/// Each part's sum, and its squares about its own mean.
struct PartMoments {
  static constexpr const char* kernel = "part_moments";
  Normalization layer;
};

/// A warp to a channel.
struct BatchMoments {
  static constexpr const char* kernel = "batch_moments";
  Normalization layer;
  const Step* step;
  const float* moving_mean;
  const float* moving_variance;
  float* mean_change;
  float* variance_change;
  float rate;  ///< 1 - momentum
};

struct Normalize {
  static constexpr const char* kernel = "normalize";
  Normalization layer;
  const float* addend;  ///< May be null.
};

struct NormalizationGradients {
  const float* output;
  float* gamma;  ///< Null if the layer is frozen.
  float* beta;
  float* input;  ///< May be null, as may the next.
  float* addend;
};

struct PartScaleGradients {
  static constexpr const char* kernel = "part_scale_gradients";
  Normalization layer;
  NormalizationGradients gradients;
};

/// A warp to a channel.
struct BatchScaleGradients {
  static constexpr const char* kernel = "batch_scale_gradients";
  Normalization layer;
  NormalizationGradients gradients;
};

struct NormalizeBackward {
  static constexpr const char* kernel = "normalize_backward";
  Normalization layer;
  NormalizationGradients gradients;
};

/// A thread to a weight. plan::Fold has the formulas.
struct FoldBatchNorm {
  static constexpr const char* kernel = "fold_batch_norm";
  const float* weights;
  const float* bias;  ///< May be null.
  const float* gamma;
  const float* beta;
  const float* mean;
  const float* variance;
  float* folded_weights;
  float* folded_bias;
  uint32_t count;
  Divisor run;  ///< How many neighbouring weights belong to one channel.
  Divisor channels;
  float epsilon;
};

/// A node's random numbers.
struct Draws {
  const Step* step;
  uint64_t seed;
  uint32_t stream;
};

/// A thread to four values of a sample. It serves for the gradient too.
struct DropValues {
  static constexpr const char* kernel = "drop_values";
  Draws draws;
  const float* input;
  float* output;
  uint32_t count;
  uint32_t sample_size;
  Divisor sample_threads;
  float rate;
  float scale;
  uint32_t whole_samples;  ///< Unless 0, every value goes by its sample's first draw.
};

struct MoveAxis {
  Divisor size;
  uint32_t most_shift;
  uint32_t flips;
};

/// Shifts or flips, but not both: they use the same draws.
struct MoveImages {
  static constexpr const char* kernel = "move_images";
  Draws draws;
  const float* input;
  float* output;
  uint32_t count;
  Divisor channels;
  MoveAxis rows;
  MoveAxis columns;
  uint32_t reflects;
};

}  // namespace convoy::cuda

#define CONVOY_LAYER_KERNELS(X) \
  X(resize_images)              \
  X(rescale)                    \
  X(bias_activate)              \
  X(bias_activate_backward)     \
  X(bias_pool)                  \
  X(bias_pool_backward)         \
  X(add_tensors)                \
  X(multiply_tensors)           \
  X(sum_channel_products)       \
  X(activate)                   \
  X(average_pool)               \
  X(average_pool_backward)      \
  X(depthwise)                  \
  X(depthwise_input_gradient)   \
  X(depthwise_weight_gradient)  \
  X(part_moments)               \
  X(batch_moments)              \
  X(normalize)                  \
  X(part_scale_gradients)       \
  X(batch_scale_gradients)      \
  X(normalize_backward)         \
  X(fold_batch_norm)            \
  X(drop_values)                \
  X(move_images)                \
  X(softmax_rows)               \
  X(softmax_rows_backward)
