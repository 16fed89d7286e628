// The C API, through its shared library.

#include <convoy/c_api.h>
#include <convoy/convoy.h>
#include <convoy/data.h>
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

using testing::HasSubstr;
using Json = nlohmann::json;

const char* const tiny_network = R"({"input_shape": [2, 2, 1], "layers": [
  {"kind": "Flatten"}, {"kind": "Dense", "units": 2, "activation": "softmax"}]})";

template <class Struct>
Struct blank() {
  Struct made{};
  made.struct_size = sizeof made;
  return made;
}

void expect_ok(convoy_status status) {
  EXPECT_EQ(status, CONVOY_OK) << convoy_last_error();
}

void expect_failure(convoy_status status, const std::string& words,
                    convoy_status expected = CONVOY_INVALID_ARGUMENT) {
  EXPECT_EQ(status, expected) << words;
  EXPECT_THAT(convoy_last_error(), HasSubstr(words));
}

Json take_json(char* text) {
  const std::unique_ptr<char, decltype(&convoy_free)> owner(text, convoy_free);
  return text == nullptr ? Json() : Json::parse(text);
}

class CApi : public testing::Test {
 protected:
  using Handle = std::unique_ptr<convoy_model, decltype(&convoy_model_free)>;

  CApi() {
    options.device = "cpu";
    options.threads = 1;
    options.optimizer = R"({"kind": "RMSprop", "learning_rate": 0.1})";
    options.more = R"({"class_names": ["left", "right"]})";
    model = make(
        [&](convoy_model** made) { return convoy_model_from_json(tiny_network, &options, made); });
  }

  static Handle make(const std::function<convoy_status(convoy_model**)>& call) {
    convoy_model* made = nullptr;
    expect_ok(call(&made));
    return {made, convoy_model_free};
  }

  static std::vector<float> weights_of(const Handle& one) {
    std::vector<float> values(10);
    expect_ok(convoy_model_get_weights(one.get(), nullptr, values.data(), values.size()));
    return values;
  }

  static Json description_of(const Handle& one) {
    char* text = nullptr;
    expect_ok(convoy_model_describe(one.get(), &text));
    return take_json(text);
  }

  std::vector<float> predicted() const {
    std::vector<float> outputs(8);
    expect_ok(convoy_model_predict(model.get(), &samples, nullptr, outputs.data(), outputs.size()));
    return outputs;
  }

  const std::vector<std::uint8_t> pixels{255, 0, 200, 0, 0, 255, 0, 200,
                                         180, 9, 255, 0, 7, 190, 0, 255};
  const std::vector<std::int64_t> labels{0, 1, 0, 1};
  const convoy_samples samples{sizeof samples, pixels.data(), pixels.size(), CONVOY_UINT8,
                               labels.data(),  labels.size(), CONVOY_INT64};
  convoy_model_options options = blank<convoy_model_options>();
  Handle model{nullptr, convoy_model_free};
  const TemporaryFolder folder;
};

TEST_F(CApi, TrainsToTheBitsOfTheLibrary) {
  Model twin(Architecture::from_json(tiny_network),
             {.device = "cpu", .threads = 1, .optimizer = RMSprop{0.1}});
  twin.fit(pixels, labels, {.epochs = 5, .batch_size = 3});
  twin.train_on_batch(pixels, labels);
  auto fit = blank<convoy_fit_options>();
  fit.epochs = 5;
  fit.batch_size = 3;
  expect_ok(convoy_model_fit(model.get(), &samples, &fit, nullptr));
  expect_ok(convoy_model_train_on_batch(model.get(), &samples, nullptr));

  EXPECT_EQ(Tensor({4, 2}, predicted()), twin.predict(pixels));
  auto metrics = blank<convoy_metrics>();
  expect_ok(convoy_model_evaluate(model.get(), &samples, nullptr, &metrics));
  EXPECT_EQ(metrics.loss, twin.evaluate(pixels, labels).loss);
  EXPECT_EQ(metrics.accuracy, 1);
  EXPECT_EQ(description_of(model)["step"], 11);
  EXPECT_STREQ(convoy_version(), std::string(version()).c_str());
}

