#include "backends/cpu/simd/kernels.h"

#include <algorithm>
#include <string_view>
#include <type_traits>

#include "backends/cpu/processor.h"
#include "engine/support/simd_targets.h"

#define HWY_TARGET_INCLUDE "backends/cpu/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// Only after foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

// The *-inl.h files have no include guards: they are compiled once for each instruction set.
HWY_BEFORE_NAMESPACE();
namespace convoy::cpu::HWY_NAMESPACE {
namespace {

// Each group uses those above it.
#include "backends/cpu/simd/vectors-inl.h"

#include "backends/cpu/simd/activation-inl.h"

#include "backends/cpu/simd/elementwise-inl.h"
#include "backends/cpu/simd/tile_transforms-inl.h"
#include "backends/cpu/simd/transpose-inl.h"

#include "backends/cpu/simd/dropout-inl.h"
#include "backends/cpu/simd/gemm-inl.h"
#include "backends/cpu/simd/optimizer-inl.h"
#include "backends/cpu/simd/pooling-inl.h"

#include "backends/cpu/simd/packing-inl.h"
#include "backends/cpu/simd/pooled-inl.h"
#include "backends/cpu/simd/sparse-inl.h"

#include "backends/cpu/simd/narrow-inl.h"
#include "backends/cpu/simd/winograd-inl.h"

SimdKernels kernel_table() {
  // Highway has several names for NEON, by extensions that no kernel here uses.
  const char* name = HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET);
  return {std::string_view(name).starts_with("NEON") ? "NEON" : name,
          lanes,
          scale_bytes,
          scale_floats,
          add,
          multiply_pair,
          multiply_add,
          activate,
          activate_backward,
          finish_activation,
          dropout_factors,
          sum,
          sum_of_squares,
          sum_and_update,
          average,
          average_backward,
          pool,
          unpool,
          pack_panels,
          pack_winograd,
          pack_transposed,
          add_transposed,
          direct_forward,
          pooled_forward,
          winograd_forward,
          activation_and_bias_grads,
          dense_backward,
          sparse_backward,
          narrow_backward};
}

}  // namespace
}  // namespace convoy::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::cpu {

const SimdKernels& simd() {
  static const SimdKernels kernels = CONVOY_FOR_INSTRUCTION_SET(kernel_table);
  return kernels;
}

}  // namespace convoy::cpu
#endif
