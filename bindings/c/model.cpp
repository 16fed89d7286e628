#include <convoy/classifier.h>

#include <algorithm>

#include "bindings/c/reports.h"
#include "bindings/c/settings.h"
#include "models/weights.h"

namespace convoy::c {
namespace {

template <class Make>
convoy_status make_model(const convoy_model_options* options, convoy_model** model,
                         const Make& make) {
  return guarded([&] {
    convoy_model*& result = cleared(model, "model");
    result = new convoy_model{make(model_options_of(options))};
  });
}

void fill(convoy_metrics& result, const Metrics& metrics) {
  result = {sizeof result, metrics.loss, metrics.accuracy, metrics.samples};
}

// The weight of that name or, with none, all of them. They must have `count` values.
std::vector<ParameterSlot> chosen_slots(const Model& model, const char* name, std::size_t count) {
  std::vector<ParameterSlot> slots = slots_of(model);
  if (name != nullptr) slots = {{name, model.weight(name).shape()}};
  std::size_t needed = 0;
  for (const ParameterSlot& slot : slots) needed += slot.size();
  require_count(count, needed, "values");
  return slots;
}

}  // namespace

}  // namespace convoy::c

using namespace convoy;
using namespace convoy::c;

convoy_status convoy_model_from_json(const char* architecture, const convoy_model_options* options,
                                     convoy_model** model) {
  return make_model(options, model, [&](const ModelOptions& given) {
    return Model(Architecture::from_json(required(architecture, "architecture")), given);
  });
}

convoy_status convoy_model_from_network(const char* name, const int64_t* input_shape, size_t rank,
                                        int classes, const convoy_model_options* options,
                                        convoy_model** model) {
  return make_model(options, model, [&](const ModelOptions& given) {
    const auto sizes = span_of(input_shape, rank, "input_shape");
    return Model(named_network(required(name, "name"), {sizes.begin(), sizes.end()}, classes),
                 given);
  });
}

convoy_status convoy_model_load(const char* path, const convoy_model_options* options,
                                convoy_model** model) {
  return make_model(options, model, [&](const ModelOptions& given) {
    return Model::load(path_of(path, "path"), given);
  });
}

convoy_status convoy_model_from_bytes(const void* bytes, size_t size,
                                      const convoy_model_options* options, convoy_model** model) {
  return make_model(options, model, [&](const ModelOptions& given) {
    return Model::from_bytes(span_of(static_cast<const char*>(bytes), size, "bytes"), given);
  });
}

void convoy_model_free(convoy_model* model) {
  delete model;
}

convoy_status convoy_model_sizes(const convoy_model* model, convoy_sizes* sizes) {
  return guarded([&] {
    const Model& own = required(model, "model")->model;
    sized(sizes, "sizes") = {sizeof *sizes, element_count(own.input_shape()),
                             element_count(own.output_shape()), own.class_names().size()};
  });
}

convoy_status convoy_model_fit(convoy_model* model, const convoy_samples* samples,
                               const convoy_fit_options* options, const convoy_control* control) {
  return guarded([&] {
    const convoy_fit_options given = sized_or_default(options, "options");
    const Control watcher(control);
    FitOptions fit{.shuffle = given.no_shuffle == 0,
                   .callbacks = watcher.callbacks(),
                   .stop = watcher.stop(),
                   .validation_split = given.validation_split,
                   .restart_epoch = given.restart_epoch != 0};
    if (given.epochs != 0) fit.epochs = given.epochs;
    if (given.batch_size != 0) fit.batch_size = given.batch_size;
    if (given.validation != nullptr)
      fit.validation.emplace(samples_of(given.validation, "validation"));
    if (required(model, "model")->model.fit(samples_of(samples), fit).stopped) {
      throw Interrupted("fit: stopped");
    }
  });
}

convoy_status convoy_model_train_on_batch(convoy_model* model, const convoy_samples* samples,
                                          convoy_metrics* metrics) {
  return guarded([&] {
    convoy_metrics unwanted{};
    convoy_metrics& result = metrics == nullptr ? unwanted : sized(metrics, "metrics");
    fill(result, required(model, "model")->model.train_on_batch(samples_of(samples)));
  });
}

