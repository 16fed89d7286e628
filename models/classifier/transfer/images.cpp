#include "models/classifier/transfer/images.h"

#include <algorithm>
#include <cmath>

#include "data/images/features.h"
#include "engine/random.h"
#include "engine/resize.h"

namespace convoy::classifier {
namespace {

// Training from scratch goes down to 8% of the area. A few epochs need crops that show the subject.
constexpr double least_crop_area = 0.25;
constexpr double most_crop_stretch = 4.0 / 3;

void mirror_image(std::uint8_t* pixels, const Shape& shape, bool horizontal, bool vertical) {
  const std::int64_t line = shape[1] * shape[2];
  for (std::int64_t row = 0; horizontal && row < shape[0]; ++row) {
    for (std::int64_t column = 0; column < shape[1] / 2; ++column) {
      std::uint8_t* left = pixels + row * line + column * shape[2];
      std::swap_ranges(left, left + shape[2], left + (shape[1] - 1 - 2 * column) * shape[2]);
    }
  }
  for (std::int64_t row = 0; vertical && row < shape[0] / 2; ++row) {
    std::swap_ranges(pixels + row * line, pixels + (row + 1) * line,
                     pixels + (shape[0] - 1 - row) * line);
  }
}

}  // namespace

Dataset ImageSource::inputs(const std::vector<std::size_t>& rows, const Preprocessing& how,
                            const LoadOptions& options) const {
  if (!files.empty()) {
    std::vector<std::filesystem::path> chosen;
    chosen.reserve(rows.size());
    for (const std::size_t row : rows) chosen.push_back(files.at(row));
    return data::read_as_inputs(source, std::move(chosen), how, options);
  }
  const std::size_t width = element_count(how.shape);
  data::Bytes resized(rows.size() * width);
  data::for_each_image(rows.size(), "Resizing images", options, [&](std::size_t at) {
    const data::Bytes& all = std::get<data::Bytes>(arrays.inputs);
    engine::resize(&all.at(rows[at] * element_count(arrays.sample_shape)), arrays.sample_shape,
                   &resized[at * width], how.shape, {how.filter, how.short_side});
  });
  return {how.shape, std::move(resized), std::vector<std::int32_t>(rows.size(), -1)};
}

data::Image ImageSource::whole(std::size_t row, std::int64_t side, const Preprocessing& how) const {
  if (files.empty()) {
    const std::size_t width = element_count(arrays.sample_shape);
    const std::uint8_t* first = &std::get<data::Bytes>(arrays.inputs)[row * width];
    return {arrays.sample_shape, data::Bytes(first, first + width)};
  }
  data::Image image = data::read_image({files[row], false, side});
  const float white = how.pixel_bits == 16 ? how.pixel_range.value_or(65535) : 65535;
  for (const float value : image.deep) {
    image.pixels.push_back(std::lround(std::min(value / white, 1.0F) * 255));
  }
  const std::int64_t shorter = std::min(image.shape[0], image.shape[1]);
  if (shorter <= side) return {image.shape, std::move(image.pixels)};
  data::Image small{
      {image.shape[0] * side / shorter, image.shape[1] * side / shorter, image.shape[2]}};
  small.pixels.resize(element_count(small.shape));
  engine::resize(image.pixels.data(), image.shape, small.pixels.data(), small.shape);
  return small;
}

RandomCrops::RandomCrops(const ImageSource& images, Preprocessing how, const CropOptions& options)
    : images_(images),
      how_(std::move(how)),
      options_(options),
      cache_(std::max(images.files.size(), images.arrays.size())) {}

void RandomCrops::read(const std::vector<std::size_t>& rows, std::int64_t step,
                       std::span<std::uint8_t> pixels) {
  const std::size_t width = element_count(how_.shape);
  // A crop of the usual size then has about as many pixels as the network takes.
  const std::int64_t side = std::max(how_.shape[0], how_.shape[1]) * 8 / 7;
  const auto read_one = [&](std::size_t at) {
    data::Image& kept = cache_[rows[at]];
    if (!kept.pixels.empty()) return crop(kept, rows[at], step, &pixels[at * width]);
    data::Image image = images_.whole(rows[at], side, how_);
    crop(image, rows[at], step, &pixels[at * width]);
    if ((cached_bytes_ += image.pixels.size()) <= options_.cache_bytes) kept = std::move(image);
  };
  for (const std::string& problem : data::for_each_image(rows.size(), "Cropping images",
                                                         {.threads = options_.threads}, read_one)) {
    if (!problem.empty()) throw FileError(problem);
  }
}

void RandomCrops::crop(const data::Image& image, std::size_t row, std::int64_t step,
                       std::uint8_t* out) const {
  const engine::RandomStream random =
      engine::RandomStream{options_.seed, engine::RandomUse::crops}.at(step, row);
  // The largest crop has the proportions that prediction sees.
  std::array sides{static_cast<double>(image.shape[0]), static_cast<double>(image.shape[1])};
  if (how_.short_side > 0) {
    const double ratio = static_cast<double>(how_.shape[0]) / static_cast<double>(how_.shape[1]);
    sides = {std::min(sides[0], sides[1] * ratio), std::min(sides[1], sides[0] / ratio)};
  }
  const double area = least_crop_area + (1 - least_crop_area) * random.uniform(0);
  const double stretch = std::pow(most_crop_stretch, 2.0 * random.uniform(1) - 1);
  sides[0] *= std::sqrt(area / stretch);
  sides[1] *= std::sqrt(area * stretch);

  Shape window = image.shape;
  std::array<std::int64_t, 2> corner{};
  for (const std::uint32_t axis : {0, 1}) {
    window[axis] = std::clamp<std::int64_t>(std::llround(sides[axis]), 1, image.shape[axis]);
    corner[axis] = random.bits(2 + axis) % (image.shape[axis] - window[axis] + 1);
  }
  const std::int64_t line = image.shape[1] * image.shape[2];
  engine::resize(&image.pixels[corner[0] * line + corner[1] * image.shape[2]], window, out,
                 how_.shape, {how_.filter, 0, static_cast<std::size_t>(line)});
  mirror_image(out, how_.shape, options_.flip_horizontal && random.uniform(4) < 0.5F,
               options_.flip_vertical && random.uniform(5) < 0.5F);
}

}  // namespace convoy::classifier
