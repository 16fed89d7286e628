#pragma once

// The kinds of operation. The planner then sets the fields of each, and calls its `prepare`.

#include <memory>

#include "backends/cpu/layerwise/op.h"
#include "backends/plan/inference.h"

namespace convoy::cpu::layerwise {

using OpPointer = std::unique_ptr<Op>;

/// A convolution or dense layer, and any BatchNorm that is folded into it.
struct LinearOp {
  LinearLayer layer;
  std::optional<engine::TypedNode> folded_norm;

  /// What each filter's weights are multiplied by; empty if nothing is folded.
  std::vector<float> scales(const float* parameters) const;
  /// Writes a value for each filter.
  void write_bias(const float* parameters, float* bias) const;
};

/// The scaled samples.
OpPointer make_input(float scale);
/// The same values, perhaps in another shape.
OpPointer make_copy();
/// Gives each channel several times over.
OpPointer make_repeat();
/// A BatchNorm, rescaling, sum or activation, and what is fused to it.
OpPointer make_affine(const plan::FusedOp& op);
/// One of its inputs may be a single pixel.
OpPointer make_multiply();
/// It has no backward pass.
OpPointer make_softmax();
OpPointer make_max_pool(const engine::Window& window);
OpPointer make_global_average();

OpPointer make_gemm_convolution(const LinearOp& linear, const GemmKernels& gemm);
/// The forward pass may have smaller tiles than the gradients, to keep zeros exact.
OpPointer make_winograd(const LinearOp& linear, const WinogradKernels& forward,
                        const WinogradKernels& backward);
/// With one filter for each channel.
OpPointer make_depthwise(const LinearOp& linear);

/// Runs a stage of the by-sample schedule on whole samples. The stage's offsets count from the
/// first of the `slots`, which lie side by side.
OpPointer make_stage_op(std::unique_ptr<Stage> stage, std::size_t chunk_samples,
                        std::vector<Shape> shapes, Range slots, std::optional<LinearOp> linear);

}  // namespace convoy::cpu::layerwise
