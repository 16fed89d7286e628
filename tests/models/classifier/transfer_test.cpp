#include <convoy/transfer.h>

#include <set>

#include "models/classifier/transfer/images.h"
#include "tests/data/writers.h"
#include "tests/support/expect_error.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::HasSubstr;

// Noise, with more red in each later class.
Picture tinted(int label, int number) {
  Picture picture{12, 10 + number % 5, 3};
  picture.pixels = random_bytes(std::size_t{36} * picture.width, number + 1, 50);
  for (std::size_t at = 0; at < picture.pixels.size(); at += 3) {
    picture.pixels[at] = static_cast<char>(picture.pixels[at] + 180 * label);
  }
  return picture;
}

PretrainedNetwork tiny_network() {
  PretrainedNetwork network{
      .name = "tiny",
      .architecture = Architecture(
          {8, 8, 3}, {Conv2D{.filters = 8, .kernel = 3, .name = "stem"}, BatchNorm{.name = "norm"},
                      Conv2D{.filters = 8, .kernel = 1, .name = "middle"},
                      Conv2D{.filters = 8, .kernel = 3, .activation = relu, .name = "late"},
                      GlobalAveragePool2D{"features"}, Dense{.units = 7, .name = "fc"}}),
      .preprocessing = {.shape = {8, 8, 3},
                        .filter = ResizeFilter::bicubic,
                        .short_side = 9,
                        .pixel_range = 255.0F,
                        .input_scale = 1.0F / 255,
                        .mean = {0.4F, 0.1F, 0.1F},
                        .deviation = {0.3F, 0.3F, 0.3F}},
      .stages = {{"stem", "norm"}, {"middle"}, {"late", "features"}}};
  network.weights = Model(network.architecture, {.device = "reference"}).weights();
  return network;
}

class Transfer : public testing::Test {
 protected:
  void write_images(const fs::path& folder, int count, int bits = 8) {
    for (int at = 0; at < count; ++at, ++written_) {
      write_file(folder / (at % 2 == 0 ? "dull" : "red") / (std::to_string(at) + ".png"),
                 png(tinted(at % 2, written_), bits));
    }
  }
  void write_splits() {
    write_images(data_ / "train", 40);
    write_images(data_ / "validation", 20);
    write_images(data_ / "test", 10);
  }
  // Only fine-tuning can then tell the classes apart.
  void make_blind_to_red() {
    Tensor& kernel = network_.weights.at("stem.kernel");
    for (std::size_t at = 0; at < kernel.size(); ++at) kernel[at] *= at / 8 % 3 == 0 ? 0 : 1;
  }

  const TemporaryFolder folder_;
  const fs::path data_ = folder_ / "photos";
  PretrainedNetwork network_ = tiny_network();
  TransferOptions options_{.model = {.device = "cpu", .threads = 2}};
  FineTuneOptions tuning_{
      .layers = TunedLayers::all, .epochs = 6, .batch_size = 8, .optimizer = Adam{0.01}};
  int written_ = 0;
};

TEST_F(Transfer, TheSavedModelScoresTheSameHeldOutFilesAsTheHeadDid) {
  write_images(data_, 150);  // More than are decoded at once.
  write_file(data_ / "dull/0.png", png(tinted(0, 0)).substr(0, 60));
  options_.reading.seed = 5;
  const TransferLearning transfer(network_, data_, options_);
  EXPECT_THAT(transfer.features().notes, Contains(HasSubstr("Skipped")));
  transfer.model().save(folder_ / "model");

  const Model model = Model::load(folder_ / "model", {.device = "reference"});
  EXPECT_THAT(model.class_names(), testing::ElementsAre("dull", "red"));
  EXPECT_EQ(model.weight("late.kernel"), network_.weights.at("late.kernel"));
  const LoadedData data = load_data(data_, {.seed = 5, .preprocessing = model.preprocessing()});
  EXPECT_EQ(transfer.features().test_files, data.test_files);
  EXPECT_EQ(transfer.features().train_files, data.train_files);
  EXPECT_EQ(transfer.features().train.labels, data.train.labels);
  EXPECT_EQ(transfer.test_scores().accuracy, 1);
  const double loss = model.evaluate(data.test).loss;
  EXPECT_NEAR(transfer.test_scores().loss.value_or(9), loss, loss / 100);
  expect_error<InvalidArgument>([&] { transfer.test_images({150}); }, {"no image 150"});
}

