// An architecture as JSON. Model files hold this, so a name here never changes.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "engine/architecture.h"
#include "engine/layer_definition.h"
#include "engine/support/json.h"
#include "engine/support/text.h"

namespace convoy::engine {
namespace {

constexpr std::size_t most_json_bytes = 1 << 26;  // Rescaling may list a value for each feature.
constexpr int most_nesting = 8;

std::vector<Layer> one_of_each_kind() {
  std::vector<Layer> kinds{
      Conv2D{},     DepthwiseConv2D{}, MaxPool2D{}, AveragePool2D{}, GlobalAveragePool2D{},
      Flatten{},    Dense{},           BatchNorm{}, Dropout{},       RandomShift{},
      RandomFlip{}, ZeroPadding2D{},   Rescaling{}, Reshape{}};
  for (const std::vector<Layer>& family : {merge_layers(), activation_layers()}) {
    kinds.insert(kinds.end(), family.begin(), family.end());
  }
  return kinds;
}

// In the order of each enumeration.
std::vector<std::string> words_for(const Padding* /*type*/) {
  return {"valid", "same"};
}
std::vector<std::string> words_for(const Fill* /*type*/) {
  return {"reflect", "zeros"};
}
std::vector<std::string> words_for(const Initializer* /*type*/) {
  return {"glorot_uniform", "glorot_normal", "he_uniform", "he_normal"};
}
std::vector<std::string> words_for(const Activation* /*type*/) {
  return activation_names();
}

template <class Value>
Json field_json(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return words_for(&value).at(static_cast<std::size_t>(value));
  } else if constexpr (std::is_same_v<Value, Size2D>) {
    return {value.height, value.width};
  } else if constexpr (std::is_same_v<Value, Sides>) {
    return Json::array({{value.top, value.bottom}, {value.left, value.right}});
  } else {
    return value;
  }
}

// Unlike `dump` alone, this puts a space in a size: [3, 3].
template <class Value>
std::string write_field(const Value* value) {
  const Json json = field_json(*value);
  return json.is_array() ? fmt::format("[{}, {}]", json[0].dump(), json[1].dump()) : json.dump();
}

// With a float's digits, where `dump` would give a double's.
std::string write_field(const std::vector<float>* values) {
  std::vector<std::string> numbers;
  numbers.reserve(values->size());
  for (const float value : *values) {
    // A zero loses its sign, as it would on being read.
    numbers.push_back(std::isfinite(value) ? fmt::format("{}", value == 0 ? 0 : value) : "null");
  }
  return fmt::format("[{}]", listed(numbers));
}

std::string write_field(const std::vector<int>* values) {
  return Json(*values).dump();
}

bool is_int(const Json& value) {
  return value.is_number_integer() &&
         std::abs(value.get<double>()) <= std::numeric_limits<int>::max();
}

// One value stands for two of the same.
Json as_pair(const Json& given) {
  return given.is_array() ? given : Json::array({given, given});
}

bool is_pair_of_ints(const Json& pair) {
  return pair.size() == 2 && is_int(pair[0]) && is_int(pair[1]);
}

// Returns an empty string, or, if `given` does not suit the field, what would: "a number".
template <class Value>
std::string read_field(const Json& given, Value* value) {
  if constexpr (std::is_enum_v<Value>) {
    const std::vector<std::string> words = words_for(value);
    const auto word = given.is_string()
                          ? std::find(words.begin(), words.end(), given.get<std::string>())
                          : words.end();
    if (word == words.end()) return "one of " + listed(words);
    *value = static_cast<Value>(word - words.begin());
  } else if constexpr (std::is_same_v<Value, Size2D>) {
    const Json pair = as_pair(given);
    if (!is_pair_of_ints(pair)) return "a whole number, or [height, width]";
    *value = {pair[0].get<int>(), pair[1].get<int>()};
  } else if constexpr (std::is_same_v<Value, Sides>) {
    Json axes = as_pair(given);
    for (Json& axis : axes) axis = as_pair(axis);
    if (axes.size() != 2 || !is_pair_of_ints(axes[0]) || !is_pair_of_ints(axes[1])) {
      return "a whole number, [rows, columns], or [[top, bottom], [left, right]]";
    }
    *value = {axes[0][0].get<int>(), axes[0][1].get<int>(), axes[1][0].get<int>(),
              axes[1][1].get<int>()};
  } else if constexpr (std::is_same_v<Value, std::vector<float>>) {
    const Json list = given.is_array() ? given : Json::array({given});
    const auto is_float = [](const Json& number) {
      return number.is_number() && std::isfinite(number.get<float>());
    };
    if (!std::all_of(list.begin(), list.end(), is_float))
      return "a finite float, or a list of them";
    *value = list.get<Value>();
  } else if constexpr (std::is_same_v<Value, std::vector<int>>) {
    if (!given.is_array() || !std::all_of(given.begin(), given.end(), is_int)) {
      return "a list of whole numbers";
    }
    *value = given.get<Value>();
  } else {
    if (std::is_same_v<Value, int> && !is_int(given)) return "a whole number";
    if (std::is_same_v<Value, double> && !given.is_number()) return "a number";
    if (std::is_same_v<Value, bool> && !given.is_boolean()) return "true or false";
    if (std::is_same_v<Value, std::string> && !given.is_string()) return "text in quotes";
    *value = given.get<Value>();
  }
  return {};
}

std::string read_field(const Json& given, std::optional<double>* value) {
  return read_field(given, &value->emplace());
}

template <class Value>
std::string read_field(const Json& given, IfUsed<Value> field) {
  return read_field(given, field.value);
}

// Escaped and cut short, to be quoted in a message.
std::string shown(const Json& value) {
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() <= 60 ? text : text.substr(0, 57) + "...";
}

[[noreturn]] void refuse_json(const std::string& problem) {
  throw InvalidArgument("the architecture " + problem);
}

Json parse_json(std::string_view text) {
  if (text.size() > most_json_bytes) refuse_json("is over 64 MiB; is this the right file?");
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > most_nesting) refuse_json("nests too deeply; is this the right file?");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      refuse_json(fmt::format("gives {} twice in one place; remove one", shown(value)));
    }
    return true;
  };
  try {
    return Json::parse(text, check, true, true);
  } catch (const Json::exception& error) {
    std::string cause = error.what();
    cause = cause.substr(0, cause.find("; last read")).substr(cause.find(']') + 2);
    refuse_json("is not JSON: " + cause);
  }
}

