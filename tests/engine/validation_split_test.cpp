#include "engine/validation_split.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "tests/support/expect_error.h"

namespace convoy::test {
namespace {

using testing::ElementsAre;

// Each sample's one input is its own number.
std::vector<float> held_out(const std::vector<std::int32_t>& labels, double share,
                            const std::vector<float>& targets = {}, std::size_t width = 1) {
  std::vector<float> inputs(labels.size() + targets.size() / width);
  std::iota(inputs.begin(), inputs.end(), 0.0F);
  const engine::ValidationSplit split({inputs.size(), {}, inputs, labels, targets}, share);
  std::vector<float> held(split.validation.floats.begin(), split.validation.floats.end());
  std::vector<float> all(split.training_rows.begin(), split.training_rows.end());
  if (all.empty()) all.assign(split.training.floats.begin(), split.training.floats.end());
  all.insert(all.end(), held.begin(), held.end());
  std::ranges::sort(all);
  EXPECT_EQ(all, inputs);
  for (std::size_t index = 0; index < split.validation.labels.size(); ++index) {
    EXPECT_EQ(split.validation.labels[index], labels[static_cast<std::size_t>(held[index])]);
  }
  return held;
}

TEST(ValidationSplit, MixedSamplesAndRegressionsGiveKerassTail) {
  EXPECT_THAT(held_out({0, 1, 0, 1, 1, 0, 0, 0}, 0.25), ElementsAre(6, 7));
  EXPECT_THAT(held_out({}, 0.25, {0, 0, 1, 1, 2, 2, 3, 3}), ElementsAre(6, 7));
}

TEST(ValidationSplit, SortedSamplesGiveTheEndOfEachClass) {
  EXPECT_THAT(held_out({0, 0, 0, 0, 1, 1, 1, 1}, 0.5), ElementsAre(2, 3, 6, 7));
  EXPECT_THAT(held_out({}, 0.5, {0, 0, 0, 0, 1, 1, 1, 1}), ElementsAre(2, 3, 6, 7));
  EXPECT_THAT(held_out({}, 0.5, {1, 0, 1, 0, 0, 1, 0, 1}, 2), ElementsAre(1, 3));

  // The tail would leave class 1 most of its samples, but would validate no other.
  std::vector<std::int32_t> halves(100);
  std::fill(halves.begin() + 50, halves.end(), 1);
  EXPECT_THAT(held_out(halves, 0.1), ElementsAre(45, 46, 47, 48, 49, 95, 96, 97, 98, 99));
  halves.erase(halves.begin() + 70, halves.end());
  halves.erase(halves.begin(), halves.begin() + 30);
  EXPECT_THAT(held_out(halves, 0.1), ElementsAre(18, 19, 38, 39));
  expect_error<InvalidArgument>([] { held_out({0, 1, 2}, 0.3); }, {"only one of its class"});
}

TEST(ValidationSplit, AClassThatLiesMostlyInTheTailIsStillTrained) {
  std::vector<std::int32_t> labels(200, 2);
  for (int row = 0; row < 185; ++row) labels[row] = row < 2 ? 2 : row % 2;
  EXPECT_EQ(std::ranges::count_if(held_out(labels, 0.1), [](float row) { return row >= 185; }), 2);
}

TEST(ValidationSplitProperty, ShuffledSamplesOfManyClassesGiveKerassTail) {
  std::mt19937 bits(3);
  for (int trial = 0; trial < 40; ++trial) {
    const int classes = trial % 2 == 0 ? 100 : 10;
    std::vector<std::int32_t> labels(trial % 2 == 0 ? 5000 : 100);
    for (std::size_t row = 0; row < labels.size(); ++row) {
      labels[row] = static_cast<int>(row) % classes;
      std::swap(labels[row], labels[bits() % (row + 1)]);
    }
    EXPECT_EQ(held_out(labels, 0.2).front(), labels.size() * 4 / 5) << trial;
    EXPECT_EQ(held_out(labels, 0.1).front(), labels.size() * 9 / 10) << trial;
  }
}

TEST(ValidationSplitProperty, EveryOneOfSeveralLabelsIsTrained) {
  constexpr std::size_t width = 4;
  std::mt19937 bits(2);
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<float> inputs(12 + bits() % 40);
    std::vector<float> targets(inputs.size() * width);
    for (std::size_t label = 0; label < width; ++label) {
      for (std::size_t row = bits() % inputs.size(); row < inputs.size(); row += 1 + bits() % 3)
        targets[row * width + label] = 1;
    }
    const engine::ValidationSplit split({inputs.size(), {}, inputs, {}, targets}, 0.4, true);
    for (std::size_t label = 0; label < width; ++label) {
      const auto count_in = [&](std::span<const float> rows) {
        float count = 0;
        for (std::size_t at = label; at < rows.size(); at += width) count += rows[at];
        return count;
      };
      ASSERT_LT(count_in(split.validation.targets), count_in(targets)) << trial;
    }
  }
}

TEST(ValidationSplitProperty, EveryClassIsTrained) {
  std::mt19937 bits(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<std::int32_t> labels(12 + bits() % 40);
    for (std::int32_t& label : labels) label = static_cast<int>(std::min(bits() % 9, bits() % 9));
    std::sort(labels.begin() + static_cast<int>(bits() % labels.size()), labels.end());
    std::multiset<std::int32_t> trained(labels.begin(), labels.end());
    for (const float row : held_out(labels, 0.1 * static_cast<double>(1 + bits() % 8))) {
      trained.erase(trained.find(labels[static_cast<std::size_t>(row)]));
    }
    for (const std::int32_t label : labels) ASSERT_TRUE(trained.contains(label)) << trial;
  }
}

}  // namespace
}  // namespace convoy::test
