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
