#include <convoy/networks.h>

#include <cmath>
#include <random>

#include "engine/network.h"
#include "engine/support/unicode.h"
#include "tests/support/expect_error.h"

namespace convoy::engine {
namespace {

using test::expect_error;

// No field has its default.
Architecture with_every_layer() {
  const Architecture x({9, 8, 2},
                       {RandomShift{{1, 2}, Fill::zeros}, RandomFlip{false, false},
                        Conv2D{4, {3, 2}, {2, 1}, Padding::same, leaky_relu, false, "é \"a\""}});
  const Architecture branch =
      x.then({DepthwiseConv2D{2, 1, Padding::same, 1, Activation::tanh, false},
              BatchNorm{0.123456789012345, 1e-5}, LeakyReLU{0.1}});
  return add(x, branch, "sum")
      .then({ZeroPadding2D{{0, 2, 3, 4}},
             Rescaling{{1.0F / 255}, {-0.0F, 1e-7F, 3e20F, -2}},
             ReLU6{},
             HardSigmoid{},
             HardSwish{},
             MaxPool2D{3, 1, Padding::same},
             AveragePool2D{3, {1, 2}, Padding::same},
             DepthwiseConv2D{1, 2, Padding::valid, 3},
             GlobalAveragePool2D{},
             Flatten{},
             ReLU{},
             Tanh{},
             Dropout{0.2, "", true},
             Sigmoid{},
             SiLU{},
             Reshape{{2, -1, 3}},
             Reshape{{12}},
             Dense{.units = 5, .initializer = Initializer::he_normal, .l2 = 0.01},
             Dense{4, Activation::silu},
             Dense{3, sigmoid, false},
             Softmax{}});
}

TEST(Architecture, ComesBackFromJsonAsTheSameGraph) {
  const Architecture copy = Architecture::from_json(with_every_layer().to_json());
  EXPECT_EQ(copy.to_json(), with_every_layer().to_json());
  const BuiltNetwork expected = build_network(with_every_layer(), {});
  const BuiltNetwork actual = build_network(copy, {});
  EXPECT_EQ(summarize(actual.network), summarize(expected.network));
  EXPECT_EQ(actual.initial_state.parameters, expected.initial_state.parameters);
  ASSERT_EQ(actual.network.graph.nodes.size(), expected.network.graph.nodes.size());
  for (std::size_t index = 0; index < actual.network.graph.nodes.size(); ++index) {
    EXPECT_EQ(actual.network.graph.nodes[index].operation,
              expected.network.graph.nodes[index].operation);
    EXPECT_EQ(actual.network.graph.nodes[index].inputs, expected.network.graph.nodes[index].inputs);
  }
}

TEST(Architecture, ComesBackFromItsListOfLayers) {
  const std::vector<LayerSpec> layers = with_every_layer().layers();
  EXPECT_EQ(Architecture::from_layers({9, 8, 2}, layers).to_json(), with_every_layer().to_json());
  EXPECT_EQ(layers[1].name, "random_flip");
  EXPECT_EQ(std::get<Size2D>(layers[2].fields.at("kernel")).width, 2);
  EXPECT_EQ(std::get<Activation>(layers[2].fields.at("activation")), leaky_relu);
  EXPECT_THAT(layers[5].inputs, testing::IsEmpty());
  EXPECT_EQ(layers[6].kind, "Add");
  EXPECT_THAT(layers[6].inputs, testing::ElementsAre("é \"a\"", "leaky_re_lu"));
}

TEST(Architecture, AListOfLayersMayBeEditedAndItsMistakesAreNamed) {
  std::vector<LayerSpec> layers = Architecture({4}, {Dense{8, relu}, Dense{10, softmax}}).layers();
  layers.back().fields["units"] = 3;
  layers.insert(layers.begin() + 1, {.kind = "Dropout", .fields = {{"rate", 0.25}}});
  EXPECT_EQ(Architecture::from_layers({5}, layers).to_json(),
            Architecture({5}, {Dense{8, relu}, Dropout{0.25}, Dense{3, softmax}}).to_json());

  const auto refuses = [&](const LayerSpec& last, const std::string& problem) {
    expect_error<InvalidArgument>(
        [&] {
          Architecture::from_layers({4}, {layers[0], last});
        },
        {"layer 2", problem});
  };
  refuses({.kind = "Danse"}, "Danse");
  refuses({.kind = "Dense", .fields = {{"unit", 3}}}, R"("unit" is unknown)");
  refuses({.kind = "Dense", .fields = {{"units", 2.5}}}, "give a whole number");
  refuses({.kind = "Dense", .fields = {{"activation", Padding::same}}}, "give one of linear");
  refuses({.kind = "Add", .inputs = {"dense", "absent"}}, "absent");
  const auto refuses_alone = [](const LayerSpec& only, const std::string& problem) {
    expect_error<InvalidArgument>([&] { Architecture::from_layers({4}, {only}); }, {problem});
  };
  refuses_alone({.kind = "ReLU", .name = "input"}, "has that name");
  refuses_alone({.kind = "ReLU", .fields = {{"kind", "SiLU"}}}, "set the LayerSpec's kind");
}

TEST(Architecture, JsonMayBeWrittenByHand) {
  const std::string text =
      "\xEF\xBB\xBF"
      R"({"layers": [  // A comment.
      {"kind": "Conv2D", "filters": 2, "kernel": 3}, {"kind": "Flatten"}], "input_shape": [4, 4, 1]})";
  EXPECT_EQ(Architecture::from_json(text).to_json(),
            Architecture({4, 4, 1}, {Conv2D{2, 3}, Flatten{}}).to_json());
}

