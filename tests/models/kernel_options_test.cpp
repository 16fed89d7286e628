// Initializers, L2 penalties, rows of probabilities, Reshape, and changing the loss.

#include <convoy/classifier.h>
#include <convoy/convoy.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/support/expect_error.h"

namespace convoy::test {
namespace {

const ModelOptions on_one_thread{.device = "cpu", .threads = 1};
const std::vector<float> four_points{0, 1, 1, 0, 2, 1, 1, 3};
const std::vector<int> four_labels{0, 1, 2, 0};
const std::vector<float> four_rows{1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0};

double squares_in(const Tensor& tensor) {
  double sum = 0;
  for (const float value : tensor) sum += value * value;
  return sum;
}

Model three_classes(const Loss& loss, double l2 = 0) {
  return Model({2}, {Dense{.units = 3, .activation = softmax, .l2 = l2}},
               {.device = "cpu", .threads = 1, .loss = loss});
}

TEST(Initializers, HaveKerasDeviationsAndBounds) {
  using enum Initializer;
  for (const Initializer initializer : {glorot_uniform, glorot_normal, he_uniform, he_normal}) {
    const Model model({3, 3, 20},
                      {Conv2D{.filters = 100, .kernel = 3, .initializer = initializer}, Flatten{}},
                      on_one_thread);
    const Tensor kernel = model.weight("conv2d.kernel");
    const bool he = initializer == he_uniform || initializer == he_normal;
    const bool normal = initializer == glorot_normal || initializer == he_normal;
    const double deviation = std::sqrt(2.0 / (9 * (he ? 20 : 120)));
    EXPECT_NEAR(std::sqrt(squares_in(kernel) / 18000) / deviation, 1, 0.02);
    EXPECT_NEAR(std::ranges::max(kernel) / deviation, normal ? 2.274 : 1.732, 0.02);
    EXPECT_NEAR(std::ranges::min(kernel) / deviation, normal ? -2.274 : -1.732, 0.02);
  }
}

TEST(L2, IsInEveryLossAndGradient) {
  const Model plain = three_classes({});
  Model penalised = three_classes({}, 0.25).clone();
  const Tensor kernel = plain.weight("dense.kernel");
  const double loss = plain.evaluate(four_points, four_labels).loss + 0.25 * squares_in(kernel);
  EXPECT_NEAR(penalised.evaluate(four_points, four_labels).loss, loss, 1e-6);
  const auto go_on = [](std::size_t /*first*/, const Tensor& /*outputs*/) { return true; };
  EXPECT_NEAR(penalised.evaluate_in_batches({four_points, four_labels}, go_on).loss, loss, 1e-6);

  const Weights without = plain.gradients(four_points, four_labels).values;
  const Weights with = penalised.gradients(four_points, four_labels).values;
  EXPECT_EQ(with.at("dense.bias"), without.at("dense.bias"));
  for (std::size_t index = 0; index < kernel.size(); ++index) {
    EXPECT_NEAR(with.at("dense.kernel")[index],
                without.at("dense.kernel")[index] + kernel[index] / 2, 1e-6);
  }
  EXPECT_NEAR(penalised.fit(four_points, four_labels).epochs[0].training.loss, loss, 1e-6);
  expect_error<InvalidArgument>([] { three_classes({}, -1); }, {"'dense'", "l2 is -1"});
}

TEST(KernelOptions, AreInAFileOnlyWhenUsed) {
  const std::string json = Architecture({2}, {Dense{3}, Dropout{}}).to_json();
  for (const char* field : {"l2", "initializer", "whole_samples"}) {
    EXPECT_THAT(json, testing::Not(testing::HasSubstr(field)));
  }
}

TEST(RowsOfProbabilities, OneHotOnesTrainAsTheirLabelsDo) {
  Model by_label = three_classes(SparseCategoricalCrossentropy{0.1, {1, 2, 3}});
  Model by_row = three_classes(CategoricalCrossentropy{0.1, {1, 2, 3}});
  const Metrics expected = by_label.fit(four_points, four_labels).epochs[0].training;
  const Metrics actual = by_row.fit(four_points, four_rows).epochs[0].training;
  EXPECT_EQ(actual.loss, expected.loss);
  EXPECT_EQ(actual.accuracy, expected.accuracy);
  EXPECT_EQ(by_row.weights(), by_label.weights());
  EXPECT_EQ(class_count(by_row), 3);

  std::vector<float> two_classes = four_rows;
  two_classes[3] = 1;
  expect_error<InvalidArgument>([&] { by_row.fit(four_points, two_classes); },
                                {"sample 1 add up to 2", "BinaryCrossentropy"});
  EXPECT_EQ(by_row.evaluate(four_points, four_labels).loss,
            by_row.evaluate(four_points, four_rows).loss);
}

TEST(SetLoss, KeepsTheOptimizerAndARefusalChangesNothing) {
  Model unbroken = three_classes({});
  Model changed = three_classes({});
  unbroken.fit(four_points, four_labels, {.epochs = 2});
  changed.fit(four_points, four_labels);
  changed.set_loss(CategoricalCrossentropy{});
  expect_error<InvalidArgument>([&] { changed.set_loss(BinaryCrossentropy{}); }, {"softmax"});
  changed.fit(four_points, four_rows);
  EXPECT_EQ(changed.weights(), unbroken.weights());
}

TEST(RestartEpoch, LeavesAStoppedEpochUnfinished) {
  Model model = three_classes({});
  std::stop_source stop;
  const Callback stopper{.on_progress = [&](const Epoch& /*epoch*/) { stop.request_stop(); },
                         .every_steps = 1};
  model.fit(four_points, four_labels,
            {.batch_size = 1, .callbacks = {stopper}, .stop = stop.get_token()});
  model.fit(four_points, four_labels, {.batch_size = 1, .restart_epoch = true});
  EXPECT_EQ(model.step(), 5);
}

TEST(Reshape, RefusesAnotherNumberOfValues) {
  const std::vector<std::vector<int>> shapes{{},       {5, -1},  {-1, -1}, {0, -1},
                                             {-3, -4}, {24, -1}, {5}};
  for (const std::vector<int>& shape : shapes) {
    expect_error<InvalidArgument>(
        [&] {
          Model({12}, {Reshape{shape}, Flatten{}}, on_one_thread);
        },
        {"Reshape 'reshape'", "product is 12"});
  }
}

}  // namespace
}  // namespace convoy::test
