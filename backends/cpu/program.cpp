#include <algorithm>
#include <optional>

#include "backends/cpu/backend.h"
#include "backends/cpu/by_sample.h"
#include "backends/cpu/inference_runner.h"
#include "backends/cpu/layerwise/training.h"
#include "backends/cpu/optimizer.h"
#include "backends/cpu/processor.h"

namespace convoy::cpu {
namespace {

class CpuProgram : public Program {
 public:
  CpuProgram(engine::TypedGraph graph, const BackendOptions& options)
      : graph_(std::move(graph)),
        options_(options),
        parameters_{Buffer<float>(parameter_count_)},
        updater_(graph_, pool_) {
    // A bad CONVOY_SIMD or CONVOY_L2_KIB is refused now, rather than at the first step.
    instruction_set();
    cache_floats();
  }

  std::vector<float> read_parameters() override {
    const float* values = parameters_.values.data();
    return {values, values + parameter_count_};
  }

  TrainingState read_state() override { return {read_parameters(), updater_.read_buffers()}; }

  void reset(std::vector<float> parameters, std::size_t /*optimizer_buffers*/) override {
    std::copy(parameters.begin(), parameters.end(), parameters_.values.data());
    updater_.clear_buffers();
    parameters_.note_all_changed();
  }

  void write_state(const TrainingState& state) override {
    std::copy(state.parameters.begin(), state.parameters.end(), parameters_.values.data());
    updater_.write_buffers(state.optimizer);
    parameters_.note_all_changed();
  }

  Totals gradients(const BoundData& data, const Share& share, std::span<float> result) override {
    const Totals totals = executor().find_gradients(data.view, share);
    updater_.sum(executor().gradient_parts(), update_threads(), result);
    return totals;
  }

  void apply(std::span<const float> gradients, std::int64_t step, float learning_rate) override {
    const float* const whole = gradients.data();
    update({&whole, 1}, step, learning_rate);
  }

  std::vector<Totals> train(const BoundData& data, const Steps& steps) override {
    std::vector<Totals> totals;
    for (std::size_t index = 0; index < steps.learning_rates.size(); ++index) {
      const auto batch = steps.batch(index);
      const std::int64_t step = steps.first_step + static_cast<std::int64_t>(index);
      try {
        totals.push_back(
            executor().find_gradients(data.view, {batch, 0, batch.size(), step, steps.stop}));
      } catch (const Interrupted&) {
        break;
      }
      update(executor().gradient_parts(), step, steps.learning_rates[index]);
    }
    return totals;
  }

  Totals evaluate(const BoundData& data, std::size_t first, std::size_t count) override {
    return inference().evaluate(data.view, {first, first + count});
  }

  void predict(const BoundData& data, std::span<float> result) override {
    inference().predict(data.view, result);
  }

  std::string explain() override {
    return executor().explain() + "Outside training:\n" + inference().explain();
  }

  double host_bytes_for_step(std::size_t samples) override {
    // The optimizer's buffers, and a summed gradient or the weights packed for inference.
    const std::size_t floats = (graph_.optimizer_buffers + 1) * parameter_count_;
    // oneDNN generates each layer's code on first use, and crashes if there is no room for it.
    const std::size_t code =
        options_.cpu_kernels == CpuKernels::onednn ? graph_.nodes.size() << 20 : 0;
    return executor().training_bytes(samples) + static_cast<double>(floats * sizeof(float) + code);
  }

 private:
  // Each is made when first needed, so that a model that only predicts packs no kernel for
  // training.
  Executor& executor() {
    if (!executor_) executor_ = make_by_sample_executor(graph_, options_, parameters_, pool_);
    if (!executor_) executor_ = layerwise::make_executor(graph_, options_, parameters_, pool_);
    return *executor_;
  }
  InferenceRunner& inference() {
    return inference_ ? *inference_ : inference_.emplace(graph_, options_, parameters_, pool_);
  }

  // The threads that computed the gradient, since it lies in their caches.
  std::size_t update_threads() const {
    return executor_ ? std::max<std::size_t>(executor_->threads_used(), 1) : 1;
  }

  void update(GradientParts parts, std::int64_t step, float learning_rate) {
    updater_.update(parts, update_threads(), step, learning_rate, parameters_.values.data());
    ++parameters_.version;
  }

  ThreadPool pool_;
  const engine::TypedGraph graph_;
  const BackendOptions options_;
  const std::size_t parameter_count_ = graph_.parameter_count;
  Parameters parameters_;
  std::unique_ptr<Executor> executor_;
  Updater updater_;
  std::optional<InferenceRunner> inference_;
};

}  // namespace

std::unique_ptr<Program> make_program(const Graph& graph, const BackendOptions& options) {
  return std::make_unique<CpuProgram>(engine::TypedGraph(graph, "the cpu backend"), options);
}

}  // namespace convoy::cpu
