#include <limits>

#include "backends/cpu/layerwise/ops.h"
#include "backends/cpu/layerwise/sliding.h"
#include "backends/cpu/simd/kernels.h"

namespace convoy::cpu::layerwise {
namespace {

class MaxPool : public Op {
 public:
  explicit MaxPool(const engine::Window& window) : window_(window) {
    rows_ahead = reach_below(window.rows);
  }
  Kind kind() const override { return Kind::windowed; }
  std::string describe() const override { return "vector pooling"; }

  void prepare() override {
    bands = Bands::fitting(image.height,
                           image.row_size() + window_.rows.stride * inputs[0]->image.row_size());
  }

  void backward(const Team& team, std::size_t samples) override {
    on_own_samples(team, samples, [&](Context& context, Rows own) {
      SlidingSum sum(context, *inputs[0], window_.rows, own, bands);
      bands.for_each(context, own, [&](Rows band) {
        expect_after(context, band, Pass::backward);
        const float* grad = read_gradient(context, band);
        for_each_patches(context, {*this, *inputs[0]}, window_, band, never_wins, &sum,
                         [&](const Patches& patches, std::size_t first, float* const* gradients) {
                           kernels().max_pool_backward(patches, grad + first, gradients);
                         });
      });
      sum.finish();
    });
  }

 private:
  static constexpr float never_wins = -std::numeric_limits<float>::infinity();

  void compute(Context& context, Rows rows, float* result) const override {
    bands.for_each(context, rows, [&](Rows band) {
      float* values = result + (band.begin - rows.begin) * image.row_size();
      for_each_patches(context, {*this, *inputs[0]}, window_, band, never_wins, nullptr,
                       [&](const Patches& patches, std::size_t first, float* const* /*gradients*/) {
                         kernels().max_pool(patches, values + first);
                       });
    });
  }

  const engine::Window window_;
};

class GlobalAverage : public Op {
 public:
  Kind kind() const override { return Kind::whole; }
  std::string describe() const override { return "vector average"; }

 private:
  // Calls `visit(offset, band)` for the input's bands, with their sample's offset in these rows.
  template <class Visit>
  void for_each_input_band(Context& context, Rows rows, const Visit& visit) const {
    const Image& source = inputs[0]->image;
    const Bands input_bands = Bands::fitting(source.height, 2 * source.row_size());
    for (std::size_t sample = rows.begin; sample < rows.end; ++sample) {
      input_bands.for_each(context, source.rows_of({sample, sample + 1}),
                           [&](Rows band) { visit((sample - rows.begin) * image.channels, band); });
    }
  }

  float share() const {
    return 1 / static_cast<float>(inputs[0]->image.height * inputs[0]->image.width);
  }

  void compute(Context& context, Rows rows, float* result) const override {
    const std::size_t count = rows.size() * image.channels;
    std::fill_n(result, count, 0.0F);
    for_each_input_band(context, rows, [&](std::size_t first, Rows band) {
      kernels().add_pixels(band.size() * inputs[0]->image.width, image.channels,
                           inputs[0]->read(context, band), nullptr, result + first);
    });
    simd().scale_floats(count, result, share(), result);
  }

  void pass_back(Context& context, Rows rows, const float* grad) const override {
    for_each_input_band(context, rows, [&](std::size_t first, Rows band) {
      float* result = inputs[0]->gradient_room(context, band);
      for (std::size_t pixel = 0; pixel < band.size() * inputs[0]->image.width; ++pixel)
        simd().scale_floats(image.channels, grad + first, share(), result + pixel * image.channels);
      inputs[0]->add_gradient(context, band, result);
    });
  }
};

}  // namespace

OpPointer make_max_pool(const engine::Window& window) {
  return std::make_unique<MaxPool>(window);
}
OpPointer make_global_average() {
  return std::make_unique<GlobalAverage>();
}

}  // namespace convoy::cpu::layerwise
