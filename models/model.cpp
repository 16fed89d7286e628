#include <convoy/model.h>
#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "backends/selection.h"
#include "engine/checked_data.h"
#include "engine/network.h"
#include "engine/optimizers.h"
#include "engine/random.h"
#include "engine/sample_stream.h"
#include "engine/statistics.h"
#include "engine/trainer.h"
#include "models/memory.h"
#include "models/model_state.h"
#include "models/weights.h"

namespace convoy {
namespace {

/// Holds the model for a call that trains. Only a callback can get here while another does.
class TrainingLock {
 public:
  TrainingLock(models::ModelState& state, const char* call)
      : lock_(state.mutex), busy_(state.training) {
    if (busy_) {
      throw InvalidArgument(
          fmt::format("{}: a callback cannot train its own model; call it after fit", call));
    }
    busy_ = true;
  }
  ~TrainingLock() { busy_ = false; }

 private:
  std::lock_guard<std::recursive_mutex> lock_;
  bool& busy_;
};

void keep_given_statistics(models::ModelState& model, std::span<const float> parameters) {
  if (engine::statistics_are_initial(model.network.measured, parameters)) return;
  model.position.measure_from_step =
      model.position.step + engine::steps_that_keep_given_statistics + 1;
}

Preprocessing chosen_preprocessing(const Shape& input_shape, const ModelOptions& options) {
  Preprocessing chosen = options.preprocessing.value_or(Preprocessing{});
  if (!chosen.shape.empty() && element_count(chosen.shape) != element_count(input_shape)) {
    throw InvalidArgument(fmt::format(
        "the preprocessing gives samples of {}, but the network takes {}; read the data with that "
        "LoadOptions::sample_shape",
        to_string(chosen.shape), to_string(input_shape)));
  }
  chosen.shape = input_shape;
  if (options.input_scale && options.input_scale != chosen.input_scale) {
    // The caller scales in another way, so the range that the network takes is no longer known.
    if (chosen.input_scale && chosen.pixel_range > 0) chosen.pixel_range.reset();
    chosen.input_scale = options.input_scale;
  }
  engine::check_preprocessing(chosen);
  return chosen;
}

// For settings that leave the weights' layout as it is. The model is unchanged if this throws.
void recompile(models::ModelState& model, const engine::NetworkSettings& settings) {
  engine::Network network = engine::lay_out_network(model.description.architecture, settings);
  check_description(model.description, network.graph);
  std::unique_ptr<Program> program =
      complete_program(model, model.placement.compile(network.graph));
  program->write_state(model.program->read_state());
  model.program = std::move(program);
  model.network = std::move(network);
  model.settings = settings;
}

History fit_given(models::ModelState& model, models::CallData::Given given,
                  const FitOptions& options) {
  const TrainingLock lock(model, "fit");
  const models::CallData data(model, "fit", given, options);
  if (options.early_stopping && options.early_stopping->monitor == Monitor::accuracy &&
      model.network.graph.loss.kind == "MeanSquaredError") {
    throw InvalidArgument("fit: a regression has no accuracy; let early stopping monitor the loss");
  }
  return options.checkpoint.path.empty() ? fit_on(model, data, options)
                                         : fit_with_checkpoint(model, data, options);
}

}  // namespace

void models::inherit_preprocessing(ModelState& model, const Preprocessing& saved,
                                   const std::string& file) {
  Description description = model.description;
  Preprocessing& own = description.preprocessing;
  const float saved_scale = engine::input_scale_of(saved);
  if (!model.preprocessing_given) {
    const std::optional<float> given_scale = own.input_scale;
    own = engine::with_shape(saved, own.shape);
    // A scale that the caller gave suits the caller's pixels, but features need their own.
    if (given_scale && given_scale != saved_scale && saved.pixel_range != 0) {
      own.pixel_range.reset();
      own.input_scale = given_scale;
    } else if (description.scale() != saved_scale) {
      own.input_scale = saved_scale;
    }
  } else if (!saved.columns.empty() && !own.columns.empty() && saved.columns != own.columns) {
    throw InvalidArgument(fmt::format(
        "'{}' was trained on other columns than this model reads; read the data with that model's "
        "LoadOptions::preprocessing",
        file));
  } else {
    const Preprocessing fitted = engine::with_shape(saved, own.shape);
    own.mean = fitted.mean;
    own.deviation = fitted.deviation;
    if (own.pixel_range == 0) own.input_scale = saved_scale;
  }
  engine::check_preprocessing(own);

  engine::NetworkSettings settings = model.settings;
  settings.input_scale = description.scale();
  if (settings.input_scale != model.settings.input_scale || own.mean != settings.mean ||
      own.deviation != settings.deviation) {
    settings.mean = own.mean;
    settings.deviation = own.deviation;
    recompile(model, settings);
  }
  model.description.preprocessing = own;
}

Model::Model(const Shape& input_shape, const std::vector<Layer>& layers,
             const ModelOptions& options)
    : Model(Architecture(input_shape, layers), options) {}

Model::Model(const Architecture& architecture, const ModelOptions& options)
    : state_(std::make_shared<State>()) {
  set_up_model(*state_, architecture, options, std::nullopt);
}

void models::set_up_model(ModelState& model, const Architecture& architecture,
                          const ModelOptions& options, std::optional<std::vector<float>> stored) {
  model.description = {architecture, chosen_preprocessing(architecture.input_shape(), options),
                       options.loss.value_or(Loss()), options.class_names, options.metadata};
  model.preprocessing_given = options.preprocessing.has_value();
  engine::NetworkSettings& settings = model.settings = model.description.network_settings();
  settings.optimizer = options.optimizer;
  settings.seed = options.seed;
  settings.frozen = options.frozen;
  model.network = engine::lay_out_network(architecture, settings);
  const Graph& graph = model.network.graph;
  check_description(model.description, graph);
  require_room_for_weights(graph, stored ? 1 : 2);
  const BackendOptions for_backend{options.threads, options.gpu_search, options.fast_math,
                                   options.cpu_kernels, options.gpu_kernels};
  model.job = options.job;
  model.augmentation_keeps_targets = options.augmentation_keeps_targets;
  place_model(model, {options.device, options.require_gpu, for_backend});
  model.position = {options.seed, Optimizer::Definition::of(options.optimizer).learning_rate};
  model.weights_given = stored.has_value();
  if (stored) keep_given_statistics(model, *stored);
  model.program->reset(
      stored ? std::move(*stored) : engine::initial_parameters(architecture, settings),
      graph.optimizer_buffers);
}

Model::Model(std::shared_ptr<State> state) : state_(std::move(state)) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Model::State& Model::state() const {
  if (!state_) throw InvalidArgument("this Model was moved from; use the one it was moved to");
  return *state_;
}

Model Model::clone() const {
  const auto lock = state().lock();
  auto copy = std::make_shared<State>();
  copy->description = state_->description;
  copy->preprocessing_given = state_->preprocessing_given;
  copy->settings = state_->settings;
  copy->network = state_->network;
  copy->weights_given = state_->weights_given;
  copy->augmentation_keeps_targets = state_->augmentation_keeps_targets;
  copy->placement = state_->placement;
  copy->position = state_->position;
  copy->job = state_->job;
  copy->ranks = state_->ranks;
  copy->program = complete_program(*copy, copy->placement.compile(copy->network.graph));
  copy->program->write_state(state_->program->read_state());
  return Model(std::move(copy));
}

History Model::fit(const Samples& samples, const FitOptions& options) {
  const std::shared_ptr<State> kept = state_;  // A callback may assign to this model.
  return fit_given(state(), &samples, options);
}

History Model::fit_stream(const SampleStream& stream, const FitOptions& options) {
  if (options.validation_split != 0) {
    throw InvalidArgument("fit_stream: a stream cannot be split; give validation data instead");
  }
  const std::shared_ptr<State> kept = state_;
  return fit_given(state(), &stream, options);
}

History models::fit_on(ModelState& model, const CallData& data, const FitOptions& options) {
  const std::unique_ptr<Program> streaming =
      data.stream() == nullptr
          ? nullptr
          : engine::reading_from(*data.stream(), element_count(model.network.input_shape()),
                                 *model.program, model.communicator());
  return engine::fit(streaming ? *streaming : *model.program, model.position, data.view(),
                     data.validation(), options, model.communicator(), model.workload());
}

Metrics Model::evaluate(const Samples& samples, const EvaluateOptions& options) const {
  const auto lock = state().lock();
  const models::CallData data(*state_, "evaluate", samples);
  Program& program = *state_->program;
  const auto metrics = engine::any_rank(state_->communicator(), options.stop.stop_requested())
                           ? std::nullopt
                           : engine::evaluate(program, *program.bind(data.view()), options.stop,
                                              state_->communicator(), state_->workload());
  if (!metrics) throw Interrupted("evaluate: stopped");
  return *metrics;
}

Tensor Model::predict(const ArrayView& inputs) const {
  const auto lock = state().lock();
  const engine::CheckedData data(state_->contract("predict"), inputs);
  Shape shape = output_shape();
  shape.insert(shape.begin(), static_cast<std::int64_t>(data.view().count));
  Tensor outputs(shape);
  if (data.view().count == 0) return outputs;
  state_->program->predict(*state_->program->bind(data.view()), outputs);
  engine::apply_final_activation(state_->network, outputs);
  return outputs;
}

Metrics Model::train_on_batch(const Samples& samples) {
  const TrainingLock lock(state(), "train_on_batch");
  const models::CallData batch(*state_, "train_on_batch", samples);
  return engine::train_one_batch(*state_->program, state_->network, state_->position, batch.view());
}

Gradients Model::gradients(const Samples& samples) const {
  const auto lock = state().lock();
  const models::CallData batch(*state_, "gradients", samples);
  const std::size_t count = batch.view().count;
  std::vector<float> flat(parameter_count());
  const Totals totals = state_->program->gradients(
      *state_->program->bind(batch.view()), {engine::natural_order(count), 0, count, step()}, flat);
  return {engine::mean_of(totals, count, batch.view()),
          models::name_values(state_->network.graph, flat)};
}

void Model::apply_gradients(const Weights& gradients) {
  const TrainingLock lock(state(), "apply_gradients");
  std::vector<float> flat(parameter_count());
  models::place_values(state_->network.graph, gradients, flat, "apply_gradients");
  for (const ParameterSlot& slot : engine::parameter_slots(state_->network.graph)) {
    if (!gradients.contains(slot.name)) {
      throw InvalidArgument(
          fmt::format("apply_gradients: '{}' is missing; give every weight's gradient", slot.name));
    }
  }
  engine::apply_gradients(*state_->program, state_->network, state_->position, flat);
}

Weights Model::weights() const {
  const auto lock = state().lock();
  return models::name_values(state_->network.graph, state_->program->read_parameters());
}

Tensor Model::weight(const std::string& name) const {
  const auto lock = state().lock();
  return models::copy_slot(models::find_slot(state_->network.graph, name, "weight"),
                           state_->program->read_parameters());
}

void Model::set_weights(const Weights& weights) {
  const auto lock = state().lock();
  Program& program = *state_->program;
  // Before the first step the optimizer holds zeros, which need no copy.
  const bool untrained = state_->position.step == 0;
  TrainingState values =
      untrained ? TrainingState{program.read_parameters()} : program.read_state();
  const auto statistics = engine::statistics_of(state_->network.measured, values.parameters);
  models::place_values(state_->network.graph, weights, values.parameters, "set_weights");
  if (engine::statistics_of(state_->network.measured, values.parameters) != statistics) {
    keep_given_statistics(*state_, values.parameters);
  }
  if (!std::all_of(values.optimizer.begin(), values.optimizer.end(), engine::all_finite)) {
    for (std::vector<float>& buffer : values.optimizer) buffer.assign(buffer.size(), 0);
  }
  if (untrained) {
    program.reset(std::move(values.parameters), state_->network.graph.optimizer_buffers);
  } else {
    program.write_state(values);
  }
  state_->weights_given = true;
}

double Model::learning_rate() const {
  const auto lock = state().lock();
  return state_->position.learning_rate;
}

void Model::set_learning_rate(double learning_rate) {
  const auto lock = state().lock();
  engine::check_learning_rate(learning_rate);
  state_->position.learning_rate = learning_rate;
}

void Model::set_loss(const Loss& loss) {
  const TrainingLock lock(state(), "set_loss");
  engine::NetworkSettings settings = state_->settings;
  settings.loss = loss;
  recompile(*state_, settings);
  state_->description.loss = loss;
}

std::int64_t Model::step() const {
  const auto lock = state().lock();
  return state_->position.step;
}

const Architecture& Model::architecture() const {
  return state().description.architecture;
}

float Model::input_scale() const {
  return state().description.scale();
}

const Preprocessing& Model::preprocessing() const {
  return state().description.preprocessing;
}

const Loss& Model::loss() const {
  return state().description.loss;
}

const std::vector<std::string>& Model::class_names() const {
  return state().description.class_names;
}

const std::map<std::string, std::string>& Model::metadata() const {
  return state().description.metadata;
}

const Shape& Model::input_shape() const {
  return state().network.input_shape();
}

const Shape& Model::output_shape() const {
  return state().network.output_shape();
}

std::size_t Model::parameter_count() const {
  return state().network.graph.parameter_count;
}

std::string Model::summary() const {
  return engine::summarize(state().network);
}

const Device& Model::device() const {
  return state().placement.device;
}

const std::vector<Rank>& Model::ranks() const {
  return state().ranks;
}

DeviceUsage Model::device_usage() const {
  const auto lock = state().lock();
  return state_->program->usage();
}

const Diagnosis& Model::diagnosis() const {
  return state().placement.diagnosis;
}

std::string Model::explain() const {
  const auto lock = state().lock();
  return state_->program->explain();
}

}  // namespace convoy
