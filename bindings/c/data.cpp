#include "bindings/c/data.h"

#include <algorithm>

#include "bindings/c/reports.h"
#include "models/classifier/preprocessing.h"

namespace convoy::c {
namespace {

// The settings that serve for labelled data and for samples to predict.
LoadOptions shared_options(Settings& settings, const Control& control) {
  LoadOptions options;
  options.on_progress = [&control](const LoadProgress& step) {
    control.report_work(step.activity, step.done, step.total);
  };
  options.stop = control.stop();
  settings.take("limit", options.limit);
  settings.take("label_column", options.label_column);
  settings.take("ignored_columns", options.ignored_columns);
  settings.take("encoding", options.encoding);
  settings.take("pixel_range", options.pixel_range);
  settings.take("channels_first", options.channels_first);
  return options;
}

void show(const Dataset& data, convoy_samples* result, const char* name) {
  if (result == nullptr) return;
  std::visit(
      [&](const auto& values) {
        sized(result, name) = {
            sizeof *result,     values.data(),
            values.size(),      sizeof values[0] == 1 ? CONVOY_UINT8 : CONVOY_FLOAT32,
            data.labels.data(), data.labels.size(),
            CONVOY_INT32};
      },
      data.inputs);
}

}  // namespace

LoadOptions reading_options(Settings& settings, const Control& control) {
  LoadOptions options = shared_options(settings, control);
  settings.take("test_limit", options.test_limit);
  settings.take("hold_out", options.hold_out);
  settings.take("image_size", options.sample_shape);
  return options;
}

bool is_named_set(const std::filesystem::path& source) {
  std::error_code ignored;
  return !exists(source, ignored) && std::ranges::count(named_data_sets(), source.string()) > 0;
}

LoadedData read_source(const std::filesystem::path& source, const LoadOptions& options) {
  return is_named_set(source) ? load_named_data(source.string(), options)
                              : load_data(source, options);
}

}  // namespace convoy::c

using namespace convoy;
using namespace convoy::c;

convoy_status convoy_data_load(const char* source, const char* settings,
                               const convoy_control* control, convoy_data** data) {
  return guarded([&] {
    convoy_data*& result = cleared(data, "data");
    const Control watcher(control);
    Settings given(settings, "`settings`");
    LoadOptions options = reading_options(given, watcher);
    given.take("seed", options.seed);
    bool named = false;
    given.take("named", named);
    given.finish();
    auto made = std::make_unique<convoy_data>();
    made->loaded = named ? load_named_data(required(source, "source"), options)
                         : read_source(path_of(source, "source"), options);
    classifier::remember_data(made->loaded, made->for_model);
    result = made.release();
  });
}

void convoy_data_free(convoy_data* data) {
  delete data;
}

convoy_status convoy_data_samples(const convoy_data* data, convoy_samples* train,
                                  convoy_samples* test) {
  return guarded([&] {
    show(required(data, "data")->loaded.train, train, "train");
    show(data->loaded.test, test, "test");
  });
}

convoy_status convoy_data_describe(const convoy_data* data, char** json) {
  return guarded([&] {
    char*& result = cleared(json, "json");
    const LoadedData& loaded = required(data, "data")->loaded;
    result = json_for_caller({{"sample_shape", loaded.train.sample_shape},
                              {"class_names", loaded.class_names},
                              {"source", loaded.source.string()},
                              {"notes", loaded.notes}})
                 .release();
  });
}

convoy_status convoy_model_predict_files(const convoy_model* model, const char* const* paths,
                                         size_t path_count, const char* settings,
                                         const convoy_control* control, float** outputs,
                                         size_t* output_count, char** json) {
  return guarded([&] {
    float*& result = cleared(outputs, "outputs");
    std::size_t& result_count = cleared(output_count, "output_count");
    char*& result_json = cleared(json, "json");
    const Model& own = required(model, "model")->model;
    std::vector<std::filesystem::path> files;
    for (const char* path : span_of(paths, path_count, "paths"))
      files.push_back(path_of(path, "paths"));
    const Control watcher(control);
    Settings given(settings, "`settings`");
    LoadOptions options = shared_options(given, watcher);
    bool invert = false;
    given.take("invert", invert);
    given.finish();
    classifier::match_model(own, options);

    std::vector<float> rows;
    std::vector<std::string> names;
    std::size_t opposite = 0;
    const auto predict = [&](LoadedInputs& batch, std::size_t following) {
      if (invert) classifier::invert_images(batch.samples, own);
      opposite += classifier::find_opposite_ink(own, batch.samples).images;
      own.predict_in_batches(ArrayView(batch.samples), [&](std::size_t first, const Tensor& part) {
        if (options.stop.stop_requested()) throw Interrupted("predict: stopped");
        rows.insert(rows.end(), part.begin(), part.end());
        watcher.report_work("Predicting", names.size() + first + part.shape()[0],
                            names.size() + batch.names.size() + following);
        return true;
      });
      names.insert(names.end(), batch.names.begin(), batch.names.end());
    };
    const std::vector<std::string> notes = load_inputs_in_batches(files, options, predict);

    Allocation text =
        json_for_caller({{"names", names}, {"notes", notes}, {"opposite_backgrounds", opposite}});
    result = reinterpret_cast<float*>(
        copy_for_caller({rows.data(), rows.size() * sizeof(float)}).release());
    result_count = rows.size();
    result_json = text.release();
  });
}
