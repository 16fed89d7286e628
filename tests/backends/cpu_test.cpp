#include <cmath>
#include <limits>

#include "backends/cpu/thread_pool.h"
#include "tests/conformance/compare.h"
#include "tests/support/cpu_kernels.h"
#include "tests/support/expect_error.h"

namespace convoy::test {
namespace {

TEST(ThreadPool, RunsEachPartOnceAndSurvivesAFailure) {
  cpu::ThreadPool pool;
  for (std::size_t round = 0; round < 500; ++round) {
    std::vector<int> runs(1 + round % 7);
    pool.run(runs.size(),
             [&](cpu::Part part) { runs.at(part.index) += static_cast<int>(part.count); });
    ASSERT_THAT(runs, testing::Each(runs.size()));
    if (round % 100 != 0) continue;
    const auto fail = [](cpu::Part part) {
      if (part.index == 2) throw DeviceError("part 2");
    };
    expect_error<DeviceError>([&] { pool.run(4, fail); }, {"part 2"});
    std::this_thread::sleep_for(std::chrono::milliseconds(3));  // So that the workers sleep.
  }
}

TEST(Cpu, ALayerWithOnlyAReferenceKernelStillRuns) {
  const Problem problem({"", {6}, {Dense{.units = 5, .activation = softmax}, Dense{.units = 3}}});
  const auto program = problem.compile("cpu");
  EXPECT_THAT(program->explain(), testing::HasSubstr("dense (Softmax): reference kernel"));
  expect_matches_reference(*program, problem);
}

TEST(Cpu, EachChunkKeepsItsOwnMarksWhileItWaitsForTheBatch) {
  const Conv2D conv{.filters = 9, .kernel = 3, .padding = Padding::same, .activation = relu};
  const Problem problem({"",
                         {8, 8, 1},
                         {conv, MaxPool2D{}, conv, MaxPool2D{}, Dropout{0.2}, MaxPool2D{2, 1},
                          BatchNorm{}, Flatten{}, Dense{.units = 3}},
                         70});
  for (const CpuKernels kernels : all_cpu_kernels()) {
    expect_matches_reference(*problem.compile("cpu", {.cpu_kernels = kernels}), problem);
  }
}

TEST(Cpu, AMeanFarFromZeroCostsTheVarianceNothing) {
  Problem problem({"", {20, 21, 3}, {BatchNorm{.momentum = 0}, Flatten{}, Dense{.units = 2}}, 5});
  problem.graph.input_scale = 1;
  std::vector<float> inputs(problem.pixels.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    inputs[index] = index % 2 == 0 ? 1e5F - 0.5F : 1e5F + 0.5F;
  }
  const auto program = problem.compile("cpu", {.threads = 2});
  program->train(*program->bind({5, {}, inputs, problem.labels}),
                 {problem.order(), 5, 0, std::vector{0.0F}});
  const std::vector<float> parameters = program->read_state().parameters;
  const ParameterSlot& variance = problem.graph.nodes[1].parameters[3];
  EXPECT_THAT(std::span(parameters).subspan(variance.offset, 3),
              testing::Each(testing::FloatNear(0.25F, 2e-5F)));
}

TEST(Cpu, InferenceFoldsBatchNormAndFollowsEveryChangeOfWeights) {
  const auto program = Problem(small_residual(1)).compile("cpu");
  EXPECT_THAT(program->explain(),
              testing::HasSubstr("conv2d with batch_normalization (Conv2D + ReLU)"));
  for (const std::uint64_t seed : {1, 2}) {
    Case source = small_residual(5);
    source.seed = seed;
    Problem problem(source);
    problem.graph.seed = Problem(small_residual(1)).graph.seed;
    program->write_state(problem.state);
    expect_matches_reference(*program, problem);
    program->train(*program->bind(problem.data()), {problem.order(), 5, 0, std::vector{0.01F}});
    problem.state = program->read_state();
    expect_matches_reference(*program, problem);
  }
}

TEST(Cpu, SigmoidKeepsItsDigitsInBothTails) {
  std::vector<float> inputs(1600), outputs(inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index)
    inputs[index] = static_cast<float>(index) / 10 - 80;
  Case source{"", {static_cast<int>(inputs.size())}, {Sigmoid{}}};
  source.loss = MeanSquaredError{};
  Problem problem(source);
  problem.graph.input_scale = 1;
  const auto program = problem.compile("cpu");
  program->predict(*program->bind({1, {}, inputs}), outputs);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    EXPECT_FLOAT_EQ(outputs[index], static_cast<float>(1 / (1 + std::exp(-double{inputs[index]}))))
        << inputs[index];
  }
}

TEST(Cpu, SigmoidAndTanhSaturateAndKeepANan) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::vector<float> inputs{-infinity, -1e30F, -20, -1e-6F, 0, 0.3F, 90, infinity, NAN};
  for (const bool is_tanh : {false, true}) {
    Case source{"", {9}, {is_tanh ? Layer(Tanh{}) : Layer(Sigmoid{})}};
    source.loss = MeanSquaredError{};
    Problem problem(source);
    problem.graph.input_scale = 1;
    const auto program = problem.compile("cpu");
    std::vector<float> outputs(inputs.size());
    program->predict(*program->bind({1, {}, inputs}), outputs);
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const float input = inputs[index];
      EXPECT_THAT(outputs[index], testing::NanSensitiveFloatEq(
                                      is_tanh ? std::tanh(input) : 1 / (1 + std::exp(-input))));
    }
  }
}

}  // namespace
}  // namespace convoy::test
