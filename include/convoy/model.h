#pragma once

#include <convoy/architecture.h>
#include <convoy/byte_view.h>
#include <convoy/dataset.h>
#include <convoy/device.h>
#include <convoy/export.h>
#include <convoy/job.h>
#include <convoy/layers.h>
#include <convoy/preprocessing.h>
#include <convoy/tensor.h>
#include <convoy/training.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace convoy {

struct ModelOptions {
  /// "auto", "gpu", "cpu", "reference" or a backend's name, each with an optional ":N".
  std::string device = "auto";
  int threads = 0;           ///< 0 takes the cores that the process may use.
  bool require_gpu = false;  ///< Throw NoGpu rather than fall back on the CPU.
  std::uint64_t seed = 0;
  /// Multiplies every input, uint8 or float. Unset, it is 1 for a row of features and 1/255 for an
  /// image, and then inputs that are not raw pixels are refused rather than scaled twice.
  std::optional<float> input_scale{};
  Optimizer optimizer = Adam{};
  GpuSearchOptions gpu_search{};
  /// Lets a CPU multiply in bfloat16, and a GPU use TF32 and any algorithm, chosen by timing. Runs
  /// on a GPU then differ in their last bits.
  bool fast_math = false;
  CpuKernels cpu_kernels = CpuKernels::automatic;
  std::optional<Loss> loss{};  ///< Unset, it is sparse categorical cross-entropy.
  /// Layers, by name, that training leaves as they are. A frozen BatchNorm acts as in inference.
  std::vector<std::string> frozen{};
  std::vector<std::string> class_names{};         ///< Empty, or one for each class.
  std::map<std::string, std::string> metadata{};  ///< Text of your own, saved with the model.
  GpuKernels gpu_kernels = GpuKernels::automatic;
  /// Shares training and evaluation among a job's ranks. Each must make the same calls with the
  /// same data, and rank 0 alone writes files.
  std::optional<Job> job{};
  /// From `LoadedData::preprocessing`. It is saved with the model, and has an input scale.
  std::optional<Preprocessing> preprocessing{};
  /// Says that a shifted or mirrored image has the same targets, as with a count but not a mask or
  /// a position. Without it, RandomShift and RandomFlip train with classes alone.
  bool augmentation_keeps_targets = false;
};

/// Tensors in Keras's layouts, under names like "conv2d_1.kernel".
using Weights = std::map<std::string, Tensor>;

struct Gradients {
  Metrics metrics{};
  /// Of the batch's mean loss. A frozen weight's is 0, and a moving statistic's is what a step
  /// would take from it.
  Weights values{};
};

struct LoadWeightsOptions {
  bool skip_mismatched = false;  ///< Leave the layers that the file lacks, or has in another shape.
};

struct SaveOptions {
  /// Also keeps all that `clone` copies: the optimizer and its state, the learning rate, the seed,
  /// the frozen layers and the step. Once loaded, the model trains on exactly as this one would.
  bool with_optimizer = false;
};

/// Gets the outputs of consecutive samples, from the sample `first` on. Returning false stops.
using BatchReceiver = std::function<bool(std::size_t first, const Tensor& outputs)>;

/// A network, its weights and its optimizer, on one device. A cross-entropy is taken from the
/// input of a final softmax or sigmoid, or else from the last layer's output, as logits.
///
/// Calls from several threads take turns.
class CONVOY_API Model {
 public:
  /// `input_shape` is one sample's, without a batch axis.
  Model(const Shape& input_shape, const std::vector<Layer>& layers,
        const ModelOptions& options = {});
  explicit Model(const Architecture& architecture, const ModelOptions& options = {});
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  /// An independent model on the same device that would train on exactly as this one would.
  Model clone() const;
  /// An independent model on the same device that ends at that layer, and so predicts its output:
  /// an embedding. An image is flattened.
  Model up_to(const std::string& layer) const;

  /// Continues from where the last call ended: at a constant rate, two fits of one epoch equal one
  /// fit of two.
  History fit(const Samples& samples, const FitOptions& options = {});
  History fit(const ArrayView& inputs, const ArrayView& labels, const FitOptions& options = {}) {
    return fit(Samples(inputs, labels), options);
  }
  /// As `fit`, without `validation_split`.
  History fit_stream(const SampleStream& stream, const FitOptions& options = {});

