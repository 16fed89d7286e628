// Each layer, loss, optimizer and schedule over several steps, as record_keras_steps.py recorded
// them.

#include <nlohmann/json.hpp>

#include "engine/checked_data.h"
#include "engine/optimizers.h"
#include "engine/penalties.h"
#include "engine/trainer.h"
#include "keras_steps.h"
#include "tests/conformance/compare.h"
#include "tests/conformance/targets.h"

namespace convoy::test {
namespace {

struct RecordedSettings {
  Optimizer optimizer = SGD{0.1};
  Loss loss{};
  Schedule schedule{};
  std::vector<std::string> frozen{};
  std::optional<EarlyStopping> early_stopping{};
};

RecordedSettings settings_of(const std::string& name) {
  const std::map<std::string, RecordedSettings> special{
      {"frozen", {.frozen = {"conv", "norm"}}},
      {"label smoothing", {.loss = SparseCategoricalCrossentropy{0.2}}},
      {"class weights", {.loss = SparseCategoricalCrossentropy{0, {0.5, 1, 3}}}},
      {"binary", {.loss = BinaryCrossentropy{0.1}}},
      {"weighted binary", {.loss = BinaryCrossentropy{0, {0.3, 2}}}},
      {"squared error", {SGD{}, MeanSquaredError{}}},
      {"momentum", {SGD{0.1, 0.9}}},
      {"Nesterov", {SGD{0.1, 0.9, true, 0.1}}},
      {"AdamW", {AdamW{0.1}}},
      {"RMSprop", {RMSprop{.learning_rate = 0.01, .epsilon = 0.001}}},
      {"RMSprop with momentum", {RMSprop{0.01, 0.8, 0.5, 0.001, 0.1}}},
      {"probabilities", {.loss = CategoricalCrossentropy{0.2, {0.5, 1, 3}}}},
      {"L2",
       {.optimizer = SGD{.learning_rate = 0.1, .clip = {.global_norm = 0.5}}, .frozen = {"conv"}}},
      {"clip value", {SGD{.learning_rate = 0.1, .clip = {.value = 0.05}}}},
      {"clip norm", {SGD{.learning_rate = 0.1, .clip = {.norm = 0.3}}}},
      {"clip global norm",
       {Adam{.learning_rate = 0.1, .epsilon = 0.01, .clip = {.global_norm = 0.3}}}},
      {"step decay", {.schedule = StepDecay{1.5}}},
      {"cosine", {.schedule = CosineDecay{1.5, 0.1}}},
      {"one cycle", {.schedule = OneCycle{}}},
      {"early stopping", {.early_stopping = EarlyStopping{2, 0.01}}}};
  return special.contains(name) ? special.at(name) : RecordedSettings{};
}

class KerasSteps : public OnTarget {
 protected:
  static void follow(const nlohmann::json& recorded) {
    const auto floats = [&](const char* key) { return recorded.at(key).get<std::vector<float>>(); };
    const RecordedSettings settings = settings_of(recorded.at("name"));
    Case source{.name = "",
                .input_shape = {},
                .layers = {},
                .loss = settings.loss,
                .frozen = settings.frozen};
    source.branched = Architecture::from_json(recorded.at("architecture").dump());
    Problem problem(source, settings.optimizer);
    problem.state.parameters = floats("initial");
    ASSERT_EQ(problem.state.parameters.size(), problem.graph.parameter_count);
    auto program = compile_optional(problem);
    if (!program) return;

    const engine::Network network = engine::lay_out_network(
        *source.branched, {.loss = settings.loss, .frozen = settings.frozen});
    program = engine::with_penalties(network, std::move(program));
    const std::vector<float> pixels = floats("pixels");
    const Preprocessing raw_pixels{.pixel_range = 255, .input_scale = 1.0F / 255};
    const engine::CheckedData data({network, raw_pixels, "fit"}, {pixels, floats("labels")});
    engine::RunPosition position{source.seed,
                                 Optimizer::Definition::of(settings.optimizer).learning_rate};
    const History history = engine::fit(*program, position, data.view(), {},
                                        {.epochs = recorded.at("epochs"),
                                         .batch_size = 6,
                                         .shuffle = false,
                                         .schedule = settings.schedule,
                                         .validation_split = settings.early_stopping ? 0.25 : 0,
                                         .early_stopping = settings.early_stopping});
    ASSERT_EQ(history.epochs.size(), floats("losses").size());
    for (std::size_t epoch = 0; epoch < history.epochs.size(); ++epoch) {
      EXPECT_NEAR(history.epochs[epoch].training.loss, floats("losses")[epoch], 1e-4);
      EXPECT_NEAR(history.epochs[epoch].training.accuracy, floats("accuracies")[epoch], 1e-6);
    }
    // Each weight's movement, since a small error in an update would vanish beside the weight.
    const auto moved = [&](std::vector<float> weights) {
      for (std::size_t i = 0; i < weights.size(); ++i) weights[i] -= problem.state.parameters[i];
      return weights;
    };
    expect_slots_near(problem.graph, moved(program->read_state().parameters),
                      moved(floats("final")), 5e-4);

    const auto bound = program->bind(data.view());
    EXPECT_NEAR(engine::evaluate(*program, *bound, {})->loss, recorded.at("evaluated"), 1e-4);
    std::vector<float> outputs(floats("predicted").size());
    program->predict(*bound, outputs);
    engine::apply_final_activation(network, outputs);
    EXPECT_LE(relative_error(outputs, floats("predicted")), rounding_tolerance);
  }
};

TEST_P(KerasSteps, EveryLayerLossOptimizerAndSchedule) {
  const nlohmann::json cases = nlohmann::json::parse(keras_steps).at("cases");
  ASSERT_FALSE(cases.empty());
  for (const nlohmann::json& recorded : cases) {
    SCOPED_TRACE(recorded.at("name").get<std::string>());
    follow(recorded);
  }
}

INSTANTIATE_TEST_SUITE_P(Conformance, KerasSteps, testing::ValuesIn(chosen_targets()), target_name);

}  // namespace
}  // namespace convoy::test
