#include "engine/preprocessing.h"

#include <convoy/error.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/support/unicode.h"

namespace convoy::engine {
namespace {

// No Shape, since a Predictor's calls come here and must not allocate.
std::optional<std::array<std::int64_t, 3>> square_sides_of(std::size_t values,
                                                           std::int64_t least_side) {
  for (const std::int64_t channels : {1, 3}) {
    const std::int64_t side =
        std::llround(std::sqrt(static_cast<double>(values) / static_cast<double>(channels)));
    if (side >= least_side && static_cast<std::size_t>(side * side * channels) == values) {
      return std::array{side, side, channels};
    }
  }
  return std::nullopt;
}

}  // namespace

Shape square_image_of(std::size_t values, std::int64_t least_side) {
  const auto sides = square_sides_of(values, least_side);
  return sides ? Shape(sides->begin(), sides->end()) : Shape();
}

float input_scale_of(const Preprocessing& preprocessing) {
  // Tables often have 16, 64 or 100 features, and images are seldom that small.
  const Shape& shape = preprocessing.shape;
  const bool image = shape.size() > 1 || square_sides_of(element_count(shape), 12);
  return preprocessing.input_scale.value_or(image ? byte_scale : 1);
}

float white_of(const Preprocessing& preprocessing) {
  // In floats, 1 / (1 / 255) is not quite 255.
  const double white = 1.0 / input_scale_of(preprocessing);
  return static_cast<float>(std::abs(white / std::round(white) - 1) < 1e-6 ? std::round(white)
                                                                           : white);
}

Preprocessing with_shape(Preprocessing preprocessing, const Shape& shape) {
  const Shape& old = preprocessing.shape;
  if (preprocessing.short_side > 0 && old.size() > 1 && shape.size() > 1) {
    const auto before = std::max<std::int64_t>(1, std::min(old[0], old[1]));
    preprocessing.short_side =
        static_cast<int>(preprocessing.short_side * std::min(shape[0], shape[1]) / before);
  }
  // With two axes, the mean and the deviation have a value for each column. If all columns have the
  // same, it serves a grey image's channel too.
  const auto is_uniform = [](const std::vector<float>& values) {
    return !values.empty() && std::ranges::count(values, values[0]) == std::ssize(values);
  };
  if (old.size() == 2 && shape.size() == 3 && shape[2] == 1 && is_uniform(preprocessing.mean) &&
      is_uniform(preprocessing.deviation)) {
    preprocessing.mean.resize(1);
    preprocessing.deviation.resize(1);
  }
  preprocessing.shape = shape;
  return preprocessing;
}

void check_preprocessing(const Preprocessing& preprocessing) {
  const auto require = [](bool sound, const char* rule) {
    if (!sound) throw InvalidArgument(fmt::format("Preprocessing: {}", rule));
  };
  const auto all = [](const auto& items, const auto& test) {
    return std::all_of(items.begin(), items.end(), test);
  };
  const auto is_side = [](std::int64_t side) { return side > 0 && side < 65536; };
  const Shape& shape = preprocessing.shape;
  const int short_side = preprocessing.short_side;
  require(short_side == 0 || (is_side(short_side) && shape.size() > 1 &&
                              short_side >= std::min(shape[0], shape[1])),
          "short_side must be 0, or at least the shorter side of the images");
  const float range = preprocessing.pixel_range.value_or(0);
  require(range == 0 || (range > 0 && std::isnormal(range)),
          "pixel_range must be the number that stands for white, or 0 for other values");
  const Shape& row = preprocessing.row_shape;
  require(row.empty() || (row.size() == 3 && all(row, is_side)),
          "row_shape must be empty, or {height, width, channels}");
  const std::vector<float>& mean = preprocessing.mean;
  require(mean.size() == preprocessing.deviation.size() &&
              (mean.empty() || (!shape.empty() && std::ssize(mean) == shape.back())),
          "mean and deviation must both be empty, or have one value for each channel or feature");
  require(all(mean, [](float value) { return std::isfinite(value); }) &&
              all(preprocessing.deviation,
                  [](float value) { return value > 0 && std::isnormal(value); }),
          "each mean must be finite, and each deviation above 0");
  require(is_utf8(preprocessing.label_column) && all(preprocessing.columns,
                                                     [&](const Column& column) {
                                                       return is_utf8(column.name) &&
                                                              all(column.categories, is_utf8);
                                                     }),
          "the columns' names and categories must be UTF-8 text");
}

ValueRange::ValueRange(std::span<const std::uint8_t> values) {
  for (const std::uint8_t value : values) {
    most = std::max<float>(most, value);
    if (value == 255) break;
  }
}

ValueRange::ValueRange(std::span<const float> values) {
  for (const float value : values) {
    least = std::min(least, value);
    most = std::max(most, value);
    whole = whole && (std::abs(value) >= 0x1p23F ||
                      value == static_cast<float>(static_cast<std::int32_t>(value)));
  }
}

bool ValueRange::is_far_below(float white) const {
  const float peak = std::max(most, -least);
  return peak > 0 && ((white >= 16 && peak <= 1) || (white >= 255 && peak < 8 && !whole));
}

}  // namespace convoy::engine
