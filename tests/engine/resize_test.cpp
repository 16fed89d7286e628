#include "engine/resize.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <cmath>
#include <cstdint>
#include <random>

namespace convoy::test {
namespace {

using Pixels = std::vector<std::uint8_t>;

// Sharp edges, on which the bicubic filter overshoots.
Pixels resized_edges(int height, int width, const Shape& to, const engine::ResizeOptions& options) {
  Pixels image;
  for (int at = 0; at < height * width; ++at) {
    image.push_back((at * 7 + at / width * 3) % 5 < 2 ? 255 : at * 37 % 90);
  }
  Pixels resized(element_count(to));
  engine::resize(image.data(), {height, width, 1}, resized.data(), to, options);
  return resized;
}

// The expected pixels are Pillow's.
TEST(Resize, BicubicGivesPillowsPixels) {
  const engine::ResizeOptions bicubic{ResizeFilter::bicubic};
  EXPECT_EQ(resized_edges(7, 9, {3, 4, 1}, bicubic),
            (Pixels{130, 138, 128, 144, 122, 134, 129, 133, 157, 121, 141, 143}));
  EXPECT_EQ(resized_edges(2, 3, {3, 5, 1}, bicubic),
            (Pixels{255, 181, 23, 48, 82, 129, 146, 146, 77, 39, 0, 110, 255, 106, 0}));
  // Resized to 4x6, and cropped at row 0 and column 2.
  EXPECT_EQ(resized_edges(7, 11, {3, 3, 1}, {ResizeFilter::bicubic, 4}),
            (Pixels{155, 113, 145, 155, 100, 145, 157, 93, 148}));
}

// The definition, one value at a time: resizes one axis of a height x width x channels image.
std::vector<float> resized_axis(const std::vector<float>& image, Shape& shape, std::size_t axis,
                                std::int64_t size, ResizeFilter filter) {
  const std::int64_t from = std::exchange(shape[axis], size);
  const std::int64_t inner = axis == 0 ? shape[1] * shape[2] : shape[2];
  const double step = static_cast<double>(from) / static_cast<double>(size);
  std::vector<float> result(element_count(shape));
  for (std::int64_t at = 0; at < std::ssize(result); ++at) {
    const std::int64_t place = at / inner % size;
    const double centre = (static_cast<double>(place) + 0.5) * step;
    std::vector<float> weights;
    float total = 0;
    for (std::int64_t in = 0; in < from; ++in) {
      const double x = std::abs(static_cast<double>(in) + 0.5 - centre) / std::max(step, 1.0);
      const double cubic = x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
      const double weight = filter == ResizeFilter::bilinear ? std::max(0.0, 1 - x)
                            : x < 2                          ? cubic
                                                             : 0;
      total += weights.emplace_back(static_cast<float>(weight));
    }
    const float* first = &image[at / inner / size * from * inner + at % inner];
    for (std::int64_t in = 0; in < from; ++in)
      result[at] += weights[in] / total * first[in * inner];
  }
  return result;
}

template <class Number>
std::vector<Number> resized_plainly(const std::vector<Number>& image, Shape shape, const Shape& to,
                                    ResizeFilter filter) {
  std::vector<float> values(image.begin(), image.end());
  const auto round = [&] {
    if (!std::is_integral_v<Number>) return;
    for (float& value : values) value = std::floor(std::clamp(value + 0.5F, 0.0F, 255.0F));
  };
  const std::size_t first = filter == ResizeFilter::bicubic && std::is_integral_v<Number> ? 1 : 0;
  values = resized_axis(values, shape, first, to[first], filter);
  if (first == 1) round();
  values = resized_axis(values, shape, 1 - first, to[1 - first], filter);
  std::vector<float> coloured;
  for (std::size_t at = 0; at<values.size(); at += shape[2]> to[2] ? 3 : 1) {
    const float* pixel = &values[at];
    coloured.insert(
        coloured.end(), shape[2] < to[2] ? 3 : 1,
        shape[2] > to[2] ? 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2] : pixel[0]);
  }
  values = coloured;
  round();
  return {values.begin(), values.end()};
}

TEST(Resize, EveryInstructionSetGivesTheDefinitionsBits) {
  std::mt19937 random(2);
  const auto draw = [&](int most) { return static_cast<std::int64_t>(1 + random() % most); };
  const auto targets = hwy::SupportedTargets();
  const std::array<std::int64_t, 2> channels[] = {{1, 1}, {3, 3}, {1, 3}, {3, 1}, {2, 2}, {6, 6}};
  for (int round = 0; round < 96; ++round) {
    const Shape from{draw(90), draw(60), channels[round % 6][0]};
    const Shape to{draw(12), draw(30), channels[round % 6][1]};
    const auto filter = round / 6 % 2 == 0 ? ResizeFilter::bilinear : ResizeFilter::bicubic;
    const auto check = [&]<class Number>(std::vector<Number> image) {
      for (Number& value : image) value = static_cast<Number>(draw(3) == 1 ? 255 : draw(100) - 1);
      const std::vector<Number> expected = resized_plainly(image, from, to, filter);
      // Each time without the best of those that are left.
      for (auto left = targets; left != 0; left &= left - 1) {
        hwy::SetSupportedTargetsForTest(left);
        std::vector<Number> resized(expected.size());
        engine::resize(image.data(), from, resized.data(), to, {filter});
        EXPECT_EQ(resized, expected) << "round " << round << ", " << hwy::TargetName(left & -left);
      }
      hwy::SetSupportedTargetsForTest(0);
    };
    round < 72 ? check(Pixels(element_count(from)))
               : check(std::vector<float>(element_count(from)));
  }
}

TEST(Resize, AShortSideThatIsTooShortStillCoversTheCrop) {
  EXPECT_EQ(resized_edges(12, 6, {2, 4, 1}, {.short_side = 2}),
            resized_edges(12, 6, {2, 4, 1}, {.short_side = 4}));
}

TEST(Resize, ACropIsPartOfTheWholeAndPaddingBetweenRowsChangesNothing) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const auto draw = [&](int most) { return static_cast<std::int64_t>(1 + random() % most); };
    const Shape from{draw(12), draw(12), 3};
    const auto filter = round % 2 == 0 ? ResizeFilter::bilinear : ResizeFilter::bicubic;
    const std::int64_t side = draw(9);
    const std::int64_t shorter = std::min(from[0], from[1]);
    const Shape whole{side * from[0] / shorter, side * from[1] / shorter, 3};
    const std::int64_t stride = from[1] * 3 + 5;
    Pixels packed;
    Pixels padded;
    for (std::int64_t at = 0; at < from[0] * stride; ++at) {
      padded.push_back(static_cast<std::uint8_t>(random()));
      if (at % stride < from[1] * 3) packed.push_back(padded.back());
    }
    Pixels all(element_count(whole));
    engine::resize(packed.data(), from, all.data(), whole, {filter});
    const std::int64_t top = (whole[0] - 1) / 2;
    const std::int64_t left = (whole[1] - 1) / 2;
    const Shape crop{whole[0] - 2 * top, whole[1] - 2 * left, 3};
    Pixels centre(element_count(crop));
    engine::resize(padded.data(), from, centre.data(), crop,
                   {filter, static_cast<int>(side), static_cast<std::size_t>(stride)});
    for (std::int64_t at = 0; at < crop[0] * crop[1] * 3; ++at) {
      const std::int64_t y = top + at / (crop[1] * 3);
      ASSERT_EQ(centre[at], all[(y * whole[1] + left) * 3 + at % (crop[1] * 3)]) << round;
    }
  }
}

}  // namespace
}  // namespace convoy::test
