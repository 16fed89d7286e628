#pragma once

// What a checkpoint, or a model saved with its optimizer, adds to a model file.

#include <optional>
#include <string>
#include <vector>

#include "engine/trainer.h"
#include "models/io/model_format.h"

namespace convoy::models {

/// What a checkpoint remembers of its run, beyond the weights and the step.
struct RunLog {
  std::string settings{};  ///< From `run_settings`.
  double first_learning_rate = 0;
  std::string first_weights{};  ///< A checksum.
  std::vector<Epoch> epochs{};
};

struct StoredRun {
  RunLog log;
  engine::RunPosition position;  ///< Without the seed, which is among the settings.
  TrainingState state;
};

/// A fingerprint of the data, and of the settings that a model file does not hold. The schedule
/// must have its defaults filled in. `stream` is null unless `training` stands for one.
std::string run_settings(const Graph& graph, const DataView& training, const SampleStream* stream,
                         const std::optional<DataView>& validation, const FitOptions& options,
                         const Schedule& schedule);

/// A clause for each way in which the run that a file holds is not this one.
std::vector<std::string> run_differences(const StoredModel& saved, const RunLog& saved_log,
                                         const Description& description, const Graph& graph,
                                         const std::string& settings);

void add_run(TensorFile& file, const Graph& graph, const RunLog& log,
             const engine::RunPosition& position, const TrainingState& state);
/// Throws FileError.
StoredRun read_run(const TensorFile& file, const StoredModel& model);

/// All that a model needs to train on as it would have, whatever data comes next.
struct StoredTraining {
  Optimizer optimizer = Adam{};
  std::vector<std::string> frozen{};
  engine::RunPosition position{};
  TrainingState state{};
};

void add_training(TensorFile& file, const Graph& graph, const StoredTraining& training);
/// Nothing if the file was saved without. Throws FileError.
std::optional<StoredTraining> read_training(const TensorFile& file, const StoredModel& model);

}  // namespace convoy::models