TEST_F(CApi, ReportsProgressAndStopsWhenAsked) {
  struct Watcher {
    convoy_stop* stop = nullptr;
    std::vector<int> events;
    std::uint64_t validated = 0;
  } watcher;
  expect_ok(convoy_stop_create(&watcher.stop));
  const auto watch = [](const convoy_progress* progress, void* user_data) {
    Watcher& own = *static_cast<Watcher*>(user_data);
    own.events.push_back(progress->event);
    own.validated += progress->validation_samples;
    if (progress->step == 3) convoy_stop_request(own.stop);
  };
  const convoy_control control{sizeof control, watch, &watcher, 1, watcher.stop};
  auto fit = blank<convoy_fit_options>();
  fit.epochs = 9;
  fit.batch_size = 2;
  fit.validation = &samples;
  expect_failure(convoy_model_fit(model.get(), &samples, &fit, &control), "stopped",
                 CONVOY_INTERRUPTED);
  EXPECT_THAT(watcher.events,
              testing::ElementsAre(CONVOY_EPOCH_BEGAN, CONVOY_STEPS_TAKEN, CONVOY_STEPS_TAKEN,
                                   CONVOY_EPOCH_ENDED, CONVOY_EPOCH_BEGAN, CONVOY_STEPS_TAKEN));
  EXPECT_EQ(watcher.validated, 4);

  auto metrics = blank<convoy_metrics>();
  std::vector<float> outputs(8);
  EXPECT_EQ(convoy_model_evaluate(model.get(), &samples, &control, &metrics), CONVOY_INTERRUPTED);
  EXPECT_EQ(convoy_model_predict(model.get(), &samples, &control, outputs.data(), 8),
            CONVOY_INTERRUPTED);
  expect_ok(convoy_model_fit(model.get(), &samples, nullptr, nullptr));
  convoy_stop_free(watcher.stop);
}

TEST_F(CApi, AnExceptionInACallbackDoesNotCrossIt) {
  auto control = blank<convoy_control>();
  control.on_progress = [](const convoy_progress* /*progress*/, void* /*user_data*/) {
    throw std::runtime_error("mine");
  };
  expect_failure(convoy_model_fit(model.get(), &samples, nullptr, &control), "mine", CONVOY_FAILED);
}

TEST_F(CApi, ReadsAndWritesWeights) {
  const std::vector<float> bias{3, -4};
  expect_ok(convoy_model_set_weights(model.get(), "dense.bias", bias.data(), 2));
  std::vector<float> all = weights_of(model);
  EXPECT_EQ(std::vector(all.begin() + 8, all.end()), bias);
  all[9] = 5;
  expect_ok(convoy_model_set_weights(model.get(), nullptr, all.data(), 10));
  expect_ok(convoy_model_get_weights(model.get(), "dense.bias", all.data(), 2));
  EXPECT_EQ(all[1], 5);
  EXPECT_EQ(description_of(model)["weights"][0],
            Json::parse(R"({"name": "dense.kernel", "shape": [4, 2]})"));
  expect_failure(convoy_model_get_weights(model.get(), "dense.bias", all.data(), 3), "exactly 2");
  expect_failure(convoy_model_set_weights(model.get(), nullptr, all.data(), 9), "exactly 10");
  expect_failure(convoy_model_set_weights(model.get(), "bias", all.data(), 2), "dense.kernel");
}

TEST_F(CApi, GoesOnFromFilesAndBytesAndRefusesDamagedOnes) {
  expect_ok(convoy_model_fit(model.get(), &samples, nullptr, nullptr));
  const std::string file = folder / "é.safetensors";
  expect_ok(convoy_model_save(model.get(), file.c_str(), 1));
  expect_ok(convoy_model_export_onnx(model.get(), (folder / "model.onnx").c_str()));
  EXPECT_THAT(read_file(folder / "model.onnx"), HasSubstr("Gemm"));
  void* memory = nullptr;
  std::size_t size = 0;
  expect_ok(convoy_model_to_bytes(model.get(), 1, &memory, &size));
  std::string bytes(static_cast<char*>(memory), size);
  convoy_free(memory);
  EXPECT_EQ(bytes, read_file(file));

  options.optimizer = nullptr;
  const Handle loaded =
      make([&](auto made) { return convoy_model_load(file.c_str(), &options, made); });
  const Handle copied =
      make([&](auto made) { return convoy_model_from_bytes(bytes.data(), size, &options, made); });
  for (convoy_model* one : {model.get(), loaded.get(), copied.get()}) {
    expect_ok(convoy_model_fit(one, &samples, nullptr, nullptr));
  }
  EXPECT_EQ(weights_of(loaded), weights_of(model));
  EXPECT_EQ(weights_of(copied), weights_of(model));

  convoy_model* none = model.get();
  convoy_predictor* no_predictor = nullptr;
  EXPECT_EQ(convoy_model_from_bytes(bytes.data(), size - 1, &options, &none), CONVOY_FILE_ERROR);
  EXPECT_EQ(none, nullptr);
  bytes.back() ^= 1;
  expect_failure(convoy_predictor_from_bytes(bytes.data(), size, &no_predictor), "checksum",
                 CONVOY_FILE_ERROR);
}

