#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "backends/registry.h"
#include "tests/conformance/targets.h"
#include "tests/support/cpu_kernels.h"

namespace convoy::test {
namespace {

constexpr const char* usage =
    "Usage: convoy-conformance [--backend-library FILE]... [--device NAME]...\n"
    "                          [--gpu-kernels auto|cudnn|builtin] [--gtest_...]\n"
    "Tests the devices named; else the libraries' backends; else cpu and reference.\n";

std::vector<std::string> chosen_devices;
GpuKernels chosen_kernels = GpuKernels::automatic;

bool uses_threads(const std::string& device) {
  for (const auto& backend : backends::all_backends()) {
    if (backend->name() != device.substr(0, device.find(':')) || backend->is_gpu()) continue;
    const Diagnosis found = backend->discover({.threads = 2});
    return !found.devices.empty() && found.devices[0].threads > 1;
  }
  return false;
}

GpuKernels kernels_named(const std::string& name) {
  if (name == "auto") return GpuKernels::automatic;
  if (name == "cudnn") return GpuKernels::cudnn;
  if (name == "builtin") return GpuKernels::builtin;
  throw InvalidArgument(fmt::format("--gpu-kernels got '{}'", name));
}

// Before GoogleTest starts, since that is when it asks for the targets.
void read_arguments(const std::vector<std::string>& words) {
  std::vector<std::string> loaded;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->starts_with("--gtest_")) continue;
    const bool is_device = *word == "--device";
    const bool is_kernels = *word == "--gpu-kernels";
    if ((!is_device && !is_kernels && *word != "--backend-library") || word + 1 == words.end()) {
      throw InvalidArgument(fmt::format("'{}' is unknown or lacks its value", *word));
    }
    ++word;
    if (is_device) {
      chosen_devices.push_back(*word);
    } else if (is_kernels) {
      chosen_kernels = kernels_named(*word);
    } else {
      loaded.push_back(load_backend(*word));
    }
  }
  if (chosen_devices.empty()) chosen_devices = loaded;
  if (chosen_devices.empty()) chosen_devices = {"cpu", "reference"};
}

}  // namespace

std::vector<Target> chosen_targets() {
  std::vector<Target> targets;
  for (const std::string& device : chosen_devices) {
    targets.push_back({device, {.gpu_kernels = chosen_kernels}});
    if (!uses_threads(device)) continue;
    for (const int threads : {3, 16}) targets.push_back({device, {.threads = threads}});
    if (device != "cpu" || !has_onednn) continue;
    for (const int threads : {1, 3, 16}) {
      targets.push_back({device, {.threads = threads, .cpu_kernels = CpuKernels::onednn}});
    }
  }
  return targets;
}

std::vector<Target> compared_targets() {
  std::vector<Target> targets = chosen_targets();
  std::erase_if(targets, [](const Target& target) { return target.device == "reference"; });
  return targets;
}

std::string target_name(const testing::TestParamInfo<Target>& target) {
  std::string name = target.param.device;
  std::replace_if(
      name.begin(), name.end(), [](unsigned char letter) { return std::isalnum(letter) == 0; },
      '_');
  if (target.param.options.cpu_kernels == CpuKernels::onednn) name += "_onednn";
  const int threads = target.param.options.threads;
  return threads == 1 ? name : fmt::format("{}_{}_threads", name, threads);
}

}  // namespace convoy::test

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words == std::vector<std::string>{"--help"}) {
      std::fputs(convoy::test::usage, stdout);
      return 0;
    }
    convoy::test::read_arguments(words);
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n%s", error.what(), convoy::test::usage);
    return 2;
  }
}
