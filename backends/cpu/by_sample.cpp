#include "backends/cpu/by_sample.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "backends/cpu/loss.h"
#include "backends/cpu/processor.h"
#include "backends/cpu/stage_choice.h"

namespace convoy::cpu {
namespace {

namespace ops = engine::op;

bool suits(const plan::Plan& plan) {
  const auto suits_op = [&](const plan::FusedOp& op) {
    const auto number = static_cast<std::size_t>(&op - plan.ops.data());
    if (op.inputs != std::vector{number}) return false;
    const auto* linear = op.node.as<ops::Linear>();
    if (linear == nullptr) return !op.node.is<ops::BatchNorm>();
    return linear->form != ops::Linear::depthwise && fused_kernels_fit(op.node) &&
           (op.pool || !suits_large_tiles(linear_layer(plan, op)));
  };
  // Each thread has a copy of the gradient, and reads all the weights for each chunk.
  return plan.graph.parameter_count <= 2 * cache_floats() &&
         std::ranges::all_of(plan.ops, suits_op);
}

// A chunk's activations should stay in L2, unless it takes more samples to repay a pass over the
// weights or to fill the rows of the last layers' products; then they should stay in the outer
// cache.
std::size_t chunk_samples_for(const engine::TypedGraph& graph) {
  std::size_t floats = 0;
  for (const Node& node : graph.nodes) floats += node.size();
  const std::size_t room =
      std::clamp<std::size_t>(std::max(4 * graph.parameter_count, 8 * floats), 1 << 17, 1 << 21);
  return std::clamp<std::size_t>(room / floats, 1, 32);
}

class BySample : public Executor {
 public:
  BySample(plan::Plan plan, const BackendOptions& options, const Parameters& parameters,
           ThreadPool& pool)
      : plan_(std::move(plan)),
        threads_(options.threads),
        chunk_samples_(chunk_samples_for(plan_.graph)),
        parameters_(parameters),
        pool_(pool) {
    for (const plan::FusedOp& op : plan_.ops) {
      stages_.push_back(op.node.is<ops::Linear>()
                            ? make_linear(op.node, linear_layer(plan_, op), options, chunk_samples_)
                        : op.node.is_random() ? make_random(op.node)
                                              : make_plain(op));
    }
    for (const Node& node : plan_.graph.nodes) {
      const auto outputs = static_cast<std::size_t>(node.shape.back());
      multiplies_ +=
          node.size() * (node.parameters.empty() ? 1 : node.parameters[0].size() / outputs);
    }
  }

  Totals find_gradients(const DataView& data, const Share& share) override {
    const std::size_t workers = workers_for(share.samples.size());
    pack(workers);
    std::vector<Totals> parts(workers);
    workers_.resize(std::max(workers_.size(), workers));
    gradient_parts_.resize(workers);
    pool_.run(workers, [&](Part part) {
      // Taken out meanwhile: a worker that throws holds half a slice, and must not be used again.
      Worker worker = std::exchange(workers_[part.index], {});
      parts[part.index] =
          run_slice(worker, data,
                    {part.of(share.samples), share.first_place + part.begin(share.samples.size()),
                     share.batch_size, share.step, share.stop});
      gradient_parts_[part.index] = worker.gradients.data();
      workers_[part.index] = std::move(worker);
    });
    Totals totals;
    for (const Totals& part : parts) totals += part;
    return totals;
  }

  GradientParts gradient_parts() const override { return gradient_parts_; }
  std::size_t threads_used() const override { return gradient_parts_.size(); }

  double training_bytes(std::size_t samples) const override {
    std::size_t floats = 0;
    for (const Node& node : plan_.graph.nodes) floats += node.size();
    // Beside each tensor: its gradient, padded copies of both, and a weight's gradient repacked.
    floats = 4 * floats * std::min(samples, chunk_samples_) + 5 * plan_.graph.parameter_count;
    return static_cast<double>(workers_for(samples) * floats * sizeof(float));
  }

  std::string explain() const override {
    std::string text =
        fmt::format("{} {} with {}, each taking up to {} samples at a time\n", threads_,
                    threads_ == 1 ? "thread" : "threads", simd().instruction_set, chunk_samples_);
    for (std::size_t index = 0; index < stages_.size(); ++index)
      text += fmt::format("{}: {}\n", plan_.ops[index].label, stages_[index]->describe());
    return text;
  }

 private:
  struct Worker {
    std::vector<std::unique_ptr<StageRunner>> runners;
    std::vector<Buffer<float>> values;   // For each tensor.
    std::array<Buffer<float>, 2> grads;  // Tensors take turns.
    Buffer<float> gradients;
  };

