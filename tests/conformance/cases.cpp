#include "tests/conformance/cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/registry.h"
#include "engine/network.h"
#include "engine/random.h"
#include "tests/conformance/case_parts.h"

namespace convoy::test {

Case small_cnn(std::size_t samples) {
  Case result = classifier("small CNN", {12, 12, 1},
                           {conv_relu(8, 3), MaxPool2D{}, conv_relu(16, 3), Flatten{},
                            Dense{.units = 64, .activation = relu}});
  result.samples = samples;
  return result;
}

std::vector<Case> named_cases() {
  constexpr Padding same = Padding::same;
  const std::vector<Layer> two_blocks{conv_relu(8, 3), MaxPool2D{}, conv_relu(16, 3), MaxPool2D{}};
  std::vector<Case> cases{
      {"one dense layer, giving logits", {9}, {Dense{.units = 3}}},
      {"no parameters", {2, 2, 1}, {Flatten{}, Softmax{}}},
      {"one class", {4}, {Dense{.units = 1, .activation = softmax}}},
      {"many classes", {6}, {Dense{.units = 300}, Softmax{}}},
      {"logits that come from a ReLU", {6}, {Dense{.units = 4, .activation = relu}}},
      classifier("dense layers", {37},
                 {Dense{.units = 70, .activation = relu}, Dense{.units = 19, .use_bias = false},
                  ReLU{}, ReLU{}}),
      classifier("one pixel", {1, 1, 1}, {conv_relu(1, 3, same), MaxPool2D{.padding = same}}),
      classifier("a kernel as large as the image", {5, 4, 3},
                 {stem(9), Conv2D{.filters = 7, .kernel = {5, 4}}}),
      classifier("a kernel larger than the image", {3, 2, 2}, {stem(8), conv_relu(8, 7, same)}),
      classifier("uneven same padding", {8, 7, 2},
                 {stem(3), Conv2D{.filters = 5, .kernel = {2, 4}, .padding = same},
                  Conv2D{.filters = 16, .kernel = 3, .stride = 2, .padding = same}}),
      classifier(
          "a stride wider than the kernel", {11, 9, 1},
          {stem(16), Conv2D{.filters = 9, .kernel = {1, 2}, .stride = {4, 3}, .use_bias = false}}),
      classifier("wide layers", {8, 8, 3},
                 {conv_relu(32, 3, same), conv_relu(72, 3, same), MaxPool2D{}, conv_relu(40, 3)}),
      classifier("odd outputs of wide layers, with and without ReLU", {9, 7, 2},
                 {stem(20), conv_relu(27, 3, same), Conv2D{.filters = 18, .kernel = 3}}),
      classifier("5x5 kernels", {17, 16, 1},
                 {conv_relu(6, 5, same), MaxPool2D{}, conv_relu(16, 5), MaxPool2D{}}),
      classifier("pooling that drops a row and a column", {9, 7, 3},
                 {conv_relu(11, 3), MaxPool2D{}}),
      classifier("overlapping, padded pooling of negative values", {7, 8, 2},
                 {stem(10), MaxPool2D{.size = 3, .stride = 2, .padding = same}}),
      classifier("pooling before ReLU, then pooling again", {10, 10, 1},
                 {stem(8), MaxPool2D{}, ReLU{}, MaxPool2D{.size = {2, 3}, .stride = 1}}),
      classifier("pooling and ReLU before any weights", {6, 6, 3},
                 {MaxPool2D{}, ReLU{}, conv_relu(4, 2)}),
      classifier("a ReLU that follows no weights", {5, 3, 2}, {stem(3), Flatten{}, ReLU{}}),
      classifier("a blank background", {15, 14, 1}, two_blocks, Values::blank),
      classifier("a blank background under wide layers", {11, 11, 1},
                 {stem(19), conv_relu(24, 3), conv_relu(20, 3), MaxPool2D{}}, Values::blank),
      classifier("ties and zeros", {14, 15, 1}, two_blocks, Values::exact),
      classifier("ties in padded and overlapping windows", {7, 7, 8},
                 {conv_relu(8, 3, same), conv_relu(8, 3, same), MaxPool2D{.padding = same},
                  MaxPool2D{.size = 2, .stride = 1}},
                 Values::exact),
      small_cnn(1),
      small_cnn(101),
      {"enough work for sixteen threads",
       {16, 16, 1},
       {conv_relu(8, 3, same), conv_relu(8, 3, same), MaxPool2D{.size = 8}, Flatten{}},
       35},
      classifier("softmax inside the network", {4, 3, 2},
                 {Conv2D{.filters = 5, .kernel = 2, .activation = softmax}})};
  cases.back().optional = true;
  return cases;
}

Case random_case(std::uint64_t seed) {
  Dice dice(seed);
  const Shape input_shape{dice.between(1, 15), dice.between(1, 15),
                          dice.among({1, 1, 2, 3, 8, 13})};
  Size2D size{static_cast<int>(input_shape[0]), static_cast<int>(input_shape[1])};
  // Picks the padding, and keeps track of the image's size.
  const auto slide = [&](Size2D window, Size2D stride) {
    const bool valid = window.height <= size.height && window.width <= size.width && dice.one_in(2);
    size = {(size.height - (valid ? window.height : 1)) / stride.height + 1,
            (size.width - (valid ? window.width : 1)) / stride.width + 1};
    return valid ? Padding::valid : Padding::same;
  };
  const auto usually = [&](int common, int largest) {
    return dice.one_in(3) ? Size2D{dice.between(1, largest), dice.between(1, largest)} : common;
  };
  const auto activation = [&] { return dice.one_in(4) ? Activation::linear : relu; };

  std::vector<Layer> layers;
  for (int blocks = dice.between(1, 3); blocks > 0; --blocks) {
    Conv2D conv{dice.among({1, 3, 6, 8, 16, 17, 24, 33}), usually(3, 5), usually(1, 3)};
    conv.padding = slide(conv.kernel, conv.stride);
    conv.activation = activation();
    conv.use_bias = !dice.one_in(5);
    layers.emplace_back(conv);
    if (dice.one_in(3)) continue;
    MaxPool2D pool{usually(2, 4)};
    pool.stride = dice.one_in(4) ? Size2D{dice.between(1, 3), dice.between(1, 3)} : pool.size;
    pool.padding = slide(pool.size, pool.stride);
    layers.emplace_back(pool);
  }
  layers.emplace_back(Flatten{});
  if (dice.one_in(2)) layers.emplace_back(Dense{dice.between(1, 70), activation()});
  layers.emplace_back(Dense{dice.between(2, 12), softmax});
  return {fmt::format("random network {}", seed),
          input_shape,
          layers,
          static_cast<std::size_t>(dice.among({1, 2, 5, 16, 35})),
          Values::ordinary,
          false,
          seed};
}

Problem::Problem(const Case& source, const Optimizer& optimizer) {
  const bool exact = source.values == Values::exact;
  engine::BuiltNetwork built = engine::build_network(
      source.branched.value_or(Architecture(source.input_shape, source.layers)),
      {optimizer, exact ? 1 : 1.0F / 255, source.seed, source.loss, source.frozen});
  description = fmt::format("{}, {} samples\n{}", source.name, source.samples,
                            engine::summarize(built.network));
  graph = built.network.graph;
  state = built.initial_state;

  Dice dice(source.seed);
  for (float& weight : state.parameters) {
    if (exact) {
      weight = static_cast<float>(dice.between(-1, 1)) / 4;
    } else if (weight == 0 && source.values == Values::ordinary) {
      weight = static_cast<float>(dice.between(-100, 100)) / 997;
    } else if (weight == 1) {
      weight = static_cast<float>(dice.between(300, 1500)) / 997;  // A gamma, or a variance.
    }
  }
  pixels.resize(source.samples * graph.nodes.front().size());
  for (std::uint8_t& pixel : pixels) {
    const bool lit = source.values != Values::blank || dice.one_in(30);
    pixel = static_cast<std::uint8_t>(lit ? dice.between(0, exact ? 1 : 255) : 0);
  }
  labels.resize(source.samples);
  for (std::int32_t& label : labels) {
    label = dice.between(0, static_cast<int>(graph.nodes.back().size()) - 1);
  }
  if (std::holds_alternative<SparseCategoricalCrossentropy>(source.loss)) return;
  const bool binary = std::holds_alternative<BinaryCrossentropy>(source.loss);
  targets.resize(source.samples * graph.nodes.back().size());
  if (std::holds_alternative<CategoricalCrossentropy>(source.loss)) {
    const int classes = static_cast<int>(graph.nodes.back().size());
    for (std::size_t sample = 0; sample < source.samples; ++sample) {
      targets[sample * classes + labels[sample]] = 0.5F;
      for (int part = 0; part < 2; ++part)
        targets[sample * classes + dice.between(0, classes - 1)] += 0.25F;
    }
    return;
  }
  for (float& target : targets) {
    target =
        static_cast<float>(binary ? dice.among({0, 0, 3, 7, 10, 10}) : dice.between(-30, 30)) / 10;
  }
}

std::vector<std::uint32_t> Problem::order() const {
  return engine::shuffled_order(labels.size(), graph.seed, 0);
}

std::unique_ptr<Program> Problem::compile(const std::string& device,
                                          const BackendOptions& options) const {
  const std::string name = device.substr(0, device.find(':'));
  std::string reason = "no backend has that name";
  for (const auto& backend : backends::all_backends()) {
    if (backend->name() != name && !(name == "gpu" && backend->is_gpu())) continue;
    const Diagnosis found = backend->discover(options);
    for (const Device& candidate : found.devices) {
      if (device != name && device != fmt::format("{}:{}", name, candidate.index)) continue;
      std::unique_ptr<Program> program = backend->compile(graph, candidate, options);
      program->write_state(state);
      return program;
    }
    reason = found.cause ? describe(found) : "no device has that number";
  }
  throw DeviceError(fmt::format("device '{}' cannot be tested: {}", device, reason));
}

}  // namespace convoy::test
