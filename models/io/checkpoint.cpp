#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <exception>

#include "engine/schedules.h"
#include "engine/support/atomic_file.h"
#include "engine/support/log.h"
#include "engine/support/text.h"
#include "models/io/checksum.h"
#include "models/io/run_format.h"
#include "models/model_state.h"

namespace convoy::models {
namespace {

std::string weights_checksum(std::span<const float> parameters) {
  return Checksum().add(bytes_of(parameters)).text();
}

// A run goes on with the momentums that it began with, where the model states none. Release 0.1
// stored its default.
Architecture with_momentums_of(const Architecture& saved, const Architecture& own) {
  const std::vector<LayerSpec> stored = saved.layers();
  std::vector<LayerSpec> layers = own.layers();
  for (std::size_t index = 0; index < std::min(layers.size(), stored.size()); ++index) {
    const auto momentum = stored[index].fields.find("momentum");
    if (layers[index].kind == "BatchNorm" && momentum != stored[index].fields.end()) {
      layers[index].fields.insert(*momentum);
    }
  }
  return Architecture::from_layers(own.input_shape(), layers);
}

class CheckpointedFit {
 public:
  CheckpointedFit(ModelState& model, const CallData& data, FitOptions options)
      : model_(model),
        graph_(model.network.graph),
        data_(data),
        options_(std::move(options)),
        path_(options_.checkpoint.path) {}

  History run() {
    on_rank_0([this] { claim_.emplace(path_); });
    if (const std::optional<TensorFile> file = read_checkpoint()) {
      resume(*file);
    } else {
      start();
    }
    const std::vector<Epoch> earlier = log_.epochs;
    options_.epochs = epochs_left(log_);

    // Last, so that what other callbacks do to the model is saved.
    Callback saving{.on_epoch_end = [this](const Epoch& epoch) { end_epoch(epoch); },
                    .every_steps = options_.checkpoint.every_steps};
    if (saving.every_steps > 0) {
      saving.on_progress = [this](const Epoch& /*epoch*/) {
        save(is_long_run() ? When::if_cheap : When::now);
      };
    }
    last_epoch_ = model_.position.finished_epochs + options_.epochs;
    options_.callbacks.push_back(saving);

    History history = fit_on(model_, data_, options_);
    if (last_save_failure_) std::rethrow_exception(last_save_failure_);
    if (history.stopped) save(When::now);
    history.earlier_epochs = earlier;
    return history;
  }

 private:
  using Clock = std::chrono::steady_clock;
  enum class When { now, if_cheap };

  // Rank 0 alone touches the file: the others may be on machines that do not have it.
  void on_rank_0(const std::function<void()>& action) const {
    engine::run_on_rank_0(model_.communicator(), [&] {
      action();
      return std::string();
    });
  }

  std::optional<TensorFile> read_checkpoint() const {
    const std::string bytes = engine::run_on_rank_0(model_.communicator(), [this] {
      // A file that may be there but cannot be seen must not be taken for a new run's.
      std::error_code ignored;
      const auto type = std::filesystem::status(path_, ignored).type();
      return type == std::filesystem::file_type::not_found
                 ? ""
                 : encode_safetensors(read_safetensors(path_));
    });
    if (bytes.empty()) return std::nullopt;
    return decode_safetensors(bytes, path_.string());
  }

  int epochs_left(const RunLog& log) const {
    const auto total = static_cast<std::size_t>(options_.epochs);
    return static_cast<int>(total - std::min(total, log.epochs.size()));
  }

  std::string settings(const engine::RunPosition& position) const {
    return run_settings(graph_, data_.view(), data_.stream(), data_.validation(), options_,
                        position.schedule.schedule);
  }

  void start() {
    const TrainingState state = model_.program->read_state();
    engine::RunPosition& position = model_.position;
    position.schedule =
        engine::place_schedule(options_.schedule, position.schedule, position.finished_epochs,
                               position.finished_epochs + options_.epochs);
    log_ = {settings(position), model_.position.learning_rate, weights_checksum(state.parameters)};
    on_rank_0([&] {
      rehearse_replacing(path_, encode(log_, model_.position, state), FileKind::checkpoint);
    });
  }

  void resume(const TensorFile& file) {
    const StoredModel saved = read_model(file);
    StoredRun run = read_run(file, saved);
    // When version 1 was written, the default scale divided features by 255 too.
    if (saved.version == 1 && saved.description.scale() == engine::byte_scale &&
        !model_.description.preprocessing.input_scale) {
      inherit_preprocessing(model_, saved.description.preprocessing, path_.string());
    }
    const std::int64_t last_epoch =
        run.position.finished_epochs - std::ssize(run.log.epochs) + options_.epochs;
    engine::PlacedSchedule& schedule = run.position.schedule;
    schedule.schedule = engine::settle_schedule(
        options_.schedule, static_cast<double>(last_epoch - schedule.first_epoch));
    Description description = model_.description;
    description.architecture =
        with_momentums_of(saved.description.architecture, description.architecture);
    require_same_run(saved, run, description);
    if (run.state.optimizer.size() != graph_.optimizer_buffers) {
      file.refuse_as_damaged("its optimizer's state is not that optimizer's");
    }
    if (description.architecture.to_json() != model_.description.architecture.to_json()) {
      adopt_momentums(saved);
    }
    if (epochs_left(run.log) > 0) {
      on_rank_0([&] {
        rehearse_replacing(path_, encode(run.log, run.position, run.state), FileKind::checkpoint);
      });
    }

    run.position.seed = model_.position.seed;
    model_.program->write_state(run.state);
    model_.position = std::move(run.position);
    log_ = std::move(run.log);
    engine::log(LogLevel::info,
                fmt::format("resuming from '{}' at step {}", path_.string(), model_.position.step));
  }

