#include "engine/network.h"

#include <convoy/networks.h>

#include <cmath>
#include <limits>
#include <random>

#include "engine/operations.h"
#include "tests/support/expect_error.h"

namespace convoy::engine {
namespace {

using test::expect_error;

BuiltNetwork build(const Shape& input, const std::vector<Layer>& layers, std::uint64_t seed = 0) {
  return build_network(Architecture(input, layers), {.seed = seed});
}

TEST(Network, TheReferenceNetworkHasKerasNamesAndSizes) {
  const Network network = build({28, 28, 1}, reference_network()).network;
  std::vector<std::string> slots;
  for (const Node& node : network.graph.nodes) {
    for (const ParameterSlot& slot : node.parameters) {
      slots.push_back(slot.name + " " + to_string(slot.shape));
    }
  }
  EXPECT_THAT(slots, testing::ElementsAre("conv2d.kernel 3x3x1x32", "conv2d.bias 32",
                                          "conv2d_1.kernel 3x3x32x64", "conv2d_1.bias 64",
                                          "conv2d_2.kernel 3x3x64x64", "conv2d_2.bias 64",
                                          "dense.kernel 576x64", "dense.bias 64",
                                          "dense_1.kernel 64x10", "dense_1.bias 10"));
  EXPECT_THAT(summarize(network),
              testing::ContainsRegex("max_pooling2d_1 +MaxPool2D +5x5x64 +0\n"));
  EXPECT_THAT(summarize(network), testing::ContainsRegex("Total +93,322\n"));
}

TEST(Network, BatchNormsStatisticsAreNotTrainable) {
  const Architecture architecture({4}, {BatchNorm{}, Dense{.units = 2}});
  EXPECT_THAT(summarize(lay_out_network(architecture, {})),
              testing::ContainsRegex("Total +26\nTrainable +18\n"));
}

TEST(Network, DefaultNamesStepAroundChosenOnes) {
  const Network network =
      build({3}, {Dense{.units = 2}, Dense{.units = 2}, Dense{.units = 2, .name = "dense"}})
          .network;
  EXPECT_EQ(network.layers[0].name, "dense_1");
  EXPECT_EQ(network.layers[1].name, "dense_2");
  EXPECT_EQ(network.layers[2].name, "dense");
}

TEST(Network, KernelsAreGlorotUniformAndBiasesZero) {
  const std::vector<Layer> layers{Conv2D{.filters = 64, .kernel = 3}, Flatten{}};
  const std::vector<float> values = build({3, 3, 32}, layers, 5).initial_state.parameters;
  const double bound = std::sqrt(6.0 / (9 * 32 + 9 * 64));
  const auto kernel = std::span(values).first(values.size() - 64);
  double sum = 0;
  double squares = 0;
  for (const float value : kernel) {
    ASSERT_LE(std::abs(value), bound + 1e-8);
    sum += value / bound;
    squares += std::pow(value / bound, 2);
  }
  EXPECT_NEAR(sum / static_cast<double>(kernel.size()), 0, 0.015);
  EXPECT_NEAR(squares / static_cast<double>(kernel.size()), 1.0 / 3, 0.01);
  EXPECT_THAT(std::vector(values.end() - 64, values.end()), testing::Each(0.0F));
  EXPECT_TRUE(values == build({3, 3, 32}, layers, 5).initial_state.parameters);
  EXPECT_FALSE(values == build({3, 3, 32}, layers, 6).initial_state.parameters);
}

void expect_keras_geometry(const engine::WindowAxis& axis, Padding padding) {
  if (padding == Padding::valid) {
    EXPECT_EQ(axis.pad_before + axis.pad_after(), 0);
    EXPECT_GT(axis.origin(axis.output) + axis.window, axis.input) << "another window would fit";
  } else {
    EXPECT_EQ(axis.output, std::ceil(1.0 * axis.input / axis.stride));
    EXPECT_THAT(axis.pad_after() - axis.pad_before, testing::AnyOf(0, 1));
  }
}

TEST(Network, RandomWindowsFitAsInKerasOrAreRefused) {
  std::mt19937 bits(1);
  const auto up_to = [&](unsigned most) { return static_cast<int>(1 + bits() % most); };
  for (int trial = 0; trial < 500; ++trial) {
    const Shape input{up_to(12), up_to(12), 1};
    const Conv2D conv{
        1, {up_to(7), up_to(7)}, {up_to(4), up_to(4)}, trial % 2 ? Padding::same : Padding::valid};
    if (conv.padding == Padding::valid &&
        (conv.kernel.height > input[0] || conv.kernel.width > input[1])) {
      expect_error<InvalidArgument>([&] { build(input, {conv, Flatten{}}); }, {"does not fit"});
      continue;
    }
    const Graph graph = build(input, {conv, Flatten{}}).network.graph;
    const engine::Window window =
        engine::TypedGraph(graph, "the test").nodes[1].as<engine::op::Linear>()->window;
    expect_keras_geometry(window.rows, conv.padding);
    expect_keras_geometry(window.columns, conv.padding);
  }
}

TEST(Network, MistakesNameTheLayerTheCauseAndTheWayOut) {
  constexpr int huge = std::numeric_limits<int>::max();
  struct Mistake {
    Shape input;
    std::vector<Layer> layers;
    std::string message;
  };
  const Shape image{8, 8, 1};
  const std::vector<Mistake> mistakes{
      {{16, 16, 1},
       reference_network(),
       "Conv2D 'conv2d_2': a 3x3 kernel does not fit its 2x2x64 input (from 'max_pooling2d_1'); "
       "use padding \"same\" or remove a pooling layer"},
      {{28, 28}, reference_network(), "give a grey image a last axis of 1"},
      {{28, 0, 1}, reference_network(), "the input shape is 28x0x1"},
      {{-1, 28, 28, 1}, reference_network(), "one sample's sizes"},
      {{1LL << 40, 1LL << 40, 1}, reference_network(), "under 2^31"},
      {{}, reference_network(), "the input shape is scalar"},
      {image, {}, "no layers"},
      {image, {Conv2D{.kernel = 3}}, "Conv2D 'conv2d': filters is 0"},
      {image, {Conv2D{.filters = 1}}, "the kernel's size is 0"},
      {image, {Conv2D{.filters = 1, .kernel = 1, .stride = {1, -2}}}, "stride is -2"},
      {image, {MaxPool2D{.size = 9, .name = "squeeze"}}, "MaxPool2D 'squeeze': a 9x9 window"},
      {image, {MaxPool2D{.size = huge, .padding = Padding::same}}, "far larger than"},
      {image, {Conv2D{.filters = 1, .kernel = 3, .stride = huge}}, "stride is far larger than"},
      {image, {DepthwiseConv2D{.kernel = 3, .stride = {1, 1 << 30}}}, "stride is far larger than"},
      {image, {AveragePool2D{.stride = {1 << 20, 1}}}, "stride is far larger than"},
      {{1, huge, 1}, {MaxPool2D{.padding = Padding::same}}, "is padded to 2^31 values"},
      {{2, 2, 4000},
       {MaxPool2D{.size = 1000, .padding = Padding::same}},
       "is padded to 2^31 values"},
      {image, {Flatten{}, MaxPool2D{}}, "put it before any Flatten"},
      {image, {Dense{.units = 3}}, "its 8x8x1 input (the model's input) is not a vector"},
      {image, {Flatten{}, Dense{}}, "units is 0"},
      {image, {Flatten{}, Dense{.units = huge}}, "2^31 parameters"},
      {image, {Conv2D{.filters = huge, .kernel = 1}}, "2^31 values"},
      {image, {Conv2D{.filters = 2, .kernel = 1}}, "the last layer gives 8x8x2"},
      {image,
       {Flatten{.name = "a"}, ReLU{.name = "a"}},
       "ReLU 'a': an earlier layer has that name"}};
  for (const Mistake& mistake : mistakes) {
    expect_error<InvalidArgument>([&] { build(mistake.input, mistake.layers); }, {mistake.message});
  }
}

TEST(Network, OptimizerSettingsAreChecked) {
  const auto refused = [](const Adam& adam, const std::string& message) {
    expect_error<InvalidArgument>([&] { return Optimizer(adam); }, {message});
  };
  refused({.learning_rate = -1}, "learning rate is -1");
  refused({.learning_rate = std::nan("")}, "learning rate is nan");
  refused({.beta_1 = 1}, "beta_1 is 1");
  refused({.beta_2 = -0.5}, "beta_2 is -0.5");
  refused({.epsilon = 0}, "epsilon is 0");
}

}  // namespace
}  // namespace convoy::engine
