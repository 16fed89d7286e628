#include "backends/cpu/shared_network.h"

#include "backends/cpu/float_mode.h"
#include "backends/cpu/layerwise/inference.h"

namespace convoy::cpu {

struct SharedNetwork::State : layerwise::Inference {
  using Inference::Inference;
};

struct SharedNetwork::Workspace::State {
  layerwise::Context context;
  layerwise::Inference::Tensors tensors{};
};

SharedNetwork::SharedNetwork(const Graph& graph, std::span<const float> parameters,
                             const BackendOptions& options)
    : state_(std::make_unique<State>(engine::TypedGraph(graph, "the cpu backend"), options)) {
  const KernelFloatMode float_mode;
  layerwise::Context context = state_->network().make_context(nullptr);
  state_->network().load({nullptr, {&context, 1}}, parameters.data(), true);
}

SharedNetwork::~SharedNetwork() = default;

SharedNetwork::Workspace::Workspace(const SharedNetwork& network)
    : state_(std::make_unique<State>(State{network.state_->network().make_context(nullptr)})) {}

SharedNetwork::Workspace::~Workspace() = default;

void SharedNetwork::predict(Workspace& workspace, const DataView& data,
                            std::span<float> result) const {
  const KernelFloatMode float_mode;
  // One at a time, so that a workspace's size does not depend on the calls.
  for (std::size_t sample = 0; sample < data.count; ++sample) {
    state_->run({nullptr, {&workspace.state_->context, 1}}, workspace.state_->tensors, data,
                {sample, sample + 1}, [&](std::size_t, std::span<const float> outputs) {
                  std::ranges::copy(outputs, &result[sample * outputs.size()]);
                });
  }
}

}  // namespace convoy::cpu
