// A convolution or dense layer as one GEMM for each band. Unless the window is one pixel, the
// band's patches are first copied into the rows of a matrix, which stays in the cache. The
// bfloat16 kernels are "direct": they read the image in place, and need no such copy.

#include "backends/cpu/layerwise/linear.h"
#include "backends/cpu/processor.h"

namespace convoy::cpu::layerwise {
namespace {

class GemmConvolution : public Linear {
 public:
  GemmConvolution(const LinearOp& linear, const GemmKernels& gemm) : Linear(linear), gemm_(gemm) {}
  Kind kind() const override { return Kind::windowed; }
  std::string describe() const override {
    return std::string(gemm_.name) + (is_pointwise_ ? " GEMM"
                                      : is_direct() ? " direct convolution"
                                                    : " GEMM over patches");
  }

  void prepare() override {
    const std::size_t pixel_floats = (is_direct() && (!has_gradient || has_direct_gradients())
                                          ? channels_ * window_.rows.stride * window_.columns.stride
                                          : stride_) +
                                     filters_;
    bands = Bands::fitting(image.height, image.width * pixel_floats);
    // Each band reads all the weights, so it needs enough pixels to repay that.
    constexpr std::size_t pixels_to_repay = 96;
    const std::size_t room = std::max(cache_floats() / 2, weights / 2);
    const std::size_t pixels = std::min(pixels_to_repay, room / pixel_floats);
    bands.most_steps = std::max(bands.most_steps, divide_up(pixels, image.width));
  }

 private:
  std::size_t most_filter_parts() const override { return kernels().panels(filters_).count; }

  // A dense layer in training meets each weight too few times to repay a packed copy.
  bool packs() const { return frozen || window_.output_pixels() > 1; }

  bool is_direct() const { return gemm_.convolve != nullptr && !is_pointwise_ && packs(); }

  std::size_t kernel_runs() const { return is_direct() ? window_.rows.window : 1; }

  // With fewer channels, most of each product would be padding.
  bool has_direct_gradients() const { return is_direct() && suits_reversal() && channels_ >= 16; }

  // Packs `matrix(run)` for each of so many runs, one after another.
  template <class Matrices>
  void pack_on(const Team& team, const Matrices& matrix, std::size_t runs, std::size_t rows,
               std::size_t columns, const float* scales, Buffer<float>& packed) const {
    const std::size_t size = gemm_.packed_size(rows, columns);
    packed.reserve(runs * size);
    team.run(team.parts_for(8 * weights), [&](Context& /*context*/, Part part) {
      for (std::size_t run = 0; run < runs; ++run)
        gemm_.pack(matrix(run), rows, columns, scales, part, packed.data() + run * size);
    });
  }

  void pack(const Team& team, const float* kernel, const float* scales) override {
    if (!packs()) return;
    const std::size_t runs = kernel_runs();
    const auto matrix = [&](std::size_t run) {
      return Matrix{kernel + run * weights / runs, filters_};
    };
    pack_on(team, matrix, runs, depth_ / runs, filters_, scales, packed_);
  }

  void pack_transposed(const Team& team, const float* kernel) override {
    if (!packs()) return;
    const std::size_t runs = has_direct_gradients() ? taps_ : 1;
    const auto matrix = [&](std::size_t run) {
      return Matrix{kernel + (runs - 1 - run) * weights / runs, 1, filters_};
    };
    pack_on(team, matrix, runs, filters_, depth_ / runs, nullptr, team.batch().transposed_kernel);
  }

  Matrix kernel_of(const Context& context) const {
    if (packs()) return {};
    return {context.batch->parameters + layer_.kernel_offset, filters_};
  }

  // Calls `visit(y, patches, pixels)` for each row of a band, with its offsets in the band's
  // patches and in the input's rows under the band.
  template <class Visit>
  void for_each_row(Rows band, const Visit& visit) const {
    const std::size_t top = rows_under(window_.rows, band).begin;
    for (std::size_t row = band.begin; row < band.end; ++row) {
      visit(static_cast<int>(row % image.height), (row - band.begin) * image.width * stride_,
            (rows_under(window_.rows, {row, row + 1}).begin - top) * inputs[0]->image.row_size());
    }
  }

  Matrix patches_of(Context& context, Rows band) const {
    if (is_pointwise_) return {inputs[0]->read(context, band), stride_};
    const float* pixels =
        SlidingReader{*this, *inputs[0]}.read(context, rows_under(window_.rows, band));
    float* patches = context.scratch.take(band.size() * image.width * stride_);
    for_each_row(band, [&](int y, std::size_t patch, std::size_t pixel) {
      kernels().gather_patches(window_, y, pixels + pixel, stride_, patches + patch);
    });
    return {patches, stride_};
  }

