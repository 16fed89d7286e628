#pragma once

// Which fusions the stages have, and which kernels suit a convolution or dense layer.

#include <convoy/backend.h>

#include <memory>

#include "backends/cpu/stage.h"

namespace convoy::cpu {

bool stage_can_fuse(const plan::FusedOp& fused, const engine::TypedNode& next);

LinearLayer linear_layer(const plan::Plan& plan, const plan::FusedOp& op);

bool uses_onednn(const engine::TypedNode& node, const BackendOptions& options);
/// Whether the fused kernels' 32-bit offsets can reach all of the layer.
bool fused_kernels_fit(const engine::TypedNode& node);
/// Whether F(2x2, 3x3) applies, and saves more than its transforms cost.
bool suits_winograd(const LinearLayer& layer);
/// The same for F(4x4, 3x3).
bool suits_large_tiles(const LinearLayer& layer);

std::unique_ptr<Stage> make_linear(const engine::TypedNode& node, const LinearLayer& layer,
                                   const BackendOptions& options, std::size_t chunk_samples);

}  // namespace convoy::cpu
