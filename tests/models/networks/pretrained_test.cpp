#include <convoy/classifier.h>
#include <convoy/pretrained.h>

#include <set>

#include "tests/models/networks/timm_files.h"
#include "tests/support/expect_error.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(PretrainedTables, HaveTimmsParametersAndStagesThatFollowEachOther) {
  const std::map<std::string, std::size_t> counts{{"resnet18", 11'689'512},
                                                  {"mobilenetv3_small", 2'542'856},
                                                  {"mobilenetv3_large", 5'483'032},
                                                  {"efficientnet_b0", 5'288'548}};
  ASSERT_EQ(pretrained_names().size(), counts.size());
  for (const auto& [name, count] : counts) {
    const auto network = pretrained::find_network(name)->build({224, 224, 3}, 1000);
    std::size_t trained = 0;
    for (const auto& tensor : network.tensors) {
      if (!contains(tensor.key, ".running_")) trained += element_count(tensor.shape);
    }
    EXPECT_EQ(trained, count) << name;

    const std::vector<LayerSpec> layers = network.architecture.layers();
    auto layer = layers.begin();
    std::set<std::string> readable{"input"};
    for (const std::vector<std::string>& stage : network.stages) {
      for (const std::string& member : stage) {
        ASSERT_EQ(layer->name, member);
        for (const std::string& input : layer++->inputs) EXPECT_TRUE(readable.contains(input));
        readable.insert(member);
      }
      readable = {stage.back()};
    }
    EXPECT_THAT(readable, ElementsAre(PretrainedNetwork::features_layer));
    EXPECT_EQ(layer + 1, layers.end());
  }
}

TEST(Embedding, IsAnyLayersOutputAfterThePreprocessing) {
  Model model({1, 2, 1},
              {Conv2D{.filters = 2, .kernel = 1, .activation = relu, .name = "image"}, Dropout{},
               Flatten{}, Dense{.units = 2, .activation = softmax, .name = "head"}},
              {.device = "cpu",
               .class_names = {"a", "b"},
               .preprocessing = Preprocessing{.input_scale = 0.5F, .mean = {1}, .deviation = {2}}});
  model.set_weights({{"image.kernel", Tensor({1, 1, 1, 2}, {3, -1})}});
  const std::vector<std::uint8_t> pixels{10, 0};
  for (const char* layer : {"image", "dropout", "flatten"}) {
    EXPECT_THAT(model.up_to(layer).predict(pixels).row(0), ElementsAre(6, 0, 0, 0.5F)) << layer;
  }
  const Model whole = model.up_to("head");
  EXPECT_EQ(whole.device().backend, "cpu");
  EXPECT_THAT(whole.predict(pixels).row(0),
              testing::Pointwise(testing::FloatNear(1e-6F), model.predict(pixels).row(0)));
  expect_error<InvalidArgument>([&] { model.up_to("input"); }, {"no layer 'input'", "image"});
}

class OwnWeights : public testing::Test {
 protected:
  void save() const { write_file(file_, models::encode_safetensors(tensors_)); }
  void configure(const std::string& more,
                 const std::string& network = "mobilenetv3_small_100") const {
    write_file(folder_ / "config.json", R"({"architecture": ")" + network + "\", " + more + "}");
  }
  void expect_refusal(const std::string& cause, const std::string& name = {}) const {
    expect_error<FileError>(
        [&] { name.empty() ? load_pretrained(file_) : load_pretrained(name, {file_}); }, {cause});
  }

  const TemporaryFolder folder_;
  const std::string file_ = folder_ / "model.safetensors";
  models::TensorFile tensors_ = random_timm_file("mobilenetv3_small", 3);
  const std::string small_input_ = R"("pretrained_cfg": {"input_size": [3, 32, 32]})";
  const std::vector<std::uint8_t> image_ = std::vector<std::uint8_t>(32UL * 32 * 3, 200);
};

TEST_F(OwnWeights, AreRecognisedWithTheirOwnClassesAndThePublishedPreprocessing) {
  save();
  const PretrainedNetwork network = load_pretrained(file_);
  EXPECT_EQ(network.name, "mobilenetv3_small");
  EXPECT_EQ(network.weights.at("classifier.kernel").shape(), (Shape{1024, 3}));
  EXPECT_EQ(network.preprocessing.short_side, 256);
  EXPECT_EQ(network.preprocessing.filter, ResizeFilter::bicubic);
  EXPECT_THAT(network.preprocessing.deviation, ElementsAre(0.229F, 0.224F, 0.225F));
  EXPECT_EQ(network.source + network.licence, "");
  EXPECT_THAT(network.notes, ElementsAre(HasSubstr("No config.json")));

  for (auto& [key, tensor] : std::exchange(tensors_.tensors, {})) {
    tensors_.tensors["model.module." + key] = std::move(tensor);
  }
  save();
  EXPECT_TRUE(load_pretrained("MobileNetV3_small_100", {folder_.path()}).weights ==
              network.weights);
}

