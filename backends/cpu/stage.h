#pragma once

// A stage runs one of the plan's fused operations on a "chunk" of whole samples, on one thread.
// Between stages every tensor is plain NHWC; inside one, any layout goes.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/buffer.h"
#include "backends/plan/plan.h"
#include "backends/plan/view.h"

namespace convoy::cpu {

using engine::ActivationFunction;

/// The arguments of one stage's forward pass over one chunk.
struct Forward {
  std::size_t samples = 0;
  const float* parameters = nullptr;  ///< The whole flat buffer.
  std::uint64_t parameters_version = 0;
  std::span<const plan::View<const float>> inputs{};
  plan::View<float> output{};
  bool training = false;  ///< True if a backward pass will follow, so what it needs must be kept.
  /// In the layer-wise schedule all chunks run forward before any runs backward, so a stage must
  /// keep what it needs for each. This is then the chunk's number.
  std::optional<std::size_t> kept_chunk{};
  std::size_t first_place = 0;  ///< Of the chunk's first sample, in the batch.
  std::int64_t step = 0;

  const float* input() const { return inputs[0].data; }
};

/// The backward pass over the same chunk, whose inputs and output are as they were.
struct Backward : Forward {
  float* output_gradient = nullptr;  ///< May be overwritten.
  /// One for each input, to be overwritten. Null where nothing needs it.
  std::span<float* const> input_gradients{};
  float* gradients = nullptr;  ///< The parameters': the whole flat buffer, to be added to.

  float* input_gradient() const { return input_gradients[0]; }
};

/// What a forward pass keeps for the backward pass, for each chunk that awaits one.
template <class Kept>
class PerChunk {
 public:
  Kept& operator[](const Forward& pass) {
    const std::size_t index = pass.kept_chunk.value_or(0);
    if (index >= kept_.size()) kept_.resize(index + 1);
    return kept_[index];
  }

 private:
  std::vector<Kept> kept_;
};

/// One worker's use of a stage. It owns the scratch memory.
class StageRunner {
 public:
  virtual ~StageRunner() = default;
  virtual void forward(const Forward& pass) = 0;
  virtual void backward(const Backward& pass) = 0;
  /// After a slice's last chunk: adds any gradients that it kept in a layout of its own.
  virtual void finish(float* /*gradients*/) {}
};

/// What all workers share of a stage.
class Stage {
 public:
  virtual ~Stage() = default;
  virtual std::string describe() const = 0;
  /// Does one thread's part of repacking the weights, after they have changed.
  virtual void pack(const float* /*parameters*/, Part /*part*/) {}
  virtual std::unique_ptr<StageRunner> make_runner() const = 0;
};

/// A stage whose workers share nothing: each runner is made from the `settings`.
template <class Runner, class... Settings>
std::unique_ptr<Stage> simple_stage(std::string description, Settings... settings) {
  struct SimpleStage : Stage {
    std::string describe() const override { return description; }
    std::unique_ptr<StageRunner> make_runner() const override { return make(); }

    std::string description;
    std::function<std::unique_ptr<StageRunner>()> make;
  };
  auto stage = std::make_unique<SimpleStage>();
  stage->description.swap(description);
  stage->make = [=] { return std::make_unique<Runner>(settings...); };
  return stage;
}

/// A convolution or dense layer, with what is fused to it.
struct LinearLayer {
  engine::Window window;
  std::size_t kernel_offset = 0;
  std::optional<std::size_t> bias_offset;
  ActivationFunction activation;
  std::optional<engine::Window> pool;
  bool gives_input_gradient = false;
  bool frozen = false;
  /// A later ReLU's mask or pooling's winner would change if rounding turned a 0 into a small value
  /// or broke a tie, as the 4x4 Winograd kernel's does.
  bool needs_exact_zeros = true;
};

/// Any pooling must be one that `halves`.
std::unique_ptr<Stage> make_fused(const LinearLayer& layer, std::size_t chunk_samples);
std::unique_ptr<Stage> make_onednn_convolution(const LinearLayer& layer);
std::unique_ptr<Stage> make_random(const engine::TypedNode& node);
/// For any other operation. One with no kernel here falls back on the reference's.
std::unique_ptr<Stage> make_plain(const plan::FusedOp& op);

}  // namespace convoy::cpu
