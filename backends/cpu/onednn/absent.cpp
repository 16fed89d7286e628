// Stands in for this folder when Convoy is built without oneDNN.

#include <convoy/error.h>

#include "backends/cpu/onednn/runtime.h"
#include "backends/cpu/stage.h"

namespace convoy::cpu {

std::string onednn_version() {
  throw InvalidArgument(
      "oneDNN's kernels were asked for, but this Convoy was built with CONVOY_WITH_ONEDNN=OFF; "
      "leave "
      "the choice of CPU kernels to Convoy, or build it with oneDNN");
}

std::unique_ptr<Stage> make_onednn_convolution(const LinearLayer& /*layer*/) {
  onednn_version();
  return nullptr;
}

}  // namespace convoy::cpu
