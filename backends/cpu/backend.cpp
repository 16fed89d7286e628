#include "backends/cpu/backend.h"

#include <fmt/format.h>

#include "backends/cpu/layerwise/gemm.h"
#include "backends/cpu/onednn/runtime.h"
#include "backends/cpu/processor.h"
#include "backends/cpu/simd/kernels.h"

namespace convoy::cpu {
namespace {

std::string kernels_text(const BackendOptions& options) {
  const std::string source =
      options.cpu_kernels == CpuKernels::onednn ? "oneDNN " + onednn_version() : "fused kernels";
  const layerwise::GemmKernels* bfloat16 = options.fast_math ? layerwise::bfloat16_gemm() : nullptr;
  return fmt::format("{}, {}{}", source, simd().instruction_set,
                     bfloat16 != nullptr ? fmt::format(", {} for large layers", bfloat16->name)
                     : options.fast_math ? ", staying in float32: the processor has no bfloat16"
                                         : "");
}

class CpuBackend : public Backend {
 public:
  std::string name() const override { return "cpu"; }

  Diagnosis discover(const BackendOptions& options) override {
    static const std::string processor = processor_name();
    return {{{.name = processor, .kernels = kernels_text(options), .threads = options.threads}}};
  }

  std::unique_ptr<Program> compile(const Graph& graph, const Device& /*device*/,
                                   const BackendOptions& options) override {
    return make_program(graph, options);
  }
};

}  // namespace

std::shared_ptr<Backend> make_backend() {
  return std::make_shared<CpuBackend>();
}

}  // namespace convoy::cpu
