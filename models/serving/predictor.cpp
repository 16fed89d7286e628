#include <fmt/format.h>

#include "engine/checked_data.h"
#include "engine/losses.h"
#include "models/serving/predictor_state.h"

namespace convoy {
namespace {

// A cross-entropy took a classifier's plain outputs for logits, so its activation follows them.
engine::Network with_probabilities(engine::Network network, const Loss& loss) {
  const Activation own = engine::activation_within(loss);
  const bool picks_a_class = own == (element_count(network.output_shape()) > 1 ? softmax : sigmoid);
  const bool gives_logits =
      network.final_activation == Activation::linear && network.loss_refusal.empty();
  if (picks_a_class && gives_logits) network.final_activation = own;
  return network;
}

}  // namespace

Predictor::State::State(models::StoredModel model, const PredictorOptions& options,
                        CpuKernels kernels)
    : description(std::move(model.description)),
      network(options.keep_logits ? std::move(model.network)
                                  : with_probabilities(std::move(model.network), description.loss)),
      shared(network.graph, model.parameters, {.cpu_kernels = kernels}) {}

Predictor::State::Workspace& Predictor::State::workspace() const {
  void* own = workspaces.find();
  if (own == nullptr) own = workspaces.add(std::make_shared<Workspace>(shared));
  return *static_cast<Workspace*>(own);
}

void Predictor::State::require_room(std::size_t samples, std::span<float> out) const {
  const std::size_t width = element_count(network.output_shape());
  if (out.size() == samples * width) return;
  throw InvalidArgument(fmt::format(
      "predict: the output buffer holds {} values, but {} of {} {} {}; give it "
      "output_size() values for each sample",
      out.size(), samples == 1 ? "a sample" : fmt::format("{} samples", samples),
      to_string(network.input_shape()), samples == 1 ? "gives" : "give", samples * width));
}

void Predictor::State::run(Workspace& own, const DataView& data, std::span<float> out) const {
  shared.predict(own.network, data, out);
  engine::apply_final_activation(network, out);
}

Predictor::Predictor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Predictor::Predictor(const std::filesystem::path& file, const PredictorOptions& options) {
  // In two steps, so that the file's bytes are freed before the weights are packed.
  models::StoredModel model = models::read_model(models::read_safetensors(file));
  state_ = std::make_shared<State>(std::move(model), options);
}

Predictor Predictor::from_bytes(ByteView bytes, const PredictorOptions& options) {
  models::StoredModel model = models::read_model(models::decode_safetensors(bytes));
  return Predictor(std::make_shared<State>(std::move(model), options));
}

void Predictor::predict(const ImageView& image, std::span<float> out) const {
  State::Workspace& own = state_->workspace();
  if (!own.frames) own.frames.emplace(preprocessing());
  state_->require_room(1, out);
  state_->run(own, own.frames->read(image), out);
}

void Predictor::predict(const ArrayView& inputs, std::span<float> out) const {
  const engine::CheckedData data({state_->network, preprocessing(), "predict"}, inputs);
  state_->require_room(data.view().count, out);
  if (data.view().count > 0) state_->run(state_->workspace(), data.view(), out);
}

const Shape& Predictor::input_shape() const {
  return state_->network.input_shape();
}

const Shape& Predictor::output_shape() const {
  return state_->network.output_shape();
}

std::size_t Predictor::output_size() const {
  return element_count(output_shape());
}

const Preprocessing& Predictor::preprocessing() const {
  return state_->description.preprocessing;
}

const std::vector<std::string>& Predictor::class_names() const {
  return state_->description.class_names;
}

const std::map<std::string, std::string>& Predictor::metadata() const {
  return state_->description.metadata;
}

}  // namespace convoy