TEST_F(OwnWeights, TakeTheirPreprocessingAndNamesFromTheConfig) {
  save();
  configure(R"("label_names": ["crane", "cat", "crane"], "global_pool": "avg", "pretrained_cfg": {
      "input_size": [3, 32, 32], "crop_pct": 0.9, "interpolation": "bilinear", "crop_mode": null,
      "mean": [0.5, 0.5, 0], "std": [1, 0.25, 2]})");
  const Model model = load_pretrained(folder_.path()).model({.device = "cpu"});
  EXPECT_THAT(model.class_names(), ElementsAre("crane", "cat", "crane (2)"));
  EXPECT_EQ(model.input_shape(), (Shape{32, 32, 3}));
  EXPECT_EQ(model.preprocessing().short_side, 35);
  EXPECT_EQ(model.preprocessing().filter, ResizeFilter::bilinear);
  EXPECT_THAT(model.preprocessing().mean, ElementsAre(0.5F, 0.5F, 0));
  EXPECT_THAT(model.preprocessing().deviation, ElementsAre(1, 0.25F, 2));
}

TEST_F(OwnWeights, TakeNamesByNumberToo) {
  save();
  for (const std::string key : {"label_names", "id2label"}) {
    configure('"' + key + R"(": {"2": "eel", "0": "cat", "1": "dog"})");
    EXPECT_THAT(load_pretrained(folder_.path()).class_names, ElementsAre("cat", "dog", "eel"));
  }
}

TEST_F(OwnWeights, GiveTheSameFeaturesWithAndWithoutAHead) {
  save();
  configure(small_input_);
  const PretrainedNetwork network = load_pretrained(file_);
  const Tensor features = network.without_head().model({.device = "cpu"}).predict(image_);
  EXPECT_EQ(features.shape(), (Shape{1, 1024}));
  EXPECT_TRUE(network.model({.device = "cpu"}).up_to("features").predict(image_) == features);

  for (const char* key : {"classifier.weight", "classifier.bias"}) tensors_.tensors.erase(key);
  save();
  const Model headless = load_pretrained(file_).model({.device = "cpu"});
  EXPECT_TRUE(headless.predict(image_) == features);
  EXPECT_EQ(class_count(headless), 0U);
}

TEST_F(OwnWeights, WithOneOutputAnswerYesOrNo) {
  tensors_ = random_timm_file("mobilenetv3_small", 1);
  save();
  configure(small_input_);
  EXPECT_EQ(class_count(load_pretrained(file_).model({.device = "cpu"})), 2U);
}

TEST_F(OwnWeights, OfAnotherNetworkAreRefusedWithTheCause) {
  save();
  expect_refusal("holds the weights of mobilenetv3_small, not of resnet18", "resnet18");

  tensors_.add("blocks.1.2.conv_pw.weight", {1}, std::vector{1.0F});
  save();
  expect_refusal("it also has 'blocks.1.2.conv_pw.weight'");
  tensors_.add("conv_stem.weight", {1, 1}, std::vector{1.0F});
  save();
  expect_refusal("does not fit mobilenetv3_small, the nearest network");
  expect_refusal("its 'conv_stem.weight' is 1x1, not 16x3x3x3", "mobilenetv3_small");

  tensors_.tensors.clear();
  save();
  expect_refusal("it has no weights");
  tensors_.add("features.0.0.weight", {1}, std::vector{1.0F});
  save();
  expect_refusal("it begins with 'features.0.0.weight'");

  std::filesystem::remove(file_);
  expect_error<FileError>([&] { load_pretrained(folder_.path()); }, {"has no model.safetensors"});
  expect_error<InvalidArgument>([&] { load_pretrained("resnet50"); }, {"resnet50", "resnet18, "});
  Model({2}, {Dense{2}}, {.device = "reference"}).save(file_);
  expect_refusal("is a model that Convoy saved");
}

TEST_F(OwnWeights, ThatCannotGiveNumbersAreRefused) {
  tensors_.add("bn1.running_var", {16}, std::vector(16, -1.0F));
  save();
  expect_refusal("'bn1.running_var' holds a negative variance");
  tensors_.add("bn1.bias", {16}, std::vector(16, NAN));
  save();
  expect_refusal("NaN or infinity in 'bn1.bias'");
}

TEST_F(OwnWeights, WithAConfigThatConvoyCannotFollowAreRefused) {
  save();
  configure(small_input_, "tf_mobilenetv3_small_100");
  expect_refusal("describes the network 'tf_mobilenetv3_small_100'");
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {R"("global_pool": "max")", "'global_pool' is 'max'"},
           {R"("model_args": {"act_layer": "gelu"})", "change the network's 'act_layer'"},
           {R"("label_names": ["a", "b"])", "2 label names, but the weights have 3 outputs"},
           {R"("pretrained_cfg": {"crop_mode": "squash"})", "'crop_mode' is 'squash'"},
           {R"("pretrained_cfg": {"crop_pct": 0})", "'crop_pct' is 0"},
           {R"("pretrained_cfg": {"input_size": [3, 8, 9]})", "'input_size' is 3x8x9"},
           {R"("pretrained_cfg": {"std": [1, 0, 1]})", "'std' holds 0"},
           {R"("mean": [0.5])", "'mean' does not have three"},
           {"", "not valid JSON"}}) {
    configure(text);
    expect_refusal(cause);
  }
}

}  // namespace
}  // namespace convoy::test
