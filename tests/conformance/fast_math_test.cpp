// `fast_math` on the CPU, where it means bfloat16 products.

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "backends/cpu/layerwise/gemm.h"
#include "tests/conformance/compare.h"
#include "tests/conformance/targets.h"

namespace convoy::test {
namespace {

// bfloat16 has eight significant bits, so rounding changes a value by at most this share.
constexpr double bfloat16_roundoff = 0x1p-8;

class FastMath : public OnTarget {
 protected:
  void SetUp() override {
    if (cpu::layerwise::bfloat16_gemm() == nullptr)
      GTEST_SKIP() << "needs a processor with bfloat16";
  }
};

// Whole numbers up to 256 are exact in bfloat16, so any difference is a fault and not rounding.
TEST_P(FastMath, EveryShapeAndLayoutOfGemmIsExactOnSmallWholeNumbers) {
  const cpu::layerwise::GemmKernels& kernels = *cpu::layerwise::bfloat16_gemm();
  std::minstd_rand draw(1);
  const auto numbers = [&](std::size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(draw() % 15) - 7;
    return values;
  };
  for (unsigned round = 0; round < 96; ++round) {
    const std::size_t rows = 1 + draw() % 70;
    const std::size_t depth = 1 + draw() % (round % 12 < 2 ? 1300 : 70);
    const std::size_t columns = 1 + draw() % (round % 12 == 2 ? 600 : 70);
    const std::vector<float> left = numbers(rows * depth), right = numbers(depth * columns);
    const std::vector<float> bias = numbers(columns), addend = numbers(rows * columns);
    std::vector<float> result(rows * columns);
    using cpu::layerwise::Matrix;
    cpu::layerwise::Gemm gemm{
        rows,
        depth,
        columns,
        draw() % 2 == 0 ? Matrix{left.data(), depth} : Matrix{left.data(), 1, rows},
        draw() % 2 == 0 ? Matrix{right.data(), columns} : Matrix{right.data(), 1, depth},
        nullptr,
        result.data(),
        columns,
        bias.data(),
        addend.data(),
        draw() % 2 == 0};
    cpu::Buffer<float> packed(kernels.packed_size(depth, columns)), room;
    if (round % 2 == 0) {
      for (const std::size_t part : {0, 1})
        kernels.pack(gemm.right, depth, columns, nullptr, {part, 2}, packed.data());
      gemm.packed_right = packed.data();
    }
    cpu::layerwise::Upcoming upcoming;
    for (gemm.part = {0, 3}; gemm.part.index < 3; ++gemm.part.index)
      kernels.multiply(gemm, room, upcoming);

    for (std::size_t place = 0; place < result.size(); ++place) {
      float sum = bias[place % columns] + addend[place];
      for (std::size_t k = 0; k < depth; ++k)
        sum += *gemm.left.from(place / columns, k).values *
               *gemm.right.from(k, place % columns).values;
      ASSERT_EQ(result[place], gemm.relu ? std::max(sum, 0.0F) : sum) << "round " << round;
    }
  }
}

TEST_P(FastMath, EveryWindowIsExactOnSmallDyadicNumbers) {
  std::minstd_rand draw(2);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(draw() % most); };
  for (int round = 0; round < 60; ++round) {
    const Conv2D conv{up_to(70),
                      {up_to(5), up_to(5)},
                      {up_to(3), up_to(3)},
                      round % 2 == 0 ? Padding::same : Padding::valid,
                      relu};
    const Problem problem({"",
                           {4 + up_to(9), 4 + up_to(20), up_to(15)},
                           {conv, Flatten{}},
                           static_cast<std::size_t>(up_to(4)),
                           Values::exact});
    EXPECT_EQ(
        answers_of(*problem.compile("cpu", {.threads = 3, .fast_math = true}), problem).logits,
        answers_of(*problem.compile("reference"), problem).logits)
        << problem.description;
  }
}

// The activations are smooth, since a ReLU that rounding flips is an error of any size.
TEST_P(FastMath, ANetworkStaysWithinWhatRoundingEachFactorExplains) {
  const Problem problem(
      {"",
       {11, 10, 3},
       {Conv2D{24, 3, 2, Padding::same, Activation::linear, false}, BatchNorm{}, SiLU{},
        Conv2D{40, 1, 1, Padding::valid, Activation::tanh}, Flatten{}, Dense{.units = 5}},
       9});
  const auto program = problem.compile("cpu", {.threads = 3, .fast_math = true});
  EXPECT_THAT(program->explain(), testing::HasSubstr("bfloat16 direct convolution"));
  const Answers actual = answers_of(*program, problem);
  const Answers expected = answers_of(*problem.compile("reference"), problem);
  // Each GEMM rounds two factors, and the errors are independent. An output comes through three
  // GEMMs, and a gradient through six.
  const double logits_error = relative_error(actual.logits, expected.logits);
  EXPECT_LE(logits_error, std::sqrt(2 * 3) * bfloat16_roundoff);
  EXPECT_GT(logits_error, rounding_tolerance);
  expect_slots_near(problem.graph, actual.gradient.values, expected.gradient.values,
                    std::sqrt(2 * 6) * bfloat16_roundoff);
}

TEST_P(FastMath, EveryWindowsGradientsStayWithinWhatRoundingExplains) {
  std::minstd_rand draw(3);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(draw() % most); };
  for (int round = 0; round < 24; ++round) {
    const bool is_3x3 = round % 3 == 0;
    std::vector<Layer> layers{
        Conv2D{12 + up_to(40), 1, 1, Padding::valid, Activation::linear, false}, BatchNorm{}};
    if (round % 4 == 1)
      layers.emplace_back(ZeroPadding2D{{up_to(3) - 1, up_to(3) - 1, up_to(3) - 1, up_to(3) - 1}});
    layers.emplace_back(Conv2D{12 + up_to(40),
                               {is_3x3 ? 3 : up_to(4), is_3x3 ? 3 : up_to(4)},
                               round % 8 == 7 ? 2 : 1,
                               round % 2 == 0 ? Padding::same : Padding::valid,
                               Activation::tanh});
    // Batch statistics here, too, since they change how the gradient is read.
    if (round % 5 < 2) layers.emplace_back(BatchNorm{});
    layers.insert(layers.end(), {Flatten{}, Dense{.units = 5}});
    Case source{
        "", {3 + up_to(12), 3 + up_to(12), 4}, layers, static_cast<std::size_t>(1 + up_to(12))};
    if (round % 7 == 2) source.frozen = {"conv2d_1"};
    const Problem problem(source);
    SCOPED_TRACE(problem.description);
    const auto program = problem.compile("cpu", {.threads = up_to(3), .fast_math = true});
    expect_slots_near(problem.graph, answers_of(*program, problem).gradient.values,
                      answers_of(*problem.compile("reference"), problem).gradient.values,
                      std::sqrt(2 * 6) * bfloat16_roundoff);
  }
}

std::vector<Target> fast_math_targets() {
  std::vector<Target> targets = chosen_targets();
  std::erase_if(targets, [](const Target& target) {
    return target.device != "cpu" || target.options.threads != 1 ||
           target.options.cpu_kernels != CpuKernels::automatic;
  });
  return targets;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(FastMath);
INSTANTIATE_TEST_SUITE_P(Conformance, FastMath, testing::ValuesIn(fast_math_targets()),
                         target_name);

}  // namespace
}  // namespace convoy::test
