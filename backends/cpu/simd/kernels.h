#pragma once

// Our vector kernels. They are written once over Highway and compiled for each instruction set.

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/fused/passes.h"
#include "engine/random.h"

namespace convoy::cpu {

/// Max pooling, and any activation, into NHWC. The source holds its channels in blocks, a whole
/// image of each block in turn; one block of them all is NHWC.
struct Pooling {
  engine::Window window;
  ActivationFunction activation;
  int channel_block = 0;
};

/// One update. Each gradient is multiplied by `scale`, then clipped to any `clip_value`.
struct Update {
  const engine::OptimizerSettings& settings;
  float* parameters;
  float* first;   ///< Adam's means, or SGD's velocities.
  float* second;  ///< Adam's squares.
  float step_size;
  float decay;  ///< The part of each weight that it loses.
  float scale;
};

using GradientParts = std::span<const float* const>;

struct SimdKernels {
  const char* instruction_set;
  std::size_t lanes;

  void (*scale_bytes)(std::size_t count, const std::uint8_t* source, float scale, float* result);
  void (*scale_floats)(std::size_t count, const float* source, float scale, float* result);
  void (*add)(std::size_t count, const float* source, float* sums);
  void (*multiply_pair)(std::size_t count, const float* first, const float* second, float* result);
  void (*multiply_add)(std::size_t count, const float* first, const float* second,
                       const float* addend, float* result);
  void (*activate)(ActivationFunction function, std::size_t count, const float* source,
                   float* result);
  void (*activate_backward)(ActivationFunction function, std::size_t count, const float* source,
                            const float* grad, float* result);
  void (*finish_activation)(ActivationFunction function, std::size_t count, float* results);
  /// Writes 0 or 1 / (1 - rate) for each element, and may run some vectors past the end.
  void (*dropout_factors)(const engine::RandomStream& stream, float rate, std::size_t count,
                          float* result);

  /// Sums buffers, always in the same order, over a range of indices.
  void (*sum)(GradientParts parts, std::size_t begin, std::size_t end, float* result);
  double (*sum_of_squares)(std::size_t count, const float* values);
  void (*sum_and_update)(GradientParts parts, std::size_t begin, std::size_t end,
                         const Update& update);

  void (*average)(const engine::Window& window, std::size_t samples, const float* source,
                  float* result);
  void (*average_backward)(const engine::Window& window, std::size_t samples, const float* grad,
                           float* result);

  /// Records each output's source pixel in `winners`, or -1 where the ReLU cut it off.
  void (*pool)(const Pooling& pooling, std::size_t samples, const float* source, float* result,
               std::int32_t* winners);
  /// May overwrite `grad`.
  void (*unpool)(const Pooling& pooling, std::size_t samples, const float* output, float* grad,
                 const std::int32_t* winners, float* result);

  // The fused layers'. Each is explained where it is defined.
  void (*pack_panels)(const FusedLayout& layout, const float* kernel, Part part, float* result);
  void (*pack_winograd)(const FusedLayout& layout, const float* kernel, Part part, float* result);
  void (*pack_transposed)(const FusedLayout& layout, const float* kernel, Part part, float* result);
  void (*add_transposed)(const FusedLayout& layout, const float* transposed, float* sums);
  void (*direct_forward)(const FusedForward& pass);
  void (*pooled_forward)(const FusedForward& pass);
  void (*winograd_forward)(const FusedForward& pass);
  std::size_t (*activation_and_bias_grads)(const LinearLayer& layer, std::size_t positions,
                                           const float* output, float* grad, float* gradients);
  void (*dense_backward)(const FusedBackward& pass);
  void (*sparse_backward)(const FusedBackward& pass);
  void (*narrow_backward)(const FusedBackward& pass);
};

const SimdKernels& simd();

}  // namespace convoy::cpu
