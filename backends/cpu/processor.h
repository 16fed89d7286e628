#pragma once

// What the kernels and their plans need to know of the processor. Each answer is the same for the
// whole life of a process, and on every core.

#include <cstddef>
#include <string>

namespace convoy::cpu {

std::string processor_name();

enum class InstructionSet { avx512, avx2, ssse3, baseline };

/// The best that this processor has, or the one that CONVOY_SIMD names.
InstructionSet instruction_set();

/// Calls the `function` that was compiled for the chosen instruction set.
#define CONVOY_FOR_INSTRUCTION_SET(function)                                              \
  [] {                                                                                    \
    const decltype(&HWY_STATIC_DISPATCH(function)) compiled[] = {                         \
        HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSSE3(function), \
        nullptr};                                                                         \
    const auto chosen = compiled[static_cast<int>(instruction_set())];                    \
    return chosen != nullptr ? chosen() : HWY_STATIC_DISPATCH(function)();                \
  }()

/// How many floats fit in one core's L2 cache, or in as much as CONVOY_L2_KIB gives.
std::size_t cache_floats();

}  // namespace convoy::cpu
