#pragma once

#include <convoy/dataset.h>
#include <convoy/error.h>
#include <convoy/export.h>
#include <convoy/optimizers.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

namespace convoy {

/// Means over `samples` samples.
struct Metrics {
  double loss = 0;
  double accuracy = 0;  ///< Over every output under binary cross-entropy; 0 for regression.
  std::size_t samples = 0;
};

/// An epoch, finished or under way.
struct Epoch {
  std::int64_t number = 0;  ///< From 1, over the model's life.
  std::int64_t step = 0;    ///< Steps taken over the model's life.
  std::size_t total_samples = 0;
  Metrics training{};  ///< So far in this epoch, each batch measured before its update.
  double seconds = 0;  ///< Training alone, until the device has finished.
  std::optional<Metrics> validation{};  ///< Set at the end, if there is validation data.
  double learning_rate = 0;             ///< Of the latest step.
};

/// Any member may be empty. A callback may use the model for anything but training.
struct Callback {
  std::function<void(const Epoch&)> on_epoch_begin{};
  /// Called about ten times a second, or, if `every_steps` is set, at its multiples alone.
  std::function<void(const Epoch&)> on_progress{};
  std::function<void(const Epoch&)> on_epoch_end{};
  std::int64_t every_steps = 0;
};

/// Nothing, a `Dataset`, or `{inputs, labels}`. Like a span, it must not outlive what it looks at.
struct OptionalSamples : std::optional<Samples> {
  using optional::optional;
  OptionalSamples(const ArrayView& inputs, const ArrayView& labels)
      : optional(Samples(inputs, labels)) {}
};

/// Training samples of 8-bit pixels that are made a batch at a time, so that they need not fit in
/// memory, and may differ in each epoch.
struct SampleStream {
  std::vector<std::int32_t> labels{};  ///< One for each sample.
  /// Writes these samples one after another, for the training step after `step` earlier ones. For a
  /// run to resume exactly, nothing else may decide their values. A rank reads only its own share.
  std::function<void(std::span<const std::uint32_t> samples, std::int64_t step,
                     std::span<std::uint8_t> pixels)>
      read{};
  /// Any text that changes when the samples do. A checkpoint resumes only with the same.
  std::string fingerprint{};
};

enum class Monitor { loss, accuracy };

/// Ends a fit once the validation figure has stopped improving. Whether it does or not, a fit that
/// runs to its end leaves the model with its best epoch's weights.
struct EarlyStopping {
  int patience = 0;      ///< So many epochs in a row with no improvement end it; 0 acts as 1.
  double min_delta = 0;  ///< An improvement must be larger.
  Monitor monitor = Monitor::loss;
};

/// Saves at each epoch's end, every so many steps and when stopped, and resumes if the file exists.
/// `FitOptions::epochs` is then the whole run's. A second fit with the same file is refused.
struct Checkpoint {
  std::filesystem::path path{};
  std::int64_t every_steps = 0;
};

struct FitOptions {
  int epochs = 1;  ///< How many more to finish.
  int batch_size = 32;
  bool shuffle = true;
  OptionalSamples validation{};  ///< Evaluated after each epoch.
  std::vector<Callback> callbacks{};
  std::stop_token stop{};  ///< Ends training; the next `fit` goes on from the last whole step.
  Schedule schedule{};
  /// In place of `validation`: this share of the samples is held out, from their end or, if they
  /// are sorted by class, from each class's end.
  double validation_split = 0;
  std::optional<EarlyStopping> early_stopping{};
  Checkpoint checkpoint{};
  bool restart_epoch = false;  ///< Begins an epoch anew, rather than finish one that was stopped.
};

struct History {
  std::vector<Epoch> epochs{};  ///< Those that finished.
  bool stopped = false;         ///< The stop token cut the run short.
  bool stopped_early = false;
  std::int64_t best_epoch = 0;  ///< With early stopping, the one whose weights the model has.
  std::vector<Epoch> earlier_epochs{};  ///< Those that a checkpoint had already finished.
};

/// A fit diverged, and the model has gone back to the weights of its best epoch: early stopping's,
/// or else the best on the training set.
class CONVOY_API RolledBack : public Diverged {
 public:
  RolledBack(const std::string& message, std::int64_t epoch) : Diverged(message), epoch_(epoch) {}
  std::int64_t best_epoch() const { return epoch_; }

 private:
  std::int64_t epoch_;
};

struct EvaluateOptions {
  std::stop_token stop{};  ///< Makes `evaluate` throw Interrupted.
};

}  // namespace convoy