TEST_F(Transfer, TheTestImagesChooseNothing) {
  write_splits();
  make_blind_to_red();
  TransferLearning first(network_, data_, options_);
  fs::rename(data_ / "test/red", data_ / "test/other");
  fs::rename(data_ / "test/dull", data_ / "test/red");
  fs::rename(data_ / "test/other", data_ / "test/dull");
  TransferLearning second(network_, data_, options_);
  EXPECT_EQ(first.model().weights(), second.model().weights());
  first.fine_tune(tuning_);
  second.fine_tune(tuning_);
  EXPECT_EQ(first.model().weights(), second.model().weights());
  EXPECT_EQ(second.test_scores().accuracy, 0);
}

TEST_F(Transfer, TakesArraysOfGreyImagesAndAnotherSizeButNotOtherNumbers) {
  std::string pixels;
  std::string labels;
  for (int at = 0; at < 40; ++at) {
    pixels += random_bytes(36, at + 1, at % 2 == 0 ? 60 : 256);
    labels += static_cast<char>(at % 2);
  }
  const fs::path file = folder_ / "set.npz";
  write_file(file, zip({{"x.npy", npy({40, 6, 6}, pixels)}, {"y.npy", npy({40}, labels)}}));
  options_.reading.sample_shape = {16, 16};
  TransferLearning transfer(network_, file, options_);
  transfer.fine_tune({.epochs = 1});
  const Model& model = transfer.model();
  EXPECT_EQ(model.input_shape(), (Shape{16, 16, 3}));
  EXPECT_EQ(model.preprocessing().short_side, 18);
  const double loss =
      model.evaluate(load_data(file, {.preprocessing = model.preprocessing()}).test).loss;
  EXPECT_NEAR(transfer.test_scores().loss.value_or(9), loss, loss / 100);

  write_file(folder_ / "rows.npz",
             zip({{"x.npy", npy({40, 3}, pixels.substr(0, 120))}, {"y.npy", npy({40}, labels)}}));
  expect_error<FileError>([&] { TransferLearning(network_, folder_ / "rows.npz", options_); },
                          {"rows.npz", "train from scratch"});
  options_.reading.sample_shape = {16, 16, 1};
  expect_error<InvalidArgument>([&] { TransferLearning(network_, file, options_); },
                                {"3 channels"});
}

TEST_F(Transfer, TheBrightestDeepImageDecidesWhiteWhereverItComes) {
  for (int at = 0; at < 80; ++at) {
    std::string pixels;
    for (const unsigned char noise : random_bytes(64, at + 1)) {
      pixels += little_endian(noise + (at < 40 ? 0 : at < 79 ? 700 : 3000), 2);
    }
    write_file(data_ / (at < 40 ? "dim" : "lit") / (std::to_string(at) + ".tif"),
               tiff({8, 8, 1, pixels}, 16));
  }
  const TransferLearning transfer(network_, data_, options_);
  const Model& model = transfer.model();
  EXPECT_EQ(model.preprocessing().pixel_range, 4095);
  const Tensor expected =
      model.up_to("features")
          .predict(load_data(data_, {.preprocessing = model.preprocessing()}).train);
  EXPECT_THAT(std::get<std::vector<float>>(transfer.features().train.inputs),
              testing::Pointwise(testing::FloatNear(1e-5F),
                                 std::vector<float>(expected.begin(), expected.end())));
}

TEST_F(Transfer, AnOblongSizeLosesNoMoreOfAnImageThanASquareOne) {
  write_images(data_, 10);
  options_.reading.sample_shape = {16, 64};
  EXPECT_EQ(TransferLearning(network_, data_, options_).model().preprocessing().short_side, 18);
}