// Checks a list of layers, one at a time, and resolves the names of their inputs.
class LayerReader {
 public:
  void read(const Json& entry) {
    place_ = fmt::format("has a fault in layer {}", layers_.size() + 1);
    const Layer blank = of_kind(entry);
    place_ += fmt::format(" ({})", Layer::Definition::of(blank).kind);
    const Layer layer =
        Layer::Definition::of(blank).edit([&](const Fields& fields) { fill(fields, entry); });
    const Layer::Definition& definition = Layer::Definition::of(layer);
    layers_.push_back({layer, inputs_of(entry, definition.input_count), definition.name});
    if (!definition.name.empty()) numbers_[definition.name] = layers_.size();
    for (const std::size_t input : layers_.back().inputs) unread_.erase(input);
    unread_.insert(layers_.size());
  }

  const std::vector<ListedLayer>& finish() const {
    if (unread_.size() > 1) {
      refuse_json(
          fmt::format("never uses the output of layer {}; remove it, or name it in a later "
                      "layer's \"inputs\"",
                      *unread_.begin()));
    }
    return layers_;
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    refuse_json(place_ + ": " + problem);
  }

  Layer of_kind(const Json& entry) const {
    const Json kind = entry.contains("kind") ? entry["kind"] : Json();
    std::vector<std::string> known;
    for (const Layer& layer : kinds_) {
      known.push_back(Layer::Definition::of(layer).kind);
      if (kind == known.back()) return layer;
    }
    refuse(fmt::format("its \"kind\" is {}; use one of {}",
                       kind.is_null() ? "missing" : shown(kind), listed(known)));
  }

  void fill(const Fields& fields, Json entry) const {
    std::vector<std::string> known{"kind", "inputs"};
    for (const auto& [name, field] : fields) {
      known.emplace_back(name);
      if (!entry.contains(name)) continue;
      const Json& given = entry[name];
      const std::string wanted =
          std::visit([&](auto value) { return read_field(given, value); }, field);
      if (!wanted.empty()) refuse(fmt::format("\"{}\" is {}; give {}", name, shown(given), wanted));
    }
    for (const std::string& name : known) entry.erase(name);
    if (!entry.empty()) {
      refuse(fmt::format("{} is unknown; it takes {}", shown(entry.begin().key()), listed(known)));
    }
  }

