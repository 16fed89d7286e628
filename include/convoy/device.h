#pragma once

#include <convoy/error.h>
#include <convoy/export.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace convoy {

/// Something that a backend can train on.
struct Device {
  std::string backend{};  ///< As a device is asked for: "cpu", "reference", ...
  int index = 0;          ///< The N of "backend:N".
  std::string name{};     ///< The processor or card.
  std::string kernels{};  ///< What does the arithmetic: "fused kernels, AVX2".
  bool is_gpu = false;
  int threads = 1;                     ///< Host threads that compute.
  std::vector<std::string> details{};  ///< Lines of proof, such as library versions and paths.
};

/// What a model has used of its device so far. All zero where the backend does not measure it.
struct DeviceUsage {
  double busy_seconds = 0;
  std::uint64_t model_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t total_bytes = 0;
};

/// One thing that is wrong, or worth knowing, about a GPU set-up.
struct Finding {
  std::string code{};  ///< Stable across releases.
  std::string summary{};
  std::vector<std::string> evidence{};
  std::string fix{};
};

/// One line of a checklist: the driver, a GPU, a library or the trial.
struct Check {
  enum class State { passed, failed, not_tried };

  std::string name{};
  State state = State::not_tried;
  std::string detail{};
};

/// The outcome of a search for devices.
struct Diagnosis {
  std::vector<Device> devices{};    ///< Those that work, best first.
  std::optional<Finding> cause{};   ///< Why none is used.
  std::vector<Finding> findings{};  ///< Everything found, the cause included.
  std::vector<Check> checks{};
  std::vector<std::string> trace{};  ///< Each place searched, and what became of each candidate.

  bool usable() const { return !devices.empty() && !cause; }
};

enum class CpuKernels {
  automatic,  ///< Convoy's own.
  onednn,     ///< oneDNN for each convolution that is not depthwise.
};

enum class GpuKernels {
  automatic,  ///< cuDNN and cuBLAS for large layers, if they work, and else Convoy's own.
  cudnn,
  builtin,  ///< Convoy's own, which need the driver alone.
};

struct GpuSearchOptions {
  /// The helper program convoy-probe, or its folder. It is also sought beside the executable, then
  /// where it was built or installed.
  std::filesystem::path probe{};
  bool recheck = false;  ///< Try every GPU now, rather than trust an earlier pass or failure.
};

/// A GPU was required and none works.
class CONVOY_API NoGpu : public Error {
 public:
  NoGpu(const std::string& message, Diagnosis found)
      : Error(message), diagnosis(std::move(found)) {}

  Diagnosis diagnosis;
};

/// Looks for a working GPU, as a model that asks for one does.
CONVOY_API Diagnosis diagnose_gpu(const GpuSearchOptions& options = {},
                                  GpuKernels kernels = GpuKernels::automatic);

/// Every finding with its evidence and fix, the cause first, as lines for a person.
CONVOY_API std::string describe(const Diagnosis& diagnosis);

/// Registers the backend in a shared library for this process, and returns its name.
CONVOY_API std::string load_backend(const std::filesystem::path& library);

}  // namespace convoy
