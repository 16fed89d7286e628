#include "backends/cpu/layerwise/kernels.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/cpu/processor.h"
#include "engine/support/simd_targets.h"

#define HWY_TARGET_INCLUDE "backends/cpu/layerwise/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// Only after foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

// The *-inl.h files have no include guards: they are compiled once for each instruction set.
HWY_BEFORE_NAMESPACE();
namespace convoy::cpu::layerwise::HWY_NAMESPACE {
namespace {

// Each group uses those above it.
#include "backends/cpu/simd/vectors-inl.h"

#include "backends/cpu/simd/activation-inl.h"
#include "backends/cpu/simd/tile_transforms-inl.h"
#include "backends/cpu/simd/transpose-inl.h"

#include "backends/cpu/layerwise/simd/affine-inl.h"
#include "backends/cpu/layerwise/simd/depthwise-inl.h"
#include "backends/cpu/layerwise/simd/gemm-inl.h"
#include "backends/cpu/layerwise/simd/patches-inl.h"
#include "backends/cpu/layerwise/simd/winograd-inl.h"

LayerKernels kernel_table() {
  return {{"float32", false, packed_size, pack, multiply},
          panels_of,
          multiply_panel,
          winograd_kernels<SmallTiles>(),
          winograd_kernels<LargeTiles>(),
          gather_patches,
          add_patches,
          depthwise,
          depthwise_backward,
          max_pool,
          max_pool_backward,
          affine,
          affine_backward,
          add_moments,
          centre_grad,
          scale_pixels,
          add_pixels};
}

}  // namespace
}  // namespace convoy::cpu::layerwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::cpu::layerwise {

const LayerKernels& kernels() {
  static const LayerKernels table = CONVOY_FOR_INSTRUCTION_SET(kernel_table);
  return table;
}

}  // namespace convoy::cpu::layerwise
#endif
