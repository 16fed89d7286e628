#include "engine/trainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/checked_data.h"
#include "engine/epochs_to_keep.h"
#include "engine/outputs.h"
#include "engine/random.h"
#include "engine/statistics.h"
#include "engine/validation_split.h"

namespace convoy::engine {
namespace {

constexpr double seconds_between_reports = 0.1;
constexpr std::size_t most_samples_between_stop_checks = 2048;

[[noreturn]] void report_divergence(const RunPosition& position, const std::string& symptom) {
  throw Diverged(fmt::format(
      "training diverged: {}. Start again with a learning rate below {:g} (Adam usually wants "
      "0.001 or less), and check that the inputs are scaled to about 0 to 1",
      symptom, position.learning_rate));
}

void check_loss(const RunPosition& position, const Totals& totals, std::int64_t step) {
  if (std::isfinite(totals.loss)) return;
  report_divergence(position, fmt::format("the loss became {} at step {}",
                                          std::isnan(totals.loss) ? "NaN" : "infinite", step));
}

// Adds to `totals`, and returns how many samples were trained: fewer, if it was stopped.
std::size_t run_steps(Program& program, RunPosition& position, const BoundData& data,
                      const Steps& steps, Totals& totals) {
  const std::vector<Totals> taken = program.train(data, steps);
  position.step += std::ssize(taken);
  // A step at a time, so that the sum does not depend on how steps were grouped.
  Totals sum = totals;
  std::int64_t step = steps.first_step;
  for (const Totals& one_step : taken) {
    check_loss(position, one_step, ++step);
    sum += one_step;
  }
  totals = sum;
  return std::min(steps.samples.size(), taken.size() * steps.batch_size);
}

bool has_young_averages(const Network& network, const RunPosition& position) {
  return !network.measured.empty() && position.measure_from_step == 0 &&
         averages_are_young(position.step);
}

struct FitData {
  DataView training;
  std::optional<DataView> validation;
  std::span<const std::uint32_t> training_rows{};  ///< Empty for all.
};

class Fit {
 public:
  Fit(Program& program, RunPosition& position, const FitData& data, const FitOptions& options,
      const Communicator& communicator, const Workload& workload)
      : communicator_(communicator),
        workload_(workload),
        program_(program),
        position_(position),
        options_(options),
        rows_(data.training_rows),
        plan_{rows_.empty() ? data.training.count : rows_.size(),
              static_cast<std::size_t>(options.batch_size), options.shuffle},
        schedule_(place_schedule(options.schedule, position.schedule, position.finished_epochs,
                                 position.finished_epochs + options.epochs)),
        training_(program.bind(data.training)),
        validation_(data.validation ? program.bind(*data.validation) : nullptr) {}

  History run() try {
    History history;
    const std::optional<EarlyStopping>& early = options_.early_stopping;
    if (!early || early->monitor != position_.best.monitor) position_.best = {};
    if (options_.epochs > 0) position_.schedule = schedule_;
    if (options_.restart_epoch) position_.epoch = {};
    if (!early && position_.finished_epochs > 0) {
      std::vector<float> parameters = program_.read_parameters();
      if (all_finite(parameters))
        kept_.start_from(position_.finished_epochs, std::move(parameters));
    }
    for (int left = options_.epochs; left > 0; --left) {
      history.stopped_early = early && out_of_patience(*early);
      if (history.stopped_early) break;
      const std::int64_t first_step = position_.step;
      history.stopped = !train_epoch();
      if (history.stopped) {
        if (position_.step > first_step) fit_statistics();
        return history;
      }
      const std::optional<Epoch> epoch = finish_epoch(left == 1);
      history.stopped = !epoch;
      if (!epoch) return history;

      if (early) remember_if_best(*early, *epoch);
      history.epochs.push_back(*epoch);
      for (const Callback& callback : options_.callbacks) {
        if (callback.on_epoch_end) callback.on_epoch_end(*epoch);
      }
      if (!early && left > 1) kept_.add(*epoch, program_.read_parameters());
    }
    if (history.stopped_early || position_.schedule.has_ended(position_.finished_epochs)) {
      position_.schedule = {};
    }
    history.best_epoch = return_to_best();
    return history;
  } catch (const Diverged& error) {
    roll_back(error);
    throw;
  }

 private:
  bool out_of_patience(const EarlyStopping& early) const {
    return position_.best.number > 0 &&
           position_.finished_epochs - position_.best.number >= std::max(early.patience, 1);
  }