  Range convolve(Context& context, Rows band, Part filters, const float* addend,
                 float* result) const override {
    const Matrix left =
        is_direct()
            ? Matrix{SlidingReader{*this, *inputs[0]}.read(context, rows_under(window_.rows, band))}
            : patches_of(context, band);
    const Gemm gemm{band.size() * image.width,
                    depth_,
                    filters_,
                    left,
                    kernel_of(context),
                    packed_.data(),
                    result,
                    filters_,
                    bias_.data(),
                    addend,
                    has_relu(),
                    filters};
    if (!is_direct()) return gemm_.multiply(gemm, context.panels, context.upcoming);
    return gemm_.convolve(gemm, {window_, band, kernel_runs()}, context.panels, context.upcoming);
  }

  void find_gradients(Context& context, Rows rows, const Wanted& wanted) const override {
    if (has_direct_gradients()) return find_direct_gradients(context, rows, wanted);
    std::optional<SlidingSum> sum;
    if (wanted.input_gradient && !is_pointwise_)
      sum.emplace(context, *inputs[0], window_.rows, rows, bands);
    const Range taps = wanted.part.of({0, depth_});
    bands.for_each(context, rows, [&](Rows band) {
      expect_after(context, band, wanted.input_gradient ? Pass::backward : Pass::weights);
      const Matrix grad{read_gradient(context, band), filters_};
      add_bias_gradient(band, grad.values, wanted);
      if (wanted.kernel_gradient != nullptr && taps.size() > 0) {
        const Scratch::Frame frame(context.scratch);
        float* sums = wanted.kernel_gradient + taps.begin * filters_;
        gemm_.multiply({taps.size(), band.size() * image.width, filters_,
                        patches_of(context, band).transposed().from(taps.begin, 0), grad, nullptr,
                        sums, filters_, nullptr, band.begin == rows.begin ? nullptr : sums},
                       context.panels, context.upcoming);
      }
      if (wanted.input_gradient) pass_back_band(context, band, grad, sum);
    });
    if (sum) sum->finish();
  }

  void pass_back_band(Context& context, Rows band, Matrix grad,
                      std::optional<SlidingSum>& sum) const {
    const std::size_t pixels = band.size() * image.width;
    float* sums = sum ? sum->sums_of(rows_under(window_.rows, band)) : nullptr;
    float* patches =
        sum ? context.scratch.take(pixels * stride_) : inputs[0]->gradient_room(context, band);
    gemm_.multiply({pixels, filters_, depth_, grad, kernel_of(context).transposed(),
                    packs() ? context.batch->transposed_kernel.data() : nullptr, patches, stride_},
                   context.panels, context.upcoming);
    if (!sum) return inputs[0]->add_gradient(context, band, patches);
    for_each_row(band, [&](int y, std::size_t patch, std::size_t pixel) {
      kernels().add_patches(window_, y, patches + patch, stride_, sums + pixel);
    });
  }

  void find_direct_gradients(Context& context, Rows rows, const Wanted& wanted) const {
    const Op& input = *inputs[0];
    const Range channels = channels_of(wanted.part);
    // Each band reads and writes the whole of the kernel's gradient.
    constexpr std::size_t pixels_to_repay = 512;
    const Bands input_bands{
        input.image.height, 1,
        std::max(bands.most_steps, divide_up(pixels_to_repay, input.image.width))};
    bool adds = false;
    for_each_input_band(context, rows, input_bands, wanted, [&](Rows band) {
      const float* grad = output_gradient().read(context, rows_under(reversed_.rows, band));
      if (wanted.kernel_gradient != nullptr && channels.size() > 0) {
        const Scratch::Frame frame(context.scratch);
        Correlation correlation =
            correlation_of(context, window_, band, input.read(context, band), grad);
        correlation.channels = channels;
        correlation.result = {wanted.kernel_gradient, channels_ * filters_, filters_};
        correlation.adds = std::exchange(adds, true);
        gemm_.correlate(correlation, context.panels, context.upcoming);
      }
      if (!wanted.input_gradient) return;
      float* result = input.gradient_room(context, band);
      gemm_.convolve({band.size() * input.image.width,
                      taps_ * filters_,
                      channels_,
                      {grad},
                      {},
                      context.batch->transposed_kernel.data(),
                      result,
                      channels_},
                     {reversed_, band, taps_}, context.panels, context.upcoming);
      input.add_gradient(context, band, result);
    });
  }

  static bool is_one_pixel(const engine::WindowAxis& axis) {
    return axis.window == 1 && axis.stride == 1 && axis.input == axis.output;
  }

  const GemmKernels& gemm_;
  const bool is_pointwise_ = is_one_pixel(window_.rows) && is_one_pixel(window_.columns);
  const std::size_t depth_ = taps_ * channels_;
  // An odd number of cache lines spreads long patches over the cache's sets.
  const std::size_t stride_ = is_pointwise_ || depth_ < 256
                                  ? depth_
                                  : (divide_up(depth_, widest_vector) | 1) * widest_vector;
  Buffer<float> packed_;
};

}  // namespace

OpPointer make_gemm_convolution(const LinearOp& linear, const GemmKernels& gemm) {
  return std::make_unique<GemmConvolution>(linear, gemm);
}

}  // namespace convoy::cpu::layerwise
