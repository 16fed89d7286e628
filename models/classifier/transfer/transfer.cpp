#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "data/find.h"
#include "data/images/features.h"
#include "data/prepare.h"
#include "models/classifier/samples.h"
#include "models/classifier/transfer/state.h"

namespace convoy {
namespace {

constexpr std::string_view head_layer = "classifier";

std::string as_bytes(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.begin()),
          reinterpret_cast<const char*>(tensor.end())};
}

void fill_from(const std::string& bytes, Tensor& tensor) {
  if (bytes.size() != tensor.size() * sizeof(float)) {
    throw InvalidArgument("the ranks differ: give every rank the same images and settings");
  }
  std::memcpy(tensor.data(), bytes.data(), bytes.size());
}

Tensor predict_in_job(const Model& model, const Dataset& images, const std::optional<Job>& job) {
  if (!job) return model.predict(images);
  const auto first_of = [&](std::size_t rank) { return images.size() * rank / job->size(); };
  const std::size_t first = first_of(job->rank());
  const Tensor own =
      model.predict(classifier::slice_inputs(images, first, first_of(job->rank() + 1) - first));
  Tensor rows({static_cast<std::int64_t>(images.size()), model.output_shape()[0]});
  fill_from(join(job->gather(as_bytes(own)), ""), rows);
  return rows;
}

void require_finite_features(const LoadedData& data, const PretrainedNetwork& network) {
  for (const Dataset* set : {&data.train, &data.test}) {
    const auto* values = std::get_if<std::vector<float>>(&set->inputs);
    if (values != nullptr &&
        !std::ranges::all_of(*values, [](float value) { return std::isfinite(value); })) {
      data::refuse(network.file, "gives features that are not finite; use other weights");
    }
  }
}

}  // namespace

TransferLearning::State::State(const PretrainedNetwork& pretrained,
                               const std::filesystem::path& path, TransferOptions given)
    : network(pretrained.architecture.layers().back().name == PretrainedNetwork::features_layer
                  ? pretrained
                  : pretrained.without_head()),
      options(std::move(given)) {
  LoadOptions& reading = options.reading;
  if (reading.test_only || reading.preprocessing || reading.input_scale) {
    throw InvalidArgument(
        "TransferLearning: the network decides the preprocessing, and a head needs training "
        "images; leave out test_only, preprocessing and input_scale");
  }
  if (Shape shape = reading.sample_shape; !shape.empty()) {
    const std::int64_t channels = network.preprocessing.shape.at(2);
    if (shape.size() == 2) shape.push_back(channels);
    if (shape.size() != 3 || shape[2] != channels) {
      throw InvalidArgument(
          fmt::format("{} takes images of {}, not {}; give a height and a width alone",
                      network.name, counted(channels, "channel"), to_string(shape)));
    }
    network.preprocessing = engine::with_shape(network.preprocessing, shape);
    network.architecture = Architecture::from_layers(shape, network.architecture.layers());
  }
  reading.sample_shape.clear();
  reading = data::checked_request({path}, reading);
  const data::FoundSet set = data::find_set(path, reading);
  {
    ModelOptions frozen = model_options();
    frozen.preprocessing = network.preprocessing;
    const Model embedder = network.model(frozen);
    if (options.on_start) options.on_start(embedder);
    const int threads =
        embedder.device().is_gpu ? options.model.threads : embedder.device().threads;
    if (reading.threads == 0) reading.threads = threads;
    head_options = {0,       options.balance_classes, options.model.seed,
                    threads, reading.on_progress,     reading.stop};
    set.images ? read_files(set.name, embedder) : read_arrays(path, embedder);
  }
  require_finite_features(data, network);
  head_options.classes = data.class_names.size();
  if (head_options.classes < 2) {
    data::refuse(data.source, "has only one class, so there is nothing to tell apart");
  }

  fit = classifier::cross_validate_head(data.train, head_options);
  head = fit_head(data.train);
  architecture = network.architecture.then({Dense{.units = static_cast<int>(head_options.classes),
                                                  .activation = softmax,
                                                  .name = std::string(head_layer)}});
  ModelOptions whole = model_options();
  whole.optimizer = options.model.optimizer;
  model.emplace(architecture, whole).set_weights(weights_with(head));
}

void TransferLearning::State::read_files(const std::filesystem::path& path, const Model& embedder) {
  LoadOptions reading = options.reading;
  reading.preprocessing = network.preprocessing;
  data::ImageTable table = data::list_images(path, reading);
  validation_table = data::take_validation_table(table);
  if (!validation_table.rows.empty()) {
    table.notes.emplace_back("The validation images are used only to judge fine-tuning");
  }
  auto loaded = data::load_image_features(std::move(table), reading, [&](const Dataset& images) {
    return predict_in_job(embedder, images, options.model.job);
  });
  data = std::move(loaded.data);
  training_digests = std::move(loaded.training_digests);
  training = {data.source, data.train_files};
  test = {data.source, data.test_files};
}

