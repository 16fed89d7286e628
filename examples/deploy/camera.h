#pragma once

// Stands in for a camera: it sees a red bar, lying or upright, in BGR frames with padded rows.

#include <convoy/convoy.h>

#include <cstddef>
#include <cstdint>
#include <vector>

class Camera {
 public:
  /// The view lasts until the next call. `place` may be any number.
  convoy::ImageView look(bool upright, std::int64_t place) {
    const std::int64_t start = thickness + place * 37 % (height - 3 * thickness);
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const int across = upright ? x : y;
        const bool on_bar = across >= start && across < start + thickness;
        pixels_[y * stride + std::size_t{3} * x + 2] = on_bar ? 230 : 40;
      }
    }
    return {.pixels = pixels_.data(),
            .height = height,
            .width = width,
            .stride = stride,
            .format = convoy::PixelFormat::bgr};
  }

 private:
  static constexpr int height = 120;
  static constexpr int width = 160;
  static constexpr int thickness = 20;
  static constexpr std::size_t stride = 512;

  std::vector<std::uint8_t> pixels_ = std::vector<std::uint8_t>(height * stride, 40);
};
