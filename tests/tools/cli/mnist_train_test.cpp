// The programs, run as a user runs them.

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/emulator/control.h"
#include "tests/support/cpu_kernels.h"
#include "tests/tools/cli/commands.h"

namespace convoy::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* train_images = "train-images-idx3-ubyte";
constexpr const char* train_labels = "train-labels-idx1-ubyte";

std::string idx_header(const std::vector<std::uint32_t>& sizes) {
  std::string header{0, 0, 8, static_cast<char>(sizes.size())};
  for (const std::uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) header += static_cast<char>(size >> shift);
  }
  return header;
}

std::string idx_noise(const std::vector<std::uint32_t>& sizes, unsigned range) {
  std::string file = idx_header(sizes);
  std::mt19937 bits(sizes[0]);
  const std::size_t count =
      sizes.size() == 1 ? sizes[0] : std::size_t{sizes[0]} * sizes[1] * sizes[2];
  for (std::size_t index = 0; index < count; ++index) file += static_cast<char>(bits() % range);
  return file;
}

class MnistTrain : public testing::Test {
 protected:
  MnistTrain() { write_data(); }

  void write_data() const {
    std::filesystem::remove_all(data_);
    write_file(data_ / train_images, idx_noise({70, 18, 18}, 256));
    write_file(data_ / train_labels, idx_noise({70}, 10));
    write_file(data_ / "t10k-images-idx3-ubyte", idx_noise({9, 18, 18}, 256));
    write_file(data_ / "t10k-labels-idx1-ubyte", idx_noise({9}, 10));
  }

  Words command(const Words& flags) const {
    Words words{MNIST_TRAIN, "--json", record_file_};
    words.insert(words.end(), flags.begin(), flags.end());
    return words;
  }
  Outcome train(const Words& flags) const { return run(command(flags), no_gpu_); }
  json record() const { return json::parse(read_file(record_file_)); }

  const TemporaryFolder home_;
  const std::filesystem::path data_ = home_ / "mnist";
  const std::string record_file_ = home_ / "run.json";
  const Variables no_gpu_{{"CONVOY_DATA", home_.path()},
                          {"XDG_CACHE_HOME", home_ / "cache"},
                          {"CONVOY_CUDA_PATH", home_.path()},
                          {"CUDA_VISIBLE_DEVICES", "-1"},
                          {"CONVOY_OFFLINE", "1"},
                          {"CONVOY_LOG", std::nullopt}};
};

TEST_F(MnistTrain, AskedForAGpuItSaysWhyThereIsNoneAndTrainsFiveEpochs) {
  const Outcome outcome = train({"--device", "gpu", "--threads", "2"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out,
              ContainsRegex("Falling back: training on the CPU .fused kernels, .*2 threads"));
  EXPECT_THAT(outcome.out, ContainsRegex("conv2d_1 +Conv2D"));
  EXPECT_THAT(outcome.out, ContainsRegex("Epoch 5/5 +loss [0-9.]+ +accuracy .* images/s\n"));
  EXPECT_EQ(outcome.out.find_first_of("\r\x1b"), std::string::npos);

  const json written = record();
  EXPECT_THAT(outcome.out,
              HasSubstr("GPU skipped: " + written["gpu_skipped"]["summary"].get<std::string>()));
  EXPECT_EQ(written["backend"], "cpu");
  EXPECT_EQ(written["ranks"], 1);
  EXPECT_EQ(written["first_step"], 0);
  EXPECT_EQ(written["settings"]["batch_size"], 64);
  EXPECT_GT(written["setup_seconds"], 0);
  ASSERT_EQ(written["epochs"].size(), 5);
  for (const char* key : {"seconds", "loss", "accuracy", "test_loss", "test_accuracy"}) {
    EXPECT_TRUE(written["epochs"][4].at(key).is_number()) << key;
  }
  EXPECT_LT(written["epochs"][4]["loss"], written["epochs"][0]["loss"]);
}

TEST_F(MnistTrain, AutoGivesOneLineAndARequiredGpuStops) {
  EXPECT_THAT(train({"--epochs", "1"}).out,
              ContainsRegex("\nGPU skipped: [^\n]+\nTraining on the CPU"));
  const Outcome outcome = train({"--require-gpu"});
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, HasSubstr(record()["gpu_skipped"]["summary"].get<std::string>()));
  EXPECT_THAT(outcome.out, Not(HasSubstr("Epoch")));
}

