#include "models/io/run_format.h"

#include <algorithm>
#include <cmath>

#include "engine/checked_data.h"
#include "engine/optimizers.h"
#include "engine/support/json.h"
#include "engine/support/unicode.h"
#include "models/io/checksum.h"

namespace convoy::models {
namespace {

const char* const run_key = "convoy.run";
const char* const training_key = "convoy.training";
const char* const best_ending = "/best";

std::string optimizer_ending(std::size_t buffer) {
  return fmt::format("/optimizer_{}", buffer);
}

const char* monitor_name(Monitor monitor) {
  return monitor == Monitor::loss ? "loss" : "accuracy";
}

Json data_json(const DataView& data) {
  return {
      {"samples", data.count},
      {"inputs_checksum", Checksum().add(bytes_of(data.bytes)).add(bytes_of(data.floats)).text()},
      {"labels_checksum",
       Checksum().add(bytes_of(data.labels)).add(bytes_of(data.targets)).text()}};
}

struct ScheduleJson {
  Json operator()(const ConstantRate& /*schedule*/) const { return {{"kind", "ConstantRate"}}; }
  Json operator()(const StepDecay& it) const {
    return {{"kind", "StepDecay"}, {"every_epochs", it.every_epochs}, {"factor", it.factor}};
  }
  Json operator()(const CosineDecay& it) const {
    return {{"kind", "CosineDecay"},
            {"warmup_epochs", it.warmup_epochs},
            {"final_factor", it.final_factor},
            {"epochs", it.epochs}};
  }
  Json operator()(const OneCycle& it) const {
    return {{"kind", "OneCycle"}, {"rising_share", it.rising_share}, {"epochs", it.epochs}};
  }
};

// Adds the settings that are stored with the model, so that one comparison covers them all.
Json with_model(Json settings, const Description& description, const Graph& graph) {
  settings["input_scale"] = description.scale();
  const Preprocessing& preprocessing = description.preprocessing;
  settings["mean_and_deviation_checksum"] = Checksum()
                                                .add(bytes_of<float>(preprocessing.mean))
                                                .add(bytes_of<float>(preprocessing.deviation))
                                                .text();
  settings["loss"] = operation_json(graph.loss);
  settings["class_names"] = description.class_names;
  return settings;
}

std::string setting_text(const Json& value) {
  if (value.is_null()) return "unset";
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump(-1, ' ', true);
  return text.size() <= 160 ? text : text.substr(0, 157) + "...";
}

// An option that is not in use is absent, so a later release can add one.
void list_differences(const std::string& name, const Json& was, const Json& now,
                      std::vector<std::string>& found) {
  if (was == now) return;
  const auto part = [](const Json& object, const std::string& key) {
    return object.contains(key) ? object[key] : Json();
  };
  if (!was.is_object() || !now.is_object()) {
    found.push_back(
        fmt::format("{} was {} and is now {}", name, setting_text(was), setting_text(now)));
    return;
  }
  // A difference in these causes many others, which would only bury it.
  for (const char* key : {"kind", "samples"}) {
    if (part(was, key) == part(now, key)) continue;
    return list_differences(name + '.' + key, part(was, key), part(now, key), found);
  }
  Json either = was;
  either.update(now);
  for (const std::string& key : JsonView(either, name).keys()) {
    list_differences(name.empty() ? key : fmt::format("{}.{}", name, key), part(was, key),
                     part(now, key), found);
  }
}

void list_layer_difference(const Architecture& was, const Architecture& now,
                           std::vector<std::string>& found) {
  const Json before = Json::parse(was.to_json());
  const Json after = Json::parse(now.to_json());
  list_differences("input_shape", before["input_shape"], after["input_shape"], found);
  const Json& old_layers = before["layers"];
  const Json& new_layers = after["layers"];
  const auto [old_layer, new_layer] =
      std::mismatch(old_layers.begin(), old_layers.end(), new_layers.begin(), new_layers.end());
  if (old_layer == old_layers.end() || new_layer == new_layers.end()) {
    list_differences("the number of layers", old_layers.size(), new_layers.size(), found);
  } else {
    list_differences("layer " + (*old_layer)["name"].get<std::string>(), *old_layer, *new_layer,
                     found);
  }
}

Json metrics_json(const Metrics& metrics) {
  return {{"loss", metrics.loss}, {"accuracy", metrics.accuracy}, {"samples", metrics.samples}};
}

// JSON has null for a loss that is not finite.
Metrics read_metrics(const JsonView& stored) {
  return {stored["loss"].json().is_null() ? NAN : stored["loss"].real(), stored["accuracy"].real(),
          stored["samples"].size()};
}

Json epoch_json(const Epoch& epoch) {
  Json stored{{"number", epoch.number},
              {"step", epoch.step},
              {"training", metrics_json(epoch.training)},
              {"seconds", epoch.seconds},
              {"learning_rate", epoch.learning_rate}};
  if (epoch.validation) stored["validation"] = metrics_json(*epoch.validation);
  return stored;
}

Epoch read_epoch(const JsonView& stored) {
  const Metrics training = read_metrics(stored["training"]);
  Epoch epoch{stored["number"].count(), stored["step"].count(), training.samples, training,
              stored["seconds"].real()};
  if (stored.has("validation")) epoch.validation = read_metrics(stored["validation"]);
  epoch.learning_rate = stored["learning_rate"].real();
  return epoch;
}

Json progress_json(const engine::RunPosition::EpochProgress& epoch) {
  return {{"total_samples", epoch.plan.samples},
          {"batch_size", epoch.plan.batch_size},
          {"shuffle", epoch.plan.shuffle},
          {"samples", epoch.samples},
          {"loss_sum", epoch.totals.loss},
          {"correct", epoch.totals.correct},
          {"seconds", epoch.seconds}};
}

engine::RunPosition read_position(const JsonView& run) {
  const JsonView epoch = run["epoch_so_far"];
  engine::RunPosition position{
      0,
      run["learning_rate"].real(),
      run["step"].count(),
      run["finished_epochs"].count(),
      {{epoch["total_samples"].size(), epoch["batch_size"].size(), epoch["shuffle"].flag()},
       epoch["samples"].size(),
       {epoch["loss_sum"].real(), epoch["correct"].size()},
       epoch["seconds"].real()}};
  if (run.has("schedule_from_epoch"))
    position.schedule.first_epoch = run["schedule_from_epoch"].count();
  if (run.has("measure_from_step")) position.measure_from_step = run["measure_from_step"].count();
  if (run.has("best")) {
    const JsonView best = run["best"];
    const bool by_loss = best["monitor"].text() == monitor_name(Monitor::loss);
    position.best = {best["epoch"].count(), by_loss ? Monitor::loss : Monitor::accuracy,
                     best["value"].real()};
  }
  return position;
}

bool is_possible(const engine::RunPosition& at) {
  return at.learning_rate >= 0 && at.learning_rate <= std::numeric_limits<float>::max() &&
         at.epoch.samples <= at.epoch.plan.samples && at.best.number <= at.finished_epochs &&
         at.schedule.first_epoch <= at.finished_epochs && engine::all_finite(at.best.parameters);
}

// Adds the tensors to the file, and gives the rest.
Json store_state(TensorFile& file, const Graph& graph, const engine::RunPosition& position,
                 const TrainingState& state) {
  Json run{{"learning_rate", position.learning_rate},
           {"step", position.step},
           {"finished_epochs", position.finished_epochs},
           {"epoch_so_far", progress_json(position.epoch)},
           {"optimizer_buffers", state.optimizer.size()}};
  if (position.schedule.first_epoch > 0) run["schedule_from_epoch"] = position.schedule.first_epoch;
  if (position.measure_from_step > 0) run["measure_from_step"] = position.measure_from_step;
  for (std::size_t buffer = 0; buffer < state.optimizer.size(); ++buffer) {
    add_slots(file, graph, state.optimizer[buffer], optimizer_ending(buffer));
  }
  if (const auto& best = position.best; best.number > 0) {
    run["best"] = {
        {"epoch", best.number}, {"monitor", monitor_name(best.monitor)}, {"value", best.value}};
    add_slots(file, graph, best.parameters, best_ending);
  }
  return run;
}

void read_state(const TensorFile& file, const StoredModel& model, const JsonView& stored,
                engine::RunPosition& position, TrainingState& state) {
  position = read_position(stored);
  state = {model.parameters};
  const Graph& graph = model.network.graph;
  constexpr std::size_t most_buffers = 16;
  const std::size_t buffers = std::min(stored["optimizer_buffers"].size(), most_buffers);
  for (std::size_t buffer = 0; buffer < buffers; ++buffer) {
    state.optimizer.push_back(read_slots(file, graph, optimizer_ending(buffer)));
  }
  if (position.best.number > 0) position.best.parameters = read_slots(file, graph, best_ending);
  if (!is_possible(position)) throw BadJson("its place in the run is impossible");
}

Schedule read_schedule(const JsonView& stored) {
  const std::string& kind = stored["kind"].text();
  const auto real = [&](const char* name) { return stored[name].real(); };
  if (kind == "ConstantRate") return ConstantRate{};
  if (kind == "StepDecay") return StepDecay{real("every_epochs"), real("factor"), real("epochs")};
  if (kind == "CosineDecay") {
    return CosineDecay{real("warmup_epochs"), real("final_factor"), real("epochs")};
  }
  if (kind == "OneCycle") return OneCycle{real("rising_share"), real("epochs")};
  throw InvalidArgument(fmt::format("its schedule, {}, is unknown", kind));
}

Operation read_operation(const JsonView& stored) {
  Operation operation{stored["kind"].text()};
  for (const std::string& key : stored.keys()) {
    if (key == "kind") continue;
    const JsonView value = stored[key];
    operation.attributes[key] =
        value.json().is_number_float() ? Attribute(value.real()) : Attribute(value.count());
  }
  return operation;
}

}  // namespace

std::string run_settings(const Graph& graph, const DataView& training, const SampleStream* stream,
                         const std::optional<DataView>& validation, const FitOptions& options,
                         const Schedule& schedule) {
  Json settings{{"training_data", data_json(training)},
                {"batch_size", options.batch_size},
                {"shuffle", options.shuffle},
                {"seed", graph.seed},
                {"optimizer", operation_json(graph.optimizer)},
                {"schedule", std::visit(ScheduleJson(), schedule)}};
  if (stream != nullptr) {
    // As text, so that a refusal to resume shows what changed.
    settings["training_data"].erase("inputs_checksum");
    settings["training_data"]["fingerprint"] = printable(stream->fingerprint);
  }
  if (validation) settings["validation_data"] = data_json(*validation);
  if (options.validation_split != 0) settings["validation_split"] = options.validation_split;
  if (const auto& early = options.early_stopping) {
    settings["early_stopping"] = {{"patience", early->patience},
                                  {"min_delta", early->min_delta},
                                  {"monitor", monitor_name(early->monitor)}};
  }
  for (const Node& node : graph.nodes) {
    if (node.operation.has("frozen")) settings["frozen"].push_back(node.name);
  }
  return settings.dump();
}

std::vector<std::string> run_differences(const StoredModel& saved, const RunLog& saved_log,
                                         const Description& description, const Graph& graph,
                                         const std::string& settings) {
  std::vector<std::string> found;
  list_layer_difference(saved.description.architecture, description.architecture, found);
  list_differences(
      "", with_model(Json::parse(saved_log.settings), saved.description, saved.network.graph),
      with_model(Json::parse(settings), description, graph), found);
  return found;
}

void add_run(TensorFile& file, const Graph& graph, const RunLog& log,
             const engine::RunPosition& position, const TrainingState& state) {
  Json run = store_state(file, graph, position, state);
  run.update({{"settings", Json::parse(log.settings)},
              {"first_learning_rate", log.first_learning_rate},
              {"first_weights_checksum", log.first_weights},
              {"epochs", Json::array()}});
  for (const Epoch& epoch : log.epochs) run["epochs"].push_back(epoch_json(epoch));
  file.metadata[run_key] = run.dump();
}

StoredRun read_run(const TensorFile& file, const StoredModel& model) try {
  if (!file.metadata.contains(run_key)) {
    file.refuse(
        "is a model, not a checkpoint; name another file for the checkpoint, and load this one as "
        "weights if training should start from it");
  }
  const Json parsed = parse_json(file.metadata.at(run_key), run_key);
  const JsonView stored(parsed, run_key);
  if (stored["settings"].keys().empty()) throw BadJson("it has no settings");
  StoredRun run;
  run.log = {stored["settings"].json().dump(), stored["first_learning_rate"].real(),
             stored["first_weights_checksum"].text()};
  for (const JsonView& epoch : stored["epochs"].list()) run.log.epochs.push_back(read_epoch(epoch));
  read_state(file, model, stored, run.position, run.state);
  if (std::ssize(run.log.epochs) > run.position.finished_epochs) {
    throw BadJson("its place in the run is impossible");
  }
  return run;
} catch (const BadJson& error) {
  file.refuse_as_damaged(error.what());
}

void add_training(TensorFile& file, const Graph& graph, const StoredTraining& training) {
  const Optimizer::Definition& optimizer = Optimizer::Definition::of(training.optimizer);
  const Schedule& schedule = training.position.schedule.schedule;
  Json stored = store_state(file, graph, training.position, training.state);
  stored.update({{"optimizer", operation_json(optimizer.operation)},
                 {"first_learning_rate", optimizer.learning_rate},
                 {"seed", training.position.seed},
                 {"frozen", training.frozen},
                 {"schedule", std::visit(ScheduleJson(), schedule)}});
  // A checkpoint leaves this out, so that its run may be made longer.
  if (const auto* steps = std::get_if<StepDecay>(&schedule)) {
    stored["schedule"]["epochs"] = steps->epochs;
  }
  file.metadata[training_key] = stored.dump();
}

std::optional<StoredTraining> read_training(const TensorFile& file, const StoredModel& model) try {
  if (!file.metadata.contains(training_key)) return std::nullopt;
  const Json parsed = parse_json(file.metadata.at(training_key), training_key);
  const JsonView stored(parsed, training_key);
  StoredTraining training{engine::optimizer_from(read_operation(stored["optimizer"]),
                                                 stored["first_learning_rate"].real())};
  for (const JsonView& name : stored["frozen"].list()) training.frozen.push_back(name.text());
  read_state(file, model, stored, training.position, training.state);
  if (!stored["seed"].json().is_number_unsigned()) throw BadJson("its seed is not a count");
  training.position.seed = stored["seed"].json().get<std::uint64_t>();
  training.position.schedule.schedule = read_schedule(stored["schedule"]);
  if (training.state.optimizer.size() != Optimizer::Definition::of(training.optimizer).buffers) {
    throw BadJson("its optimizer's state is not that optimizer's");
  }
  return training;
} catch (const BadJson& error) {
  file.refuse_as_damaged(error.what());
} catch (const InvalidArgument& error) {
  file.refuse(
      fmt::format("cannot be trained on: {}. Use the release of Convoy that saved it, or "
                  "load it as weights",
                  error.what()));
}

}  // namespace convoy::models
