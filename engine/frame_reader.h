#pragma once

#include <convoy/backend.h>
#include <convoy/image_view.h>
#include <convoy/preprocessing.h>

#include <cstdint>
#include <vector>

#include "engine/resize.h"

namespace convoy::engine {

/// Makes frames into a model's samples, with the values that the readers give for the same
/// pictures as files. It allocates only for a frame size that it has not met.
class FrameReader {
 public:
  /// Throws InvalidArgument if the model does not take pictures.
  explicit FrameReader(const Preprocessing& model);

  /// The result lasts until the next call. Throws InvalidArgument.
  DataView read(const ImageView& frame);

 private:
  Resizer<std::uint8_t> resizer_;
  float white_;
  std::vector<std::uint8_t> bytes_;
  std::vector<float> floats_;  ///< Empty if the model's white is 255.
};

}  // namespace convoy::engine
