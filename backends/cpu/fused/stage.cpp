// A convolution or dense layer with its bias, activation and pooling, on our own kernels.

#include <fmt/format.h>

#include <atomic>
#include <utility>

#include "backends/cpu/fused/layout.h"
#include "backends/cpu/fused/passes.h"
#include "backends/cpu/simd/kernels.h"
#include "backends/cpu/stage.h"

namespace convoy::cpu {
namespace {

// With so few channels a patch's rows are shorter than a vector, so vectors run along the filters.
constexpr std::size_t most_narrow_channels = 4;

class FusedStage : public Stage {
 public:
  FusedStage(const LinearLayer& layer, std::size_t chunk_samples)
      : layout(layer, simd().lanes, chunk_samples),
        narrow(layout.pooled && !layout.winograd && !layer.gives_input_gradient &&
               layout.channels <= most_narrow_channels),
        packed_kernel(layout.packed_size()),
        transposed_kernel(layer.gives_input_gradient ? layout.transposed_size() : 0),
        bias(layout.padded_filters) {}

  std::string describe() const override {
    const char* forward = layout.winograd ? "Winograd" : layout.pooled ? "pooled direct" : "direct";
    const double share = most_sparse_share();
    const std::string backward =
        narrow          ? "narrow gradient"
        : layout.pooled ? "sparse gradients"
        : share == 0
            ? "dense gradients"
            : fmt::format("sparse gradients up to {:.0f}% non-zero, else dense", 100 * share);
    const bool has_chosen = !layout.pooled && share > 0 && sparse_chunks + dense_chunks > 0;
    return fmt::format("fused {} forward, {}{}", forward, backward,
                       has_chosen ? fmt::format(" (so far {} sparse, {} dense)",
                                                sparse_chunks.load(), dense_chunks.load())
                                  : "");
  }

  void pack(const float* parameters, Part part) override {
    const LinearLayer& layer = layout.layer;
    const float* kernel = parameters + layer.kernel_offset;
    (layout.winograd ? simd().pack_winograd : simd().pack_panels)(layout, kernel, part,
                                                                  packed_kernel.data());
    if (layer.gives_input_gradient)
      simd().pack_transposed(layout, kernel, part, transposed_kernel.data());
    if (part.index == 0 && layer.bias_offset) {
      std::copy_n(parameters + *layer.bias_offset, layout.filters, bias.data());
    }
  }

  std::unique_ptr<StageRunner> make_runner() const override;

  /// The share of non-zeros below which listing them beats multiplying everything.
  double most_sparse_share() const {
    // A dense layer meets each weight so few times that transposing its gradient would not pay.
    if (layout.positions_per_sample == 1) return 0;
    // Roughly, in vector multiplies: listing one non-zero, and a term's own loads in each segment.
    constexpr double listing_cost = 14;
    constexpr double term_cost = 5;
    const double passes = layout.layer.gives_input_gradient && !layout.layer.frozen ? 2 : 1;
    const auto lanes = static_cast<double>(simd().lanes);
    const double sparse =
        listing_cost + passes * static_cast<double>(layout.segments.size()) *
                           (term_cost + static_cast<double>(layout.segment_width) / lanes);
    return passes * static_cast<double>(layout.taps.size()) / lanes / sparse;
  }

  const FusedLayout layout;
  const bool narrow;
  const Buffer<float> packed_kernel;
  const Buffer<float> transposed_kernel;
  const Buffer<float> bias;
  mutable std::atomic<std::size_t> sparse_chunks{0};
  mutable std::atomic<std::size_t> dense_chunks{0};
};

class FusedRunner : public StageRunner {
 public:
  explicit FusedRunner(const FusedStage& stage) : stage_(stage), layout_(stage.layout) {}

  void forward(const Forward& pass) override {
    add_border(pass);
    const auto kernel = layout_.winograd ? simd().winograd_forward
                        : layout_.pooled ? simd().pooled_forward
                                         : simd().direct_forward;
    kernel({layout_, pass.samples, image_of(pass), stage_.packed_kernel.data(), stage_.bias.data(),
            pass.output.data, pass.training, scratch_, marks_[pass]});
    simd().finish_activation(layout_.layer.activation, pass.output.size(), pass.output.data);
  }