TEST_F(Transfer, SharpEdgesInDeepImagesStayBetweenBlackAndWhite) {
  for (int at = 0; at < 10; ++at) {
    std::string pixels;
    for (const unsigned char noise : random_bytes(36, at + 1, 2))
      pixels += little_endian(noise * 4095UL, 2);
    write_file(data_ / (at < 5 ? "a" : "b") / (std::to_string(at) + ".tif"),
               tiff({6, 6, 1, pixels}, 16));
  }
  EXPECT_EQ(TransferLearning(network_, data_, options_).model().preprocessing().pixel_range, 4095);
}

TEST_F(Transfer, AClassThatOnlyValidatesIsLeftOutAndNamed) {
  write_splits();
  write_file(data_ / "validation/blue/0.png", png(tinted(0, 900)));
  TransferLearning transfer(network_, data_, options_);
  EXPECT_THAT(transfer.features().notes, Contains(HasSubstr("blue")));
  EXPECT_EQ(transfer.fine_tune({.epochs = 1}).head.samples, 20);
}

TEST_F(Transfer, ALowerLossOnAFewImagesDoesNotReplaceTheHead) {
  write_images(data_ / "train", 40);
  write_images(data_ / "test", 4);
  const FineTuning result = TransferLearning(network_, data_, options_).fine_tune(tuning_);
  ASSERT_EQ(result.head.accuracy, 1);
  ASSERT_LT(result.tuned.value().loss, result.head.loss);
  EXPECT_FALSE(result.kept);
}

TEST_F(Transfer, BatchNormStaysAndTheKeptWeightsAreTheTrainedOnesOrHalfway) {
  write_splits();
  make_blind_to_red();
  TransferLearning transfer(network_, data_, options_);
  Weights trained;
  tuning_.callbacks = {
      {.on_epoch_end = [&](const Epoch&) { trained = transfer.model().weights(); }}};
  const FineTuning result = transfer.fine_tune(tuning_);
  ASSERT_TRUE(result.kept);
  EXPECT_EQ(trained.at("norm.moving_mean"), network_.weights.at("norm.moving_mean"));
  const float before = network_.weights.at("late.kernel")[0];
  const float after = trained.at("late.kernel")[0];
  EXPECT_FLOAT_EQ(transfer.model().weight("late.kernel")[0],
                  result.halfway ? (before + after) / 2 : after);
}

TEST_F(Transfer, FineTuningIsKeptOnlyIfItBeatsTheHead) {
  write_splits();
  make_blind_to_red();
  TransferLearning transfer(network_, data_, options_);
  const Weights head = transfer.model().weights();

  const FineTuning idle = transfer.fine_tune({.epochs = 1, .optimizer = SGD{1e-30}});
  EXPECT_FALSE(idle.kept);
  EXPECT_EQ(idle.head.samples, 20);
  const FineTuning wild = transfer.fine_tune({.optimizer = SGD{1e30}});
  EXPECT_FALSE(wild.kept);
  EXPECT_THAT(wild.divergence, HasSubstr("diverged"));
  EXPECT_EQ(transfer.model().weights(), head);

  const FineTuning good = transfer.fine_tune(tuning_);
  EXPECT_TRUE(good.kept);
  EXPECT_LT(good.head.accuracy, 0.8);
  EXPECT_EQ(transfer.test_scores().accuracy, 1);
}

TEST_F(Transfer, ByDefaultTheLaterLayersTrainAndATenthIsHeldOut) {
  write_images(data_ / "train", 40);
  write_images(data_ / "test", 4);
  TransferLearning transfer(network_, data_, options_);
  Weights during;
  const FineTuning result =
      transfer.fine_tune({.epochs = 1, .callbacks = {{.on_epoch_end = [&](const Epoch&) {
                                         during = transfer.model().weights();
                                       }}}});
  EXPECT_EQ(result.head.samples, 4);
  EXPECT_EQ(result.history.epochs.at(0).total_samples, 36);
  EXPECT_EQ(during.at("middle.kernel"), network_.weights.at("middle.kernel"));
  EXPECT_NE(during.at("late.kernel"), network_.weights.at("late.kernel"));
  expect_error<InvalidArgument>([&] { transfer.fine_tune({.validation_split = 0}); },
                                {"takes 0 of 40"});
}