  void adopt_momentums(const StoredModel& saved) {
    engine::Network network = model_.network;
    for (std::size_t index = 0; index < network.graph.nodes.size(); ++index) {
      Operation& operation = network.graph.nodes[index].operation;
      if (operation.kind != "BatchNorm") continue;
      operation.attributes["momentum"] =
          saved.network.graph.nodes[index].operation.real("momentum");
    }
    std::erase_if(network.measured, [&](const engine::MeasuredNorm& norm) {
      return std::ranges::none_of(saved.network.measured, [&](const engine::MeasuredNorm& other) {
        return other.mean.offset == norm.mean.offset;
      });
    });
    std::unique_ptr<Program> program =
        complete_program(model_, model_.placement.compile(network.graph));
    program->write_state(model_.program->read_state());
    model_.program = std::move(program);
    model_.network = std::move(network);
    model_.description.architecture = saved.description.architecture;
  }

  void require_same_run(const StoredModel& saved, const StoredRun& run,
                        const Description& description) const {
    std::vector<std::string> differences =
        run_differences(saved, run.log, description, graph_, settings(run.position));
    // A callback may have changed the rate since the run began.
    const double rate = model_.position.learning_rate;
    if (rate != run.log.first_learning_rate && rate != run.position.learning_rate) {
      differences.push_back(
          fmt::format("learning_rate was {} and is now {}", run.log.first_learning_rate, rate));
    }
    if (differences.empty() && was_given_other_weights(run)) {
      differences.emplace_back(
          "it began from other weights than those given (resuming needs none)");
    }
    if (differences.empty()) return;
    if (saved.version == 1 && contains(join(differences, ";"), "training_data")) {
      throw InvalidArgument(fmt::format(
          "'{0}' was trained on other samples: {1}. If the data has no test set of its own, that "
          "is "
          "because the held-out share is now chosen by content. Go on from its weights with "
          "--weights '{0}' (load_weights) and a new checkpoint; the test set then holds samples "
          "that it was trained on",
          path_.string(), join(differences, "; ")));
    }
    throw InvalidArgument(fmt::format(
        "'{}' is the checkpoint of another run: {}. Use its data and settings to resume "
        "it, or name another file to start anew",
        path_.string(), join(differences, "; ")));
  }

  // Resuming would silently replace weights that the user loaded.
  bool was_given_other_weights(const StoredRun& run) const {
    if (!model_.weights_given || model_.position.step > 0) return false;
    const std::vector<float> given = model_.program->read_state().parameters;
    return given != run.state.parameters && given != run.position.best.parameters &&
           weights_checksum(given) != run.log.first_weights;
  }

  std::string encode(const RunLog& log, const engine::RunPosition& position,
                     const TrainingState& state) const {
    TensorFile file = store_model(model_.description, graph_, state.parameters, path_);
    add_run(file, graph_, log, position, state);
    return encode_with_checksum(std::move(file));
  }

  // Each save holds every earlier epoch's figures, so saving each time would cost their square.
  bool is_long_run() const { return log_.epochs.size() > 100; }

  void end_epoch(const Epoch& epoch) {
    constexpr std::size_t many_bytes = 100'000'000;
    log_.epochs.push_back(epoch);
    const auto& early = options_.early_stopping;
    const bool stops_early =
        early && epoch.number - model_.position.best.number >= std::max(early->patience, 1);
    if (epoch.number < last_epoch_ && !stops_early) {
      return save(is_long_run() || bytes_saved_ > many_bytes ? When::if_cheap : When::now);
    }
    try {
      save(When::now);
    } catch (const FileError&) {
      // The fit may still finish the model, and the caller may have room for that alone.
      last_save_failure_ = std::current_exception();
    }
  }

  // A save is cheap if saving takes no more than about a twentieth of the time.
  void save(When when) {
    on_rank_0([&] {
      const Clock::time_point start = Clock::now();
      if (when == When::if_cheap && start < next_cheap_save_) return;
      const std::string bytes = encode(log_, model_.position, model_.program->read_state());
      replace_file(path_, bytes, FileKind::checkpoint);
      bytes_saved_ += bytes.size();
      next_cheap_save_ = start + 20 * (Clock::now() - start);
    });
  }

  ModelState& model_;
  const Graph& graph_;
  const CallData& data_;
  FitOptions options_;
  const std::filesystem::path path_;
  RunLog log_;
  std::optional<FileClaim> claim_;
  std::int64_t last_epoch_ = 0;
  std::size_t bytes_saved_ = 0;
  Clock::time_point next_cheap_save_{};
  std::exception_ptr last_save_failure_;
};

}  // namespace

History fit_with_checkpoint(ModelState& model, const CallData& data, FitOptions options) {
  engine::check_fit_options(options);
  return CheckpointedFit(model, data, std::move(options)).run();
}

}  // namespace convoy::models
