// What the ranks of a job tell one another about a model.

#include <fmt/format.h>

#include <algorithm>

#include "engine/distributed/data_parallel.h"
#include "engine/outputs.h"
#include "engine/penalties.h"
#include "engine/support/json.h"
#include "engine/support/limits.h"
#include "models/io/checksum.h"
#include "models/io/run_format.h"
#include "models/job.h"
#include "models/memory.h"
#include "models/model_state.h"

namespace convoy::models {
namespace {

Json rank_json(const std::string& host, const backends::Placement& placement) {
  const Device& device = placement.device;
  Json rank{{"host", host},
            {"device",
             {device.backend, device.index, device.name, device.kernels, device.is_gpu,
              device.threads, device.details}}};
  if (const auto& cause = placement.diagnosis.cause) {
    rank["cause"] = {cause->code, cause->summary, cause->evidence, cause->fix};
  }
  return rank;
}

Rank read_rank(const Json& json) {
  const Json& device = json.at("device");
  Rank rank{json.at("host"),
            {device[0], device[1], device[2], device[3], device[4], device[5], device[6]}};
  if (json.contains("cause")) {
    const Json& cause = json["cause"];
    rank.gpu_skipped = Finding{cause[0], cause[1], cause[2], cause[3]};
  }
  return rank;
}

Json call_json(const ModelState& model, const std::string& name, const CallData& data,
               const FitOptions& options) {
  const Graph& graph = model.network.graph;
  const TrainingState state = model.program->read_state();
  Checksum optimizer;
  for (const std::vector<float>& buffer : state.optimizer) optimizer.add(bytes_of<float>(buffer));
  Json call = Json::parse(run_settings(graph, data.view(), data.stream(), data.validation(),
                                       options, options.schedule));
  call.update({{"call", name},
               {"layers_checksum", Checksum().add(model.description.architecture.to_json()).text()},
               {"weights_checksum", Checksum().add(bytes_of<float>(state.parameters)).text()},
               {"optimizer_state_checksum", optimizer.text()},
               {"loss", operation_json(graph.loss)},
               {"input_scale", graph.input_scale},
               {"mean", model.description.preprocessing.mean},
               {"deviation", model.description.preprocessing.deviation},
               {"class_names", model.description.class_names},
               {"learning_rate", model.position.learning_rate},
               {"step", model.position.step},
               {"epochs", options.epochs},
               {"checkpoint", !options.checkpoint.path.empty()},
               {"checkpoint_every", options.checkpoint.every_steps}});
  return call;
}

std::string differences(Json first, Json other, std::size_t rank) {
  first = first.flatten();
  other = other.flatten();
  Json both = first;
  both.update(other);
  std::string text;
  for (const auto& item : both.items()) {
    const std::string& key = item.key();
    if (first[key] == other[key]) continue;
    text += fmt::format("{} is {} on rank 0 and {} on rank {}; ", key.substr(1), first[key].dump(),
                        other[key].dump(), rank);
  }
  return text;
}

// A BatchNorm normalises within a rank, and turns a single value into a constant.
void require_values_to_normalise(const Graph& graph, int batch_size, int ranks) {
  if (batch_size < 1 || batch_size >= 2 * ranks) return;
  for (const Node& node : graph.nodes) {
    if (node.operation.kind != "BatchNorm" || node.operation.has("frozen")) continue;
    if (node.size() > static_cast<std::size_t>(node.shape.back())) continue;
    throw InvalidArgument(fmt::format(
        "fit: a batch of {} {}, from which BatchNorm '{}' learns nothing; use a batch size of {} "
        "or more",
        batch_size,
        ranks == 1 ? "has one value for each channel"
                   : fmt::format("leaves one of the {} ranks a single sample or none", ranks),
        node.name, 16 * ranks));
  }
}

}  // namespace

void place_model(ModelState& model, backends::DeviceRequest request) {
  const auto compile = [&] {
    backends::Compiled compiled = backends::compile_for_device(model.network.graph, request);
    model.placement = std::move(compiled.placement);
    model.program = std::move(compiled.program);
  };
  if (!model.job) {
    compile();
    model.ranks = {{"", model.placement.device, model.placement.diagnosis.cause}};
    model.program = complete_program(model, std::move(model.program));
    return;
  }
  const Job::State& job = Job::State::of(*model.job);
  if (job.local_size > 1) request.local_rank = job.local_rank;
  if (request.options.threads == 0) {
    request.options.threads = std::max(usable_cores() / job.sharing_cores, 1);
  }
  const auto compile_and_describe = [&] {
    compile();
    return dump_json(rank_json(job.communicator->host(), model.placement));
  };
  for (const std::string& rank : engine::gather_results(*job.communicator, compile_and_describe)) {
    model.ranks.push_back(read_rank(Json::parse(rank)));
  }
  model.program = complete_program(model, std::move(model.program));
}

std::unique_ptr<Program> complete_program(const ModelState& model, std::unique_ptr<Program> own) {
  if (model.communicator().size() > 1) {
    const bool kernels_differ =
        std::any_of(model.ranks.begin(), model.ranks.end(), [&](const Rank& rank) {
          return rank.device.kernels != model.ranks.front().device.kernels;
        });
    own = engine::make_data_parallel(model.communicator(), std::move(own),
                                     model.network.graph.parameter_count, kernels_differ);
  }
  return engine::with_penalties(model.network, std::move(own));
}

CallData::CallData(ModelState& model, const std::string& call, Given given,
                   const FitOptions& options) {
  if (const auto* stream = std::get_if<const SampleStream*>(&given)) stream_ = *stream;
  const std::vector<std::string> all = engine::gather_results(model.communicator(), [&] {
    if (const std::string& refusal = model.network.loss_refusal; !refusal.empty()) {
      throw InvalidArgument(fmt::format("{}: {}", call, refusal));
    }
    std::visit([&](const auto* samples) { samples_.emplace(model.contract(call), *samples); },
               given);
    if (call != "evaluate" && options.epochs > 0) {
      if (!model.augmentation_keeps_targets)
        engine::check_augmentation(model.network.graph, view(), call);
      if (call == "fit")
        require_values_to_normalise(model.network.graph, options.batch_size,
                                    model.communicator().size());
      const auto batch_size = static_cast<std::size_t>(std::max(options.batch_size, 1));
      require_room_for_step(model, call,
                            call == "fit" ? std::min(batch_size, view().count) : view().count);
    }
    if (options.validation) {
      validation_.emplace(model.contract(call + "'s validation data"), *options.validation);
    }
    return model.communicator().size() == 1 ? ""
                                            : dump_json(call_json(model, call, *this, options));
  });
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank] == all.front()) continue;
    throw InvalidArgument(
        fmt::format("{}: the ranks differ: {}give every rank the same calls, data and settings",
                    call, differences(Json::parse(all.front()), Json::parse(all[rank]), rank)));
  }
}

engine::Workload ModelState::workload() const {
  std::vector<Device> devices;
  devices.reserve(ranks.size());
  for (const Rank& rank : ranks) devices.push_back(rank.device);
  return engine::workload_of(network, devices);
}

const engine::Communicator& ModelState::communicator() const {
  return job ? *Job::State::of(*job).communicator : engine::single_process();
}

}  // namespace convoy::models