convoy_status convoy_model_evaluate(const convoy_model* model, const convoy_samples* samples,
                                    const convoy_control* control, convoy_metrics* metrics) {
  return guarded([&] {
    convoy_metrics& result = sized(metrics, "metrics");
    const Model& own = required(model, "model")->model;
    fill(result, own.evaluate(samples_of(samples), {Control(control).stop()}));
  });
}

convoy_status convoy_model_predict(const convoy_model* model, const convoy_samples* samples,
                                   const convoy_control* control, float* outputs,
                                   size_t output_count) {
  return guarded([&] {
    const Model& own = required(model, "model")->model;
    const Control watcher(control);
    const ArrayView inputs = inputs_of(samples);
    const std::span<float> result = span_of(outputs, output_count, "outputs");
    const std::size_t width = element_count(own.output_shape());
    const std::size_t input_size = element_count(own.input_shape());
    const std::size_t count = samples->input_count / input_size;
    // Otherwise the inputs are at fault, and the model says so.
    if (samples->input_count % input_size == 0)
      require_count(output_count, count * width, "outputs");
    own.predict_in_batches(inputs, [&](std::size_t first, const Tensor& rows) {
      if (watcher.stop().stop_requested()) throw Interrupted("predict: stopped");
      std::ranges::copy(rows, result.subspan(first * width).begin());
      watcher.report_work("Predicting", first + rows.size() / width, count);
      return true;
    });
  });
}

convoy_status convoy_model_class_probabilities(const convoy_model* model, const float* outputs,
                                               size_t output_count, float* probabilities,
                                               size_t count) {
  return guarded([&] {
    const Model& own = required(model, "model")->model;
    const auto given = span_of(outputs, output_count, "outputs");
    const std::int64_t width = own.output_shape()[0];
    const Tensor rows = to_class_probabilities(
        own, Tensor({std::ssize(given) / width, width}, {given.begin(), given.end()}));
    require_count(count, rows.size(), "probabilities");
    std::ranges::copy(rows, span_of(probabilities, count, "probabilities").begin());
  });
}

convoy_status convoy_model_get_weights(const convoy_model* model, const char* name, float* values,
                                       size_t count) {
  return guarded([&] {
    const Model& own = required(model, "model")->model;
    auto next = span_of(values, count, "values").begin();
    const std::vector<ParameterSlot> slots = chosen_slots(own, name, count);
    const Weights weights = own.weights();
    for (const ParameterSlot& slot : slots)
      next = std::ranges::copy(weights.at(slot.name), next).out;
  });
}

convoy_status convoy_model_set_weights(convoy_model* model, const char* name, const float* values,
                                       size_t count) {
  return guarded([&] {
    Model& own = required(model, "model")->model;
    const auto given = span_of(values, count, "values");
    Weights weights;
    for (const ParameterSlot& slot : chosen_slots(own, name, count)) {
      weights[slot.name] = models::copy_slot(slot, given);
    }
    own.set_weights(weights);
  });
}

convoy_status convoy_model_set_learning_rate(convoy_model* model, double rate) {
  return guarded([&] { required(model, "model")->model.set_learning_rate(rate); });
}

convoy_status convoy_model_set_loss(convoy_model* model, const char* loss) {
  return guarded(
      [&] { required(model, "model")->model.set_loss(loss_of(required(loss, "loss"))); });
}

convoy_status convoy_model_save(const convoy_model* model, const char* path, int with_optimizer) {
  return guarded(
      [&] { required(model, "model")->model.save(path_of(path, "path"), {with_optimizer != 0}); });
}

convoy_status convoy_model_to_bytes(const convoy_model* model, int with_optimizer, void** bytes,
                                    size_t* size) {
  return guarded([&] {
    void*& result = cleared(bytes, "bytes");
    std::size_t& result_size = cleared(size, "size");
    const auto saved = required(model, "model")->model.to_bytes({with_optimizer != 0});
    result = copy_for_caller(saved).release();
    result_size = saved.size();
  });
}

convoy_status convoy_model_export_onnx(const convoy_model* model, const char* path) {
  return guarded([&] { required(model, "model")->model.export_onnx(path_of(path, "path")); });
}