TEST_F(CApi, APredictorTakesAStridedFrame) {
  convoy_predictor* predictor = nullptr;
  expect_ok(convoy_predictor_from_model(model.get(), &predictor));
  const std::vector<std::uint8_t> frame{255, 255, 255, 0, 0, 0, 77, 200, 200, 200, 0, 0, 0};
  convoy_image image{sizeof image, frame.data(), 2, 2, 7, CONVOY_BGR, 0};
  std::vector<float> outputs(8);
  expect_ok(convoy_predictor_predict(predictor, &samples, outputs.data(), 8));
  EXPECT_THAT(outputs, testing::Pointwise(testing::FloatNear(1e-6), predicted()));
  outputs[0] = -1;
  expect_ok(convoy_predictor_predict_image(predictor, &image, outputs.data(), 2));
  EXPECT_NEAR(outputs[0], predicted()[0], 1e-6);

  auto sizes = blank<convoy_sizes>();
  const char* name = nullptr;
  expect_ok(convoy_predictor_sizes(predictor, &sizes));
  EXPECT_EQ(std::tuple(sizes.input_size, sizes.output_size, sizes.class_names),
            std::tuple(4, 2, 2));
  expect_ok(convoy_predictor_class_name(predictor, 1, &name));
  EXPECT_STREQ(name, "right");
  expect_failure(convoy_predictor_class_name(predictor, 2, &name), "2 class names");
  image.format = 0;
  expect_failure(convoy_predictor_predict_image(predictor, &image, outputs.data(), 2),
                 "format is 0");
  convoy_predictor_free(predictor);
}

TEST_F(CApi, RefusesNullsAndWrongSizes) {
  convoy_model* made = nullptr;
  std::vector<float> outputs(9);
  auto metrics = blank<convoy_metrics>();
  expect_failure(convoy_model_from_json(nullptr, &options, &made), "`architecture` is NULL");
  expect_failure(convoy_model_from_json(tiny_network, &options, nullptr), "`model` is NULL");
  expect_failure(convoy_model_from_network("mlp", nullptr, 1, 2, &options, &made), "`input_shape`");
  expect_failure(convoy_model_fit(nullptr, &samples, nullptr, nullptr), "`model` is NULL");
  expect_failure(convoy_model_fit(model.get(), nullptr, nullptr, nullptr), "`samples` is NULL");
  expect_failure(convoy_model_evaluate(model.get(), &samples, nullptr, nullptr), "`metrics`");
  expect_failure(convoy_model_save(model.get(), nullptr, 0), "`path` is NULL");
  expect_failure(convoy_model_set_loss(model.get(), nullptr), "`loss` is NULL");
  expect_failure(convoy_stop_request(nullptr), "`stop` is NULL");
  expect_failure(convoy_model_predict(model.get(), &samples, nullptr, nullptr, 8), "`outputs`");
  expect_failure(convoy_model_predict(model.get(), &samples, nullptr, outputs.data(), 9),
                 "exactly 8");

  const auto refuses = [&](const std::function<void(convoy_samples&)>& spoil, const char* words) {
    convoy_samples spoilt = samples;
    spoil(spoilt);
    expect_failure(convoy_model_evaluate(model.get(), &spoilt, nullptr, &metrics), words);
  };
  refuses([](auto& it) { it.struct_size = 0; }, "struct_size of 0");
  refuses([](auto& it) { it.struct_size += 8; }, "struct_size");
  refuses([](auto& it) { it.inputs = nullptr; }, "`inputs` is NULL");
  refuses([](auto& it) { it.input_count = 15; }, "15 values");
  refuses([](auto& it) { it.label_count = SIZE_MAX; }, "`labels` cannot have");
  refuses([](auto& it) { it.label_type = 0; }, "type of `labels`");
  refuses([](auto& it) { it.labels = static_cast<const char*>(it.labels) + 1; }, "aligned");
  options.struct_size = 4;
  expect_failure(convoy_model_from_json(tiny_network, &options, &made), "struct_size of 4");
}

