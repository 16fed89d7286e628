// The built programs, as a user runs them.

#include <nlohmann/json.hpp>

#include "backends/cuda/backend.h"
#include "tests/cuda/fixture.h"

namespace convoy::test {
namespace {

using testing::HasSubstr;

void expect_conformance(const std::string& filter, const std::string& kernels,
                        const Variables& variables = {}) {
  const Outcome outcome =
      run({CONFORMANCE, "--device", "cuda", "--gpu-kernels", kernels, "--gtest_filter=" + filter},
          variables);
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("PASSED  . [1-9]"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("broken rule")));
}

struct Mode {
  const char* name;
  const char* flavour;
  const char* slow_paths;
  const char* gpu_kernels = "cudnn";
  const char* runs = "source";
};

class CudaConformance : public testing::TestWithParam<Mode> {
 protected:
  static void run_suite(const std::string& filter) {
    CONVOY_SKIP_WITHOUT_EMULATOR();
    const Emulator emulator(GetParam().flavour);
    expect_conformance(filter, GetParam().gpu_kernels,
                       {{"CONVOY_EMULATOR_KERNELS", GetParam().runs},
                        {"CONVOY_CUDA_EAGER", GetParam().slow_paths},
                        {"CONVOY_CUDA_STREAM_DATA", GetParam().slow_paths}});
  }
};

TEST_P(CudaConformance, Suite) {
  run_suite("-*KerasTrace*");
}

TEST_P(CudaConformance, KerasTrace) {
  if (!shared_data("keras/ten-steps.safetensors") || !shared_data("mnist")) {
    GTEST_SKIP() << "needs mnist/ and keras/ten-steps.safetensors in CONVOY_DATA";
  }
  run_suite("*KerasTrace*");
}

INSTANTIATE_TEST_SUITE_P(Emulated, CudaConformance,
                         testing::Values(Mode{"cudnn9", "cudnn9", "0"},
                                         Mode{"cudnn8_eager_streaming", "cudnn8", "1"},
                                         Mode{"ptx", "driver-only", "0", "builtin", "ptx"},
                                         Mode{"ptx_with_cudnn", "cudnn9", "0", "cudnn", "ptx"}),
                         [](const auto& mode) { return mode.param.name; });

// The Keras trace is slow with every access traced, so tools/release_check runs it this way.
TEST(EmulatedDriverAlone, PassesTheConformanceSuite) {
  CONVOY_SKIP_WITHOUT_EMULATOR();
  const Emulator emulator("driver-only");
  expect_conformance("-*KerasTrace*", "auto");
}

TEST(RealGpu, PassesTheConformanceSuite) {
  const Outcome doctor = run({CONVOY_PROGRAM, "doctor"});
  if (doctor.exit_code == 3) GTEST_SKIP() << "no NVIDIA GPU works here; convoy doctor says why";
  expect_conformance("*", "auto");
  expect_conformance("*", "builtin");
  if (diagnose_gpu({}, GpuKernels::cudnn).usable()) expect_conformance("*", "cudnn");
}

class CudaTraining : public testing::Test {
 protected:
  void SetUp() override { CONVOY_SKIP_WITHOUT_EMULATOR(); }

  Outcome train(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {MNIST_TRAIN, "--epochs", "1", "--json", folder_ / "run.json"});
    return run(flags);
  }
  nlohmann::json record() const { return nlohmann::json::parse(read_file(folder_ / "run.json")); }

  const TemporaryFolder folder_;
};

