#include "backends/cpu/layerwise/training.h"

#include <fmt/format.h>

#include "backends/cpu/float_mode.h"
#include "backends/cpu/loss.h"
#include "backends/cpu/processor.h"
#include "backends/cpu/simd/kernels.h"

namespace convoy::cpu::layerwise {
namespace {

class Training : public Executor {
 public:
  Training(const engine::TypedGraph& graph, const BackendOptions& options,
           const Parameters& parameters, ThreadPool& pool)
      : loss_(graph.loss),
        parameter_count_(graph.parameter_count),
        threads_(options.threads),
        network_(plan::InferenceGraph::of_frozen_start(graph), options),
        parameters_(parameters),
        pool_(pool) {
    batch_.storage.resize(network_.ops().size());
  }

  Totals find_gradients(const DataView& data, const Share& share) override {
    const std::size_t samples = share.samples.size();
    batch_.gradients = gradients_.reserve(parameter_count_);
    if (samples == 0) {
      gradients_.zeros(parameter_count_);
      return {};
    }
    make_room(samples);
    batch_.data = data;
    batch_.share = share;
    batch_.parameters = parameters_.values.data();
    threads_used_ = threads_for(samples);
    // Taken out meanwhile: contexts that throw hold half a step, and must not be used again.
    std::vector<Context> contexts = std::exchange(contexts_, {});
    while (contexts.size() < threads_used_) contexts.push_back(network_.make_context(&batch_));
    const KernelFloatMode float_mode;
    const Totals totals = step({&pool_, std::span(contexts).first(threads_used_)}, samples);
    contexts_ = std::move(contexts);
    return totals;
  }

  GradientParts gradient_parts() const override { return {&batch_.gradients, 1}; }
  std::size_t threads_used() const override { return threads_used_; }

  double training_bytes(std::size_t samples) const override {
    std::vector<Storage> storage(network_.ops().size());
    std::size_t floats = place_tenants(tenants(samples, storage), nullptr) + parameter_count_;
    std::size_t most_weights = 0;
    for (const OpPointer& op : network_.ops()) {
      if (op->frozen || op->image.size() > op->image.channels) {
        floats += op->weights;
        most_weights = std::max(most_weights, op->weights);
      }
      // A stage keeps marks or factors for each sample, and padded copies of a chunk.
      if (op->kind() != Op::Kind::stage) continue;
      const std::size_t chunk = std::min(op->bands.most_steps, samples) * threads_for(samples);
      const Image& input = op->inputs[0]->image;
      floats += samples * op->image.size() + 4 * op->weights * threads_for(samples) +
                chunk * (input.size() + input.height * input.width * op->image.channels);
    }
    // A transposed kernel, and each thread's bands.
    floats += most_weights +
              threads_for(samples) * (cache_floats() + std::min(most_weights, 3 * cache_floats()));
    return static_cast<double>(floats * sizeof(float));
  }

  std::string explain() const override {
    return fmt::format("{} {} with {}, taking the batch through one layer at a time\n{}", threads_,
                       threads_ == 1 ? "thread" : "threads", simd().instruction_set,
                       network_.explain());
  }

 private:
  std::size_t threads_for(std::size_t samples) const {
    const std::size_t waking_cost = cache_floats() / 32;
    return std::clamp<std::size_t>(
        samples * network_.multiplies() / (waking_cost * network_.ops().size()), 1, threads_);
  }

  // Operation `n` goes forward at moment `n`, and backward as long after the loss.
  std::vector<Tenant> tenants(std::size_t samples, std::vector<Storage>& storage) const {
    const std::size_t loss = storage.size();
    const auto backward_of = [&](const Op& op) { return 2 * loss - op.id; };
    std::vector<Tenant> values(loss);
    std::vector<Tenant> gradients(loss);
    for (const OpPointer& op : network_.ops()) {
      if (!op->stored) continue;
      const bool last = op->id + 1 == loss;
      const std::size_t floats = samples * op->image.size();
      storage[op->id].rows = samples * op->image.height;
      values[op->id] = {floats, op->id, op->has_gradient || last ? backward_of(*op) : op->id,
                        &storage[op->id].values};
      gradients[op->id] = {op->has_gradient || last ? floats : 0, last ? loss : backward_of(*op),
                           backward_of(*op), &storage[op->id].gradient};
      for (const Op* input : op->sources) {
        std::size_t& until = values[input->id].last;
        until = std::max(until, op->has_gradient ? backward_of(*op) : op->id);
        gradients[input->id].first = std::min(gradients[input->id].first, backward_of(*op));
      }
    }
    values.insert(values.end(), gradients.begin(), gradients.end());
    std::erase_if(values, [](const Tenant& tenant) { return tenant.floats == 0; });
    return values;
  }

  void make_room(std::size_t samples) {
    if (samples <= room_for_) return;
    room_for_ = 0;
    place_tenants(tenants(samples, batch_.storage), &batch_.arena);
    room_for_ = samples;
  }

  Totals step(const Team& team, std::size_t samples) {
    if (loaded_version_ != parameters_.version) {
      network_.load(team, batch_.parameters, loaded_version_ < parameters_.frozen_version);
      loaded_version_ = parameters_.version;
    }
    const std::vector<OpPointer>& ops = network_.ops();
    for (const OpPointer& op : ops) op->forward(team, {0, samples});
    if (batch_.share.statistics_only) return {};

    const Totals totals = score_outputs(team, samples);
    for (Context& context : team.contexts) {
      for (OpState& state : context.states) state.gradient_rows = 0;
    }
    for (std::size_t id = ops.size(); id-- > 0;) {
      if (ops[id]->has_gradient) ops[id]->backward(team, samples);
    }
    return totals;
  }

  Totals score_outputs(const Team& team, std::size_t samples) const {
    const Storage& output = batch_.storage.back();
    const std::size_t width = network_.output().image.size();
    const float scale = 1 / static_cast<float>(batch_.share.batch_size);
    std::vector<Totals> parts(team.parts_for(64 * width * samples));
    team.run(parts.size(), [&](Context& /*context*/, Part part) {
      for (std::size_t row = part.begin(samples); row < part.end(samples); ++row) {
        parts[part.index] +=
            score(loss_, batch_.data, batch_.sample(row), {output.values + row * width, width},
                  scale, output.gradient + row * width);
      }
    });
    Totals totals;
    for (const Totals& part : parts) totals += part;
    return totals;
  }

  const engine::LossSettings loss_;
  const std::size_t parameter_count_;
  const std::size_t threads_;
  const Network network_;
  const Parameters& parameters_;
  ThreadPool& pool_;
  Batch batch_;
  Buffer<float> gradients_;
  std::vector<Context> contexts_;
  std::size_t room_for_ = 0;
  std::size_t threads_used_ = 1;
  std::uint64_t loaded_version_ = 0;
};

}  // namespace

std::unique_ptr<Executor> make_executor(const engine::TypedGraph& graph,
                                        const BackendOptions& options, const Parameters& parameters,
                                        ThreadPool& pool) {
  return std::make_unique<Training>(graph, options, parameters, pool);
}

}  // namespace convoy::cpu::layerwise