// Such images are small, so they stay in memory at their own size.
void TransferLearning::State::read_arrays(const std::filesystem::path& path,
                                          const Model& embedder) {
  data = load_data(path, options.reading);
  const Shape& shape = data.train.sample_shape;
  if (!classifier::is_image(shape) || (shape[2] != 1 && shape[2] != 3) ||
      !std::holds_alternative<data::Bytes>(data.train.inputs) ||
      engine::white_of(data.preprocessing) != 255) {
    data::refuse(data.source,
                 "holds samples of {} that are not 8-bit grey or RGB images, which a pretrained "
                 "network needs; save them as image files, or train from scratch",
                 to_string(shape));
  }
  const Preprocessing& published = network.preprocessing;
  Preprocessing& how = data.preprocessing;
  std::tie(how.shape, how.filter, how.short_side, how.mean, how.deviation) = std::tie(
      published.shape, published.filter, published.short_side, published.mean, published.deviation);
  for (const auto& [set, images] : {std::pair{&data.train, &training}, {&data.test, &test}}) {
    *images = {data.source, {}, std::move(*set)};
    const Tensor rows = run_on(embedder, *images, images->arrays.size(), "Computing features");
    *set = {embedder.output_shape(), std::vector<float>(rows.begin(), rows.end()),
            images->arrays.labels};
  }
}

Weights TransferLearning::State::weights_with(const classifier::LinearHead& linear) const {
  Weights weights = network.weights;
  weights[fmt::format("{}.kernel", head_layer)] = linear.kernel;
  weights[fmt::format("{}.bias", head_layer)] = linear.bias;
  return weights;
}

ModelOptions TransferLearning::State::model_options() const {
  ModelOptions result = options.model;
  result.input_scale.reset();
  result.loss.reset();
  result.frozen.clear();
  result.optimizer = SGD{};  // It has no state to take memory.
  result.class_names = data.class_names;
  result.preprocessing = data.preprocessing;
  if (!network.source.empty()) {
    result.metadata.insert(
        {{"pretrained_source", network.source}, {"pretrained_licence", network.licence}});
  }
  return result;
}

Dataset TransferLearning::State::inputs(const classifier::ImageSource& images,
                                        const std::vector<std::size_t>& rows) const {
  LoadOptions quiet = options.reading;
  quiet.on_progress = {};
  return images.inputs(rows, data.preprocessing, quiet);
}

Tensor TransferLearning::State::run_on(const Model& runner, const classifier::ImageSource& images,
                                       std::size_t count, const char* activity) const {
  const std::int64_t width = runner.output_shape()[0];
  Tensor outputs({static_cast<std::int64_t>(count), width});
  const auto report = [&](std::size_t done) {
    const auto& on_progress = options.reading.on_progress;
    if (on_progress) on_progress({activity, done, count, done == count, false});
  };
  for (std::size_t first = 0; first < count; first += data::images_at_once) {
    report(first);
    std::vector<std::size_t> rows(std::min(data::images_at_once, count - first));
    std::iota(rows.begin(), rows.end(), first);
    std::ranges::copy(predict_in_job(runner, inputs(images, rows), options.model.job),
                      outputs.data() + first * width);
  }
  report(count);
  return outputs;
}

classifier::LinearHead TransferLearning::State::fit_head(const Dataset& features) const {
  classifier::LinearHead fitted = classifier::fit_head(features, fit.penalty, head_options);
  if (const std::optional<Job>& job = options.model.job) {
    for (Tensor* part : {&fitted.kernel, &fitted.bias}) {
      fill_from(job->gather(as_bytes(*part))[0], *part);
    }
  }
  return fitted;
}

TransferLearning::TransferLearning(const PretrainedNetwork& network,
                                   const std::filesystem::path& path,
                                   const TransferOptions& options)
    : state_(std::make_unique<State>(network, path, options)) {}

TransferLearning::~TransferLearning() = default;

const Model& TransferLearning::model() const {
  return state_->model.value();
}

const HeadFit& TransferLearning::head() const {
  return state_->fit;
}

const LoadedData& TransferLearning::features() const {
  return state_->data;
}

Scores TransferLearning::test_scores() const {
  const State& state = *state_;
  const Dataset& test = state.data.test;
  if (test.size() == 0) return {.classes = std::vector<ClassScore>(state.head_options.classes)};
  const Tensor probabilities = state.is_tuned
                                   ? state.run_on(model(), state.test, test.size(), "Evaluating")
                                   : classifier::apply_head(state.head, test, state.head_options);
  Scores scores = score(probabilities, test.labels);
  scores.loss = classifier::metrics_of(probabilities, test.labels).loss;
  return scores;
}

Dataset TransferLearning::training_images(const std::vector<std::size_t>& samples) const {
  return state_->labelled(state_->training, state_->data.train, samples);
}

Dataset TransferLearning::test_images(const std::vector<std::size_t>& samples) const {
  return state_->labelled(state_->test, state_->data.test, samples);
}

Dataset TransferLearning::State::labelled(const classifier::ImageSource& images,
                                          const Dataset& features,
                                          const std::vector<std::size_t>& rows) const {
  std::vector<std::int32_t> labels;
  for (const std::size_t row : rows) {
    if (row >= features.size()) {
      throw InvalidArgument(
          fmt::format("TransferLearning: there is no image {} among the {}", row, features.size()));
    }
    labels.push_back(features.labels[row]);
  }
  Dataset result = rows.empty() ? Dataset{data.preprocessing.shape} : inputs(images, rows);
  result.labels = std::move(labels);
  return result;
}

}  // namespace convoy
