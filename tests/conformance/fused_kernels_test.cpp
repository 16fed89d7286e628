// The CPU backend's own kernels. The plan says which ran, so none can escape being compared.

#include <gmock/gmock.h>

#include "tests/conformance/compare.h"
#include "tests/conformance/targets.h"

namespace convoy::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class FusedKernels : public OnTarget {
 protected:
  static std::string plan_after_comparing(const Problem& problem) {
    const auto program = compile(problem);
    expect_matches_reference(*program, problem);
#if defined(__aarch64__)
    EXPECT_THAT(program->explain(), HasSubstr("threads with NEON"));
#endif
    return program->explain();
  }
};

// A layer between one that wants its input gradient and one that gives it a gradient.
Problem around(const std::vector<Layer>& middle, int channels, std::size_t samples) {
  std::vector<Layer> layers{Conv2D{.filters = channels, .kernel = 1}};
  layers.insert(layers.end(), middle.begin(), middle.end());
  layers.insert(layers.end(), {Flatten{}, Dense{.units = 3}});
  return Problem({"", {9, 8, 2}, layers, samples});
}

TEST_P(FusedKernels, TheNamedCasesReachEveryKindOfStage) {
  std::string plans;
  for (const Case& source : named_cases()) plans += plan_after_comparing(Problem(source));
  for (const char* stage :
       {"fused pooled direct forward, narrow gradient",
        "fused pooled direct forward, sparse gradients",
        "MaxPool2D): fused Winograd forward, sparse gradients", "ReLU): fused Winograd forward",
        "(Conv2D): fused Winograd forward", "fused direct forward, sparse gradients up to",
        "fused direct forward, dense gradients", "vector pooling", "vector ReLU",
        "reference kernel"}) {
    EXPECT_THAT(plans, HasSubstr(stage));
  }
}

TEST_P(FusedKernels, NoFurtherCaseFallsBackOnAReferenceKernel) {
  for (const Case& source : further_cases()) {
    EXPECT_THAT(compile(Problem(source))->explain(), Not(HasSubstr("reference"))) << source.name;
  }
}

TEST_P(FusedKernels, LargeTilesAtManySizesAndWidths) {
  const int sides[] = {8, 7, 11, 16, 12, 19, 28};
  for (int index = 0; index < 14; ++index) {
    const bool normalised = index % 2 == 0;
    const int border = index % 3 == 0 ? 2 : 0;
    std::vector<Layer> layers{
        Conv2D{.filters = index == 13 ? 64 : 24 + index, .kernel = 1, .use_bias = false},
        Conv2D{40 - index, 3, 1, border == 0 ? Padding::same : Padding::valid,
               normalised ? Activation::linear : relu, !normalised}};
    if (normalised) layers.emplace_back(BatchNorm{});
    layers.insert(layers.end(), {Flatten{}, Dense{.units = 3}});
    Case source{"", {sides[index % 7] + border, 8 + 3 * (index % 4 / 3) + border, 2}, layers};
    source.samples = index < 2 ? 29 : 2;
    if (index == 4 || index == 5) source.frozen = {"conv2d_1"};
    if (index == 8 || index == 9) source.frozen = {"conv2d"};
    EXPECT_THAT(plan_after_comparing(Problem(source)),
                HasSubstr(normalised ? "(Conv2D): 4x4 Winograd\n" : "4x4 Winograd gradients"));
  }
}

TEST_P(FusedKernels, LargeTilesAddToASlopeThatAnotherReaderWroteFirst) {
  const Architecture x({10, 10, 1}, {Conv2D{.filters = 32, .kernel = 1}});
  for (const Padding padding : {Padding::valid, Padding::same}) {
    Case source{"", {}, {}, 3};
    source.branched =
        add(x.then({Conv2D{32, 3, 1, padding}}), x.then({AveragePool2D{3, 1, padding}}))
            .then({Flatten{}, Dense{.units = 3}});
    EXPECT_THAT(plan_after_comparing(Problem(source)), HasSubstr("4x4 Winograd gradients"));
  }
}

