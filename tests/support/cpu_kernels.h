#pragma once

#include <convoy/device.h>

#include <vector>

namespace convoy::test {

inline constexpr bool has_onednn = CONVOY_WITH_ONEDNN != 0;

/// Each choice that this build has.
inline std::vector<CpuKernels> all_cpu_kernels() {
  if (!has_onednn) return {CpuKernels::automatic};
  return {CpuKernels::automatic, CpuKernels::onednn};
}

}  // namespace convoy::test