  void remember_if_best(const EarlyStopping& early, const Epoch& epoch) {
    RunPosition::BestEpoch& best = position_.best;
    const bool by_loss = early.monitor == Monitor::loss;
    const double value = by_loss ? epoch.validation->loss : epoch.validation->accuracy;
    const double gain = by_loss ? best.value - value : value - best.value;
    if (std::isfinite(value) && (best.number == 0 || gain > early.min_delta)) {
      best = {epoch.number, early.monitor, value, program_.read_parameters()};
    }
  }

  std::int64_t return_to_best() {
    RunPosition::BestEpoch best = std::exchange(position_.best, {});
    if (best.number == 0) return 0;
    TrainingState state = program_.read_state();
    state.parameters = std::move(best.parameters);
    program_.write_state(state);
    return best.number;
  }

  // Returns if there is no epoch to go back to.
  void roll_back(const Diverged& error) {
    RunPosition::BestEpoch best = std::exchange(position_.best, {});
    const bool was_validated = best.number > 0;
    if (!was_validated) {
      best = kept_.best([this](const EpochsToKeep::Kept& epoch) {
        restart_from(epoch.parameters);
        fit_statistics();
        return evaluate(program_, *training_, {}, communicator_).value_or(Metrics{}).loss;
      });
    }
    if (best.number == 0) return;
    restart_from(best.parameters);
    if (!was_validated) fit_statistics();
    position_.epoch = {};
    throw RolledBack(
        fmt::format("{}. The model has gone back to its best epoch, {}", error.what(), best.number),
        best.number);
  }

  // The optimizer's state is spoilt by a divergence, so it is cleared.
  void restart_from(const std::vector<float>& parameters) {
    TrainingState state = program_.read_state();
    state.parameters = parameters;
    for (std::vector<float>& buffer : state.optimizer) buffer.assign(buffer.size(), 0);
    program_.write_state(state);
  }

  std::size_t steps_over(std::size_t samples) const {
    return (samples + plan_.batch_size - 1) / plan_.batch_size;
  }

  double learning_rate_at(std::size_t step_in_epoch) const {
    const auto per_epoch = static_cast<double>(steps_over(plan_.samples));
    const auto epochs = static_cast<double>(position_.finished_epochs - schedule_.first_epoch);
    const double step = epochs * per_epoch + static_cast<double>(step_in_epoch);
    return position_.learning_rate * rate_factor(schedule_.schedule, step, per_epoch);
  }

  std::vector<std::uint32_t> sample_order(bool shuffle) const {
    std::vector<std::uint32_t> order =
        shuffle ? shuffled_order(plan_.samples, position_.seed, position_.finished_epochs)
                : natural_order(plan_.samples);
    if (rows_.empty()) return order;
    for (std::uint32_t& sample : order) sample = rows_[sample];
    return order;
  }

  // False if it was stopped short.
  bool train_epoch() {
    if (any_rank(communicator_, options_.stop.stop_requested())) return false;
    if (position_.epoch.plan != plan_) position_.epoch = {plan_};
    for (const Callback& callback : options_.callbacks) {
      if (callback.on_epoch_begin) callback.on_epoch_begin(report());
    }
    const std::vector<std::uint32_t> order = sample_order(plan_.shuffle);
    while (position_.epoch.samples < plan_.samples) {
      if (any_rank(communicator_, options_.stop.stop_requested())) return false;
      if (!train_until_next_report(std::span(order).subspan(position_.epoch.samples))) return false;
      for (const Callback& callback : options_.callbacks) {
        const bool due = callback.every_steps == 0 || position_.step % callback.every_steps == 0;
        if (due && callback.on_progress) callback.on_progress(report());
      }
    }
    return true;
  }

  // False if the program gave up a step, for a stop.
  bool train_until_next_report(std::span<const std::uint32_t> remaining) {
    std::int64_t steps = steps_between_reports_;
    for (const Callback& callback : options_.callbacks) {
      if (callback.every_steps == 0) continue;
      steps = std::min(steps, callback.every_steps - position_.step % callback.every_steps);
    }
    steps = min_over_ranks(communicator_, steps);
    const auto samples = remaining.first(
        std::min(remaining.size(), static_cast<std::size_t>(steps) * plan_.batch_size));

    RunPosition::EpochProgress& epoch = position_.epoch;
    std::vector<float> rates(steps_over(samples.size()));
    for (std::size_t index = 0; index < rates.size(); ++index) {
      rates[index] = static_cast<float>(learning_rate_at(steps_over(epoch.samples) + index));
    }
    const auto start = std::chrono::steady_clock::now();
    const std::size_t trained =
        run_steps(program_, position_, *training_,
                  {samples, plan_.batch_size, position_.step, rates, options_.stop}, epoch.totals);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    epoch.samples += trained;
    epoch.seconds += elapsed.count();
    if (first_loss_ == 0 && trained > 0) first_loss_ = std::max(report().training.loss, 1.0);

    const auto taken = static_cast<double>(rates.size());
    const double fitting = taken * seconds_between_reports / std::max(elapsed.count(), 1e-6);
    steps_between_reports_ = static_cast<std::int64_t>(std::clamp(fitting, 1.0, 1e6));
    return trained == samples.size();
  }

