#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/images/batch.h"
#include "data/prepare.h"
#include "engine/splits.h"
#include "engine/support/limits.h"
#include "models/classifier/samples.h"
#include "models/classifier/transfer/defaults.h"
#include "models/classifier/transfer/state.h"
#include "models/io/checksum.h"

namespace convoy {
namespace {

using TransferState = TransferLearning::State;

// With fewer, a lower loss is too likely to be chance.
constexpr std::size_t least_images_to_judge_by_loss = 20;
// They stay in memory, and are run after every epoch.
constexpr std::size_t most_validation_images = 1000;

struct TuningData {
  std::vector<std::size_t> rows;  // Of the training images.
  Dataset validation;
  classifier::LinearHead head;  // It has seen none of the validation images.
};

Dataset read_validation_table(const TransferState& state, LoadOptions reading) {
  reading.test_only = true;
  reading.test_limit = most_validation_images;
  reading.class_names = state.data.class_names;
  reading.preprocessing = state.data.preprocessing;
  reading.sample_shape = state.data.preprocessing.shape;
  data::RawData raw = data::choose_samples(state.validation_table, reading);
  data::read_images({&raw.test.value()}, reading, raw.notes);
  return data::prepare(std::move(raw), reading).test;
}

TuningData split_for_tuning(const TransferState& state, const FineTuneOptions& options) {
  const Dataset& features = state.data.train;
  TuningData split{classifier::rows_below(features.size()), {}, state.head};
  if (!options.validation_split && !state.validation_table.rows.empty()) {
    split.validation = read_validation_table(state, state.options.reading);
    return split;
  }
  const double share = options.validation_split.value_or(
      std::min(0.1, most_validation_images / static_cast<double>(features.size())));
  const std::vector<double> places =
      classifier::stratified_places(features, state.options.model.seed);
  std::vector<std::size_t> held;
  std::ranges::copy_if(split.rows, std::back_inserter(held),
                       [&](std::size_t row) { return places[row] < share; });
  if (!(share < 1) || held.empty() || held.size() == features.size()) {
    throw InvalidArgument(
        fmt::format("fine-tuning needs images to train on and images to validate on, but a "
                    "validation split of {} takes {} of {}; give another share, or more images",
                    share, held.size(), features.size()));
  }
  split.validation = state.labelled(state.training, features, held);
  engine::take_rows(split.rows, 1, held);
  Dataset rest = features;
  engine::take_rows(rest, held);
  split.head = state.fit_head(rest);
  return split;
}

// Every BatchNorm is frozen too. With a batch's statistics in place of ImageNet's, the features
// would no longer be those that the head was fitted to.
std::vector<std::string> layers_to_freeze(const PretrainedNetwork& network, TunedLayers tuned) {
  std::vector<std::string> frozen;
  const std::size_t stages = network.stages.size();
  const std::size_t early = tuned == TunedLayers::all ? 0 : std::min(stages, stages / 2 + 1);
  for (const std::vector<std::string>& stage : std::span(network.stages).first(early)) {
    frozen.insert(frozen.end(), stage.begin(), stage.end());
  }
  for (const LayerSpec& layer : network.architecture.layers()) {
    if (layer.kind == "BatchNorm" && std::ranges::count(frozen, layer.name) == 0)
      frozen.push_back(layer.name);
  }
  return frozen;
}

// On few images a network learns accidents along with the rest, and half the change generalises
// better than all of it (Wortsman and others, "Robust fine-tuning of zero-shot models", 2022).
Weights halfway_between(Weights start, const Weights& end) {
  for (auto& [name, weight] : start) {
    std::ranges::transform(weight, end.at(name), weight.data(),
                           [](float from, float to) { return std::midpoint(from, to); });
  }
  return start;
}

// What a checkpoint cannot see for itself. The head is left out, since its last bits depend on the
// device; and so are the files' paths, so that a set may move.
std::string fingerprint_of(const TransferState& state, const TuningData& split,
                           const FineTuneOptions& options) {
  models::Checksum checksum;
  for (const auto& [name, weight] : state.network.weights) {
    checksum.add(models::bytes_of<float>(weight));
  }
  if (state.training.files.empty()) {
    checksum.add(
        models::bytes_of<std::uint8_t>(std::get<data::Bytes>(state.training.arrays.inputs)));
  }
  checksum.add(models::bytes_of<std::uint64_t>(state.training_digests));
  checksum.add(fmt::format("{}", fmt::join(split.rows, " ")));
  return fmt::format("checksum {}{}{}", checksum.text(),
                     options.flip_horizontal ? " with horizontal flips" : "",
                     options.flip_vertical ? " with vertical flips" : "");
}

Model make_trainee(const TransferState& state, const TuningData& split,
                   const FineTuneOptions& options) {
  ModelOptions settings = state.model_options();
  settings.optimizer =
      options.optimizer.value_or(AdamW{classifier::tuning_rate, classifier::tuning_weight_decay});
  settings.loss = SparseCategoricalCrossentropy{
      options.label_smoothing,
      state.options.balance_classes
          ? classifier::balancing_weights(state.data.train, state.head_options.classes)
          : std::vector<double>()};
  settings.frozen = layers_to_freeze(state.network, options.layers);
  Model trainee(state.architecture, settings);

  // A checkpoint brings its weights, and would refuse a head that differed in its last bits.
  std::error_code ignored;
  std::string resumes = exists(options.checkpoint.path, ignored) ? "yes" : "";
  if (settings.job) resumes = settings.job->gather(resumes)[0];
  if (resumes.empty()) trainee.set_weights(state.weights_with(split.head));
  return trainee;
}

History train_on_crops(const TransferState& state, Model& trainee, const TuningData& split,
                       const FineTuneOptions& options) {
  const std::optional<Job>& job = state.options.model.job;
  const auto spare = static_cast<std::size_t>(std::min(spare_memory(), 0x1p50));
  classifier::RandomCrops crops(
      state.training, state.data.preprocessing,
      {options.flip_horizontal, options.flip_vertical, state.options.model.seed,
       options.cache_bytes.value_or(spare / 4 / (job ? job->size() : 1)),
       state.options.reading.threads});
  SampleStream stream{.fingerprint = fingerprint_of(state, split, options)};
  for (const std::size_t row : split.rows) stream.labels.push_back(state.data.train.labels[row]);
  stream.read = [&](std::span<const std::uint32_t> samples, std::int64_t step,
                    std::span<std::uint8_t> pixels) {
    std::vector<std::size_t> rows;
    for (const std::uint32_t sample : samples) rows.push_back(split.rows[sample]);
    crops.read(rows, step, pixels);
  };
  return trainee.fit_stream(
      stream,
      {.epochs = options.epochs.value_or(classifier::tuning_epochs(state.data.train.size())),
       .batch_size = options.batch_size,
       .validation = split.validation,
       .callbacks = options.callbacks,
       .stop = options.stop,
       .schedule = options.schedule,
       .early_stopping = options.early_stopping,
       .checkpoint = options.checkpoint});
}

// For a scope, `model()` gives the trainee.
class InTraining {
 public:
  InTraining(Model& shown, Model& trainee) : shown_(shown), trainee_(trainee) {
    std::swap(shown_, trainee_);
  }
  InTraining(const InTraining&) = delete;
  InTraining& operator=(const InTraining&) = delete;
  ~InTraining() { std::swap(shown_, trainee_); }