TEST_F(MnistTrain, EachTrainingFlagChangesTheRunAndNothingElseDoes) {
  const auto losses = [&](Words flags) {
    flags.insert(flags.begin(), {"--device", "cpu", "--epochs", "1", "--batch-size", "8"});
    EXPECT_EQ(train(flags).exit_code, 0);
    const json epoch = record()["epochs"].at(0);
    return std::pair<double, double>(epoch["loss"], epoch["test_loss"]);
  };
  const auto usual = losses({});
  EXPECT_TRUE(record()["gpu_skipped"].is_null());
  EXPECT_EQ(losses({"--data", data_, "--limit", "1000", "--seed", "0"}), usual);
  EXPECT_EQ(losses({"--data", "mnist", "--model", "reference", "--optimizer", "adam", "--schedule",
                    "constant", "--weight-decay", "0", "--shift", "0", "--flip", "none"}),
            usual);
  for (const Words& flags : {Words{"--seed", "1"},
                             {"--no-shuffle"},
                             {"--batch-size", "9"},
                             {"--learning-rate", "2e-3"},
                             {"--model", "lenet5"},
                             {"--optimizer", "sgd"},
                             {"--optimizer", "adamw"},
                             {"--weight-decay", "0.1"},
                             {"--schedule", "step"},
                             {"--schedule", "cosine"},
                             {"--schedule", "one-cycle"},
                             {"--label-smoothing", "0.1"},
                             {"--balance-classes"},
                             {"--shift", "1"},
                             {"--flip", "vertical"},
                             {"--freeze", "conv2d,dense"},
                             {"--validation-split", "0.2"},
                             {"--image-size", "20"},
                             {"--limit", "69"},
                             {"--test-limit", "8"}}) {
    EXPECT_NE(losses(flags), usual) << flags[0];
  }
  const auto first_few = losses({"--limit", "8"});
  EXPECT_NEAR(
      losses({"--limit", "8", "--backend-library", PLAIN_BACKEND, "--device", "plain"}).first,
      first_few.first, 1e-5);
  EXPECT_EQ(record()["backend"], "plain");
}

TEST_F(MnistTrain, SecondsRepeatsRoundsThatEvaluateTheTrainingSet) {
  const Outcome one = train({"--seconds", "1e-9"});
  EXPECT_EQ(one.exit_code, 0);
  EXPECT_THAT(one.out, ContainsRegex("Round 1 .* GPU: not in use .*on the training set: loss"));
  EXPECT_EQ(record()["epochs"].size(), 1);
  EXPECT_EQ(train({"--seconds", "1000", "--epochs", "7"}).exit_code, 0);
  EXPECT_TRUE(record()["epochs"].at(6).at("train_accuracy").is_number());
}

TEST_F(MnistTrain, CtrlCStopsCleanlyAndKeepsTheRecord) {
  ChildProcess child(command({"--epochs", "1000000"}), no_gpu_);
  ASSERT_TRUE(child.wait_for_output("Epoch 1/1000000  loss"));
  child.send(SIGINT);
  const Outcome outcome = child.finish();
  EXPECT_EQ(outcome.exit_code, 130);
  EXPECT_THAT(outcome.out, HasSubstr("Interrupted after step"));
  EXPECT_EQ(record()["outcome"], "interrupted");
  EXPECT_FALSE(record()["epochs"].empty());
}