  // False if it was stopped short. Training never reads the statistics, and each measurement
  // replaces them whole, so one more or fewer changes no later one.
  bool fit_statistics() {
    const bool keeps_given =
        position_.step < position_.measure_from_step && plan_.samples < enough_samples_to_measure;
    if (workload_.measured.empty() || keeps_given) return true;
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::uint32_t> samples = sample_order(true);
    samples.resize(samples_to_measure(plan_.samples, plan_.batch_size));
    const bool whole =
        measure_statistics(program_, workload_.measured, *training_,
                           {samples, plan_.batch_size, position_.step, {}, options_.stop},
                           workload_.quick_samples, communicator_);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    position_.epoch.seconds += elapsed.count();
    return whole;
  }

  // Empty if it was stopped. The epoch then stays unfinished, with no step left to take, so that
  // early stopping and a checkpoint see its validation in the next fit.
  std::optional<Epoch> finish_epoch(bool is_last) {
    const auto sees_the_end = [](const Callback& callback) { return bool(callback.on_epoch_end); };
    const bool seen = is_last || validation_ || options_.stop.stop_possible() ||
                      std::ranges::any_of(options_.callbacks, sees_the_end);
    if (any_rank(communicator_, seen) && !fit_statistics()) return std::nullopt;
    check_weights();
    Epoch epoch = report();
    if (validation_) {
      epoch.validation = evaluate(program_, *validation_, options_.stop, communicator_, workload_);
      if (!epoch.validation) return std::nullopt;
    }
    check_growth(epoch.training.loss);
    ++position_.finished_epochs;
    position_.epoch = {};
    return epoch;
  }

  // A short run can explode and still end in finite numbers. Only a cross-entropy is judged, as one
  // outlier can raise a squared error this much.
  void check_growth(double loss) {
    constexpr double most_growth = 1e4;
    if (!workload_.gives_classes || first_loss_ == 0 || loss <= most_growth * first_loss_) return;
    position_.epoch = {};
    report_divergence(position_,
                      fmt::format("the loss grew to {:.3g} by step {}", loss, position_.step));
  }

  // ReLU and pooling can hide a NaN from the loss.
  void check_weights() {
    const std::vector<float> weights = program_.read_parameters();
    if (!all_finite(weights)) {
      position_.epoch = {};
      report_divergence(position_,
                        fmt::format("a weight is NaN or infinite after step {}", position_.step));
    }
    if (communicator_.size() == 1) return;
    const std::string_view bytes(reinterpret_cast<const char*>(weights.data()),
                                 weights.size() * sizeof(float));
    const auto own = static_cast<std::int64_t>(std::hash<std::string_view>()(bytes));
    if (any_rank(communicator_, min_over_ranks(communicator_, own) != own)) {
      throw InvalidArgument(
          "the ranks' weights have drifted apart; a callback that sets weights or the learning "
          "rate must do so on every rank");
    }
  }

  Epoch report() const {
    const RunPosition::EpochProgress& epoch = position_.epoch;
    return {position_.finished_epochs + 1,
            position_.step,
            plan_.samples,
            mean_of(epoch.totals, epoch.samples, training_->view),
            epoch.seconds,
            {},
            learning_rate_at(std::max<std::size_t>(steps_over(epoch.samples), 1) - 1)};
  }

