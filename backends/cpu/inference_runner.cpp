#include "backends/cpu/inference_runner.h"

#include "backends/cpu/float_mode.h"
#include "backends/cpu/loss.h"

namespace convoy::cpu {

InferenceRunner::InferenceRunner(const engine::TypedGraph& graph, const BackendOptions& options,
                                 const Parameters& parameters, ThreadPool& pool)
    : inference_(graph, options),
      loss_(graph.loss),
      threads_(options.threads),
      multiplies_(inference_.network().multiplies()),
      parameters_(parameters),
      pool_(pool) {}

template <class Receiver>
void InferenceRunner::run(const DataView& data, Range samples, const Receiver& receive) {
  // The multiplies that repay waking a thread once, and waking it for each layer of a sample.
  const std::size_t waking_cost = cache_floats();
  const std::size_t sharing_cost = 16 * cache_floats();
  const std::size_t slices =
      std::clamp<std::size_t>(samples.size() * multiplies_ / waking_cost, 1,
                              std::clamp<std::size_t>(samples.size(), 1, threads_));
  const std::size_t sharers = std::min(multiplies_ / sharing_cost, threads_);
  const bool shares_layers = sharers >= 2 * slices;
  const std::size_t threads = shares_layers ? sharers : slices;
  while (contexts_.size() < threads)
    contexts_.push_back(inference_.network().make_context(nullptr));
  tensors_.resize(std::max(tensors_.size(), slices));

  const KernelFloatMode float_mode;
  const layerwise::Team team{&pool_, std::span(contexts_).first(threads)};
  if (loaded_version_ != parameters_.version) {
    inference_.network().load(team, parameters_.values.data(), true);
    loaded_version_ = parameters_.version;
  }
  const auto run_slice = [&](const layerwise::Team& members, Part part) {
    inference_.run(members, tensors_[part.index], data, part.of(samples),
                   [&](std::size_t sample, std::span<const float> outputs) {
                     receive(part.index, sample, outputs);
                   });
  };
  if (shares_layers || slices == 1) return run_slice(team, {});
  pool_.run(slices, [&](Part part) {
    run_slice({nullptr, team.contexts.subspan(part.index, 1)}, part);
  });
}

Totals InferenceRunner::evaluate(const DataView& data, Range samples) {
  std::vector<Totals> parts(threads_);
  run(data, samples, [&](std::size_t thread, std::size_t sample, std::span<const float> outputs) {
    parts[thread] += score(loss_, data, sample, outputs);
  });
  Totals totals;
  for (const Totals& part : parts) totals += part;
  return totals;
}

void InferenceRunner::predict(const DataView& data, std::span<float> result) {
  run(data, {0, data.count}, [&](std::size_t, std::size_t sample, std::span<const float> outputs) {
    std::ranges::copy(outputs, &result[sample * outputs.size()]);
  });
}

}  // namespace convoy::cpu