TEST_F(CApi, RefusesSettingsThatItWouldIgnore) {
  convoy_model* made = nullptr;
  for (const auto& [optimizer, words] :
       std::map<std::string, std::string>{{R"({"kind": "Adam", "momentum": 0.9})", "'momentum'"},
                                          {R"({"kind": "Lion"})", "'Lion'"},
                                          {R"({"learning_rate": "fast"})", "not a number"},
                                          {"[]", "not a JSON object"},
                                          {"adam", "not valid JSON"}}) {
    options.optimizer = optimizer.c_str();
    expect_failure(convoy_model_from_json(tiny_network, &options, &made), words);
  }
  expect_failure(convoy_model_set_loss(model.get(), R"({"kind": "Hinge"})"), "Hinge");
  char* text = nullptr;
  expect_failure(
      convoy_train("mnist", R"({"pretrained": "", "epochs": 3})", nullptr, nullptr, &made, &text),
      "'epochs'");
  expect_failure(convoy_train("mnist", nullptr, &options, nullptr, &made, &text), "`settings`");
}

TEST_F(CApi, ReadsTrainsOnAndPredictsFiles) {
  std::string table = "x,y,label\n";
  for (int row = 0; row < 40; ++row) {
    table += std::to_string(row + 0.5) + "," + std::to_string(row % 7) +
             (row < 20 ? ",low\n" : ",high\n");
  }
  const std::string file = folder / "points.csv";
  write_file(file, table);
  convoy_data* data = nullptr;
  expect_ok(convoy_data_load(file.c_str(), R"({"hold_out": 0.25})", nullptr, &data));
  auto train = blank<convoy_samples>();
  auto test = train;
  expect_ok(convoy_data_samples(data, &train, &test));
  const LoadedData expected = load_data(file, {.hold_out = 0.25});
  EXPECT_EQ(train.input_count, 2 * expected.train.size());
  EXPECT_EQ(test.label_count, expected.test.size());
  options.more = nullptr;
  options.data = data;
  const std::int64_t features = 2;
  model = make(
      [&](auto made) { return convoy_model_from_network("mlp", &features, 1, 2, &options, made); });
  expect_ok(convoy_model_fit(model.get(), &train, nullptr, nullptr));
  EXPECT_EQ(description_of(model)["class_names"], Json({"high", "low"}));
  convoy_data_free(data);

  options = blank<convoy_model_options>();
  options.device = "cpu";
  char* text = nullptr;
  model = make([&](auto made) {
    return convoy_train(file.c_str(), R"({"epochs": 9})", &options, nullptr, made, &text);
  });
  EXPECT_EQ(take_json(text)["test"]["samples"], load_data(file).test.size());
  const char* path = file.c_str();
  float* outputs = nullptr;
  std::size_t count = 0;
  expect_ok(
      convoy_model_predict_files(model.get(), &path, 1, nullptr, nullptr, &outputs, &count, &text));
  EXPECT_EQ(take_json(text)["names"].size(), 40);
  ASSERT_EQ(count, 80);
  EXPECT_GT(outputs[1], 0.5);
  EXPECT_GT(outputs[78], 0.5);
  convoy_free(outputs);
  expect_failure(convoy_data_load("absent", nullptr, nullptr, &data), "absent", CONVOY_FILE_ERROR);
}

TEST_F(CApi, DiagnosesAndRequiresAGpu) {
  const ScopedVariable none_visible("CUDA_VISIBLE_DEVICES", "");
  const ScopedVariable cache("XDG_CACHE_HOME", folder.path());
  char* text = nullptr;
  expect_ok(convoy_diagnose_gpu(&text));
  const Json diagnosis = take_json(text);
  ASSERT_EQ(diagnosis["usable"], false);
  convoy_model* made = nullptr;
  options.device = "gpu";
  options.require_gpu = 1;
  expect_failure(convoy_model_from_json(tiny_network, &options, &made),
                 diagnosis["cause"]["summary"], CONVOY_NO_GPU);
}

TEST_F(CApi, ExportsNoCpp) {
  void* library = dlopen(C_LIBRARY, RTLD_NOW);
  ASSERT_NE(library, nullptr);
  EXPECT_NE(dlsym(library, "convoy_model_fit"), nullptr);
  EXPECT_EQ(dlsym(library, "_ZNK6convoy5Model4stepEv"), nullptr);
  dlclose(library);
}

}  // namespace
}  // namespace convoy::test