  std::vector<std::size_t> inputs_of(const Json& entry, std::size_t count) const {
    if (count == 1 && !entry.contains("inputs")) return {layers_.size()};
    const Json names = entry.value("inputs", Json());
    if (!names.is_array() || names.size() != count) {
      refuse(fmt::format("\"inputs\" must list {}",
                         count == 1 ? "one layer's name" : "the names of two layers"));
    }
    std::vector<std::size_t> inputs;
    for (const Json& name : names) {
      const auto found = name.is_string() ? numbers_.find(name.get<std::string>()) : numbers_.end();
      if (found == numbers_.end()) {
        refuse(fmt::format("it reads {}, but no earlier layer has that \"name\"", shown(name)));
      }
      inputs.push_back(found->second);
    }
    return inputs;
  }

  const std::vector<Layer> kinds_ = one_of_each_kind();
  std::vector<ListedLayer> layers_;
  std::map<std::string, std::size_t> numbers_{{input_name, 0}};
  std::set<std::size_t> unread_;
  std::string place_;
};

std::string write_layer(const std::vector<ListedLayer>& layers, std::size_t index) {
  const ListedLayer& layer = layers[index];
  const Layer::Definition& definition = Layer::Definition::of(layer.layer);
  std::string text =
      fmt::format(R"("kind": "{}", "name": {})", definition.kind, Json(layer.name).dump());
  if (layer.inputs != std::vector{index}) {
    std::vector<std::string> names;
    names.reserve(layer.inputs.size());
    for (const std::size_t input : layer.inputs) {
      names.push_back(Json(input == 0 ? input_name : layers[input - 1].name).dump());
    }
    text += fmt::format(R"(, "inputs": [{}])", listed(names));
  }
  definition.edit([&](const Fields& fields) {
    for (const auto& [name, field] : std::span(fields).subspan(1)) {
      const char* const key = name;
      visit_if_set(field, [&](const auto& value) {
        text += fmt::format(R"(, "{}": {})", key, write_field(&value));
      });
    }
  });
  return "{" + text + "}";
}

}  // namespace
}  // namespace convoy::engine

namespace convoy {

// A line to a layer, so that it can be edited.
std::string Architecture::to_json() const {
  const std::vector<engine::ListedLayer> layers = engine::list_layers(*this);
  std::string text = "{\"input_shape\": " + Json(input_shape()).dump() + ", \"layers\": [";
  for (std::size_t index = 0; index < layers.size(); ++index) {
    text += (index == 0 ? "\n  " : ",\n  ") + engine::write_layer(layers, index);
  }
  return text + "\n]}\n";
}

// The reader of files checks these too, so both ways refuse the same faults in the same words.
Architecture Architecture::from_layers(const Shape& input_shape,
                                       const std::vector<LayerSpec>& layers) {
  using namespace engine;
  LayerReader reader;
  for (const LayerSpec& layer : layers) {
    Json entry{{"kind", layer.kind}, {"name", layer.name}};
    if (!layer.inputs.empty()) entry["inputs"] = layer.inputs;
    for (const auto& [name, field] : layer.fields) {
      if (name == "kind" || name == "name" || name == "inputs") {
        refuse_json(fmt::format("gives a {0} the field \"{1}\"; set the LayerSpec's {1} instead",
                                layer.kind, name));
      }
      entry[name] = std::visit([](const auto& value) { return field_json(value); }, field);
    }
    reader.read(entry);
  }
  Architecture architecture = join_layers(input_shape, reader.finish());
  list_layers(architecture);  // Refuses a bad or repeated name now, rather than at the first use.
  return architecture;
}

Architecture Architecture::from_json(std::string_view json) {
  using namespace engine;
  Json whole = parse_json(json);
  if (!whole.is_object() || !whole["input_shape"].is_array() || !whole["layers"].is_array() ||
      whole.size() != 2) {
    refuse_json(R"(must have just "input_shape" and "layers", as in {"input_shape": [28, 28, 1], )"
                R"("layers": [{"kind": "Flatten"}, {"kind": "Dense", "units": 10}]})");
  }
  const Json& sizes = whole["input_shape"];
  if (!std::all_of(sizes.begin(), sizes.end(), is_int)) {
    refuse_json(fmt::format("has the input_shape {}; give whole numbers, with no batch axis",
                            shown(sizes)));
  }
  LayerReader reader;
  for (const Json& entry : whole["layers"]) reader.read(entry);
  return join_layers(sizes.get<Shape>(), reader.finish());
}

}  // namespace convoy
