#pragma once

#include <convoy/byte_view.h>
#include <convoy/dataset.h>
#include <convoy/error.h>
#include <convoy/export.h>
#include <convoy/image_view.h>
#include <convoy/preprocessing.h>
#include <convoy/tensor.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace convoy {

class Model;

struct PredictorOptions {
  /// A classifier with no final softmax or sigmoid gives its logits, as `Model::predict` does.
  bool keep_logits = false;
};

/// A trained network that only predicts, on the CPU, on the thread that calls it. It never changes,
/// so any number of threads may call it at once. They, and its copies, share one set of weights.
///
/// It answers as `convoy predict` does: a classifier gives probabilities, and any other model its
/// last layer's output.
///
/// A thread's first call at a frame size, or with more samples than before, allocates that thread's
/// working memory. Later calls allocate nothing. The memory is freed when the thread or the last
/// copy of the predictor ends. docs/deploying.md is the guide.
class CONVOY_API Predictor {
 public:
  /// Opens a model file or a checkpoint. Throws FileError.
  explicit Predictor(const std::filesystem::path& file, const PredictorOptions& options = {});
  /// The same, from such a file's content or `Model::to_bytes`.
  static Predictor from_bytes(ByteView bytes, const PredictorOptions& options = {});
  /// Copies the model's present weights, from whichever device it is on.
  explicit Predictor(const Model& model, const PredictorOptions& options = {});

  // A move copies too, so that no predictor is ever empty.
  Predictor(const Predictor&) = default;
  Predictor& operator=(const Predictor&) = default;

  /// Resizes, crops, recolours and scales the picture as the model's training images were.
  /// `out` must hold exactly `output_size()` values.
  void predict(const ImageView& image, std::span<float> out) const;
  /// For samples that already have the `input_shape()`, as `Model::predict` takes them. `out` must
  /// hold exactly `output_size()` values for each.
  void predict(const ArrayView& inputs, std::span<float> out) const;

  const Shape& input_shape() const;
  const Shape& output_shape() const;
  std::size_t output_size() const;
  const Preprocessing& preprocessing() const;
  /// Empty if the model was saved with none.
  const std::vector<std::string>& class_names() const;
  const std::map<std::string, std::string>& metadata() const;

 private:
  struct State;
  explicit Predictor(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace convoy
