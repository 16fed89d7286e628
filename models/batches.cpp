// Inference over many samples, a batch at a time.

#include <algorithm>

#include "backends/cpu/loss.h"
#include "engine/penalties.h"
#include "engine/validation_split.h"
#include "models/model_state.h"

namespace convoy {
namespace {

// The sums are 0 for data without labels.
Totals run_in_batches(models::ModelState& model, const DataView& data,
                      const BatchReceiver& receiver) {
  constexpr std::size_t most_samples = 2048;
  constexpr std::size_t most_outputs = 1 << 22;
  const std::size_t width = element_count(model.network.output_shape());
  const std::size_t quick =
      engine::workload_of(model.network, {&model.placement.device, 1}).quick_samples;
  const std::size_t batch_size =
      std::clamp<std::size_t>(most_outputs / width, 1, std::min(quick, most_samples));
  const engine::LossSettings loss(model.network.graph.loss);
  const bool labelled = !data.labels.empty() || !data.targets.empty();
  Totals totals;
  for (std::size_t first = 0; first < data.count; first += batch_size) {
    const DataView batch = engine::rows_of(data, first, std::min(batch_size, data.count - first));
    Shape shape = model.network.output_shape();
    shape.insert(shape.begin(), static_cast<std::int64_t>(batch.count));
    Tensor outputs(shape);
    model.program->predict(*model.program->bind(batch), outputs);
    for (std::size_t sample = 0; labelled && sample < batch.count; ++sample) {
      totals += cpu::score(loss, batch, sample, outputs.row(sample));
    }
    engine::apply_final_activation(model.network, outputs);
    if (!receiver(first, outputs)) break;
  }
  return totals;
}

}  // namespace

void Model::predict_in_batches(const ArrayView& inputs, const BatchReceiver& receiver) const {
  const auto lock = state().lock();
  const engine::CheckedData data(state_->contract("predict"), inputs);
  run_in_batches(*state_, data.view(), receiver);
}

Metrics Model::evaluate_in_batches(const Samples& samples, const BatchReceiver& receiver) const {
  const auto lock = state().lock();
  if (const std::string& refusal = state_->network.loss_refusal; !refusal.empty()) {
    throw InvalidArgument("evaluate: " + refusal);
  }
  const engine::CheckedData data(state_->contract("evaluate"), samples);
  std::size_t done = 0;
  const Totals totals =
      run_in_batches(*state_, data.view(), [&](std::size_t first, const Tensor& outputs) {
        done = first + static_cast<std::size_t>(outputs.shape()[0]);
        return receiver(first, outputs);
      });
  Metrics metrics = engine::mean_of(totals, done, data.view());
  metrics.loss += engine::penalty_of(state_->network.penalties, *state_->program);
  return metrics;
}

}  // namespace convoy
