#include "backends/cpu/shared_network.h"

#include "backends/cpu/float_mode.h"
#include "backends/cpu/folding.h"
#include "backends/cpu/onednn/runtime.h"
#include "backends/cpu/worker.h"

namespace convoy::cpu {

struct SharedNetwork::State {
  State(const plan::InferenceGraph& inference, std::span<const float> trained, CpuKernels kernels)
      : pipeline(inference.graph, kernels), parameters{Buffer<float>(trained.size())} {
    fold_parameters(inference, trained.data(), {}, parameters.values.data());
    for (const PipelineStage& placed : pipeline.stages) {
      placed.stage->pack(parameters.values.data(), {});
    }
  }

  Pipeline pipeline;
  Parameters parameters;
};

struct SharedNetwork::Workspace::State : Worker {
  using Worker::Worker;
};

SharedNetwork::SharedNetwork(const Graph& graph, std::span<const float> parameters,
                             const BackendOptions& options) {
  const KernelFloatMode float_mode;
  const SingleThreadedOneDnn single_threaded;
  const plan::InferenceGraph inference(engine::TypedGraph(graph, "the cpu backend"));
  state_ = std::make_unique<State>(inference, parameters, options.cpu_kernels);
}

SharedNetwork::~SharedNetwork() = default;

SharedNetwork::Workspace::Workspace(const SharedNetwork& network) {
  const SingleThreadedOneDnn single_threaded;
  state_ = std::make_unique<State>(network.state_->pipeline, network.state_->parameters);
}

SharedNetwork::Workspace::~Workspace() = default;

void SharedNetwork::predict(Workspace& workspace, const DataView& data,
                            std::span<float> result) const {
  const KernelFloatMode float_mode;
  const SingleThreadedOneDnn single_threaded;
  const std::size_t width = state_->pipeline.tensors.back().size();
  for (std::uint32_t sample = 0; sample < data.count; ++sample) {
    workspace.state_->predict(data, {&sample, 1}, &result[sample * width]);
  }
}

}  // namespace convoy::cpu
