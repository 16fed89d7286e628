// Models as bytes, and training that goes on from them.

#include "models/io/model_format.h"
#include "tests/models/every_layer.h"
#include "tests/models/full_run.h"
#include "tests/models/serving/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

const ModelOptions on_cpu{.device = "cpu", .threads = 1};
constexpr SaveOptions with_optimizer{.with_optimizer = true};

TEST(Bytes, AreWhatAFileHoldsInAnyContainerAtAnyAlignment) {
  const Model model = small_model();
  const TemporaryFolder folder;
  for (const SaveOptions& options : {SaveOptions{}, with_optimizer}) {
    const std::vector<std::uint8_t> bytes = model.to_bytes(options);
    model.save(folder / "model", options);
    const std::string shifted = "x" + read_file(folder / "model");
    EXPECT_EQ(std::string(bytes.begin(), bytes.end()), shifted.substr(1));
    for (const ByteView view : {ByteView(bytes), ByteView(std::as_bytes(std::span(bytes))),
                                ByteView(&shifted[1], bytes.size())}) {
      EXPECT_EQ(Model::from_bytes(view, on_cpu).weights(), model.weights());
    }
    Model other = small_model({6, 6, 3}, 9);
    other.load_weights(folder / "model");
    EXPECT_EQ(other.weights(), model.weights());
  }
}

TEST(Bytes, CutOffOrAlteredAreRefused) {
  const std::vector<std::uint8_t> whole = small_model({2}).to_bytes(with_optimizer);
  const auto refused = [](ByteView bytes, const std::string& cause) {
    expect_error<FileError>([&] { Predictor::from_bytes(bytes); }, {"model in memory", cause});
    expect_error<FileError>([&] { Model::from_bytes(bytes, on_cpu); }, {"model in memory", cause});
  };
  refused({nullptr, 0}, "is empty");
  expect_error<InvalidArgument>([] { Predictor::from_bytes({nullptr, 9}); }, {"null"});
  for (std::size_t at = 1; at < whole.size(); at += 17) {
    refused(std::vector(whole.data(), whole.data() + at), "is cut off");
    std::vector<std::uint8_t> altered = whole;
    altered[at] ^= 1 << at % 8;
    refused(altered, "");
  }
  std::vector<std::uint8_t> longer = whole;
  longer.push_back(0);
  refused(longer, "follow its last tensor");
}

TEST(Bytes, TrainOnBatchGoesOnToTheSameBits) {
  const Optimizer optimizers[] = {
      Adam{}, AdamW{.learning_rate = 0.03, .beta_1 = 0.8, .clip = {.global_norm = 1}}, SGD{},
      SGD{.momentum = 0.9, .nesterov = true, .weight_decay = 0.1, .clip = {.value = 0.1}},
      RMSprop{.rho = 0.8, .momentum = 0.5, .clip = {.norm = 1}}};
  for (const Optimizer& optimizer : optimizers) {
    ModelOptions options = on_cpu;
    options.optimizer = optimizer;
    options.seed = 0xFEDCBA9876543210;
    options.frozen = {"conv2d_1"};
    Model unbroken(every_layer(), options);
    Model broken = unbroken.clone();
    // Past the steps in which BatchNorm's averages are young.
    for (int step = 0; step < 13; ++step) {
      const Bars batch(4 + step % 3);
      if (step % 3 == 0) {
        broken = Model::from_bytes(broken.to_bytes(with_optimizer), step % 2 ? options : on_cpu);
      }
      for (Model* model : {&unbroken, &broken}) {
        if (step == 4) model->set_learning_rate(0.004);
        model->train_on_batch(batch.samples());
      }
    }
    EXPECT_EQ(broken.step(), 13);
    EXPECT_EQ(broken.weights(), unbroken.weights());
    EXPECT_EQ(broken.to_bytes(with_optimizer), unbroken.to_bytes(with_optimizer));

    const Model afresh = Model::from_bytes(broken.to_bytes(), on_cpu);
    EXPECT_EQ(afresh.step(), 0);
    EXPECT_EQ(afresh.learning_rate(), Adam{}.learning_rate);
  }
}

TEST(Bytes, AFitThatWasStoppedGoesOnAsAClonesWould) {
  const TemporaryFolder folder;
  for (const Schedule& schedule :
       std::vector<Schedule>{CosineDecay{.warmup_epochs = 0.5, .epochs = 6}, StepDecay{.epochs = 6},
                             OneCycle{.epochs = 6}}) {
    FullRun run;
    run.fit.schedule = schedule;
    Model model(every_layer(), run.options);
    ASSERT_TRUE(run.train(model, 4).stopped);
    model.save(folder / "model", with_optimizer);
    Model loaded = Model::load(folder / "model", {.device = "reference"});
    run.fit.epochs = 2;
    run.train(model);
    run.train(loaded);
    EXPECT_EQ(loaded.weights(), model.weights());
  }
}

TEST(Bytes, OptionsThatContradictTheSavedTrainingAreRefused) {
  const auto bytes = Model(every_layer(), {.device = "cpu", .seed = 3, .optimizer = SGD{}})
                         .to_bytes(with_optimizer);
  const auto refused = [&](const ModelOptions& options, const std::string& name) {
    expect_error<InvalidArgument>([&] { Model::from_bytes(bytes, options); },
                                  {"ModelOptions::" + name});
  };
  refused({.optimizer = AdamW{}}, "optimizer");
  refused({.optimizer = SGD{.learning_rate = 0.5}}, "optimizer");
  refused({.seed = 4}, "seed");
  refused({.frozen = {"head"}}, "frozen");
}

TEST(Bytes, AnUnknownOrInconsistentOptimizerIsRefusedButStillPredicts) {
  const auto original = models::decode_safetensors(small_model().to_bytes(with_optimizer));
  const auto refused = [&](const std::string& was, const std::string& now, const char* cause) {
    models::TensorFile file = original;
    std::string& text = file.metadata.at("convoy.training");
    text.replace(text.find(was), was.size(), now);
    const std::string bytes = models::encode_with_checksum(file);
    expect_error<FileError>([&] { Model::from_bytes(bytes, on_cpu); }, {cause});
    EXPECT_EQ(Predictor::from_bytes(bytes).output_size(), 3U);
  };
  refused("Adam", "Lion", "Lion, is unknown");
  refused("\"beta_1\"", "\"amsgrad\":1,\"beta_1\"", "unknown option");
  refused("0.999", "1.5", "beta_2");
  refused("ConstantRate", "Wave", "Wave, is unknown");
  refused("\"optimizer_buffers\":2", "\"optimizer_buffers\":1", "not that optimizer's");
  refused("\"optimizer_buffers\":2", "\"optimizer_buffers\":3", "has no tensor");
  refused("\"seed\":0", "\"seed\":-1", "seed");
}

}  // namespace
}  // namespace convoy::test
