#pragma once

#include <convoy/export.h>
#include <convoy/preprocessing.h>
#include <convoy/tensor.h>

#include <cstddef>
#include <cstdint>

namespace convoy {

/// The order of a pixel's bytes. `a` is alpha, not premultiplied, and `x` is a byte to ignore.
enum class PixelFormat { grey, rgb, bgr, rgba, bgra, rgbx, bgrx };

/// A look at the caller's own picture, of any size, with its top row first. No call keeps the view
/// after it returns.
struct ImageView {
  const std::uint8_t* pixels = nullptr;
  int height = 0;
  int width = 0;
  std::size_t stride = 0;  ///< Bytes from the start of one row to the next. 0 if rows are packed.
  PixelFormat format = PixelFormat::rgb;
  bool invert = false;  ///< Swaps light and dark, as `convoy predict --invert` does.
};

/// The sample that a model with this preprocessing takes for the picture: for `train_on_batch`, a
/// Model on a GPU, or ONNX. A Predictor does this itself. Throws InvalidArgument.
CONVOY_API Tensor preprocess(const ImageView& image, const Preprocessing& preprocessing);

}  // namespace convoy
