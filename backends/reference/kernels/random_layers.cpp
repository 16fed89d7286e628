// Layers that act in training alone.

#include <functional>

#include "backends/reference/kernel.h"

namespace convoy::reference {
namespace {

using engine::RandomStream;

/// An output value is the input value at `place`, times `scale`.
struct Pick {
  Index place;
  double scale = 1;
};

class RandomKernel : public Kernel {
 public:
  using Picker = std::function<Pick(const RandomStream& draws, Index output_place)>;

  RandomKernel(const RandomStream& draws, Picker picker)
      : draws_(draws), picker_(std::move(picker)) {}

  Matrix forward(const Call& call) const override {
    Matrix output = call.input();
    if (call.training == nullptr) return output;
    for_each_pick(call, [&](Index sample, Index place, Pick pick) {
      output(sample, place) = call.input()(sample, pick.place) * pick.scale;
    });
    return output;
  }

  Backward backward(const Call& call, const Matrix& output_gradient) const override {
    Matrix gradient = Matrix::Zero(call.input().rows(), call.input().cols());
    for_each_pick(call, [&](Index sample, Index place, Pick pick) {
      gradient(sample, pick.place) += output_gradient(sample, place) * pick.scale;
    });
    return {{gradient}};
  }

 private:
  template <class Visit>
  void for_each_pick(const Call& call, const Visit& visit) const {
    for (Index sample = 0; sample < call.input().rows(); ++sample) {
      const RandomStream draws =
          draws_.at(call.training->step, call.training->first_place + sample);
      for (Index place = 0; place < call.input().cols(); ++place) {
        visit(sample, place, picker_(draws, place));
      }
    }
  }

  RandomStream draws_;
  Picker picker_;
};

// `move` turns an output's row (axis 0) or column (axis 1) into the input's, which may lie outside.
template <class Move>
std::unique_ptr<Kernel> make_pixel_mover(const RandomStream& stream, const Shape& shape,
                                         const Move& move) {
  const auto picker = [move, shape](const RandomStream& draws, Index place) {
    const Index y = move(0, draws, place / shape[2] / shape[1]);
    const Index x = move(1, draws, place / shape[2] % shape[1]);
    if (y < 0 || y >= shape[0] || x < 0 || x >= shape[1]) return Pick{place, 0};
    return Pick{(y * shape[1] + x) * shape[2] + place % shape[2]};
  };
  return std::make_unique<RandomKernel>(stream, picker);
}

}  // namespace

std::unique_ptr<Kernel> make_dropout(const engine::op::Dropout& layer) {
  const auto picker = [layer](const RandomStream& draws, Index place) {
    const float draw = draws.uniform(layer.whole_samples ? 0 : static_cast<std::uint32_t>(place));
    return Pick{place, draw >= static_cast<float>(layer.rate) ? 1 / (1 - layer.rate) : 0};
  };
  return std::make_unique<RandomKernel>(layer.draws, picker);
}

std::unique_ptr<Kernel> make_random_shift(const engine::op::RandomShift& layer,
                                          const Shape& shape) {
  const std::array<Index, 2> most{layer.height, layer.width};
  const bool reflects = layer.fill == Fill::reflect;
  return make_pixel_mover(
      layer.draws, shape, [=](int axis, const RandomStream& draws, Index index) {
        const std::uint64_t draw = draws.bits(axis);
        index -= static_cast<Index>(draw * (2 * most[axis] + 1) >> 32) - most[axis];
        if (reflects && index < 0) return -1 - index;
        return reflects && index >= shape[axis] ? 2 * shape[axis] - 1 - index : index;
      });
}

std::unique_ptr<Kernel> make_random_flip(const engine::op::RandomFlip& layer, const Shape& shape) {
  const std::array allowed{layer.vertical, layer.horizontal};
  return make_pixel_mover(layer.draws, shape,
                          [=](int axis, const RandomStream& draws, Index index) {
                            const bool flips = allowed[axis] && draws.bits(1 - axis) >> 31 != 0;
                            return flips ? shape[axis] - 1 - index : index;
                          });
}

}  // namespace convoy::reference
