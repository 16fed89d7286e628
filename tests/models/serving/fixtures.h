#pragma once

#include <convoy/convoy.h>

#include <random>
#include <vector>

namespace convoy::test {

/// A picture of noise that owns its pixels. Its last row has no padding, so ASan sees an overrun.
struct Frame {
  Frame(int height, int width, PixelFormat format, unsigned seed = 1, std::size_t padding = 5)
      : view{.height = height, .width = width, .format = format} {
    view.stride = width * step() + padding;
    bytes.resize(height * view.stride - padding);
    std::minstd_rand random(seed);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random() >> 8);
    view.pixels = bytes.data();
  }
  Frame(const Frame&) = delete;

  std::size_t step() const {
    if (view.format == PixelFormat::grey) return 1;
    return view.format == PixelFormat::rgb || view.format == PixelFormat::bgr ? 3 : 4;
  }
  /// Calls `visit` with each pixel's first byte, row by row.
  template <class Visit>
  void for_each_pixel(const Visit& visit) {
    for (int y = 0; y < view.height; ++y) {
      for (int x = 0; x < view.width; ++x) visit(&bytes[y * view.stride + x * step()]);
    }
  }

  ImageView view;
  std::vector<std::uint8_t> bytes;
};

inline constexpr PixelFormat every_format[] = {
    PixelFormat::grey, PixelFormat::rgb,  PixelFormat::bgr, PixelFormat::rgba,
    PixelFormat::bgra, PixelFormat::rgbx, PixelFormat::bgrx};

template <class Input>
std::vector<float> answer_of(const Predictor& predictor, const Input& input,
                             std::size_t samples = 1) {
  std::vector<float> answer(samples * predictor.output_size());
  predictor.predict(input, answer);
  return answer;
}

/// The network of the CIFAR-10 benchmarks.
inline Model cifar_model(std::uint64_t seed = 0) {
  std::vector<Layer> layers;
  for (const int filters : {32, 64, 128}) {
    const Conv2D conv{
        .filters = filters, .kernel = 3, .padding = Padding::same, .activation = relu};
    layers.insert(layers.end(), {conv, conv, MaxPool2D{}});
  }
  layers.insert(layers.end(), {Flatten{}, Dense{.units = 128, .activation = relu},
                               Dense{.units = 10, .activation = softmax}});
  return Model({32, 32, 3}, layers, {.device = "cpu", .threads = 1, .seed = seed});
}

inline Model small_model(const Shape& input = {6, 6, 3}, std::uint64_t seed = 0) {
  return Model(input, {Flatten{}, Dense{.units = 3, .activation = softmax}},
               {.device = "cpu", .threads = 1, .seed = seed});
}

}  // namespace convoy::test