TEST_P(FusedKernels, TiesAfterBatchNormKeepTheExactForwardPass) {
  const Conv2D conv{.filters = 32, .kernel = 3, .padding = Padding::same, .use_bias = false};
  const Problem problem({"",
                         {12, 12, 1},
                         {conv, conv, BatchNorm{}, MaxPool2D{}, Flatten{}, Dense{.units = 3}},
                         3,
                         Values::blank});
  EXPECT_THAT(plan_after_comparing(problem), HasSubstr("forward, 4x4 Winograd gradients"));
}

TEST_P(FusedKernels, EveryWidthOfRowAndPanel) {
  for (int channels = 1; channels <= 36; ++channels) {
    const Conv2D conv{.filters = 37 - channels, .kernel = 3, .activation = relu};
    EXPECT_THAT(plan_after_comparing(around({conv, MaxPool2D{}}, channels, 1 + channels % 3)),
                HasSubstr("sparse gradients\n"));
  }
}

TEST_P(FusedKernels, TheGradientsDensityChoosesTheWay) {
  for (const float bias : {-0.3F, 3.0F}) {
    Problem problem = around(
        {Conv2D{.filters = 70, .kernel = {3, 2}, .padding = Padding::same, .activation = relu}}, 35,
        9);
    const ParameterSlot& slot = problem.graph.nodes[2].parameters[1];
    std::fill_n(&problem.state.parameters[slot.offset], slot.size(), bias / 4);
    EXPECT_THAT(plan_after_comparing(problem),
                ContainsRegex(bias < 0 ? "conv2d_1 [^\n]*so far [1-9] sparse, 0 dense"
                                       : "conv2d_1 [^\n]*so far 0 sparse, [1-9] dense"));
  }
}

TEST_P(FusedKernels, ALargeDenseLayerIsSplitByChannels) {
  const Problem problem(
      {"", {1100}, {Dense{.units = 1000, .activation = relu}, Dense{.units = 3}}, 2});
  EXPECT_THAT(plan_after_comparing(problem), HasSubstr("one layer at a time"));
}

TEST_P(FusedKernels, DepthwiseStripsAtEveryKernelStrideAndWidth) {
  for (int index = 0; index < 24; ++index) {
    const int kernel = std::array{3, 5, 2}[index % 3];
    const DepthwiseConv2D depthwise{kernel, 1 + index / 3 % 2,
                                    index % 4 == 0 ? Padding::valid : Padding::same};
    const Problem problem(
        {"",
         {6, 5 + index, 2},
         {Conv2D{.filters = 3 + 3 * index, .kernel = 1}, depthwise, Flatten{}, Dense{.units = 3}},
         2});
    EXPECT_THAT(plan_after_comparing(problem), HasSubstr("vector depthwise convolution"));
  }
}

TEST_P(FusedKernels, WinogradOverSeveralBlocksOfChannelsAndPanelsOfFilters) {
  const Problem problem({"",
                         {7, 9, 2},
                         {Conv2D{.filters = 150, .kernel = 1, .use_bias = false},
                          Conv2D{210, 3, 1, Padding::same, Activation::linear, false}, BatchNorm{},
                          Flatten{}, Dense{.units = 3}},
                         2});
  EXPECT_THAT(plan_after_comparing(problem), HasSubstr("(Conv2D): 4x4 Winograd\n"));
}

std::vector<Target> fused_targets() {
  std::vector<Target> targets = chosen_targets();
  std::erase_if(targets, [](const Target& target) {
    return target.device != "cpu" || target.options.threads != 3 ||
           target.options.cpu_kernels != CpuKernels::automatic;
  });
  return targets;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(FusedKernels);
INSTANTIATE_TEST_SUITE_P(Conformance, FusedKernels, testing::ValuesIn(fused_targets()),
                         target_name);

}  // namespace
}  // namespace convoy::test
