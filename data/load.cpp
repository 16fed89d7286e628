#include <convoy/data.h>

#include <algorithm>
#include <cmath>
#include <new>

#include "data/download/download.h"
#include "data/find.h"
#include "data/prepare.h"

namespace convoy {

LoadOptions data::checked_request(const std::vector<std::filesystem::path>& paths,
                                  LoadOptions options) {
  // A model's input of two axes is grey, though a `sample_shape` of two leaves the channels open.
  const bool is_grey = options.preprocessing && options.preprocessing->shape.size() == 2;
  if (options.preprocessing) {
    options.preprocessing = data::requested_preprocessing(options);
    options.sample_shape = options.preprocessing->shape;
  }
  const auto require = [](bool sound, const char* field, const auto& value, const char* way_out) {
    if (!sound)
      throw InvalidArgument(fmt::format("LoadOptions: {} is {}; {}", field, value, way_out));
  };
  require(options.classes >= 0, "classes", options.classes, "use a count, or 0 for any");
  require(options.hold_out >= 0 && options.hold_out < 1, "hold_out", options.hold_out,
          "use a share that is at least 0 and below 1");
  const Shape& shape = options.sample_shape;
  require(shape.size() <= 3 && element_count(shape) > 0, "sample_shape", to_string(shape),
          "use {height, width}, {height, width, channels} or {values}");
  const float scale = options.input_scale.value_or(1);
  require(std::isnormal(scale), "input_scale", scale, "use the model's, such as 1.0F / 255");
  const float range = options.pixel_range.value_or(0);
  require(range == 0 || (range > 0 && std::isnormal(range)), "pixel_range", range,
          "use the number that stands for white, or 0 if the values are not pixels");
  if (options.preprocessing) {
    engine::check_preprocessing(*options.preprocessing);
    if (is_grey && shape.size() == 2) options.sample_shape.push_back(1);
    options.preprocessing = engine::with_shape(*options.preprocessing, shape);
  }
  if (std::find(paths.begin(), paths.end(), "") != paths.end()) {
    throw FileError("the data's path is empty; name a folder or a file");
  }
  return options;
}

namespace {

LoadOptions checked_for_model(const char* call, const std::vector<std::filesystem::path>& paths,
                              const LoadOptions& given) {
  LoadOptions options = data::checked_request(paths, given);
  if (paths.empty() || options.sample_shape.empty()) {
    throw InvalidArgument(fmt::format(
        "{}: give at least one path, and the model's LoadOptions::preprocessing or sample_shape",
        call));
  }
  return options;
}

// For a limit that the system does not announce, such as ulimit's.
[[noreturn]] void refuse_for_memory(const std::filesystem::path& path) {
  data::refuse(path, "needs more memory than there is; {}", data::fewer_samples);
}

}  // namespace

LoadedData load_data(const std::filesystem::path& path, const LoadOptions& given) {
  const LoadOptions options = data::checked_request({path}, given);
  try {
    return data::prepare(data::read_set(path, options), options);
  } catch (const std::bad_alloc&) {
    refuse_for_memory(path);
  }
}

LoadedInputs load_inputs(const std::vector<std::filesystem::path>& paths,
                         const LoadOptions& given) {
  const LoadOptions options = checked_for_model("load_inputs", paths, given);
  try {
    return data::read_inputs(paths, options);
  } catch (const std::bad_alloc&) {
    refuse_for_memory(paths[0]);
  }
}

std::vector<std::string> load_inputs_in_batches(const std::vector<std::filesystem::path>& paths,
                                                const LoadOptions& given,
                                                const data::InputsReceiver& receiver) {
  const LoadOptions options = checked_for_model("load_inputs_in_batches", paths, given);
  try {
    return data::read_inputs(paths, options, receiver).notes;
  } catch (const std::bad_alloc&) {
    refuse_for_memory(paths[0]);
  }
}

LoadedData load_test_set_in_batches(const std::filesystem::path& path, const LoadOptions& given,
                                    const std::function<void(Dataset&, std::size_t)>& receiver) {
  LoadOptions options = checked_for_model("load_test_set_in_batches", {path}, given);
  options.test_only = true;
  try {
    return data::read_test_set_in_batches(path, options, receiver);
  } catch (const std::bad_alloc&) {
    refuse_for_memory(path);
  }
}

std::vector<std::string> named_data_sets() {
  std::vector<std::string> names;
  for (const data::NamedSet& set : data::named_sets()) names.push_back(set.name);
  return names;
}

std::filesystem::path fetch_named_data(const std::string& name, const LoadOptions& options) {
  return data::fetch_set(data::named_set(name), options).path;
}

LoadedData load_named_data(const std::string& name, const LoadOptions& given) {
  const LoadOptions options = data::checked_request({}, given);
  const data::FetchedSet fetched = data::fetch_set(data::named_set(name), options);
  try {
    data::RawData raw = data::read_set(fetched.path, options);
    // Figures from a held-out share would pass for the published test set's.
    if (!raw.test)
      data::refuse(raw.source, "is missing the test set; put all the set's files there");
    raw.notes.insert(raw.notes.begin(), fetched.notes.begin(), fetched.notes.end());
    return data::prepare(std::move(raw), options);
  } catch (const FileError& error) {
    if (fetched.remedy.empty()) throw;
    throw FileError(fmt::format("{}\n{}", error.what(), fetched.remedy));
  } catch (const std::bad_alloc&) {
    refuse_for_memory(fetched.path);
  }
}

}  // namespace convoy
