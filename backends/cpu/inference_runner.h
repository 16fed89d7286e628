#pragma once

#include "backends/cpu/executor.h"
#include "backends/cpu/layerwise/inference.h"

namespace convoy::cpu {

/// A model's evaluation and prediction. Given enough samples, each thread takes some through the
/// whole network alone. Otherwise the threads share each layer, so one image can use every core.
class InferenceRunner {
 public:
  InferenceRunner(const engine::TypedGraph& graph, const BackendOptions& options,
                  const Parameters& parameters, ThreadPool& pool);

  Totals evaluate(const DataView& data, Range samples);
  void predict(const DataView& data, std::span<float> result);
  std::string explain() const { return inference_.network().explain(); }

 private:
  /// Calls `receive(thread, sample, outputs)`.
  template <class Receiver>
  void run(const DataView& data, Range samples, const Receiver& receive);

  const layerwise::Inference inference_;
  const engine::LossSettings loss_;
  const std::size_t threads_;
  const std::size_t multiplies_;
  const Parameters& parameters_;
  ThreadPool& pool_;
  std::vector<layerwise::Context> contexts_;
  std::vector<layerwise::Inference::Tensors> tensors_;
  std::uint64_t loaded_version_ = 0;
};

}  // namespace convoy::cpu