  std::size_t workers_for(std::size_t samples) const {
    // The multiplies that repay waking a thread, and moving each weight and its gradient to its
    // core.
    const std::size_t cost = 20'000 + 32 * plan_.graph.parameter_count;
    return std::max<std::size_t>(std::min({samples * multiplies_ / cost, threads_, samples}), 1);
  }

  void pack(std::size_t workers) {
    if (packed_version_ == parameters_.version) return;
    pool_.run(workers, [this](Part part) {
      for (std::size_t index = 0; index < stages_.size(); ++index) {
        if (plan_.ops[index].node.frozen && packed_version_ >= parameters_.frozen_version) continue;
        stages_[index]->pack(parameters_.values.data(), part);
      }
    });
    packed_version_ = parameters_.version;
  }

  Totals run_slice(Worker& worker, const DataView& data, const Share& slice) const {
    while (worker.runners.size() < stages_.size())
      worker.runners.push_back(stages_[worker.runners.size()]->make_runner());
    worker.values.resize(plan_.tensors.size());
    const std::size_t most = std::min(slice.samples.size(), chunk_samples_);
    for (std::size_t index = 0; index < plan_.tensors.size(); ++index) {
      worker.values[index].reserve(most * plan_.tensors[index].size());
      worker.grads[index % 2].reserve(most * plan_.tensors[index].size());
    }
    float* gradients = worker.gradients.zeros(plan_.graph.parameter_count);

    Totals totals;
    for (Part part{0, divide_up(slice.samples.size(), chunk_samples_)}; part.index < part.count;
         ++part.index) {
      if (slice.stop.stop_requested()) throw Interrupted("stopped");
      totals +=
          run_chunk(worker, data,
                    {part.of(slice.samples), slice.first_place + part.begin(slice.samples.size()),
                     slice.batch_size, slice.step});
    }
    for (const auto& runner : worker.runners) runner->finish(gradients);
    return totals;
  }

  Totals run_chunk(Worker& worker, const DataView& data, const Share& chunk) const {
    const std::size_t samples = chunk.samples.size();
    const std::size_t inputs = plan_.tensors.front().size();
    for (std::size_t row = 0; row < samples; ++row) {
      float* values = worker.values[0].data() + row * inputs;
      const std::size_t first = chunk.samples[row] * inputs;
      if (data.bytes.empty()) {
        simd().scale_floats(inputs, &data.floats[first], plan_.graph.input_scale, values);
      } else {
        simd().scale_bytes(inputs, &data.bytes[first], plan_.graph.input_scale, values);
      }
    }
    plan::View<const float> input;
    const auto arguments = [&](std::size_t stage) {
      input = {worker.values[stage].data(), samples, &plan_.tensors[stage].shape};
      return Forward{
          samples,
          parameters_.values.data(),
          plan_.ops[stage].node.frozen ? parameters_.frozen_version : parameters_.version,
          {&input, 1},
          {worker.values[stage + 1].data(), samples, &plan_.tensors[stage + 1].shape},
          plan_.tensors[stage + 1].has_gradient,
          std::nullopt,
          chunk.first_place,
          chunk.step};
    };
    const std::size_t stages = stages_.size();
    for (std::size_t stage = 0; stage < stages; ++stage)
      worker.runners[stage]->forward(arguments(stage));

    const std::size_t width = plan_.tensors.back().size();
    Totals totals;
    for (std::size_t row = 0; row < samples; ++row) {
      totals += score(plan_.graph.loss, data, chunk.samples[row],
                      {worker.values[stages].data() + row * width, width},
                      1 / static_cast<float>(chunk.batch_size),
                      worker.grads[stages % 2].data() + row * width);
    }
    for (std::size_t stage = stages; stage-- > 0 && plan_.tensors[stage + 1].has_gradient;) {
      float* const result =
          plan_.tensors[stage].has_gradient ? worker.grads[stage % 2].data() : nullptr;
      worker.runners[stage]->backward({arguments(stage),
                                       worker.grads[(stage + 1) % 2].data(),
                                       {&result, 1},
                                       worker.gradients.data()});
    }
    return totals;
  }

  const plan::Plan plan_;
  const std::size_t threads_;
  const std::size_t chunk_samples_;
  const Parameters& parameters_;
  ThreadPool& pool_;
  std::vector<std::unique_ptr<Stage>> stages_;
  std::size_t multiplies_ = 0;  // For one sample.
  std::uint64_t packed_version_ = 0;
  std::vector<Worker> workers_;
  std::vector<const float*> gradient_parts_;
};

}  // namespace

std::unique_ptr<Executor> make_by_sample_executor(const engine::TypedGraph& graph,
                                                  const BackendOptions& options,
                                                  const Parameters& parameters, ThreadPool& pool) {
  plan::Plan plan(graph, stage_can_fuse);
  if (!suits(plan)) return nullptr;
  return std::make_unique<BySample>(std::move(plan), options, parameters, pool);
}

}  // namespace convoy::cpu
