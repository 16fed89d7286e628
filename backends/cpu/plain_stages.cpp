// The stages of a few lines each, and the fallback on a reference kernel.

#include "backends/cpu/simd/kernels.h"
#include "backends/cpu/stage.h"
#include "backends/reference/backend.h"

namespace convoy::cpu {
namespace {

class MaxPoolRunner : public StageRunner {
 public:
  explicit MaxPoolRunner(const Pooling& pooling) : pooling_(pooling) {}

  void forward(const Forward& pass) override {
    simd().pool(pooling_, pass.samples, pass.input(), pass.output.data,
                winners_[pass].reserve(pass.output.size()));
  }
  void backward(const Backward& pass) override {
    simd().unpool(pooling_, pass.samples, pass.output.data, pass.output_gradient,
                  winners_[pass].data(), pass.input_gradient());
  }

 private:
  Pooling pooling_;
  PerChunk<Buffer<std::int32_t>> winners_;
};

class AveragePoolRunner : public StageRunner {
 public:
  explicit AveragePoolRunner(const engine::Window& window) : window_(window) {}

  void forward(const Forward& pass) override {
    simd().average(window_, pass.samples, pass.input(), pass.output.data);
  }
  void backward(const Backward& pass) override {
    simd().average_backward(window_, pass.samples, pass.output_gradient, pass.input_gradient());
  }

 private:
  engine::Window window_;
};

class ActivationRunner : public StageRunner {
 public:
  explicit ActivationRunner(ActivationFunction function) : function_(function) {}

  void forward(const Forward& pass) override {
    simd().activate(function_, pass.output.size(), pass.input(), pass.output.data);
  }
  void backward(const Backward& pass) override {
    simd().activate_backward(function_, pass.output.size(), pass.input(), pass.output_gradient,
                             pass.input_gradient());
  }

 private:
  ActivationFunction function_;
};

class RescaleRunner : public StageRunner {
 public:
  // The coefficients are repeated, so that an image of few channels still fills the vectors.
  explicit RescaleRunner(const engine::op::Rescale& layer) {
    constexpr std::size_t least_run = 256;
    do {
      scale_.insert(scale_.end(), layer.scale.begin(), layer.scale.end());
      offset_.insert(offset_.end(), layer.offset.begin(), layer.offset.end());
    } while (scale_.size() < least_run);
  }

  void forward(const Forward& pass) override {
    for_each_run(pass, [&](std::size_t count, std::size_t first) {
      simd().multiply_add(count, pass.input() + first, scale_.data(), offset_.data(),
                          pass.output.data + first);
    });
  }
  void backward(const Backward& pass) override {
    for_each_run(pass, [&](std::size_t count, std::size_t first) {
      simd().multiply_pair(count, pass.output_gradient + first, scale_.data(),
                           pass.input_gradient() + first);
    });
  }

 private:
  template <class Visit>
  void for_each_run(const Forward& pass, const Visit& visit) const {
    const std::size_t size = pass.output.size();
    for (std::size_t first = 0; first < size; first += scale_.size()) {
      visit(std::min(scale_.size(), size - first), first);
    }
  }

  std::vector<float> scale_;
  std::vector<float> offset_;
};

class ZeroPadRunner : public StageRunner {
 public:
  explicit ZeroPadRunner(const engine::Window& window) : window_(window) {}

  void forward(const Forward& pass) override {
    std::fill_n(pass.output.data, pass.output.size(), 0.0F);
    for_each_row(pass, [&](std::size_t count, std::size_t plain, std::size_t padded) {
      std::copy_n(pass.input() + plain, count, pass.output.data + padded);
    });
  }
  void backward(const Backward& pass) override {
    for_each_row(pass, [&](std::size_t count, std::size_t plain, std::size_t padded) {
      std::copy_n(pass.output_gradient + padded, count, pass.input_gradient() + plain);
    });
  }

 private:
  // Gives the length of each of the input's rows, and its place in the input and in the output.
  template <class Visit>
  void for_each_row(const Forward& pass, const Visit& visit) const {
    const engine::WindowAxis& rows = window_.rows;
    const engine::WindowAxis& columns = window_.columns;
    const std::size_t channels = window_.input_channels;
    const std::size_t length = columns.input * channels;
    for (std::size_t sample = 0, plain = 0; sample < pass.samples; ++sample) {
      for (int y = 0; y < rows.input; ++y, plain += length) {
        const std::size_t row = sample * rows.output + rows.pad_before + y;
        visit(length, plain, (row * columns.output + columns.pad_before) * channels);
      }
    }
  }

  engine::Window window_;
};

class ReferenceRunner : public StageRunner {
 public:
  explicit ReferenceRunner(reference::FloatKernel kernel) : kernel_(std::move(kernel)) {}

  void forward(const Forward& pass) override {
    kernel_.forward(pass.parameters, pass.inputs, pass.output.data);
  }
  void backward(const Backward& pass) override {
    kernel_.backward(pass.parameters, pass.inputs, pass.output_gradient, pass.input_gradients,
                     pass.gradients);
  }

 private:
  reference::FloatKernel kernel_;
};

}  // namespace

std::unique_ptr<Stage> make_plain(const plan::FusedOp& op) {
  const engine::TypedNode& node = op.node;
  if (const auto* pool = node.as<engine::op::MaxPool>()) {
    return simple_stage<MaxPoolRunner>(
        "vector pooling", Pooling{pool->window, op.activation, pool->window.input_channels});
  }
  if (const auto* pool = node.as<engine::op::AveragePool>()) {
    return simple_stage<AveragePoolRunner>("vector average", pool->window);
  }
  if (const auto* activate = node.as<engine::op::Activate>()) {
    return simple_stage<ActivationRunner>("vector " + node.operation.kind, activate->function);
  }
  if (const auto* rescale = node.as<engine::op::Rescale>()) {
    return simple_stage<RescaleRunner>("vector multiply-add", *rescale);
  }
  if (const auto* padding = node.as<engine::op::ZeroPad>()) {
    return simple_stage<ZeroPadRunner>("copy", padding->window);
  }
  return simple_stage<ReferenceRunner>("reference kernel", reference::FloatKernel(node));
}

}  // namespace convoy::cpu
