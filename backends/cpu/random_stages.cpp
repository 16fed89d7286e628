// Dropout, RandomShift and RandomFlip. Only a plan for training has them.

#include <vector>

#include "backends/cpu/simd/kernels.h"
#include "backends/cpu/stage.h"

namespace convoy::cpu {
namespace {

namespace op = engine::op;

class DropoutRunner : public StageRunner {
 public:
  explicit DropoutRunner(const op::Dropout& layer) : layer_(layer) {}

  void forward(const Forward& pass) override {
    const std::size_t size = pass.output.sample_size();
    float* factors = factors_[pass].reserve(pass.output.size());
    for (std::size_t sample = 0; sample < pass.samples; ++sample) {
      float* own = factors + sample * size;
      simd().dropout_factors(layer_.draws.at(pass.step, pass.first_place + sample),
                             static_cast<float>(layer_.rate), layer_.whole_samples ? 1 : size, own);
      if (layer_.whole_samples) std::fill_n(own + 1, size - 1, own[0]);
    }
    simd().multiply_pair(pass.output.size(), pass.input(), factors, pass.output.data);
  }
  void backward(const Backward& pass) override {
    simd().multiply_pair(pass.output.size(), pass.output_gradient, factors_[pass].data(),
                         pass.input_gradient());
  }

 private:
  const op::Dropout layer_;
  PerChunk<Buffer<float>> factors_;
};

// Both a shift and a flip give each row and each column a source.
class MovingRunner : public StageRunner {
 public:
  explicit MovingRunner(const engine::TypedNode& node)
      : node_(node), rows_(node.shape[0]), columns_(node.shape[1]) {}

  void forward(const Forward& pass) override {
    const std::int64_t channels = node_.shape[2];
    const std::int64_t row_size = std::ssize(columns_) * channels;
    const std::size_t size = node_.size();
    float* result = pass.output.data;
    for (std::size_t sample = 0; sample < pass.samples; ++sample) {
      choose_sources(pass.step, pass.first_place + sample);
      offsets_.clear();
      for (const std::int64_t column : columns_) {
        for (std::int64_t channel = 0; channel < channels; ++channel) {
          offsets_.push_back(column == outside ? outside : column * channels + channel);
        }
      }
      for (const std::int64_t row : rows_) {
        if (row == outside) {
          result = std::fill_n(result, row_size, 0.0F);
          continue;
        }
        const float* source = pass.input() + sample * size + row * row_size;
        for (const std::int64_t offset : offsets_)
          *result++ = offset == outside ? 0 : source[offset];
      }
    }
  }

  // The planner refuses one that would have to pass a gradient back.
  void backward(const Backward& /*pass*/) override {}

 private:
  using Sources = std::vector<std::int64_t>;
  static constexpr std::int64_t outside = -1;

  static void shift(Sources& sources, std::uint32_t draw, std::int64_t most, bool reflect) {
    const std::int64_t size = std::ssize(sources);
    const auto choices = static_cast<std::uint64_t>(2 * most + 1);
    const std::int64_t distance = static_cast<std::int64_t>(draw * choices >> 32) - most;
    for (std::int64_t index = 0; index < size; ++index) {
      const std::int64_t source = index - distance;
      if (source >= 0 && source < size) {
        sources[index] = source;
      } else if (reflect) {
        const std::int64_t folded = (source < 0 ? -source - 1 : source) % (2 * size);
        sources[index] = std::min(folded, 2 * size - 1 - folded);
      } else {
        sources[index] = outside;
      }
    }
  }

  static void flip(Sources& sources, std::uint32_t draw, bool allowed) {
    const std::int64_t size = std::ssize(sources);
    const bool mirrored = allowed && draw >> 31 != 0;
    for (std::int64_t index = 0; index < size; ++index) {
      sources[index] = mirrored ? size - 1 - index : index;
    }
  }

  void choose_sources(std::int64_t step, std::size_t place) {
    if (const auto* layer = node_.as<op::RandomFlip>()) {
      const engine::RandomStream draws = layer->draws.at(step, place);
      flip(columns_, draws.bits(0), layer->horizontal);
      return flip(rows_, draws.bits(1), layer->vertical);
    }
    const op::RandomShift& layer = *node_.as<op::RandomShift>();
    const engine::RandomStream draws = layer.draws.at(step, place);
    shift(rows_, draws.bits(0), layer.height, layer.fill == Fill::reflect);
    shift(columns_, draws.bits(1), layer.width, layer.fill == Fill::reflect);
  }

  const engine::TypedNode node_;
  Sources rows_, columns_, offsets_;
};

}  // namespace

std::unique_ptr<Stage> make_random(const engine::TypedNode& node) {
  if (const auto* dropout = node.as<op::Dropout>()) {
    return simple_stage<DropoutRunner>("vector dropout", *dropout);
  }
  return simple_stage<MovingRunner>("moved pixels", node);
}

}  // namespace convoy::cpu
