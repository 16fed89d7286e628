#pragma once

// The instruction sets that kernels are compiled for. This comes before any of Highway's headers.

// NEON, or else a baseline, SSSE3, AVX2 and AVX-512. The rest stay off until they have passed the
// conformance suite on a processor that has them.
#if defined(__aarch64__)
// Every arm64 processor has NEON. Highway's test for it also demands AES, which a Pi 4 lacks.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#else
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_SSSE3 | HWY_AVX2 | HWY_AVX3))
#endif

/// Calls the `function` that was compiled for the chosen instruction set.
#define CONVOY_FOR_INSTRUCTION_SET(function)                                              \
  [] {                                                                                    \
    const decltype(&HWY_STATIC_DISPATCH(function)) compiled[] = {                         \
        HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSSE3(function), \
        nullptr};                                                                         \
    const auto chosen = compiled[static_cast<int>(instruction_set())];                    \
    return chosen != nullptr ? chosen() : HWY_STATIC_DISPATCH(function)();                \
  }()
