// What the outputs mean, for the loss and for augmentation.

#include <cmath>

#include "tests/models/bars.h"
#include "tests/support/expect_error.h"

namespace convoy::test {
namespace {

const Shape image{8, 8, 1};
const Conv2D per_pixel{.filters = 1, .kernel = 3, .padding = Padding::same, .activation = sigmoid};

Model with_loss(const std::vector<Layer>& layers, const Loss& loss) {
  return Model(image, layers, {.device = "cpu", .threads = 1, .loss = loss});
}

std::vector<float> alternating(std::size_t count, float high = 1) {
  std::vector<float> targets(count);
  for (std::size_t index = 0; index < count; index += 2) targets[index] = high;
  return targets;
}

TEST(FinalActivation, ASigmoidIsSeenThroughLayersThatChangeNothing) {
  const Bars data(12);
  const std::vector<std::vector<Layer>> networks{
      {per_pixel, Flatten{}},
      {per_pixel, Dropout{}, Flatten{}, Flatten{}, Dropout{.rate = 0}},
      {per_pixel, AveragePool2D{.size = 1}, ReLU{}, Flatten{}, LeakyReLU{}},
      {per_pixel, Rescaling{}, ZeroPadding2D{0}, Flatten{}},
      {per_pixel, MaxPool2D{}, Flatten{}},
      {Conv2D{.filters = 3, .kernel = 8}, Sigmoid{}, GlobalAveragePool2D{}},
      {Flatten{}, Dense{.units = 1, .activation = sigmoid}, Dropout{.rate = 0}}};
  for (const std::vector<Layer>& layers : networks) {
    Model model = with_loss(layers, BinaryCrossentropy{});
    const std::vector<float> targets = alternating(12 * element_count(model.output_shape()));
    model.fit(data.pixels, targets);
    const Tensor answers = model.predict(data.pixels);
    double loss = 0;
    for (std::size_t at = 0; at < targets.size(); ++at) {
      loss -= std::log(targets[at] == 1 ? answers[at] : 1 - answers[at]);
    }
    EXPECT_NEAR(model.evaluate(data.pixels, targets).loss, loss / targets.size(), 1e-5)
        << model.summary();

    // Under squared error no activation is moved.
    Model plain = with_loss(layers, MeanSquaredError{});
    plain.set_weights(model.weights());
    const Tensor expected = plain.predict(data.pixels);
    EXPECT_THAT(answers.row(5), testing::Pointwise(testing::FloatNear(1e-6), expected.row(5)));
  }
}

TEST(FinalActivation, ASoftmaxIsSeenThroughAFlatten) {
  const Bars data(12);
  const Model model =
      with_loss({Conv2D{.filters = 2, .kernel = 8, .activation = softmax}, Flatten{}}, {});
  const Tensor answers = model.predict(data.pixels);
  double loss = 0;
  for (std::size_t sample = 0; sample < 12; ++sample)
    loss -= std::log(answers.row(sample)[data.labels[sample]]);
  EXPECT_NEAR(model.evaluate(data.samples()).loss, loss / 12, 1e-5);
}

TEST(FinalActivation, OneThatTheLossCannotTakeOverPredictsButIsNotScored) {
  const Bars data(2);
  const Conv2D classes{.filters = 2, .kernel = 3, .activation = softmax};
  const auto refused = [&](Model model, const std::string& message) {
    EXPECT_EQ(model.predict(data.pixels).shape()[0], 2);
    expect_error<InvalidArgument>([&] { model.fit(data.samples()); }, {message});
    expect_error<InvalidArgument>([&] { model.evaluate(data.samples()); }, {message});
  };
  refused(with_loss({classes, GlobalAveragePool2D{}}, {}),
          "move the softmax to the end of the model");
  refused(with_loss({Flatten{}, Dense{1, Activation::hard_sigmoid}}, BinaryCrossentropy{}),
          "use sigmoid");
  refused(with_loss({classes, Flatten{}}, {}), "a second softmax");
  refused(with_loss({per_pixel, GlobalAveragePool2D{}}, BinaryCrossentropy{}), "a second sigmoid");
  refused(with_loss({per_pixel, Flatten{}}, {}), "sigmoid of 'conv2d' does not suit");
}

TEST(Augmentation, IsRefusedWithTargetsThatItWouldFalsify) {
  const Bars data(4);
  for (const Layer& moving :
       std::vector<Layer>{RandomFlip{.vertical = false}, RandomShift{.pixels = {0, 1}}}) {
    const auto dense = [&](int units, const Loss& loss) {
      return with_loss({moving, Flatten{}, Dense{.units = units}}, loss);
    };
    const auto refused = [&](Model model, const ArrayView& targets) {
      const auto words = {std::string("'random_"), std::string("augmentation_keeps_targets")};
      expect_error<InvalidArgument>([&] { model.fit(data.pixels, targets); }, words);
      expect_error<InvalidArgument>([&] { model.train_on_batch(data.pixels, targets); }, words);
      expect_error<InvalidArgument>([&] { model.gradients(data.pixels, targets); }, words);
      EXPECT_EQ(model.evaluate(data.pixels, targets).samples, 4);
    };
    refused(dense(2, MeanSquaredError{}), alternating(8, 5));
    refused(dense(2, BinaryCrossentropy{}), alternating(8, 0.3F));
    refused(dense(64, BinaryCrossentropy{}), alternating(256));
    refused(with_loss({moving, per_pixel, MaxPool2D{}, Flatten{}}, BinaryCrossentropy{}),
            alternating(64));
    refused(with_loss({moving, Conv2D{.filters = 1, .kernel = 1}, Flatten{}}, {}), data.labels);

    EXPECT_NO_THROW(dense(2, {}).fit(data.samples()));
    EXPECT_NO_THROW(dense(3, BinaryCrossentropy{}).fit(data.pixels, alternating(12)));
    const Model counting(
        image, {moving, Flatten{}, Dense{.units = 1}},
        {.device = "cpu", .loss = MeanSquaredError{}, .augmentation_keeps_targets = true});
    EXPECT_NO_THROW(counting.clone().fit(data.pixels, alternating(4, 5)));
  }
  EXPECT_NO_THROW(with_loss({RandomShift{}, Flatten{}, Dense{.units = 1}}, MeanSquaredError{})
                      .fit(data.pixels, alternating(4, 5)));
}

}  // namespace
}  // namespace convoy::test
