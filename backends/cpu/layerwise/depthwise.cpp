#include "backends/cpu/layerwise/linear.h"

namespace convoy::cpu::layerwise {
namespace {

class Depthwise : public Linear {
 public:
  using Linear::Linear;
  Kind kind() const override { return Kind::windowed; }
  std::string describe() const override { return "vector depthwise convolution"; }

  void prepare() override {
    bands = Bands::fitting(image.height,
                           image.row_size() + window_.rows.stride * inputs[0]->image.row_size());
  }

 private:
  std::size_t most_filter_parts() const override { return 0; }

  void pack(const Team& /*team*/, const float* kernel, const float* scales) override {
    for (std::size_t tap = 0; tap < taps_; ++tap, kernel += filters_) {
      float* packed = kernel_.data() + tap * tap_stride_;
      std::copy_n(kernel, filters_, packed);
      if (scales != nullptr) kernels().scale_pixels(1, filters_, packed, scales, packed);
    }
  }

  void pack_transposed(const Team& team, const float* /*kernel*/) override {
    if (!suits_reversal()) return;
    float* flipped = team.batch().transposed_kernel.reserve(kernel_.size());
    for (std::size_t tap = taps_; tap-- > 0;)
      flipped = std::copy_n(kernel_.data() + tap * tap_stride_, tap_stride_, flipped);
  }

  Range convolve(Context& context, Rows band, Part /*filters*/, const float* /*addend*/,
                 float* result) const override {
    for_each_patches(context, {*this, *inputs[0]}, window_, band, 0, nullptr,
                     [&](const Patches& patches, std::size_t first, float* const* /*gradients*/) {
                       kernels().depthwise(patches, kernel_.data(), bias_.data(), has_relu(),
                                           result + first);
                     });
    return {0, filters_};
  }

  void find_gradients(Context& context, Rows rows, const Wanted& wanted) const override {
    float* sums = frozen ? nullptr : context.scratch.take_filled(taps_ * tap_stride_, 0);
    const bool gathers = suits_reversal();
    gathers ? gather_gradients(context, rows, wanted, sums)
            : scatter_gradients(context, rows, wanted, sums);
    for (std::size_t tap = 0; sums != nullptr && tap < taps_; ++tap) {
      std::copy_n(sums + (gathers ? taps_ - 1 - tap : tap) * tap_stride_, filters_,
                  wanted.kernel_gradient + tap * filters_);
    }
  }

  // The input and the output's gradient change places, so the taps are summed in reverse order.
  void gather_gradients(Context& context, Rows rows, const Wanted& wanted, float* sums) const {
    const Op& input = *inputs[0];
    const float* no_bias = context.scratch.take_filled(filters_, 0);
    for_each_input_band(
        context, rows, {input.image.height, 1, bands.most_steps}, wanted, [&](Rows band) {
          const float* values = sums != nullptr ? input.read(context, band) : nullptr;
          float* result = wanted.input_gradient ? input.gradient_room(context, band) : nullptr;
          for_each_patches(
              context, output_gradient(), reversed_, band, 0, nullptr,
              [&](const Patches& patches, std::size_t first, float* const* /*gradients*/) {
                if (sums != nullptr)
                  kernels().depthwise_backward(patches, nullptr, values + first, sums, nullptr);
                if (result == nullptr) return;
                kernels().depthwise(patches, context.batch->transposed_kernel.data(), no_bias,
                                    false, result + first);
              });
          input.add_gradient(context, band, result);
        });
  }

  void scatter_gradients(Context& context, Rows rows, const Wanted& wanted, float* sums) const {
    std::optional<SlidingSum> sum;
    if (wanted.input_gradient) sum.emplace(context, *inputs[0], window_.rows, rows, bands);
    bands.for_each(context, rows, [&](Rows band) {
      expect_after(context, band, Pass::backward);
      const float* grad = read_gradient(context, band);
      add_bias_gradient(band, grad, wanted);
      for_each_patches(context, {*this, *inputs[0]}, window_, band, 0, sum ? &*sum : nullptr,
                       [&](const Patches& patches, std::size_t first, float* const* gradients) {
                         kernels().depthwise_backward(patches, kernel_.data(), grad + first, sums,
                                                      gradients);
                       });
    });
    if (sum) sum->finish();
  }

  const std::size_t tap_stride_ = round_up(filters_, kernels().panels(1).lanes);
  const Buffer<float> kernel_{taps_ * tap_stride_};
};

}  // namespace

OpPointer make_depthwise(const LinearOp& linear) {
  return std::make_unique<Depthwise>(linear);
}

}  // namespace convoy::cpu::layerwise