  Metrics evaluate(const Samples& samples, const EvaluateOptions& options = {}) const;
  Metrics evaluate(const ArrayView& inputs, const ArrayView& labels,
                   const EvaluateOptions& options = {}) const {
    return evaluate(Samples(inputs, labels), options);
  }

  /// The last layer's output, a row for each sample.
  Tensor predict(const ArrayView& inputs) const;
  Tensor predict(const Dataset& data) const { return predict(ArrayView(data)); }
  /// As `predict`, in batches that each take little memory and time.
  void predict_in_batches(const ArrayView& inputs, const BatchReceiver& receiver) const;
  /// The same, and the metrics of the samples that were run. In a job, it is this rank's own.
  Metrics evaluate_in_batches(const Samples& samples, const BatchReceiver& receiver) const;

  /// One optimizer step over all these samples. Returns their metrics before the update.
  Metrics train_on_batch(const Samples& samples);
  Metrics train_on_batch(const ArrayView& inputs, const ArrayView& labels) {
    return train_on_batch(Samples(inputs, labels));
  }
  /// The two halves of `train_on_batch`, for loops of your own.
  Gradients gradients(const Samples& samples) const;
  Gradients gradients(const ArrayView& inputs, const ArrayView& labels) const {
    return gradients(Samples(inputs, labels));
  }
  void apply_gradients(const Weights& gradients);

  Weights weights() const;
  Tensor weight(const std::string& name) const;
  /// Replaces those named and keeps the rest. If one is wrong, none is set. After Diverged,
  /// this also clears the optimizer's spoilt state, so that training can go on.
  void set_weights(const Weights& weights);

  /// Replaces only a model, whole or not at all. docs/model-files.md has more on these seven.
  void save(const std::filesystem::path& file, const SaveOptions& options = {}) const;
  /// What `save` would write. In a job, every rank gets them.
  std::vector<std::uint8_t> to_bytes(const SaveOptions& options = {}) const;
  /// Throws FileError now if `save` would after training, and changes nothing.
  void check_can_save(const std::filesystem::path& file) const;
  /// Opens a model file or a checkpoint. Its preprocessing, loss, class names and metadata are the
  /// file's, unless the options set them. If it was saved `with_optimizer`, it brings the
  /// optimizer, seed and frozen layers too, and options that set other ones are refused.
  static Model load(const std::filesystem::path& file, const ModelOptions& options = {});
  /// As `load`, from `to_bytes` or a file's content.
  static Model from_bytes(ByteView bytes, const ModelOptions& options = {});
  /// From any safetensors file with matching names. A model file brings its preprocessing too.
  /// Returns the weights that it left alone.
  std::vector<std::string> load_weights(const std::filesystem::path& file,
                                        const LoadWeightsOptions& options = {});
  void export_onnx(const std::filesystem::path& file) const;

  double learning_rate() const;
  void set_learning_rate(double learning_rate);
  /// Keeps the weights and the optimizer's state.
  void set_loss(const Loss& loss);
  /// Optimizer steps taken so far.
  std::int64_t step() const;

  const Architecture& architecture() const;
  float input_scale() const;
  const Preprocessing& preprocessing() const;
  const Loss& loss() const;
  const std::vector<std::string>& class_names() const;
  const std::map<std::string, std::string>& metadata() const;
  const Shape& input_shape() const;
  const Shape& output_shape() const;
  std::size_t parameter_count() const;
  /// A table of the layers, their shapes and their parameters.
  std::string summary() const;

  const Device& device() const;
  DeviceUsage device_usage() const;
  /// One for each rank of the job; with no job, this process alone.
  const std::vector<Rank>& ranks() const;
  /// What the search for a GPU found; `cause` says why one was skipped. Empty if none was sought.
  const Diagnosis& diagnosis() const;
  /// How the backend runs each layer.
  std::string explain() const;

 private:
  friend class Predictor;
  struct State;
  explicit Model(std::shared_ptr<State> state);
  State& state() const;

  std::shared_ptr<State> state_;
};

}  // namespace convoy