TEST_F(Transfer, AStoppedRunResumesExactlyWithOrWithoutImagesInMemory) {
  write_splits();
  make_blind_to_red();
  tuning_.flip_horizontal = true;
  TransferLearning whole(network_, data_, options_);
  ASSERT_TRUE(whole.fine_tune(tuning_).kept);

  tuning_.checkpoint.path = folder_ / "checkpoint";
  tuning_.cache_bytes = 0;
  FineTuneOptions stopping = tuning_;
  std::stop_source stop;
  stopping.stop = stop.get_token();
  stopping.callbacks = {
      {.on_progress = [&](const Epoch&) { stop.request_stop(); }, .every_steps = 7}};
  TransferLearning cut(network_, data_, options_);
  const Weights head = cut.model().weights();
  EXPECT_TRUE(cut.fine_tune(stopping).history.stopped);
  EXPECT_EQ(cut.model().weights(), head);

  TransferLearning resumed(network_, data_, options_);
  EXPECT_EQ(resumed.fine_tune(tuning_).history.earlier_epochs.size(), 1);
  EXPECT_EQ(resumed.model().weights(), whole.model().weights());

  FineTuneOptions flipping = tuning_;
  flipping.flip_vertical = true;
  expect_error<InvalidArgument>([&] { resumed.fine_tune(flipping); },
                                {"another run", "with vertical flips"});
  write_file(data_ / "train/dull/0.png", png(tinted(0, 500)));
  expect_error<InvalidArgument>(
      [&] { TransferLearning(network_, data_, options_).fine_tune(tuning_); }, {"another run"});
}

TEST_F(Transfer, WithoutACacheEachEpochReadsTheFiles) {
  write_splits();
  TransferLearning transfer(network_, data_, options_);
  const fs::path file = data_ / "train/dull/0.png";
  const std::string bytes = read_file(file);
  tuning_.epochs = 2;
  tuning_.callbacks = {{.on_epoch_end = [&](const Epoch&) { fs::remove(file); }}};
  EXPECT_EQ(transfer.fine_tune(tuning_).history.epochs.size(), 2);
  write_file(file, bytes);
  tuning_.cache_bytes = 0;
  expect_error<FileError>([&] { transfer.fine_tune(tuning_); }, {file.string()});
}

TEST(RandomCrops, StayInsideTheImageDifferByStepAndMirrorOnlyIfAsked) {
  for (const Shape& shape : {Shape{20, 20, 1}, {3, 50, 1}, {40, 9, 1}}) {
    // Brightness rises to the right, so a crop that wrapped round or was mirrored would show it.
    std::vector<std::uint8_t> ramp(element_count(shape));
    for (std::size_t at = 0; at < ramp.size(); ++at) ramp[at] = at % shape[1] * 5;
    const classifier::ImageSource source{.arrays = {shape, ramp, {0}}};
    for (const bool flip : {false, true}) {
      classifier::RandomCrops crops(source, {.shape = {4, 4, 1}, .short_side = 5}, {flip});
      std::set<std::vector<std::uint8_t>> seen;
      int mirrored = 0;
      for (int step = 0; step < 40; ++step) {
        std::vector<std::uint8_t> pixels(16);
        crops.read({0}, step, pixels);
        const bool rises = std::is_sorted(pixels.end() - 4, pixels.end());
        EXPECT_TRUE(rises || std::is_sorted(pixels.rbegin(), pixels.rbegin() + 4));
        mirrored += rises ? 0 : 1;
        seen.insert(pixels);
      }
      EXPECT_GT(seen.size(), 4);
      EXPECT_NEAR(mirrored, flip ? 20 : 0, flip ? 12 : 0);
    }
  }
}

}  // namespace
}  // namespace convoy::test
