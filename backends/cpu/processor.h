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

/// How many floats fit in one core's L2 cache, or in as much as CONVOY_L2_KIB gives.
std::size_t cache_floats();

}  // namespace convoy::cpu
