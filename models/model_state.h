#pragma once

// What a Model holds, and the parts of its calls that involve a checkpoint or other ranks.

#include <convoy/job.h>
#include <convoy/model.h>

#include <memory>
#include <mutex>

#include "backends/selection.h"
#include "engine/checked_data.h"
#include "engine/trainer.h"
#include "models/io/model_format.h"

namespace convoy::models {

struct ModelState {
  engine::DataContract contract(const std::string& call) const {
    return {network, description.preprocessing, call};
  }
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex); }

  const engine::Communicator& communicator() const;
  engine::Workload workload() const;

  std::optional<Job> job;
  std::vector<Rank> ranks;
  Description description;
  bool preprocessing_given = false;  ///< By the options, rather than left to a file.
  engine::NetworkSettings settings;
  engine::Network network;
  backends::Placement placement;
  std::unique_ptr<Program> program;
  engine::RunPosition position;
  bool weights_given = false;  ///< False while the weights are the initial random ones.
  bool augmentation_keeps_targets = false;
  std::size_t largest_batch = 0;  ///< That has been found to fit in memory.
  std::recursive_mutex mutex;     ///< Recursive, so that callbacks can use the model.
  bool training = false;
};

/// Builds and places a model, with the `stored` parameters or else random ones.
void set_up_model(ModelState& model, const Architecture& architecture, const ModelOptions& options,
                  std::optional<std::vector<float>> stored);

/// Takes over the preprocessing that loaded weights were trained with, where the model's options
/// left it open. Throws InvalidArgument if the model reads other columns.
void inherit_preprocessing(ModelState& model, const Preprocessing& saved, const std::string& file);

/// Compiles the model, on this rank's own device if there is a job, and fills in `ranks`.
void place_model(ModelState& model, backends::DeviceRequest request);

/// Adds what no backend does: the work of a job's other ranks, and the layers' penalties.
std::unique_ptr<Program> complete_program(const ModelState& model, std::unique_ptr<Program> own);

/// The checked data of one call, such as `fit`. In a job it throws on every rank, naming the
/// difference, unless all are making this call with the same model, data and options.
class CallData {
 public:
  using Given = std::variant<const Samples*, const SampleStream*>;

  CallData(ModelState& model, const std::string& call, const Samples& samples,
           const FitOptions& options = {})
      : CallData(model, call, Given(&samples), options) {}
  CallData(ModelState& model, const std::string& call, Given given, const FitOptions& options);

  const DataView& view() const { return samples_->view(); }
  std::optional<DataView> validation() const {
    return validation_ ? std::optional(validation_->view()) : std::nullopt;
  }
  /// Null unless `view` stands for a stream.
  const SampleStream* stream() const { return stream_; }

 private:
  std::optional<engine::CheckedData> samples_;
  std::optional<engine::CheckedData> validation_;
  const SampleStream* stream_ = nullptr;
};

/// `engine::fit`, with no regard to `options.checkpoint`.
History fit_on(ModelState& model, const CallData& data, const FitOptions& options);
/// The same, resumed from `options.checkpoint` if that exists, and saved to it.
History fit_with_checkpoint(ModelState& model, const CallData& data, FitOptions options);

}  // namespace convoy::models

struct convoy::Model::State : models::ModelState {};
