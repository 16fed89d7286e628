#include "engine/penalties.h"

#include <array>
#include <numeric>

namespace convoy::engine {
namespace {

double penalty_of_weights(std::span<const Penalty> penalties, std::span<const float> parameters) {
  double total = 0;
  for (const auto& [slot, l2] : penalties) {
    const auto weights = parameters.subspan(slot.offset, slot.size());
    std::array<double, 8> sums{};  // Several, so that no addition waits for the one before.
    for (std::size_t index = 0; index < weights.size(); ++index) {
      sums[index % sums.size()] += double{weights[index]} * weights[index];
    }
    total += l2 * std::accumulate(sums.begin(), sums.end(), 0.0);
  }
  return total;
}

class PenalisedProgram : public Program {
 public:
  PenalisedProgram(const Network& network, std::unique_ptr<Program> inner)
      : penalties_(network.penalties),
        parameter_count_(network.graph.parameter_count),
        inner_(std::move(inner)) {}

  TrainingState read_state() override { return inner_->read_state(); }
  void write_state(const TrainingState& state) override { inner_->write_state(state); }
  std::vector<float> read_parameters() override { return inner_->read_parameters(); }
  void reset(std::vector<float> parameters, std::size_t optimizer_buffers) override {
    inner_->reset(std::move(parameters), optimizer_buffers);
  }
  std::unique_ptr<BoundData> bind(const DataView& data) override { return inner_->bind(data); }
  void apply(std::span<const float> gradients, std::int64_t step, float learning_rate) override {
    inner_->apply(gradients, step, learning_rate);
  }
  void predict(const BoundData& data, std::span<float> result) override {
    inner_->predict(data, result);
  }
  std::string explain() override { return inner_->explain(); }
  DeviceUsage usage() override { return inner_->usage(); }
  double host_bytes_for_step(std::size_t samples) override {
    return inner_->host_bytes_for_step(samples);
  }

  Totals gradients(const BoundData& data, const Share& share, std::span<float> result) override {
    Totals totals = inner_->gradients(data, share, result);
    if (share.statistics_only || share.samples.empty()) return totals;
    const std::vector<float> parameters = inner_->read_parameters();
    const auto samples = static_cast<double>(share.samples.size());
    for (const auto& [slot, l2] : penalties_) {
      const auto factor =
          static_cast<float>(2 * l2 * samples / static_cast<double>(share.batch_size));
      const std::size_t end = slot.offset + slot.size();
      for (std::size_t at = slot.offset; at < end; ++at) result[at] += factor * parameters[at];
    }
    totals.loss += samples * penalty_of_weights(penalties_, parameters);
    return totals;
  }

  std::vector<Totals> train(const BoundData& data, const Steps& steps) override {
    std::vector<float> values(parameter_count_);
    std::vector<Totals> totals;
    for (std::size_t index = 0; index < steps.learning_rates.size(); ++index) {
      const std::int64_t step = steps.first_step + static_cast<std::int64_t>(index);
      const auto batch = steps.batch(index);
      try {
        totals.push_back(gradients(data, {batch, 0, batch.size(), step, steps.stop}, values));
      } catch (const Interrupted&) {
        break;
      }
      inner_->apply(values, step, steps.learning_rates[index]);
    }
    return totals;
  }

  Totals evaluate(const BoundData& data, std::size_t first, std::size_t count) override {
    Totals totals = inner_->evaluate(data, first, count);
    totals.loss += static_cast<double>(count) * penalty_of(penalties_, *inner_);
    return totals;
  }

 private:
  const std::vector<Penalty> penalties_;
  const std::size_t parameter_count_;
  const std::unique_ptr<Program> inner_;
};

}  // namespace

double penalty_of(std::span<const Penalty> penalties, Program& program) {
  return penalties.empty() ? 0 : penalty_of_weights(penalties, program.read_parameters());
}

std::unique_ptr<Program> with_penalties(const Network& network, std::unique_ptr<Program> program) {
  if (network.penalties.empty()) return program;
  return std::make_unique<PenalisedProgram>(network, std::move(program));
}

}  // namespace convoy::engine
