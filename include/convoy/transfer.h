#pragma once

// Transfer learning: a classifier of your own images, on a pretrained network. Link convoy::data.

#include <convoy/classifier.h>
#include <convoy/data.h>
#include <convoy/export.h>
#include <convoy/model.h>
#include <convoy/pretrained.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace convoy {

/// What `convoy train --pretrained` takes if it is given no name.
inline constexpr const char* default_pretrained = "mobilenetv3_large";

struct TransferOptions {
  /// The device, seed, job and metadata. The network and the images decide the rest.
  ModelOptions model{};
  /// As for `load_data`. A `sample_shape` replaces the network's own size of image.
  LoadOptions reading{};
  bool balance_classes = false;  ///< Makes rare classes count as much as common ones.
  /// Gets the network without a head once it has a device, before any image is read.
  std::function<void(const Model&)> on_start{};
};

/// The head is a logistic regression on the frozen network's features.
struct HeadFit {
  double penalty = 0;  ///< The strength of the L2 penalty, which cross-validation chose.
  /// Of each training image, by a head that was fitted without it. Empty if no class has two.
  std::optional<Metrics> cross_validation{};
  /// The training images whose label such a head finds very unlikely, the unlikeliest first.
  std::vector<Mistake> likely_wrong_labels{};
};

enum class TunedLayers { later, all };

struct FineTuneOptions {
  TunedLayers layers = TunedLayers::later;
  std::optional<int> epochs{};  ///< Unset, it suits the number of images.
  int batch_size = 16;
  std::optional<Optimizer> optimizer{};  ///< Unset, it is AdamW at a rate that suits fine-tuning.
  Schedule schedule = OneCycle{};
  double label_smoothing = 0;
  // Mirroring at random, for classes that a mirror does not change.
  bool flip_horizontal = false;
  bool flip_vertical = false;
  /// The share of each class that judges the result. Unset, the set's validation images do, if it
  /// also has test images, and otherwise a tenth.
  std::optional<double> validation_split{};
  /// The bytes of decoded images to keep. The rest are read from their files in every epoch, with
  /// the same result. Unset, it is a quarter of the free memory.
  std::optional<std::size_t> cache_bytes{};

  // As in FitOptions.
  std::optional<EarlyStopping> early_stopping{};
  Checkpoint checkpoint{};
  std::vector<Callback> callbacks{};
  std::stop_token stop{};
};

struct FineTuning {
  History history{};
  Metrics head{};                  ///< On the validation images, which it was not fitted on.
  std::optional<Metrics> tuned{};  ///< The same. Empty if the run was stopped, or diverged.
  std::string divergence{};        ///< What went wrong, if it diverged.
  /// Whether the tuned network is now the model: it was more accurate than the head, or as accurate
  /// with a lower loss on 20 images or more.
  bool kept = false;
  /// Whether the tuned network is the mean of the weights before and after training, as that had
  /// the lower validation loss.
  bool halfway = false;
};

class CONVOY_API TransferLearning {
 public:
  /// Reads the set at `path` as `load_data` would, but keeps only each image's features, and fits a
  /// head to those of the training images. Any head that `network` has is left out.
  TransferLearning(const PretrainedNetwork& network, const std::filesystem::path& path,
                   const TransferOptions& options = {});
  TransferLearning(const TransferLearning&) = delete;
  TransferLearning& operator=(const TransferLearning&) = delete;
  ~TransferLearning();

  /// Trains the network's own layers too, on random crops, starting from the pretrained weights and
  /// a fitted head. The model changes only if the result is kept.
  FineTuning fine_tune(const FineTuneOptions& options = {});

  /// An ordinary model, with the class names and the preprocessing. In a callback of `fine_tune`,
  /// it is the one in training.
  const Model& model() const;
  const HeadFit& head() const;
  /// The model's, on the test images.
  Scores test_scores() const;

  /// The classes, files and notes. Each sample is the frozen network's features of an image.
  const LoadedData& features() const;
  // These images, as the model takes them. They are read again.
  Dataset training_images(const std::vector<std::size_t>& samples) const;
  Dataset test_images(const std::vector<std::size_t>& samples) const;

  struct State;  ///< Opaque outside the library.

 private:
  std::unique_ptr<State> state_;
};

}  // namespace convoy
