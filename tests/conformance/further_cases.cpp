#include <fmt/format.h>

#include <cmath>

#include "tests/conformance/case_parts.h"

namespace convoy::test {
namespace {

constexpr Padding same_padding = Padding::same;

// With no bias: BatchNorm would cancel it, and leave a gradient of pure rounding error.
Layer unbiased(int filters, int kernel, int stride = 1) {
  return Conv2D{filters, kernel, stride, same_padding, Activation::linear, false};
}

Case branched(std::string name, const Architecture& body, std::size_t samples = 7) {
  Case result{std::move(name), {}, {}, samples};
  result.branched = body.then({Flatten{}, Dense{5, softmax}});
  return result;
}

Case with_loss(std::string name, const Loss& loss, const Layer& last) {
  Case result{std::move(name), {5, 4, 2}, {conv_relu(6, 3), Flatten{}, last}, 37};
  result.loss = loss;
  return result;
}

Case freezing(std::vector<std::string> names, Case source) {
  source.frozen = std::move(names);
  return source;
}

// A different value for each channel.
std::vector<float> ramp(int channels, float first, float last) {
  std::vector<float> values(channels);
  for (int index = 0; index < channels; ++index) {
    values[index] =
        std::lerp(first, last, static_cast<float>(index) / static_cast<float>(channels));
  }
  return values;
}

std::vector<Case> branched_cases() {
  const Architecture image(Shape{6, 5, 3});
  const Architecture x = image.then({conv_relu(9, 3, same_padding)});
  const Architecture sum = image.then({stem(9)});
  const Architecture flat = x.then({Flatten{}});
  const auto gates = [](const Architecture& source, int channels) {
    return source.then(
        {GlobalAveragePool2D{}, Dense{4, Activation::silu}, Dense{channels, sigmoid}});
  };
  const Architecture wide = image.then({stem(37)});
  const Architecture padded = x.then({ZeroPadding2D{}});
  Case ready_made{"the residual network", {}, {}, 3};
  ready_made.branched = named_network("resnet", {7, 6, 2}, 4);
  return {branched("a shortcut from the input",
                   add(image, image.then({conv_relu(3, 3, same_padding)}))),
          branched("a value added to itself", add(x, x)),
          branched("three readers of one value",
                   add(add(x.then({stem(9)}), x), x.then({Tanh{}})).then({ReLU{}, MaxPool2D{}})),
          branched("a sum that is read before and after its ReLU", add(sum.then({ReLU{}}), sum)),
          branched("a ReLU that is read before and after pooling",
                   add(x.then({MaxPool2D{}}), x.then({AveragePool2D{}}))),
          freezing({"conv2d_1", "batch_normalization"},
                   branched("a gradient for the shortcut alone",
                            add(x, image.then({unbiased(9, 3), BatchNorm{}})).then({LeakyReLU{}}))),
          branched("branches of a flattened image", add(flat.then({Dense{270, relu}}), flat)),
          freezing({"conv2d"}, branched("a branch that needs no gradient", add(x, sum))),
          freezing({"conv2d_1"}, branched("a second branch that needs none", add(x, sum))),
          branched("squeeze and excite", multiply(wide, gates(wide, 37))),
          branched("factors before their image, which needs no gradient",
                   multiply(gates(image, 3), image)),
          branched("factors that are a 1x1 image",
                   multiply(wide, wide.then({AveragePool2D{{6, 5}}, stem(37), HardSigmoid{}}))),
          branched("factors and an image that were reshaped",
                   multiply(x.then({Reshape{{5, 9, 6}}}),
                            gates(wide, 6).then({Reshape{{1, 1, 6}}, stem(6)}))),
          branched("a sum of reshaped values",
                   add(x.then({Reshape{{5, 9, 6}}}), sum.then({Reshape{{5, 9, 6}}}))),
          branched("padding that only one of its readers takes over",
                   add(padded.then({Conv2D{9, 3}}), padded.then({AveragePool2D{3, 1}}))),
          branched("products of one shape", multiply(multiply(x, x), sum)),
          small_residual(1),
          small_residual(37),
          ready_made};
}

}  // namespace

Case small_residual(std::size_t samples) {
  const Architecture x({8, 7, 2},
                       {RandomShift{1}, RandomFlip{}, unbiased(8, 3), BatchNorm{0.9}, ReLU{}});
  const Architecture block = x.then(
      {unbiased(16, 3, 2), BatchNorm{}, ReLU{}, Dropout{0.25}, unbiased(16, 3), BatchNorm{}});
  return freezing(
      {"shortcut"},
      branched(
          "small residual network",
          add(block, x.then({Conv2D{.filters = 16, .kernel = 1, .stride = 2, .name = "shortcut"}}))
              .then({ReLU{}}),
          samples));
}

std::vector<Case> further_cases() {
  const std::vector<Layer> normalised{conv_relu(8, 3), MaxPool2D{}, stem(11),
                                      BatchNorm{},     ReLU{},      conv_relu(8, 3, same_padding),
                                      MaxPool2D{}};
  const Layer widen = Rescaling{{8}};  // To reach every piece of a piecewise activation.
  std::vector<Case> cases{
      classifier("ReLU6, hard sigmoid and hard swish", {6, 6, 2},
                 {stem(7), widen, HardSwish{}, Conv2D{9, 3, 1, same_padding, Activation::relu6},
                  MaxPool2D{}, stem(19), widen, HardSigmoid{}, Flatten{},
                  Dense{9, Activation::hard_swish}}),
      classifier("ReLU6 fused with each kind of layer", {6, 6, 2},
                 {Rescaling{{40}, {-20}}, Conv2D{9, 1, 1, same_padding, Activation::relu6},
                  Rescaling{{4}, {-8}}, DepthwiseConv2D{3, 1, same_padding, 1, Activation::relu6},
                  Conv2D{.filters = 5, .kernel = 1, .use_bias = false}, BatchNorm{}, ReLU6{},
                  stem(6), widen, MaxPool2D{2, 1}, ReLU6{}}),
      classifier("rescaling before the random layers, and between trained ones", {11, 10, 3},
                 {Rescaling{{4, 2, -3}, {-2, -1, 1}}, RandomShift{1, Fill::zeros}, RandomFlip{},
                  conv_relu(19, 3), MaxPool2D{}, Rescaling{ramp(19, 0.5, 2), {0.25}}}),
      classifier("rescaling of many features", {2500},
                 {Rescaling{ramp(2500, 1, 3), ramp(2500, -0.5, -1.5)}, Dense{9, relu},
                  Rescaling{{0.5}, ramp(9, -1, 1)}}),
      classifier("padding as in PyTorch", {12, 12, 3},
                 {ZeroPadding2D{3}, Conv2D{8, 7, 2, Padding::valid, Activation::linear, false},
                  BatchNorm{}, ReLU{}, ZeroPadding2D{}, MaxPool2D{3, 2}, ZeroPadding2D{2},
                  DepthwiseConv2D{5, 2}}),
      classifier("padding that no layer can take over", {4, 3, 2},
                 {ZeroPadding2D{{0, 2, 1, 0}}, stem(5), ZeroPadding2D{{2, 1, 0, 3}},
                  MaxPool2D{3, 2}, ZeroPadding2D{{1, 0}}, AveragePool2D{2, 1}}),
      classifier("every activation", {6, 5, 2},
                 {Conv2D{7, 3, 1, same_padding, leaky_relu}, MaxPool2D{},
                  Conv2D{9, 2, 1, same_padding, Activation::tanh}, LeakyReLU{1.5}, Flatten{},
                  Dense{19, sigmoid}, Tanh{}, Sigmoid{}}),
      classifier(
          "a leaky ReLU fused with each kind of layer", {8, 8, 2},
          {Conv2D{24, 1, 1, same_padding, leaky_relu}, Conv2D{24, 3, 1, same_padding, leaky_relu},
           DepthwiseConv2D{3, 1, same_padding, 1, leaky_relu}, BatchNorm{}, LeakyReLU{0.1},
           MaxPool2D{2, 1}, LeakyReLU{0}, stem(5), MaxPool2D{3, 2}, LeakyReLU{}, Flatten{},
           Dense{9, leaky_relu}}),
      classifier("SiLU, which no pooling may go before", {6, 6, 2},
                 {Conv2D{7, 3, 1, same_padding, Activation::silu}, MaxPool2D{}, SiLU{},
                  unbiased(9, 2), BatchNorm{}, SiLU{}, Flatten{}, Dense{19, Activation::silu}}),
      classifier("a leaky ReLU at zero", {9, 8, 1}, {stem(4), LeakyReLU{0.25}}, Values::blank),
      classifier("average pooling", {9, 8, 2},
                 {stem(11), AveragePool2D{3, 2, same_padding}, ReLU{}, AveragePool2D{{2, 3}, 1}}),
      classifier("global average pooling", {5, 7, 2}, {conv_relu(19, 3), GlobalAveragePool2D{}}),
      classifier("depthwise convolutions", {9, 8, 3},
                 {DepthwiseConv2D{3, 1, same_padding, 3, relu}, stem(17),
                  DepthwiseConv2D{{2, 3}, 2, same_padding, 1, Activation::linear, false},
                  DepthwiseConv2D{2, 1, Padding::valid, 2, relu}, MaxPool2D{}}),
      classifier("BatchNorm of the input, of images and of vectors", {6, 6, 3},
                 {BatchNorm{0.5, 1e-5}, conv_relu(13, 3), BatchNorm{}, Tanh{}, MaxPool2D{},
                  Flatten{}, Dense{21, Activation::linear, false}, BatchNorm{}, ReLU{}}),
      classifier("BatchNorm, ReLU and pooling", {8, 9, 1},
                 {unbiased(20, 3), BatchNorm{}, ReLU{}, unbiased(24, 3), BatchNorm{}, ReLU{},
                  MaxPool2D{}}),
      classifier("dropout", {5, 5, 1},
                 {Dropout{0.1}, conv_relu(7, 3), Dropout{0.5}, Dropout{0}, Flatten{},
                  Dense{33, relu}, Dropout{0.8}}),
      classifier("dropout of whole samples", {5, 5, 1},
                 {stem(7), Dropout{.rate = 0.4, .whole_samples = true}, stem(3)}),
      classifier("a Reshape before each kind of layer", {96},
                 {Reshape{{6, 8, 2}},  Conv2D{4, 3, 1, same_padding},
                  Reshape{{8, -1, 3}}, Tanh{},
                  Reshape{{4, 8, 6}},  BatchNorm{},
                  Reshape{{8, 6, 4}},  MaxPool2D{2, 1},
                  Reshape{{4, 5, 7}},  DepthwiseConv2D{2},
                  Reshape{{14, 6}},    SiLU{},
                  Reshape{{6, 7, 2}},  Rescaling{{2, 3}},
                  Reshape{{2, 6, 7}},  ZeroPadding2D{},
                  Reshape{{7, 8, 4}},  AveragePool2D{},
                  Reshape{{2, 4, 6}},  GlobalAveragePool2D{},
                  Reshape{{-1}}}),
      classifier("shifts as large as the image", {4, 5, 3}, {RandomShift{{4, 5}}, conv_relu(4, 3)}),
      classifier("a flip, then a shift that brings in zeros", {7, 6, 1},
                 {RandomFlip{true, false}, RandomShift{{1, 3}, Fill::zeros},
                  RandomFlip{false, true}, conv_relu(4, 3)}),
      freezing({"conv2d", "conv2d_1"}, classifier("frozen first layers", {10, 10, 1}, normalised)),
      freezing({"batch_normalization", "conv2d_2", "dense"},
               classifier("frozen later layers", {10, 10, 1}, normalised)),
      freezing({"depthwise_conv2d"},
               classifier("a frozen depthwise layer", {5, 5, 1}, {stem(4), DepthwiseConv2D{3}})),
      freezing({"dense"}, classifier("everything frozen", {6}, {})),
      with_loss("label smoothing", SparseCategoricalCrossentropy{0.2}, Dense{41, softmax}),
      with_loss("class weights", SparseCategoricalCrossentropy{0.1, {0.5, 0, 3}}, Dense{3}),
      with_loss("rows of probabilities", CategoricalCrossentropy{}, Dense{41, softmax}),
      with_loss("smoothed and weighted rows", CategoricalCrossentropy{0.1, {0.5, 0, 3}}, Dense{3}),
      with_loss("many binary outputs", BinaryCrossentropy{0.1}, Dense{37, sigmoid}),
      with_loss("one weighted binary output", BinaryCrossentropy{0, {0.3, 2}}, Dense{1}),
      with_loss("regression", MeanSquaredError{}, Dense{35}),
      with_loss("regression through a sigmoid", MeanSquaredError{}, Dense{1, sigmoid})};
  for (const Case& next : branched_cases()) cases.push_back(next);
  for (Case& next : cases) next.optional = true;
  return cases;
}

Case random_padded_case(std::uint64_t seed) {
  Dice dice(seed);
  const int widths[] = {dice.among({1, 3, 8, 32}), dice.among({2, 16, 33})};
  const int side = dice.between(2, 5);
  const Size2D window = dice.one_in(2) ? 3 : Size2D{side, dice.between(2, 5)};
  const Size2D stride = dice.one_in(2) ? 1 : Size2D{dice.between(1, 3), dice.between(1, 3)};
  const Padding own = dice.one_in(6) ? same_padding : Padding::valid;
  const auto rows = [&] { return dice.between(0, window.height - 1); };
  const auto columns = [&] { return dice.between(0, window.width - 1); };
  std::vector<Layer> layers{conv_relu(widths[0], 1),
                            ZeroPadding2D{{rows(), rows(), columns(), columns()}}};
  const std::vector<Layer> readers{
      Conv2D{widths[1], window, stride, own}, Conv2D{widths[1], window, stride, own, relu},
      DepthwiseConv2D{window, stride, own}, MaxPool2D{window, stride, own}};
  layers.push_back(readers[dice.among({0, 0, 1, 1, 2, 3})]);
  if (dice.one_in(3))
    layers.emplace_back(
        MaxPool2D{2, 2, stride.height * stride.width == 1 ? Padding::valid : same_padding});
  Case result = classifier(fmt::format("random padding {}", seed),
                           {dice.between(6, 10), dice.between(6, 10), 2}, layers);
  result.samples = 2;
  result.seed = seed;
  result.optional = true;
  return result;
}

Case random_further_case(std::uint64_t seed) {
  Dice dice(seed);
  int channels = dice.among({1, 3, 8, 17});
  Architecture x({dice.between(3, 9), dice.between(3, 9), dice.among({1, 3})},
                 {RandomShift{dice.between(0, 2)}, conv_relu(channels, 3, same_padding)});
  const auto window = [&] { return Size2D{dice.between(1, 4), dice.between(1, 4)}; };
  for (int blocks = dice.between(1, 3); blocks > 0; --blocks) {
    const int filters = dice.among({2, 8, 16, 19});
    const int stride = dice.among({1, 1, 2});
    Architecture block = x.then({unbiased(filters, dice.among({1, 3, 3}), stride)});
    if (!dice.one_in(3)) block = block.then({BatchNorm{}});
    const std::vector<Layer> activations{ReLU{}, ReLU{}, LeakyReLU{}, Tanh{}, Sigmoid{}};
    block = block.then({activations[dice.between(0, 4)]});
    if (dice.one_in(3)) block = block.then({DepthwiseConv2D{window(), 1, same_padding}});
    if (dice.one_in(3)) block = block.then({AveragePool2D{window(), 1, same_padding}});
    if (dice.one_in(3)) block = block.then({Dropout{0.3}});
    if (filters != channels || stride != 1) x = x.then({unbiased(filters, 1, stride)});
    // A bias that reached a BatchNorm through linear layers alone would be cancelled too.
    x = (dice.one_in(2) ? add(x, block) : add(block, x)).then({activations[dice.between(1, 3)]});
    channels = filters;
  }
  Case result = branched(fmt::format("random branched network {}", seed),
                         dice.one_in(2) ? x : x.then({GlobalAveragePool2D{}}),
                         static_cast<std::size_t>(dice.among({4, 9, 35})));
  result.seed = seed;
  result.optional = true;
  return result;
}

}  // namespace convoy::test
