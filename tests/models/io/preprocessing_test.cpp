// What a model does with its Preprocessing, and how files keep it.

#include <convoy/convoy.h>

#include "models/io/model_format.h"
#include "tests/models/full_run.h"
#include "tests/support/expect_error.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

const std::vector<Layer> two_classes{Flatten{}, Dense{.units = 2, .activation = softmax}};

std::vector<float> outputs_of(const Model& model, const ArrayView& inputs) {
  const Tensor outputs = model.predict(inputs);
  return {outputs.begin(), outputs.end()};
}

// Every member differs from its default.
Preprocessing full_preprocessing(const Shape& shape) {
  return {shape,
          ResizeFilter::bicubic,
          12,
          1,
          8,
          {3, 4, 1},
          true,
          false,
          {{"größe"}, {"kind", {"a", "\"b\""}}},
          "class",
          Background::light,
          0.005F,
          {0.25F},
          {0.5F}};
}

TEST(ModelPreprocessing, TheMeanAndDeviationApplyToEachChannel) {
  const Preprocessing given{.input_scale = 0.5F, .mean = {1, -2}, .deviation = {4, 0.25F}};
  for (const char* device : {"reference", "cpu"}) {
    const Model model({1, 2, 2}, {RandomFlip{}, Flatten{}},
                      {.device = device, .preprocessing = given});
    EXPECT_THAT(outputs_of(model, std::vector<float>{2, 0, 10, -3}),
                testing::ElementsAre(0, 8, 1, 2));
    // Once, however the augmentation lies among the scalings.
    const Model rescaled({1, 2, 2}, {Rescaling{.scale = {2}}, RandomFlip{}, Flatten{}},
                         {.device = device, .preprocessing = given});
    EXPECT_THAT(outputs_of(rescaled, std::vector<float>{2, 0, 10, -3}),
                testing::ElementsAre(0, 16, 2, 4));
  }
  expect_error<InvalidArgument>([&] { Model({3}, two_classes, {.preprocessing = given}); },
                                {"one value for each channel or feature"});
}

TEST(ModelPreprocessing, FeaturesAreNotDividedBy255) {
  const std::vector<std::uint8_t> row{0, 1, 200};
  EXPECT_THAT(outputs_of(Model({3}, {Flatten{}}, {.device = "reference"}), row),
              testing::ElementsAre(0, 1, 200));
  // As many as an image has, so their number cannot tell.
  Model wide({144}, two_classes, {.device = "reference"});
  EXPECT_EQ(wide.input_scale(), 1.0F / 255);
  expect_error<InvalidArgument>(
      [&] { wide.fit(std::vector<std::uint8_t>(144, 1), std::vector{0}); }, {"input_scale"});
  for (const float value : {40.0F, 200.5F, -3.0F}) {
    expect_error<InvalidArgument>([&] { wide.fit(std::vector(144, value), std::vector{0}); },
                                  {"1 for features"});
  }
  EXPECT_NO_THROW(wide.fit(std::vector(144, 200.0F), std::vector{0}));
  expect_error<InvalidArgument>(
      [&] { wide.train_on_batch(std::vector<std::uint8_t>(144, 1), std::vector{0}); },
      {"input_scale"});
}

TEST(ModelPreprocessing, PixelsInAnotherRangeAreRefused) {
  const auto model = [](std::optional<Preprocessing> preprocessing) {
    return Model({1, 2, 1}, two_classes,
                 {.device = "reference", .preprocessing = std::move(preprocessing)});
  };
  const Preprocessing read{.pixel_range = 255, .input_scale = 1.0F / 255};
  const Preprocessing scale_alone{.input_scale = 1.0F / 255};
  for (const Model& each : {model({}), model(read), model(scale_alone)}) {
    EXPECT_NO_THROW(each.predict(std::vector{127.5F, 0.0F}));
    for (const float value : {0.5F, 1.0F, 2.6F, 4095.0F}) {
      expect_error<InvalidArgument>(
          [&] {
            each.predict(std::vector{value, 0.0F});
          },
          {"raw pixels"});
    }
  }
  const Model fractions = model(Preprocessing{.pixel_range = 1, .input_scale = 1});
  expect_error<InvalidArgument>(
      [&] {
        fractions.predict(std::vector<std::uint8_t>{0, 255});
      },
      {"0 to 1"});
}

TEST(ModelPreprocessing, LoadedWeightsBringTheirs) {
  const TemporaryFolder folder;
  const std::vector<std::uint8_t> image{3, 200, 50, 9};
  const Model saved({2, 2, 1}, two_classes,
                    {.device = "cpu", .seed = 1, .preprocessing = full_preprocessing({2, 2, 1})});
  saved.save(folder / "model");
  Model again({2, 2, 1}, two_classes, {.device = "cpu"});
  again.load_weights(folder / "model");
  EXPECT_EQ(again.preprocessing(), saved.preprocessing());
  EXPECT_EQ(again.predict(image), saved.predict(image));
  EXPECT_EQ(again.clone().predict(image), saved.predict(image));

  Model other_columns({2, 2, 1}, two_classes,
                      {.device = "cpu", .preprocessing = Preprocessing{.columns = {{"age"}}}});
  expect_error<InvalidArgument>([&] { other_columns.load_weights(folder / "model"); },
                                {"other columns"});
}

TEST(ModelPreprocessing, Version1KeptItsColumnsAndBackgroundAsMetadata) {
  const TemporaryFolder folder;
  const std::map<std::string, std::string> metadata{{"features", R"(["a", "b"])"},
                                                    {"background", "dark"}};
  Model({2}, two_classes, {.device = "reference", .input_scale = 1.0F / 255, .metadata = metadata})
      .save(folder / "model");
  models::TensorFile file = models::read_safetensors(folder / "model");
  file.metadata.erase("convoy.preprocessing");
  file.metadata["convoy.format"] = "1";
  file.metadata["convoy.raw_pixels"] = "true";
  write_file(folder / "model", models::encode_with_checksum(file));

  const Model model = Model::load(folder / "model", {.device = "reference"});
  EXPECT_EQ(model.preprocessing(), (Preprocessing{.shape = {2},
                                                  .columns = {{"a"}, {"b"}},
                                                  .background = Background::dark,
                                                  .input_scale = 1.0F / 255}));
  EXPECT_EQ(model.metadata(), metadata);
}

// These three files are never made again. answers.safetensors holds what the release that wrote the
// other two computed from them.
TEST(Version2, OpensWholePredictsAndResumes) {
  const std::filesystem::path files = VERSION_2_FOLDER;
  const TemporaryFolder folder;
  FullRun run(folder / "checkpoint");
  const Model model = Model::load(files / "model.safetensors", {.device = "reference"});
  run.options.preprocessing = full_preprocessing(model.input_shape());
  EXPECT_EQ(model.preprocessing(), run.options.preprocessing);
  EXPECT_EQ(model.class_names(), run.options.class_names);
  EXPECT_EQ(model.metadata(), run.options.metadata);

  std::filesystem::copy(files / "checkpoint.safetensors", run.fit.checkpoint.path);
  Model resumed(model.architecture(), run.options);
  EXPECT_EQ(run.train(resumed).earlier_epochs.size(), 2U);
  const Tensor answers = models::read_safetensors(files / "answers.safetensors").floats("model");
  const auto near_answers =
      testing::Pointwise(testing::FloatNear(1e-5F), std::vector(answers.begin(), answers.end()));
  EXPECT_THAT(outputs_of(model, run.data.pixels), near_answers);
  EXPECT_THAT(outputs_of(resumed, run.data.pixels), near_answers);
}

}  // namespace
}  // namespace convoy::test
