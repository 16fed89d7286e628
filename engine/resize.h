#pragma once

// Resizing one image. This defines a model's pixels, so every caller shares it.

#include <convoy/preprocessing.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/resize_kernels.h"

namespace convoy::engine {

struct ResizeOptions {
  ResizeFilter filter = ResizeFilter::bilinear;
  /// If set, the shorter side is resized to this and the centre is cropped, as timm and torchvision
  /// do. It is raised if the result would not cover the crop. With 0 the image is stretched.
  int short_side = 0;
  std::size_t stride = 0;  ///< Numbers from one row of the input to the next. 0 if rows are packed.
};

/// Both shapes are height x width x channels. Channels are equal, or go between one and three.
/// `Number` is std::uint8_t, which is rounded and clipped, or float, which is neither.
template <class Number>
void resize(const Number* image, const Shape& from, Number* resized, const Shape& to,
            const ResizeOptions& options = {});

/// How an image lies in memory.
struct ImageLayout {
  std::size_t height = 0;
  std::size_t width = 0;
  std::size_t channels = 0;  ///< That are resized.
  std::size_t step = 0;      ///< Numbers from one pixel to the next.
  std::size_t stride = 0;    ///< And from one row to the next.
  bool blue_first = false;
  /// If set, each pixel's fourth byte is an alpha that blends it onto this grey.
  std::optional<std::uint8_t> background{};
};

/// `resize` for a series of images. It allocates only for a size that it has not met.
template <class Number>
class Resizer {
 public:
  Resizer(const Shape& to, ResizeFilter filter, int short_side);

  void resize(const Number* image, const ImageLayout& from, Number* resized);

 private:
  void prepare_for(const ImageLayout& from);
  const Number* blend_rows(const Number* rows, std::size_t count, const ImageLayout& from);
  void weigh_rows(const Number* rows, const ImageLayout& from, std::span<const float> weights,
                  float* sums);
  void resize_height_first(const Number* image, const ImageLayout& from, Number* resized);
  void resize_width_first(const Number* image, const ImageLayout& from, Number* resized);
  void resize_strip(const Number* strip, const ImageLayout& from, Number* resized);
  void write_row(const float* sums, const ImageLayout& from, Number* row);
  void write_row_as_it_is(const Number* pixels, const ImageLayout& from, Number* row) const;

  ResizeKernels kernels_ = resize_kernels();
  std::size_t height_;
  std::size_t width_;
  std::size_t channels_;
  ResizeFilter filter_;
  int short_side_;
  /// Bicubic overshoots at edges, and Pillow clips that after resizing the width alone.
  bool width_first_;

  // For the last image's size.
  std::size_t from_height_ = 0;
  std::size_t from_width_ = 0;
  bool same_size_ = false;
  AxisTaps rows_;
  AxisTaps columns_;

  std::vector<float> wide_;      ///< A few lines of the input's width.
  std::vector<float> narrow_;    ///< The same, of the output's.
  std::vector<Number> blended_;  ///< Rows of the input, on its background.
  std::vector<Number> rounded_;  ///< One row of the output, in the input's format.
  // For resizing the width first.
  std::vector<Number> wide_strip_;    ///< Some rows of the input, transposed.
  std::vector<Number> narrow_strip_;  ///< The same, resized.
  std::vector<Number> between_;       ///< The image after its width alone was resized.
};

}  // namespace convoy::engine
