#include "models/networks/pretrained/config.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <set>

#include "data/common.h"
#include "engine/support/json.h"

namespace convoy::pretrained {
namespace {

Json read_json(const fs::path& file) {
  std::ifstream input(file, std::ios::binary);
  if (!input) data::refuse(file, "cannot be read; check its permissions");
  return parse_json(std::string(std::istreambuf_iterator<char>(input), {}), "it");
}

// As timm rounds it.
int short_side_for(std::int64_t side, double crop_share) {
  return static_cast<int>(std::floor(static_cast<double>(side) / crop_share));
}

// timm writes null for what is not set.
bool gives(const JsonView& object, const std::string& key) {
  return object.has(key) && !object[key].json().is_null();
}

void require_word(const JsonView& object, const std::string& key, const std::string& word) {
  if (!gives(object, key) || object[key].text() == word) return;
  throw BadJson(
      fmt::format("its '{}' is '{}', and Convoy has only '{}'", key, object[key].text(), word));
}

// Networks that differ in padding, pooling or activations have the same tensors, so only the
// configuration tells them apart.
void require_same_network(const JsonView& config, const KnownNetwork& network) {
  if (config["architecture"].text() != network.timm_name) {
    throw BadJson(
        fmt::format("it describes the network '{}', and Convoy reads these tensors only as '{}'",
                    config["architecture"].text(), network.timm_name));
  }
  require_word(config, "global_pool", "avg");
  if (!gives(config, "model_args")) return;
  const std::set<std::string> harmless{"drop_path_rate", "drop_rate", "in_chans", "num_classes"};
  for (const std::string& key : config["model_args"].keys()) {
    if (key == "global_pool") {
      require_word(config["model_args"], key, "avg");
    } else if (!harmless.contains(key)) {
      throw BadJson(fmt::format("its 'model_args' change the network's '{}'", key));
    }
  }
}

std::vector<float> read_channels(const JsonView& settings, const std::string& key, double least) {
  std::vector<float> values;
  for (const JsonView& value : settings[key].list()) {
    if (value.real() < least || value.real() > 1e6) {
      throw BadJson(fmt::format("its '{}' holds {}, which is out of range", key, value.real()));
    }
    values.push_back(static_cast<float>(value.real()));
  }
  if (values.size() != 3) throw BadJson(fmt::format("its '{}' does not have three values", key));
  return values;
}

Preprocessing read_preprocessing(const JsonView& settings, const KnownNetwork& network) {
  Preprocessing result = published_preprocessing(network);
  if (gives(settings, "input_size")) {
    Shape size;
    for (const JsonView& axis : settings["input_size"].list()) size.push_back(axis.count());
    if (size.size() != 3 || size[0] != 3 || size[1] != size[2] || size[1] < 1 || size[1] > 4096) {
      throw BadJson(
          fmt::format("its 'input_size' is {}, not a square of three channels up to 3x4096x4096",
                      to_string(size)));
    }
    result.shape = {size[1], size[2], 3};
  }
  const double share =
      gives(settings, "crop_pct") ? settings["crop_pct"].real() : network.crop_share;
  if (share < 0.1 || share > 1) {
    throw BadJson(fmt::format("its 'crop_pct' is {}, not from 0.1 to 1", share));
  }
  result.short_side = short_side_for(result.shape[0], share);
  require_word(settings, "crop_mode", "center");
  if (gives(settings, "interpolation") && settings["interpolation"].text() == "bilinear") {
    result.filter = ResizeFilter::bilinear;
  } else {
    require_word(settings, "interpolation", "bicubic");
  }
  if (gives(settings, "mean")) result.mean = read_channels(settings, "mean", -1e6);
  if (gives(settings, "std")) result.deviation = read_channels(settings, "std", 1e-6);
  return result;
}

// A name that has come before gets its class's number: ImageNet has two kinds of "crane".
void make_distinct(std::vector<std::string>& names) {
  std::set<std::string> seen;
  for (std::size_t index = 0; index < names.size(); ++index) {
    while (!seen.insert(names[index]).second) names[index] += fmt::format(" ({})", index);
  }
}

// From a list, or from an object whose keys are the classes' numbers.
std::vector<std::string> read_names(const JsonView& labels) {
  std::vector<std::string> names;
  if (!labels.json().is_object()) {
    for (const JsonView& name : labels.list()) names.push_back(name.text());
  }
  while (names.size() < labels.json().size())
    names.push_back(labels[std::to_string(names.size())].text());
  return names;
}

std::vector<std::string> read_class_names(const JsonView& config, int classes) {
  const char* key = gives(config, "label_names") ? "label_names" : "id2label";
  if (classes == 0 || !gives(config, key)) return {};
  std::vector<std::string> names = read_names(config[key]);
  // One output answers yes or no, so it has two classes, which one name cannot label.
  if (classes == 1 && names.size() == 1) return {};
  if (std::ssize(names) != std::max(classes, 2)) {
    throw BadJson(fmt::format("it has {}, but the weights have {}",
                              counted(names.size(), "label name"), counted(classes, "output")));
  }
  make_distinct(names);
  return names;
}

}  // namespace

Preprocessing published_preprocessing(const KnownNetwork& network) {
  return {.shape = {224, 224, 3},
          .filter = ResizeFilter::bicubic,
          .short_side = short_side_for(224, network.crop_share),
          .pixel_range = 255.0F,
          .pixel_bits = 8,
          .input_scale = 1.0F / 255,
          .mean = {0.485F, 0.456F, 0.406F},
          .deviation = {0.229F, 0.224F, 0.225F}};
}

std::optional<Config> read_timm_config(const fs::path& file, const KnownNetwork& network,
                                       int classes) try {
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return std::nullopt;
  const Json parsed = read_json(file);
  const JsonView config(parsed, "it");
  if (!config.has("architecture")) return std::nullopt;
  require_same_network(config, network);
  // Before timm 0.8, the settings were at the top.
  const JsonView settings = config.has("pretrained_cfg") ? config["pretrained_cfg"] : config;
  return Config{read_preprocessing(settings, network), read_class_names(config, classes)};
} catch (const BadJson& error) {
  data::refuse(file, "cannot be used: {}. If it does not belong to these weights, move it away",
               error.what());
}

std::vector<std::string> read_labels(const fs::path& file) try {
  const Json parsed = read_json(file);
  std::vector<std::string> names = read_names(JsonView(parsed, "it")["id2label"]);
  make_distinct(names);
  return names;
} catch (const BadJson& error) {
  data::refuse(file, "is damaged: {}; {}", error.what(), data::get_it_again);
}

}  // namespace convoy::pretrained
