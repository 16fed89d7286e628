#include "engine/frame_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "engine/alpha.h"
#include "engine/preprocessing.h"

namespace convoy::engine {
namespace {

constexpr int most_frame_side = 65535;  // As for files.

[[noreturn]] void refuse_frame(const std::string& problem) {
  throw InvalidArgument("ImageView: " + problem);
}

Shape picture_shape_of(const Preprocessing& model) {
  Shape shape = model.shape.size() == 1 ? square_image_of(element_count(model.shape)) : model.shape;
  if (shape.size() == 2) shape.push_back(1);
  if (model.pixel_range == 0 || element_count(shape) == 0 || shape.size() != 3 ||
      (shape[2] != 1 && shape[2] != 3)) {
    refuse_frame(fmt::format(
        "the model takes {} values that are not the pixels of a grey or RGB picture; pass an array "
        "like its training data",
        to_string(model.shape)));
  }
  return shape;
}

ImageLayout layout_of(const ImageView& frame) {
  using enum PixelFormat;
  const PixelFormat format = frame.format;
  if (format < grey || format > bgrx) {
    refuse_frame(fmt::format("the image's format, {}, is no PixelFormat; name one, such as rgb",
                             static_cast<int>(format)));
  }
  if (frame.pixels == nullptr) refuse_frame("the image's pixels are null; point to its top row");
  if (std::min(frame.height, frame.width) < 1 ||
      std::max(frame.height, frame.width) > most_frame_side) {
    refuse_frame(fmt::format("the image is {} pixels high and {} wide; each must be from 1 to {}",
                             frame.height, frame.width, most_frame_side));
  }
  const std::size_t step = format == grey ? 1 : format == rgb || format == bgr ? 3 : 4;
  const auto width = static_cast<std::size_t>(frame.width);
  const std::size_t stride = frame.stride == 0 ? width * step : frame.stride;
  if (stride > static_cast<std::size_t>(std::numeric_limits<std::int32_t>::max())) {
    refuse_frame(
        fmt::format("the image's stride, {}, is impossible; give the bytes from one row to "
                    "the next, and turn a bottom-up image over first",
                    static_cast<std::ptrdiff_t>(stride)));
  }
  if (stride < width * step) {
    refuse_frame(fmt::format(
        "the image's stride is {}, but a row of {} pixels in its format has {} bytes; give the "
        "stride in bytes, or 0 if rows are packed",
        stride, width, width * step));
  }
  return {.height = static_cast<std::size_t>(frame.height),
          .width = width,
          .channels = std::min<std::size_t>(step, 3),
          .step = step,
          .stride = stride,
          .blue_first = format == bgr || format == bgra || format == bgrx};
}

bool is_opaque(const std::uint8_t* pixels, const ImageLayout& layout) {
  std::array<std::uint8_t, 16> common{};  // The bits that all pixels have, four pixels at a time.
  common.fill(255);
  const std::size_t bytes = layout.width * 4;
  for (std::size_t y = 0; y < layout.height; ++y) {
    const std::uint8_t* row = pixels + y * layout.stride;
    std::size_t at = 0;
    for (; at + common.size() <= bytes; at += common.size()) {
      for (std::size_t lane = 0; lane < common.size(); ++lane) common[lane] &= row[at + lane];
    }
    for (; at < bytes; at += 4) {
      if (row[at + 3] != 255) return false;
    }
  }
  return (common[3] & common[7] & common[11] & common[15]) == 255;
}

std::uint8_t background_for(const std::uint8_t* pixels, const ImageLayout& layout) {
  bool invisible = true;
  bool blank = true;
  for (std::size_t y = 0; y < layout.height; ++y) {
    for (std::size_t x = 0; x < layout.width; ++x) {
      const std::uint8_t* pixel = pixels + y * layout.stride + x * 4;
      const std::uint64_t alpha = pixel[3];
      const std::uint64_t darkest = std::min({pixel[0], pixel[1], pixel[2]});
      if (!vanishes_on_white(darkest * alpha, alpha, 255)) return 255;
      invisible = invisible && alpha == 0;
      blank = blank && std::memcmp(pixel, pixels, 3) == 0;
    }
  }
  // Screen captures and cameras often leave the fourth byte at 0.
  if (invisible && !blank) {
    refuse_frame(
        "every pixel of the image has an alpha of 0, which hides the whole picture; if the fourth "
        "byte is only padding, give the format rgbx or bgrx");
  }
  return 0;
}

}  // namespace

FrameReader::FrameReader(const Preprocessing& model)
    : resizer_(picture_shape_of(model), model.filter, model.short_side),
      white_(white_of(model)),
      bytes_(element_count(model.shape)),
      floats_(white_ == 255 ? 0 : bytes_.size()) {}

DataView FrameReader::read(const ImageView& frame) {
  ImageLayout layout = layout_of(frame);
  const bool has_alpha = frame.format == PixelFormat::rgba || frame.format == PixelFormat::bgra;
  if (has_alpha && !is_opaque(frame.pixels, layout)) {
    layout.background = background_for(frame.pixels, layout);
  }
  resizer_.resize(frame.pixels, layout, bytes_.data());
  if (frame.invert) {
    for (std::uint8_t& value : bytes_) value = 255 - value;
  }
  if (floats_.empty()) return {.count = 1, .bytes = bytes_};
  std::transform(bytes_.begin(), bytes_.end(), floats_.begin(), [white = white_](double value) {
    return static_cast<float>(value * white / 255);
  });
  return {.count = 1, .floats = floats_};
}

}  // namespace convoy::engine

convoy::Tensor convoy::preprocess(const ImageView& image, const Preprocessing& preprocessing) {
  engine::check_preprocessing(preprocessing);
  engine::FrameReader reader(preprocessing);
  const DataView sample = reader.read(image);
  Tensor values(preprocessing.shape);
  std::copy(sample.bytes.begin(), sample.bytes.end(), values.begin());
  std::copy(sample.floats.begin(), sample.floats.end(), values.begin());
  return values;
}