TEST(Architecture, PaddingAndRescalingTakeKerassForms) {
  const auto read = [](const std::string& layer) {
    return Architecture::from_json(R"({"input_shape": [4], "layers": [)" + layer + "]}").to_json();
  };
  const auto of = [](const Layer& layer) { return Architecture({4}, {layer}).to_json(); };
  const std::string padding = R"({"kind": "ZeroPadding2D", "padding": )";
  EXPECT_EQ(read(padding + "3}"), of(ZeroPadding2D{{3, 3, 3, 3}}));
  EXPECT_EQ(read(padding + "[1, 2]}"), of(ZeroPadding2D{{1, 1, 2, 2}}));
  EXPECT_EQ(read(padding + "[[0, 1], [2, 3]]}"), of(ZeroPadding2D{{0, 1, 2, 3}}));
  EXPECT_EQ(read(R"({"kind": "Rescaling", "scale": 0.1})"), of(Rescaling{{0.1F}, {0}}));
}

TEST(Architecture, MistakesInJsonAreNamed) {
  const auto refused = [](const std::string& text, const std::string& message) {
    expect_error<InvalidArgument>([&] { Architecture::from_json(text); }, {message});
  };
  refused("", "is not JSON");
  refused("{\n\"layers\": [,]}", "line 2");
  refused("[1]", "must have just \"input_shape\" and \"layers\"");
  refused(R"({"input_shape": [null, 4], "layers": []})", "no batch axis");
  refused(std::string(100'000, '['), "nests too deeply");
  std::string many = R"({"kind": "ReLU"})";
  for (int count = 0; count < 1000; ++count) many += R"(, {"kind": "ReLU"})";
  for (const auto& [layers, message] : std::vector<std::pair<std::string, std::string>>{
           {"7", "layer 1: its \"kind\" is missing; use one of Conv2D, "},
           {R"({"kind": "LSTM"})", "\"kind\" is \"LSTM\""},
           {R"({"kind": "Dense", "unit": 3})",
            "(Dense): \"unit\" is unknown; it takes kind, inputs, name, units"},
           {R"({"kind": "Dense", "units": 2.5})", "\"units\" is 2.5; give a whole number"},
           {R"({"kind": "Dense", "units": 4294967297})", "give a whole number"},
           {R"({"kind": "Dense", "units": 1, "units": 2})", "gives \"units\" twice"},
           {R"({"kind": "Dense", "activation": "gelu"})", "one of linear, relu"},
           {R"({"kind": "Dense", "use_bias": 1})", "true or false"},
           {R"({"kind": "MaxPool2D", "size": [2]})", "[height, width]"},
           {R"({"kind": "ZeroPadding2D", "padding": [1, 1, 1, 1]})", "[[top, bottom], "},
           {R"({"kind": "Rescaling", "scale": [1, 1e39]})", "give a finite float"},
           {R"({"kind": "Add"})", "the names of two layers"},
           {R"({"kind": "Add", "inputs": ["input", "later"]})", "reads \"later\", but no earlier"},
           {R"({"kind": "ReLU"}, {"kind": "Tanh", "inputs": ["input"]})",
            "never uses the output of layer 1"},
           {many, "over 1000 layers deep"}}) {
    refused(R"({"input_shape": [4], "layers": [)" + layers + "]}", message);
  }
}

TEST(Architecture, DamagedJsonIsRefusedOrComesBackUnchanged) {
  const std::string whole = with_every_layer().to_json();
  std::mt19937 bits(1);
  int accepted = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string text = whole;
    text.replace(bits() % text.size(), bits() % 3, whole, bits() % whole.size(), bits() % 3);
    std::string written;
    try {
      written = Architecture::from_json(text).to_json();
    } catch (const InvalidArgument&) {
      continue;
    }
    ++accepted;
    EXPECT_EQ(Architecture::from_json(written).to_json(), written);
  }
  EXPECT_THAT(accepted, testing::AllOf(testing::Gt(20), testing::Lt(400)));
}

TEST(Architecture, APartKeepsItsNames) {
  const Architecture input(Shape{4});
  const Architecture both = add(input.then({Dense{2}}), input.then({Dense{2}}));
  EXPECT_EQ(both.up_to("dense_1").to_json(),
            input.then({Dense{.units = 2, .name = "dense_1"}}).to_json());
  expect_error<InvalidArgument>([&] { return both.up_to("top"); },
                                {"no layer 'top'", "dense, dense_1, add"});
}

TEST(Architecture, MistakesInLayersAndSettingsAreNamed) {
  const Architecture image({8, 8, 1});
  const auto refused = [](const Architecture& body, const std::string& message,
                          const NetworkSettings& settings = {}) {
    expect_error<InvalidArgument>([&] { build_network(body, settings); }, {message});
  };
  refused(
      add(image, image.then({Conv2D{2, 3}})),
      "Add 'add': its 8x8x1 input (the model's input) and its 6x6x2 input (from 'conv2d') differ");
  refused(add(image, image.then({Flatten{}})), "(from 'flatten') differ; give them one shape");
  refused(image.then({ZeroPadding2D{{1, -2}}}), "padding is -2");
  refused(image.then({Rescaling{{1, 2}}}), "scale has 2 values");
  refused(image.then({Rescaling{{1}, {}}}), "offset has 0 values");
  refused(image.then({Rescaling{{HUGE_VALF}}}), "scale holds inf");
  refused(image.then({ReLU{}, Rescaling{}, RandomFlip{}}), "put it before the other layers");
  refused(image.then({Dropout{1}}), "rate is 1");
  refused(image.then({Dropout{1 - 1e-12}}), "below 1");
  refused(image.then({BatchNorm{-1}}), "momentum is -1");
  refused(image.then({BatchNorm{0.9, 0}}), "epsilon is 0");
  refused(image.then({LeakyReLU{-1}}), "negative_slope is -1");
  refused(image.then({DepthwiseConv2D{3, 1, Padding::same, 0}}), "depth_multiplier is 0");
  refused(image.then({RandomShift{9}}), "pixels is 9x9");
  refused(image.then({ReLU{}, RandomFlip{}}), "put it before the other layers");
  refused(image.then({Flatten{}, GlobalAveragePool2D{}}), "before any Flatten");
  refused(image.then({Flatten{"input"}}), "has that name");
  refused(image.then({Flatten{"\xFF"}}), "not printable UTF-8");
  const Architecture flat = image.then({Flatten{}});
  refused(flat, "no layer 'conv' to freeze; the layers are flatten", {.frozen = {"conv"}});
  refused(flat.then({Sigmoid{}}), "needs the loss BinaryCrossentropy");
  refused(flat.then({Softmax{}}), "use sigmoid", {.loss = BinaryCrossentropy{}});
  refused(flat, "label_smoothing is 2", {.loss = BinaryCrossentropy{2}});
  refused(flat, "one output", {.loss = BinaryCrossentropy{0, {1, 1}}});
  refused(flat, "2 class_weights for 64 classes",
          {.loss = SparseCategoricalCrossentropy{0, {1, 1}}});
  refused(flat.then({Dense{1}}), "weight is -1", {.loss = BinaryCrossentropy{0, {1, -1}}});
  const Architecture gated = multiply(image.then({GlobalAveragePool2D{}}), image).then({Flatten{}});
  EXPECT_EQ(build_network(Architecture::from_json(gated.to_json()), {}).network.output_shape(),
            Shape{64});
  expect_error<InvalidArgument>(
      [&] { build_network(multiply(image, image.then({Flatten{}})), {}); },
      {"Multiply 'multiply'", "8x8x1", "its 64 input", "as many values as it has channels"});
  expect_error<InvalidArgument>([&] { return add(image, Architecture(Shape{3})); },
                                {"the same Architecture"});
  expect_error<InvalidArgument>([] { return Optimizer(SGD{.clip = {1, 1}}); }, {"SGD", "keep one"});
  expect_error<InvalidArgument>([] { return Optimizer(AdamW{.weight_decay = -1}); },
                                {"AdamW: weight_decay is -1"});
}

TEST(Architecture, ReadyMadeNetworksFitAnyImage) {
  std::mt19937 bits(1);
  const auto up_to = [&](unsigned most) { return static_cast<int>(1 + bits() % most); };
  for (const std::string& name : network_names()) {
    for (int side = 1; side < 20; ++side) {
      const int classes = up_to(30);
      const Architecture made = named_network(name, {side, up_to(20), up_to(4)}, classes);
      EXPECT_EQ(build_network(made, {}).network.output_shape(), Shape{classes}) << name;
    }
  }
  EXPECT_EQ(
      build_network(named_network("lenet5", {28, 28, 1}, 10), {}).network.graph.parameter_count,
      61'706);
  expect_error<InvalidArgument>([] { named_network("vgg", {8, 8, 1}, 2); }, {"'vgg'", "resnet"});
}

TEST(Text, OnlyWellFormedUtf8Passes) {
  EXPECT_TRUE(is_utf8("aé猫\xF4\x8F\xBF\xBF"));
  for (const char* text :
       {"\x80", "\xC3", "\xC3(", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xF8"}) {
    EXPECT_FALSE(is_utf8(text)) << testing::PrintToString(text);
  }
}

}  // namespace
}  // namespace convoy::engine