TEST_F(CudaTraining, MnistFollowsTheCpuAndProvesItsGpu) {
  if (!shared_data("mnist")) GTEST_SKIP() << "needs mnist/ in CONVOY_DATA";
  ASSERT_EQ(train({"--device", "cpu", "--limit", "640", "--test-limit", "64"}).exit_code, 0);
  const nlohmann::json on_cpu = record()["epochs"][0];

  Emulator emulator("cudnn8");
  const Outcome outcome = train({"--device", "gpu", "--gpu-kernels", "cudnn", "--require-gpu",
                                 "--limit", "640", "--test-limit", "64"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  // On a slow machine, the emulator takes long enough for a line of progress.
  EXPECT_THAT(outcome.err, testing::MatchesRegex("([A-Za-z ]+[0-9]+%  [0-9]+\n)*"));
  EXPECT_EQ(record()["backend"], "cuda");
  for (const char* figure : {"loss", "test_loss"}) {
    EXPECT_NEAR(record()["epochs"][0][figure].get<double>(), on_cpu[figure].get<double>(), 1e-3);
  }
  for (const char* proof : {"emulator", "cuDNN 8.9.7", "cuBLAS 11.", "cudnn8/libcudnn",
                            "cudnn8/libcublas", "one CUDA graph", "device time", "MiB in use"}) {
    EXPECT_THAT(outcome.out, HasSubstr(proof));
  }
}

TEST_F(CudaTraining, WithoutCudnnItTrainsOnTheGpuAndSaysWhy) {
  if (!shared_data("mnist")) GTEST_SKIP() << "needs mnist/ in CONVOY_DATA";
  const auto with = [&](const char* device, const char* kernels) {
    return train({"--device", device, "--gpu-kernels", kernels, "--limit", "6", "--test-limit", "2",
                  "--batch-size", "3"});
  };
  ASSERT_EQ(with("cpu", "auto").exit_code, 0);
  const double cpu_loss = record()["epochs"][0]["test_loss"];
  {
    const Emulator emulator("driver-only");
    EXPECT_THAT(
        with("auto", "auto").out,
        testing::ContainsRegex("(^|\n)Training on the GPU[^\n]*cuDNN is not.*Fix: optional"));
    EXPECT_EQ(record()["backend"], "cuda");
    EXPECT_EQ(record()["gpu_skipped"], nullptr);
    EXPECT_EQ(record()["findings"][0]["code"], "cudnn-missing");
    EXPECT_NEAR(record()["epochs"][0]["test_loss"].get<double>(), cpu_loss, 1e-3);

    EXPECT_THAT(with("gpu:7", "auto").out, testing::Not(HasSubstr("Training on the GPU")));
    ASSERT_EQ(with("auto", "cudnn").exit_code, 0);
    EXPECT_EQ(record()["gpu_skipped"]["code"], "cudnn-missing");
  }
  const Emulator emulator;
  ASSERT_EQ(with("gpu", "builtin").exit_code, 0);
  EXPECT_EQ(record()["kernels"], "Convoy's own kernels, float32");
  EXPECT_EQ(record()["findings"].size(), 0);
}

TEST_F(CudaTraining, TheUserHearsOfFastMathOfEagerLaunchesAndOfAFault) {
  if (!shared_data("mnist")) GTEST_SKIP() << "needs mnist/ in CONVOY_DATA";
  const std::vector<std::string> flags{"--require-gpu", "--fast-math", "--limit",      "9",
                                       "--test-limit",  "1",           "--batch-size", "1"};
  Emulator emulator("cudnn8");
  emulator.set("FAIL", "cuGraphLaunch#8:fault");  // Late enough to pass the trial.
  const Outcome fault = train(flags);
  EXPECT_EQ(fault.exit_code, 1);
  EXPECT_THAT(fault.out, HasSubstr("fast math"));
  EXPECT_THAT(fault.err, HasSubstr("failed while training: step 8: "));

  emulator.set("NO_CAPTURE", "1");
  const Outcome refused = train(flags);
  EXPECT_EQ(refused.exit_code, 0);
  EXPECT_THAT(refused.err, HasSubstr("one by one, which is slower"));

  emulator.set("DRIVER_VERSION", "11020");
  EXPECT_THAT(train(flags).out, HasSubstr("call by call, which is slower, because graph capture"));
}

TEST_F(CudaTraining, OurKernelsStandInForCudnnOnlyOnceTheirOwnTrialHasPassed) {
  Emulator emulator;
  const Problem problem(mixed_cnn(2));
  const auto backend = cuda::make_backend();
  const auto plan = [&](const Diagnosis& found) {
    emulator.set("FAIL", "cudnnConvolutionBackwardData:3000");
    const auto program = backend->compile(problem.graph, found.devices.at(0), {});
    program->write_state(problem.state);
    gradient_of(*program, problem);
    return program->explain();
  };
  emulator.set("FAIL", "cuLaunchKernel#2:wrong");
  const Diagnosis faulty = backend->discover({});
  ASSERT_EQ(faulty.findings.size(), 1U) << describe(faulty);
  EXPECT_THAT(faulty.findings[0].fix, HasSubstr("--gpu-kernels cudnn"));
  expect_error<Error>([&] { plan(faulty); }, {"cudnnConvolutionBackwardData"});

  emulator.set("FAIL", "");
  EXPECT_THAT(plan(backend->discover({})),
              HasSubstr("conv2d_1, input's gradient: convolve_input_gradient"));

  // `convoy bench` asks for them next, when an exclusive GPU would refuse the helper.
  emulator.set("FAIL", "cuDevicePrimaryCtxRetain:46");
  EXPECT_TRUE(backend->discover({.gpu_kernels = GpuKernels::builtin}).usable());
}

TEST_F(CudaTraining, ANewModelWorksOnceThoseThatFaultedAreGone) {
  Emulator emulator;
  const Problem problem(tiny_cnn(2));
  const auto backend = cuda::make_backend();
  const Device device = backend->discover({}).devices.at(0);
  const auto compile = [&] {
    auto program = backend->compile(problem.graph, device, {});
    program->write_state(problem.state);
    return program;
  };
  emulator.set("FAIL", "cuGraphLaunch:fault");
  expect_error<DeviceError>([&] { gradient_of(*compile(), problem); }, {"ILLEGAL_ADDRESS"});
  emulator.set("FAIL", "");
  expect_matches_reference(*compile(), problem);

  // The sound context is kept, and its kernels are not compiled again.
  emulator.set("FAIL", "cuModuleLoadDataEx");
  expect_matches_reference(*compile(), problem);
}

}  // namespace
}  // namespace convoy::test