 private:
  Model& shown_;
  Model& trainee_;
};

}  // namespace

FineTuning TransferLearning::fine_tune(const FineTuneOptions& options) {
  State& state = *state_;
  const TuningData split = split_for_tuning(state, options);
  Model trainee = make_trainee(state, split, options);
  // The rivals are measured with the plain loss, whatever the trainee's is.
  const auto validate = [&](const Weights& weights) {
    Model judge(state.architecture, state.model_options());
    judge.set_weights(weights);
    return judge.evaluate(split.validation, {options.stop});
  };
  FineTuning result;
  try {
    result.head = validate(state.weights_with(split.head));
    {
      const InTraining shown(state.model.value(), trainee);
      result.history = train_on_crops(state, state.model.value(), split, options);
    }
    if (result.history.stopped) return result;
    Weights weights = trainee.weights();
    Metrics& tuned = result.tuned.emplace(validate(weights));
    Weights halfway = halfway_between(state.weights_with(split.head), weights);
    if (const Metrics metrics = validate(halfway); metrics.loss < tuned.loss) {
      tuned = metrics;
      weights = std::move(halfway);
      result.halfway = true;
    }
    const bool wins_by_loss = tuned.samples >= least_images_to_judge_by_loss &&
                              tuned.accuracy == result.head.accuracy &&
                              tuned.loss < result.head.loss;
    result.kept =
        std::isfinite(tuned.loss) && (tuned.accuracy > result.head.accuracy || wins_by_loss);
    if (result.kept) state.model.value().set_weights(weights);
    state.is_tuned = state.is_tuned || result.kept;
  } catch (const Diverged& error) {
    result.divergence = error.what();
  } catch (const Interrupted&) {
    result.history.stopped = true;
  }
  return result;
}

}  // namespace convoy
