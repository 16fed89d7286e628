#include "backends/cpu/processor.h"

#include "engine/support/simd_targets.h"
// Only after simd_targets.h.
#include <convoy/error.h>
#include <hwy/targets.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>

#if defined(_WIN32) && defined(_M_X64)
#include <intrin.h>
#endif

namespace convoy::cpu {
namespace {

InstructionSet choose_instruction_set() {
  struct Choice {
    const char* name;
    std::int64_t target;
    InstructionSet set;
  };
  const Choice best_first[] = {
    {"avx512", HWY_AVX3, InstructionSet::avx512},
    {"avx2", HWY_AVX2, InstructionSet::avx2},
    {"ssse3", HWY_SSSE3, InstructionSet::ssse3},
#if HWY_ARCH_ARM_A64
    {"neon", 0, InstructionSet::baseline},
#endif
    {"baseline", 0, InstructionSet::baseline}
  };
  const char* variable = std::getenv("CONVOY_SIMD");
  const std::string wanted = variable == nullptr ? "" : variable;
  std::string offered;
  for (const Choice& choice : best_first) {
    if ((hwy::SupportedTargets() & HWY_TARGETS & choice.target) != choice.target) continue;
    if (wanted.empty() || wanted == choice.name) return choice.set;
    offered += ' ';
    offered += choice.name;
  }
  throw InvalidArgument("CONVOY_SIMD is '" + wanted +
                        "'; unset it, or use one that this processor has:" + offered);
}

std::size_t floats_in_kibibytes(const std::string& text) {
  std::uint16_t kibibytes = 0;
  const char* end = text.c_str() + text.size();
  if (std::from_chars(text.c_str(), end, kibibytes).ptr != end || kibibytes == 0) {
    throw InvalidArgument("CONVOY_L2_KIB is '" + text +
                          "'; unset it, or give one core's L2 cache in KiB, from 1 to 65535");
  }
  return kibibytes * std::size_t{1024} / sizeof(float);
}

}  // namespace

std::string processor_name() {
#if defined(_WIN32) && defined(_M_X64)
  int brand[13] = {};
  for (int part = 0; part < 3; ++part)
    __cpuid(brand + 4 * part, static_cast<int>(0x80000002) + part);
  const std::string name = reinterpret_cast<const char*>(brand);
  if (!name.empty()) return name.substr(0, name.find_last_not_of(' ') + 1);
#endif
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  // An arm64 kernel names no processor, but a board such as a Jetson names itself.
  std::string board;
  std::getline(std::ifstream("/proc/device-tree/model"), board, '\0');
  return board.empty() ? "CPU" : board;
}

InstructionSet instruction_set() {
  static const InstructionSet chosen = choose_instruction_set();
  return chosen;
}

std::size_t cache_floats() {
  static const std::size_t floats = [] {
    if (const char* given = std::getenv("CONVOY_L2_KIB")) return floats_in_kibibytes(given);
    // Always the first core's: a processor with cores of two kinds must give one plan every time.
    std::size_t kibibytes = 1024;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index2/size") >> kibibytes;
    return std::clamp<std::size_t>(kibibytes, 1024, 2048) * 1024 / sizeof(float);
  }();
  return floats;
}

}  // namespace convoy::cpu