  const Communicator& communicator_;
  const Workload workload_;
  Program& program_;
  RunPosition& position_;
  const FitOptions& options_;
  const std::span<const std::uint32_t> rows_;
  const RunPosition::EpochPlan plan_;
  const PlacedSchedule schedule_;
  const std::unique_ptr<BoundData> training_;
  const std::unique_ptr<BoundData> validation_;
  std::int64_t steps_between_reports_ = 1;
  double first_loss_ = 0;  // Of this fit, but at least 1; 0 before its first step.
  EpochsToKeep kept_;
};

}  // namespace

void check_fit_options(const FitOptions& options) {
  const auto require = [](const char* name, std::int64_t value, int least) {
    if (value < least) {
      throw InvalidArgument(
          fmt::format("fit: {} is {}; it must be {} or more", name, value, least));
    }
  };
  require("epochs", options.epochs, 0);
  require("batch_size", options.batch_size, 1);
  for (const Callback& callback : options.callbacks) {
    require("a callback's every_steps", callback.every_steps, 0);
  }
  require("the checkpoint's every_steps", options.checkpoint.every_steps, 0);
  if (options.checkpoint.every_steps > 0 && options.checkpoint.path.empty()) {
    throw InvalidArgument("fit: the checkpoint has every_steps but has no path; give it one");
  }
  if (options.validation && options.validation_split != 0) {
    throw InvalidArgument("fit: both validation and validation_split are set; keep one");
  }
  if (!options.early_stopping) return;
  require("early stopping's patience", options.early_stopping->patience, 0);
  if (!(options.early_stopping->min_delta >= 0)) {
    throw InvalidArgument(fmt::format("fit: early stopping's min_delta is {}; it must be 0 or more",
                                      options.early_stopping->min_delta));
  }
  if (!options.validation && options.validation_split == 0) {
    throw InvalidArgument("fit: early stopping needs validation data; set validation_split");
  }
}

Workload workload_of(const Network& network, std::span<const Device> devices) {
  // In multiplications. One core with AVX2 does these in about a tenth of a second.
  constexpr double quick_work_of_a_thread = 4e9;
  constexpr double work_to_store_a_value = 16;
  constexpr int threads_like_a_gpu = 64;
  double work = 0;
  for (const Node& node : network.graph.nodes) {
    const double weights =
        node.parameters.empty() ? 0 : static_cast<double>(node.parameters[0].size());
    work += static_cast<double>(node.size()) *
            (work_to_store_a_value + weights / static_cast<double>(node.shape.back()));
  }
  int threads = std::numeric_limits<int>::max();  // Of the slowest rank.
  for (const Device& device : devices) {
    threads = std::min(threads, device.is_gpu ? threads_like_a_gpu : std::max(device.threads, 1));
  }
  const auto each = static_cast<std::size_t>(std::max(quick_work_of_a_thread / work, 1.0));
  return {network.measured, std::bit_floor(each) * threads * devices.size(),
          gives_classes(network.graph)};
}

History fit(Program& program, RunPosition& position, const DataView& training,
            const std::optional<DataView>& validation, const FitOptions& options,
            const Communicator& communicator, const Workload& workload) {
  check_fit_options(options);
  const auto run = [&](const FitData& data) {
    return Fit(program, position, data, options, communicator, workload).run();
  };
  if (options.validation_split == 0) return run({training, validation});
  const ValidationSplit split(training, options.validation_split, workload.gives_classes);
  return run({split.training, split.validation, split.training_rows});
}

Metrics train_one_batch(Program& program, const Network& network, RunPosition& position,
                        const DataView& batch) {
  const std::unique_ptr<BoundData> data = program.bind(batch);
  const std::vector<std::uint32_t> samples = natural_order(batch.count);
  Totals totals;
  if (has_young_averages(network, position)) {
    std::vector<float> gradients(network.graph.parameter_count);
    totals = program.gradients(*data, {samples, 0, batch.count, position.step}, gradients);
    apply_gradients(program, network, position, gradients);
    check_loss(position, totals, position.step);
  } else {
    const auto rate = static_cast<float>(position.learning_rate);
    run_steps(program, position, *data, {samples, batch.count, position.step, {&rate, 1}}, totals);
  }
  return mean_of(totals, batch.count, batch);
}

void apply_gradients(Program& program, const Network& network, RunPosition& position,
                     std::span<float> gradients) {
  if (has_young_averages(network, position)) {
    hasten_averages(network.measured, position.step, gradients);
  }
  program.apply(gradients, position.step, static_cast<float>(position.learning_rate));
  ++position.step;
}

std::optional<Metrics> evaluate(Program& program, const BoundData& data,
                                const std::stop_token& stop, const Communicator& communicator,
                                const Workload& workload) {
  const std::size_t count = data.view.count;
  const std::size_t part = std::min(workload.quick_samples, most_samples_between_stop_checks);
  Totals totals;
  for (std::size_t first = 0; first < count; first += part) {
    // The first part always runs, so that a stop at an epoch's last step keeps a small validation.
    if (first > 0 && any_rank(communicator, stop.stop_requested())) return std::nullopt;
    totals += program.evaluate(data, first, std::min(part, count - first));
  }
  return mean_of(totals, count, data.view);
}

Metrics mean_of(const Totals& totals, std::size_t samples, const DataView& data) {
  if (samples == 0) return {};
  const std::size_t answers =
      samples *
      (data.labels.empty() ? std::max<std::size_t>(data.targets.size() / data.count, 1) : 1);
  const auto count = static_cast<double>(samples);
  return {totals.loss / count, static_cast<double>(totals.correct) / static_cast<double>(answers),
          samples};
}

}  // namespace convoy::engine
