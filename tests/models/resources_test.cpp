// Memory, and the time that a stop takes.

#include <malloc.h>
#include <sys/resource.h>

#include <fstream>
#include <regex>
#include <thread>

#include "backends/cpu/buffer.h"
#include "tests/models/bars.h"
#include "tests/support/cpu_kernels.h"
#include "tests/support/expect_error.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

// A sanitizer's shadow memory would be counted.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
double status_bytes(const std::string& name) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != name + ":";) continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

// As `ulimit -v`: the process may allocate only so much more.
class LittleMemory {
 public:
  explicit LittleMemory(double bytes) {
    malloc_trim(0);
    getrlimit(RLIMIT_AS, &before_);
    const rlimit limit{static_cast<rlim_t>(status_bytes("VmSize") + bytes), before_.rlim_max};
    setrlimit(RLIMIT_AS, &limit);
  }
  ~LittleMemory() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

TEST(Memory, ABatchThatCannotFitIsRefusedWithOneThatDoes) {
  std::vector<Layer> layers;
  for (int block = 0; block < 6; ++block) {
    layers.insert(layers.end(), {Conv2D{.filters = 16, .kernel = 3, .padding = Padding::same},
                                 BatchNorm{.momentum = 0.9}});
  }
  layers.insert(layers.end(), {Dropout{}, MaxPool2D{}, GlobalAveragePool2D{}});
  const std::vector<std::uint8_t> pixels(std::size_t{400} * 32 * 32);
  const std::vector<int> labels(400);
  for (const CpuKernels kernels : all_cpu_kernels()) {
    Model model({32, 32, 1}, layers, {.device = "cpu", .threads = 1, .cpu_kernels = kernels});
    const LittleMemory limit(120e6);
    std::string message;
    try {
      model.fit(pixels, labels, {.batch_size = 400});
    } catch (const InvalidArgument& error) {
      message = error.what();
    }
    std::smatch found;
    ASSERT_TRUE(std::regex_search(message, found, std::regex("400 needs .* that fits is ([0-9]+)")))
        << message;
    expect_error<InvalidArgument>([&] { model.train_on_batch(pixels, labels); }, {"400 needs"});
    // A sample's activations alone take 0.8 MB.
    const std::size_t fits = std::stoul(found[1]) - 1;
    EXPECT_GT(fits, 60);
    for (int again = 0; again < 2; ++again) {
      model.train_on_batch(std::span(pixels).first(fits * 32 * 32), std::span(labels).first(fits));
    }
  }
}

TEST(Memory, ALargeBufferIsZeroButUntouched) {
  const double before = status_bytes("VmRSS");
  const cpu::Buffer<float> buffer(100'000'000);
  EXPECT_LT(status_bytes("VmRSS") - before, 40e6);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 64, 0);
  EXPECT_EQ(buffer.data()[0], 0);
  EXPECT_EQ(buffer.data()[buffer.size() + cpu::overrun_floats - 1], 0);
}

TEST(Memory, WeightsThatCannotFitAreRefused) {
  const LittleMemory limit(100e6);
  expect_error<InvalidArgument>(
      [] { Model({10'000}, {Dense{.units = 10'000}}, {.device = "cpu"}); },
      {"100010000 parameters need", "make it smaller"});
}

TEST(Memory, AModelOpensAndPredictsInThreeTimesItsFile) {
  const TemporaryFolder folder;
  const ModelOptions options{.device = "cpu", .threads = 1};
  const std::vector<std::uint8_t> sample(3000, 1);
  const Tensor expected = [&] {
    const Model saved({3000}, {Dense{.units = 3000}, BatchNorm{}, Dense{.units = 2}}, options);
    saved.save(folder / "model");
    return saved.predict(sample);
  }();
  const LittleMemory limit(3.0 * static_cast<double>(std::filesystem::file_size(folder / "model")));
  EXPECT_EQ(Model::load(folder / "model", options).predict(sample), expected);
  Model opened = Model::load(folder / "model", {.device = "reference"});
  EXPECT_GT(opened.parameter_count(), 9'000'000);
}

TEST(Memory, WeightsLoadInThreeTimesTheirFile) {
  const TemporaryFolder folder;
  Model model({3000}, {Dense{.units = 3000}}, {.device = "cpu", .threads = 1});
  model.save(folder / "model");
  const LittleMemory limit(3.0 * static_cast<double>(std::filesystem::file_size(folder / "model")));
  EXPECT_THAT(model.load_weights(folder / "model"), testing::IsEmpty());
}
#endif

// A sample takes over a billion multiplications, so 4,000 of them would take minutes. Few filters
// and huge windows keep that batch within a small machine's memory.
class SlowModel : public testing::Test {
 protected:
  template <class Call>
  double seconds_after_stop(const Call& call) {
    std::chrono::steady_clock::time_point stopped;
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      stopped = std::chrono::steady_clock::now();
      stop_.request_stop();
    });
    call();
    EXPECT_TRUE(stop_.stop_requested());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - stopped).count();
  }
  Samples first(std::size_t count) const {
    return {std::span(pixels_).first(count * 32 * 32), std::span(labels_).first(count)};
  }

  // Generous, for a sanitizer or a busy machine.
  static constexpr double prompt = 20;
  const std::vector<std::uint8_t> pixels_ =
      std::vector<std::uint8_t>(std::size_t{4000} * 32 * 32, 99);
  const std::vector<int> labels_ = std::vector<int>(4000);
  std::stop_source stop_;
  Model model_{
      {32, 32, 1},
      {Conv2D{.filters = 16, .kernel = 1}, Conv2D{16, 63, 1, Padding::same, Activation::tanh},
       Conv2D{16, 63, 1, Padding::same, Activation::tanh}, GlobalAveragePool2D{}},
      {.device = "cpu", .threads = 2}};
};

TEST_F(SlowModel, AStopDropsTheStepUnderWay) {
  const Weights before = model_.weights();
  const FitOptions options{.batch_size = 4000, .stop = stop_.get_token()};
  EXPECT_LT(seconds_after_stop([&] { EXPECT_TRUE(model_.fit(first(4000), options).stopped); }),
            prompt);
  EXPECT_EQ(model_.step(), 0);
  EXPECT_EQ(model_.weights(), before);
}

TEST_F(SlowModel, AStopEndsAnEvaluation) {
  const auto evaluate = [&] {
    EXPECT_THROW(model_.evaluate(first(2000), {stop_.get_token()}), Interrupted);
  };
  EXPECT_LT(seconds_after_stop(evaluate), prompt);
}

TEST_F(SlowModel, AValidationThatWasStoppedIsFinishedByTheNextFit) {
  Model unbroken = model_.clone();
  FitOptions options{.validation = first(5), .early_stopping = EarlyStopping{}};
  const Epoch expected = unbroken.fit(first(1), options).epochs.at(0);

  FitOptions stopped = options;
  stopped.callbacks = {{.on_progress = [&](const Epoch&) { stop_.request_stop(); }}};
  stopped.stop = stop_.get_token();
  EXPECT_THAT(model_.fit(first(1), stopped).epochs, testing::IsEmpty());
  const Epoch epoch = model_.fit(first(1), options).epochs.at(0);
  EXPECT_EQ(epoch.step, 1);
  EXPECT_EQ(epoch.training.loss, expected.training.loss);
  EXPECT_EQ(epoch.validation.value().loss, expected.validation.value().loss);
}

}  // namespace
}  // namespace convoy::test
