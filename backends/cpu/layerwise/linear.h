#pragma once

// What the convolutions share: how their work is split between threads.
//
// Where the images outweigh the weights, each thread takes some rows, and sums the weights'
// gradient for its own samples. Where the weights outweigh the images, each takes some channels of
// all the rows, so it reads only its part of the weights and writes only its part of their
// gradient.

#include "backends/cpu/layerwise/ops.h"
#include "backends/cpu/layerwise/sliding.h"

namespace convoy::cpu::layerwise {

class Linear : public Op {
 public:
  explicit Linear(const LinearOp& linear);

  void load(const Team& team, const float* parameters) final;
  void forward(const Team& team, Range samples) final;
  void backward(const Team& team, std::size_t samples) final;

 protected:
  /// What one backward pass should find.
  struct Wanted {
    float* kernel_gradient = nullptr;  ///< To be overwritten, as far as it is this `part`'s.
    float* bias_gradient = nullptr;    ///< To be added to.
    Part part{};
    bool input_gradient = false;
  };

  /// Into how many parts the filters can be cut; 0 if its work is never split by channels.
  virtual std::size_t most_filter_parts() const = 0;
  virtual void pack(const Team& team, const float* kernel, const float* scales) = 0;
  /// Readies the kernel for the input's gradient.
  virtual void pack_transposed(const Team& /*team*/, const float* /*kernel*/) {}
  /// Computes one band, with its bias, any addend and any ReLU. Returns the filters of that part.
  virtual Range convolve(Context& context, Rows band, Part filters, const float* addend,
                         float* result) const = 0;
  /// For whole samples.
  virtual void find_gradients(Context& context, Rows rows, const Wanted& wanted) const = 0;

  /// For a stride of 1: calls `visit(band)` for the input's bands in the samples of these `rows`.
  /// It sums the bias's gradient too.
  template <class Visit>
  void for_each_input_band(Context& context, Rows rows, const Bands& input_bands,
                           const Wanted& wanted, const Visit& visit) const {
    const Range samples{rows.begin / image.height, rows.end / image.height};
    std::size_t summed = rows.begin;
    input_bands.for_each(context, inputs[0]->image.rows_of(samples), [&](Rows band) {
      summed = start_input_band(context, band, summed, wanted);
      visit(band);
    });
  }
  SlidingReader output_gradient() const { return {*this, *this, true}; }
  /// A part of the input channels, in whole vectors.
  Range channels_of(Part part) const {
    const Range vectors = part.of({0, divide_up(channels_, widest_vector)});
    return {vectors.begin * widest_vector, std::min(vectors.end * widest_vector, channels_)};
  }
  /// Whether to find the gradients through the `reversed_` window, which costs as much for each
  /// input pixel as the forward pass does for each output pixel.
  bool suits_reversal() const {
    return window_.rows.stride == 1 && window_.columns.stride == 1 &&
           2 * window_.input_pixels() <= 3 * window_.output_pixels();
  }

  void add_bias_gradient(Rows band, const float* grad, const Wanted& wanted) const;
  bool has_relu() const { return layer_.activation.kind == ActivationFunction::relu; }

  const LinearOp linear_;
  const LinearLayer& layer_ = linear_.layer;
  const engine::Window& window_ = layer_.window;
  const engine::Window reversed_ = reversed(window_);
  const std::size_t taps_ = std::size_t{1} * window_.rows.window * window_.columns.window;
  const std::size_t channels_ = window_.input_channels;
  const std::size_t filters_ = window_.output_channels;
  const Buffer<float> bias_{filters_};

 private:
  void compute(Context& context, Rows rows, float* result) const final;
  void compute(Context& context, Rows rows, Part filters, float* result) const;
  /// Lists what to prefetch, and adds the rows from `summed` on to the bias's gradient. Returns the
  /// end of those rows.
  std::size_t start_input_band(Context& context, Rows band, std::size_t summed,
                               const Wanted& wanted) const;
  void sum_by_samples(const Team& team, std::size_t samples, const Wanted& wanted) const;
};

}  // namespace convoy::cpu::layerwise