  void backward(const Backward& pass) override {
    const LinearLayer& layer = layout_.layer;
    const std::size_t positions = pass.samples * layout_.positions_per_sample;
    const std::size_t non_zeros = simd().activation_and_bias_grads(
        layer, positions, pass.output.data, pass.output_gradient, pass.gradients);
    if (pass.kept_chunk && !layer.frozen) add_border(pass);

    FusedBackward work{layout_,
                       pass.samples,
                       image_of(pass),
                       pass.output_gradient,
                       stage_.transposed_kernel.data(),
                       pass.input_gradient(),
                       layer.frozen ? nullptr : pass.gradients + layer.kernel_offset,
                       scratch_,
                       marks_[pass]};
    if (pass.input_gradient() != nullptr) {
      const std::size_t floats = pass.samples * layout_.image_size;
      if (layout_.bordered) work.image_gradient = image_gradient_.reserve(floats);
      std::fill_n(work.image_gradient, floats, 0.0F);
    }

    const double share =
        static_cast<double>(non_zeros) / static_cast<double>(positions * layout_.filters);

    if (stage_.narrow) {
      simd().narrow_backward(work);
    } else if (layout_.pooled || share < stage_.most_sparse_share()) {
      if (!layer.frozen) work.kernel_gradient = transposed_gradient();
      simd().sparse_backward(work);
      ++stage_.sparse_chunks;
    } else {
      simd().dense_backward(work);
      ++stage_.dense_chunks;
    }

    if (work.image_gradient == pass.input_gradient()) return;
    for_each_input_row(
        pass.samples, [&](std::size_t plain, std::size_t bordered, std::size_t count) {
          std::copy_n(work.image_gradient + bordered, count, pass.input_gradient() + plain);
        });
  }

  void finish(float* gradients) override {
    if (!std::exchange(has_transposed_gradient_, false)) return;
    simd().add_transposed(layout_, transposed_gradient_.data(),
                          gradients + layout_.layer.kernel_offset);
  }

 private:
  void add_border(const Forward& pass) {
    if (!layout_.bordered) return;
    float* image = image_.reserve(pass.samples * layout_.image_size);
    for_each_input_row(pass.samples,
                       [&](std::size_t plain, std::size_t bordered, std::size_t count) {
                         std::copy_n(pass.input() + plain, count, image + bordered);
                       });
  }

  float* transposed_gradient() {
    return std::exchange(has_transposed_gradient_, true)
               ? transposed_gradient_.data()
               : transposed_gradient_.zeros(layout_.transposed_size());
  }

  const float* image_of(const Forward& pass) const {
    return layout_.bordered ? image_.data() : pass.input();
  }

  // Gives each row's offset in the plain input, its offset inside the border, and its length.
  template <class Visit>
  void for_each_input_row(std::size_t samples, const Visit& visit) const {
    const engine::Window& window = layout_.layer.window;
    const std::size_t length = window.columns.input * layout_.channels;
    const std::size_t corner =
        window.rows.pad_before * layout_.image_row + window.columns.pad_before * layout_.channels;
    for (std::size_t sample = 0, plain = 0; sample < samples; ++sample) {
      for (int y = 0; y < window.rows.input; ++y, plain += length) {
        visit(plain, sample * layout_.image_size + corner + y * layout_.image_row, length);
      }
    }
  }

  const FusedStage& stage_;
  const FusedLayout& layout_;
  FusedScratch scratch_;
  PerChunk<FusedMarks> marks_;
  Buffer<float> image_;  // Its border is never written, so it stays zero.
  Buffer<float> image_gradient_;
  Buffer<float> transposed_gradient_;
  bool has_transposed_gradient_ = false;
};

std::unique_ptr<StageRunner> FusedStage::make_runner() const {
  return std::make_unique<FusedRunner>(*this);
}

}  // namespace

std::unique_ptr<Stage> make_fused(const LinearLayer& layer, std::size_t chunk_samples) {
  return std::make_unique<FusedStage>(layer, chunk_samples);
}

}  // namespace convoy::cpu