TEST_F(MnistTrain, DivergenceStopsWithAdvice) {
  const Outcome outcome = train({"--learning-rate", "1e30"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.err, ContainsRegex("NaN.*learning rate below"));
  EXPECT_EQ(record()["outcome"], "failed");
}

TEST_F(MnistTrain, ABadFlagIsNamedAndAnEarlierRecordIsKept) {
  ASSERT_EQ(train({"--epochs", "1"}).exit_code, 0);
  const std::string earlier = read_file(record_file_);
  for (const Words& flags : {Words{"--epoch", "1"},
                             {"stray"},
                             {"--epochs"},
                             {"--epochs", "0"},
                             {"--epochs", "2.5"},
                             {"--epochs", "99999999999"},
                             {"--batch-size", "-1"},
                             {"--seed", "-1"},
                             {"--limit", "ten"},
                             {"--learning-rate", "nan"},
                             {"--learning-rate", "0"},
                             {"--seconds", "inf"},
                             {"--threads", "0"},
                             {"--data", ""},
                             {"--model", "vgg"},
                             {"--schedule", "linear"},
                             {"--schedule", "cosine", "--seconds", "1"},
                             {"--weight-decay", "-1"},
                             {"--label-smoothing", "1"},
                             {"--validation-split", "0.001"},
                             {"--early-stopping", "2", "--seconds", "1"},
                             {"--shift", "18"},
                             {"--image-size", "8x"},
                             {"--image-size", "1x2x3x4"},
                             {"--checkpoint-every", "5"},
                             {"--save", home_ / "no/model"},
                             {"--save", "/dev/null"},
                             {"--checkpoint", home_.path()},
                             {"--report", home_ / std::string(300, 'x')},
                             {"--json", "--epochs"},
                             {"--json", home_ / "no/x.json"}}) {
    const Outcome outcome = train(flags);
    EXPECT_EQ(outcome.exit_code, 2) << flags.back();
    EXPECT_THAT(outcome.err, HasSubstr(flags[0]));
  }
  for (const Words& flags : {Words{"--device", "tpu"}, {"--backend-library", "absent.so"}}) {
    const Outcome outcome = train(flags);
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_THAT(outcome.err, HasSubstr(flags[1]));
  }
  EXPECT_EQ(read_file(record_file_), earlier);
  EXPECT_THAT(train({"--help"}).out, HasSubstr("--test-limit"));
}

TEST_F(MnistTrain, DamagedDataIsNamedInLittleMemory) {
  const std::string images = read_file(data_ / train_images);
  const std::string labels = read_file(data_ / train_labels);
  const std::vector<std::pair<const char*, std::string>> damage{
      {train_images, ""},
      {train_images, images.substr(0, 500)},
      {train_images, labels},
      {train_images, "<!DOCTYPE html><html>Not found</html>"},
      {train_images, idx_header({4'000'000'000, 28, 28})},
      {train_labels, idx_noise({69}, 10)},
      {train_labels, labels.substr(0, labels.size() - 1) + '\310'}};
  for (const auto& [name, content] : damage) {
    write_data();
    write_file(data_ / name, content);
    const Outcome outcome = train({"--data", data_});
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_THAT(outcome.err, HasSubstr(name));
    EXPECT_LT(outcome.peak_kib, 200 * 1024);
  }
  std::filesystem::remove_all(data_);
  EXPECT_EQ(train({"--data", data_}).exit_code, 2);
  EXPECT_THAT(train({"--device", "gup"}).err, HasSubstr("'gup' is unknown"));
  const Outcome offline = train({});
  EXPECT_EQ(offline.exit_code, 2);
  EXPECT_THAT(offline.err, HasSubstr("CONVOY_OFFLINE"));
  EXPECT_FALSE(std::filesystem::exists(record_file_));
}

TEST_F(MnistTrain, ConvoyFetchesAndNamesABadCommand) {
  EXPECT_EQ(run({CONVOY_PROGRAM, "fetch", "mnist"}, no_gpu_).out, data_.string() + "\n");
  for (const Words& words :
       {Words{CONVOY_PROGRAM}, {CONVOY_PROGRAM, "heal"}, {CONVOY_PROGRAM, "fetch", "x"}}) {
    EXPECT_EQ(run(words, no_gpu_).exit_code, 2);
  }
}

TEST_F(MnistTrain, ExplainShowsThePlanAndASwitchForcesOneDnn) {
  const Words flags{"--device", "cpu", "--epochs", "1", "--explain", "--cpu-kernels"};
  const auto plan = [&](const char* kernels) {
    Words words = flags;
    words.emplace_back(kernels);
    return train(words).out;
  };
  EXPECT_THAT(plan("auto"), HasSubstr("conv2d_1 (Conv2D + ReLU + MaxPool2D): fused Winograd"));
  EXPECT_THAT(plan("onednn"), Not(HasSubstr("Winograd")));
  EXPECT_EQ(plan("onednn").find("oneDNN convolution") != std::string::npos, has_onednn);

  Variables variables = no_gpu_;
  variables["CONVOY_SIMD"] = "mmx";
  const Outcome outcome = run(command({}), variables);
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, ContainsRegex("CONVOY_SIMD is 'mmx'.* baseline"));
}

TEST_F(MnistTrain, BenchMeasuresTheCpuAndGivesTheReasonForTheGpu) {
  const auto bench = [&](const Words& flags) {
    Words words{CONVOY_PROGRAM, "bench", "--seconds", "0.01"};
    words.insert(words.end(), flags.begin(), flags.end());
    return run(words, no_gpu_);
  };
  const Outcome outcome = bench({"--batch-sizes", "1,16", "--json", record_file_});
  EXPECT_THAT(outcome.out, ContainsRegex("\n +16 +skipped +[0-9]+ +[0-9]+%"));
  const json row = record()["rows"].at(1);
  EXPECT_EQ(row["batch_size"], 16);
  EXPECT_EQ(row["cpu"]["images_per_second"], row["cpu"]["runs"].at(2));
  EXPECT_THAT(outcome.out,
              HasSubstr("GPU skipped: " + row["gpu"]["skipped"]["summary"].get<std::string>()));
  EXPECT_EQ(json::parse(bench({"--json", "--batch-sizes", "4"}).out)["rows"].size(), 1);
  const json photographs =
      json::parse(bench({"--json", "--batch-sizes", "1", "--model", "mobilenetv3_small"}).out);
  EXPECT_EQ(photographs["model"], "mobilenetv3_small");
  EXPECT_GT(photographs["rows"][0]["cpu"]["images_per_second"], 0);
  for (const char* sizes : {"", "0", "4,", "4;8", "71"}) {
    EXPECT_THAT(bench({"--batch-sizes", sizes}).err, HasSubstr("--batch-sizes")) << sizes;
  }
}

TEST_F(MnistTrain, BenchNeverTimesTheEmulator) {
  CONVOY_SKIP_WITHOUT_EMULATOR();
  const Outcome outcome =
      run({CONVOY_PROGRAM, "bench", "--seconds", "0.01", "--batch-sizes", "2", "--json"},
          {{"CONVOY_DATA", home_.path()},
           {"XDG_CACHE_HOME", home_ / "cache"},
           {"CONVOY_CUDA_PATH", Emulator::folder("cudnn9")}});
  EXPECT_EQ(json::parse(outcome.out)["rows"][0]["gpu"]["skipped"]["code"], "emulated");
}

TEST_F(MnistTrain, LearnsRealMnist) {
  const auto mnist = shared_data("mnist");
  if (!mnist) GTEST_SKIP() << "needs mnist/ in CONVOY_DATA";
  ASSERT_EQ(train({"--data", *mnist, "--epochs", "1", "--limit", "6400", "--test-limit", "1000"})
                .exit_code,
            0);
  EXPECT_GT(record()["epochs"][0]["test_accuracy"], 0.88);
}

}  // namespace
}  // namespace convoy::test
