// Model's calls that read and write files, or their bytes.

#include <set>

#include "engine/optimizers.h"
#include "engine/support/atomic_file.h"
#include "models/io/model_format.h"
#include "models/io/onnx.h"
#include "models/io/run_format.h"
#include "models/model_state.h"
#include "models/weights.h"

namespace convoy {
namespace {

std::string encode_model(const models::ModelState& model, const std::filesystem::path& file,
                         const SaveOptions& options = {}) {
  const Graph& graph = model.network.graph;
  models::TensorFile stored =
      store_model(model.description, graph, model.program->read_parameters(), file);
  if (options.with_optimizer) {
    add_training(stored, graph,
                 {model.settings.optimizer, model.settings.frozen, model.position,
                  model.program->read_state()});
  }
  return encode_with_checksum(std::move(stored));
}

// The options may repeat what was saved, or keep their defaults.
void adopt_training(const models::StoredTraining& saved, const std::string& name,
                    ModelOptions& options) {
  const auto require = [&](bool agrees, const char* option) {
    if (agrees) return;
    throw InvalidArgument(fmt::format(
        "'{0}' was saved with its optimizer, and ModelOptions::{1} is not what it was then. To go "
        "on "
        "with that training, leave {1} unset (set_learning_rate changes the rate); to start "
        "another, load a copy that was saved without the optimizer",
        name, option));
  };
  const auto is_optimizer = [&](const Optimizer& other) {
    const auto& given = Optimizer::Definition::of(options.optimizer);
    const auto& known = Optimizer::Definition::of(other);
    return given.operation == known.operation && given.learning_rate == known.learning_rate;
  };
  const auto as_set = [](const auto& names) { return std::set(names.begin(), names.end()); };
  require(is_optimizer(saved.optimizer) || is_optimizer(ModelOptions().optimizer), "optimizer");
  require(options.seed == saved.position.seed || options.seed == 0, "seed");
  require(as_set(options.frozen) == as_set(saved.frozen) || options.frozen.empty(), "frozen");
  options.optimizer = saved.optimizer;
  options.seed = saved.position.seed;
  options.frozen = saved.frozen;
}

void load_into(models::ModelState& model, models::TensorFile file, ModelOptions options) {
  models::StoredModel stored = read_model(file);
  std::optional<models::StoredTraining> training = read_training(file, stored);
  file.tensors.clear();  // Makes room for the backend's copy.
  const models::Description& saved = stored.description;
  if (!options.preprocessing) options.preprocessing = saved.preprocessing;
  if (!options.loss) options.loss = saved.loss;
  if (options.class_names.empty()) options.class_names = saved.class_names;
  options.metadata.insert(saved.metadata.begin(), saved.metadata.end());
  if (training) adopt_training(*training, file.name, options);

  set_up_model(model, saved.architecture, options, std::move(stored.parameters));
  if (!training) return;
  model.program->write_state(training->state);
  model.position = std::move(training->position);
}

}  // namespace

void Model::save(const std::filesystem::path& file, const SaveOptions& options) const {
  const auto lock = state().lock();
  if (state_->communicator().rank() != 0) return;
  replace_file(file, encode_model(*state_, file, options), FileKind::model);
}

std::vector<std::uint8_t> Model::to_bytes(const SaveOptions& options) const {
  const auto lock = state().lock();
  const std::string bytes = encode_model(*state_, models::name_of_bytes, options);
  return {bytes.begin(), bytes.end()};
}

void Model::check_can_save(const std::filesystem::path& file) const {
  const auto lock = state().lock();
  if (state_->communicator().rank() != 0) return;
  rehearse_replacing(file, encode_model(*state_, file), FileKind::model);
}

Model Model::load(const std::filesystem::path& file, const ModelOptions& options) {
  auto state = std::make_shared<State>();
  load_into(*state, models::read_safetensors(file), options);
  return Model(std::move(state));
}

Model Model::from_bytes(ByteView bytes, const ModelOptions& options) {
  auto state = std::make_shared<State>();
  load_into(*state, models::decode_safetensors(bytes), options);
  return Model(std::move(state));
}

std::vector<std::string> Model::load_weights(const std::filesystem::path& file,
                                             const LoadWeightsOptions& options) {
  const auto lock = state().lock();
  const models::MatchedWeights matched = match_weights(
      models::read_safetensors(file), state_->description, state_->network.graph, options);
  if (matched.preprocessing) inherit_preprocessing(*state_, *matched.preprocessing, file.string());
  set_weights(matched.taken);
  return matched.left;
}

void Model::export_onnx(const std::filesystem::path& file) const {
  const auto lock = state().lock();
  if (state_->communicator().rank() != 0) return;
  const std::vector<float> parameters = state_->program->read_parameters();
  models::require_finite_weights(parameters, file);
  replace_file(
      file,
      models::encode_onnx(state_->network, parameters, labelling_metadata(state_->description)),
      FileKind::onnx);
}

}  // namespace convoy
