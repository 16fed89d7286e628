#include "models/io/model_format.h"

#include <convoy/convoy.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "engine/checked_data.h"
#include "engine/support/json.h"
#include "engine/support/unicode.h"
#include "models/io/checksum.h"
#include "models/io/preprocessing_json.h"
#include "models/weights.h"

namespace convoy::models {
namespace {

// Raised only for a change that an older release would misread.
constexpr int format_version = 2;

constexpr std::string_view reserved_prefix = "convoy.";
const char* const format_key = "convoy.format";
const char* const release_key = "convoy.release";
const char* const checksum_key = "convoy.checksum";
const char* const architecture_key = "convoy.architecture";
const char* const input_scale_key = "convoy.input_scale";
const char* const raw_pixels_key = "convoy.raw_pixels";
const char* const preprocessing_key = "convoy.preprocessing";
const char* const loss_key = "convoy.loss";
const char* const class_names_key = "convoy.class_names";

// Taken over the content rather than the bytes, so that any safetensors library can compute it.
std::string checksum_of(const TensorFile& file) {
  Checksum sum;
  const auto add = [&](std::string_view field) {
    const std::uint64_t length = field.size();
    sum.add(bytes_of(std::span(&length, 1))).add(field);
  };
  for (const auto& [key, value] : file.metadata) {
    if (key == checksum_key) continue;
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : file.tensors) {
    add(name);
    add(tensor.type);
    add(to_string(tensor.shape));
    add(tensor.bytes);
  }
  return sum.text();
}

const std::string& entry_of(const TensorFile& file, const char* key) {
  const auto found = file.metadata.find(key);
  if (found == file.metadata.end()) {
    file.refuse_as_damaged(fmt::format("its metadata has no '{}'", key));
  }
  return found->second;
}

template <class Crossentropy>
Crossentropy read_crossentropy(const JsonView& stored) {
  Crossentropy loss;
  for (const std::string& key : stored.keys()) {
    if (key == "label_smoothing") {
      loss.label_smoothing = stored[key].real();
    } else if (key == "class_weights") {
      for (const JsonView& weight : stored[key].list()) loss.class_weights.push_back(weight.real());
    } else if (key != "kind") {
      throw BadJson(fmt::format("its loss has the unknown option '{}'", key));
    }
  }
  return loss;
}

// Version 1 kept the columns' names and the background among the user's own metadata, where a
// program may have used those keys for something else.
Preprocessing migrate_version_1(const TensorFile& file, const Shape& shape) {
  const auto text = [&](const char* key) {
    return file.metadata.contains(key) ? file.metadata.at(key) : "";
  };
  Preprocessing found{.shape = shape};
  if (text("background") == "dark") found.background = Background::dark;
  if (text("background") == "light") found.background = Background::light;
  try {
    const Json names = parse_json(text("features"), "features");
    for (const JsonView& name : JsonView(names, "features").list()) {
      found.columns.push_back({name.text()});
    }
  } catch (const BadJson&) {
    found.columns.clear();
  }
  if (found.columns.size() != element_count(shape)) found.columns.clear();
  return found;
}

Description read_description(const TensorFile& file, int version) {
  const auto parsed = [&](const char* key) { return parse_json(entry_of(file, key), key); };
  Description found{Architecture::from_json(entry_of(file, architecture_key))};
  const Shape& shape = found.architecture.input_shape();
  found.preprocessing = version == 1
                            ? migrate_version_1(file, shape)
                            : read_preprocessing({parsed(preprocessing_key), preprocessing_key});
  if (found.preprocessing.shape != shape) throw BadJson("its preprocessing has another shape");
  engine::check_preprocessing(found.preprocessing);
  const double scale = JsonView(parsed(input_scale_key), input_scale_key).real();
  const bool raw_pixels = JsonView(parsed(raw_pixels_key), raw_pixels_key).flag();
  if (std::abs(scale) > std::numeric_limits<float>::max() ||
      (raw_pixels && static_cast<float>(scale) != engine::byte_scale)) {
    throw BadJson(fmt::format("its input scale, {}, is impossible", scale));
  }
  if (!raw_pixels || found.scale() != engine::byte_scale) {
    found.preprocessing.input_scale = static_cast<float>(scale);
  }
  found.loss = read_loss({parsed(loss_key), loss_key});
  const Json names = parsed(class_names_key);
  for (const JsonView& name : JsonView(names, class_names_key).list()) {
    found.class_names.push_back(name.text());
  }
  for (const auto& entry : file.metadata) {
    if (!entry.first.starts_with(reserved_prefix)) found.metadata.insert(entry);
  }
  return found;
}

// The checksum was right, so the likeliest cause is a layer or option of a later release.
[[noreturn]] void refuse_unknown_model(const TensorFile& file, const char* cause) {
  file.refuse(fmt::format(
      "holds a model that Convoy {} cannot build: {}. Convoy {} saved it; use that or a later one",
      version(), cause, entry_of(file, release_key)));
}

}  // namespace

Loss read_loss(const JsonView& stored) {
  const std::string kind = stored["kind"].text();
  if (kind == "SparseCategoricalCrossentropy") {
    return read_crossentropy<SparseCategoricalCrossentropy>(stored);
  }
  if (kind == "CategoricalCrossentropy") return read_crossentropy<CategoricalCrossentropy>(stored);
  if (kind == "BinaryCrossentropy") return read_crossentropy<BinaryCrossentropy>(stored);
  if (kind == "MeanSquaredError" && stored.keys().size() == 1) return MeanSquaredError{};
  throw BadJson(fmt::format("its loss, {}, is unknown", stored.json().dump()));
}

void check_description(const Description& description, const Graph& graph) {
  const std::vector<std::string>& names = description.class_names;
  const std::size_t outputs = graph.nodes.back().size();
  const bool yes_or_no = outputs == 1 && graph.loss.kind == "BinaryCrossentropy";
  if (!names.empty() && names.size() != outputs && !(yes_or_no && names.size() == 2)) {
    throw InvalidArgument(fmt::format(
        "there are {} class names, but the last layer has {} outputs; give it one for each class",
        names.size(), outputs));
  }
  const auto unreadable = std::find_if_not(names.begin(), names.end(), is_utf8);
  if (unreadable != names.end()) {
    throw InvalidArgument(fmt::format("the name of class {} is not UTF-8 text; convert it",
                                      unreadable - names.begin()));
  }
  for (const auto& [key, value] : description.metadata) {
    if (!is_utf8(key) || !is_utf8(value)) {
      throw InvalidArgument(fmt::format("metadata '{}' is not UTF-8 text; convert it", key));
    }
    if (key.starts_with(reserved_prefix)) {
      throw InvalidArgument(fmt::format(
          "metadata '{}': keys that begin '{}' are reserved; rename it", key, reserved_prefix));
    }
  }
}

std::map<std::string, std::string> labelling_metadata(const Description& description) {
  std::map<std::string, std::string> entries = description.metadata;
  entries[class_names_key] = Json(description.class_names).dump();
  entries[preprocessing_key] = preprocessing_json(description.preprocessing).dump();
  return entries;
}

TensorFile store_model(const Description& description, const Graph& graph,
                       std::span<const float> parameters, const std::filesystem::path& path) {
  require_finite_weights(parameters, path);
  TensorFile file{path.string(), labelling_metadata(description)};
  file.metadata[format_key] = std::to_string(format_version);
  file.metadata[release_key] = version();
  file.metadata[architecture_key] = description.architecture.to_json();
  file.metadata[input_scale_key] = Json(description.scale()).dump();
  const bool raw_pixels =
      !description.preprocessing.input_scale && description.scale() == engine::byte_scale;
  file.metadata[raw_pixels_key] = raw_pixels ? "true" : "false";
  file.metadata[loss_key] = operation_json(graph.loss).dump();
  add_slots(file, graph, parameters, "");
  return file;
}

std::string encode_with_checksum(TensorFile file) {
  file.metadata[checksum_key] = checksum_of(file);
  return encode_safetensors(file);
}

bool verify_if_convoy_file(const TensorFile& file) {
  const auto first = file.metadata.lower_bound(std::string(reserved_prefix));
  if (first == file.metadata.end() || !first->first.starts_with(reserved_prefix)) return false;

  // The version first, since a later one may have another checksum.
  const std::string& stated = entry_of(file, format_key);
  int number = 0;
  const auto [end, error] = std::from_chars(stated.data(), stated.data() + stated.size(), number);
  if (error != std::errc() || end != stated.data() + stated.size() || number < 1) {
    file.refuse_as_damaged("its format version is not a number from 1");
  }
  if (number > format_version) {
    file.refuse(fmt::format(
        "is in format version {}, and Convoy {} reads up to version {}; use a newer Convoy", number,
        version(), format_version));
  }
  if (entry_of(file, checksum_key) != checksum_of(file)) {
    file.refuse(
        "was altered or damaged after it was saved: its checksum does not match. Use another copy; "
        "or, if you changed its tensors yourself, save them with no metadata and load them as "
        "weights");
  }
  return true;
}

StoredModel read_model(const TensorFile& file) {
  if (!verify_if_convoy_file(file)) {
    file.refuse(
        "holds tensors but no Convoy model; build the network, and load this as its weights "
        "(load_weights, or --weights)");
  }
  StoredModel model;
  try {
    model.version = std::stoi(entry_of(file, format_key));
    model.description = read_description(file, model.version);
    const Description& found = model.description;
    model.network = engine::lay_out_network(found.architecture, found.network_settings());
    check_description(found, model.network.graph);
  } catch (const BadJson& error) {
    refuse_unknown_model(file, error.what());
  } catch (const InvalidArgument& error) {
    refuse_unknown_model(file, error.what());
  }
  model.parameters = read_slots(file, model.network.graph, "");
  if (!engine::all_finite(model.parameters)) file.refuse_as_damaged("a weight is NaN or infinite");
  return model;
}

void add_slots(TensorFile& file, const Graph& graph, std::span<const float> flat,
               const std::string& suffix) {
  for (const ParameterSlot& slot : engine::parameter_slots(graph)) {
    file.add(slot.name + suffix, slot.shape, flat.subspan(slot.offset, slot.size()));
  }
}

std::vector<float> read_slots(const TensorFile& file, const Graph& graph,
                              const std::string& suffix) {
  const std::vector<ParameterSlot> slots = engine::parameter_slots(graph);
  for (const ParameterSlot& slot : slots) {
    const Shape& shape = file.float_tensor(slot.name + suffix).shape;
    if (shape != slot.shape) {
      file.refuse_as_damaged(fmt::format("'{}{}' is {}, but its architecture needs {}", slot.name,
                                         suffix, to_string(shape), to_string(slot.shape)));
    }
  }
  std::vector<float> flat(graph.parameter_count);
  for (const ParameterSlot& slot : slots) {
    file.float_tensor(slot.name + suffix)
        .copy_to(std::span(flat).subspan(slot.offset, slot.size()));
  }
  return flat;
}

Json operation_json(const Operation& operation) {
  Json object{{"kind", operation.kind}};
  for (const auto& [name, value] : operation.attributes) {
    object[name] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  return object;
}

}  // namespace convoy::models
