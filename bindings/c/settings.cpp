#include "bindings/c/settings.h"

#include <algorithm>
#include <limits>

#include "engine/support/system.h"
#include "engine/support/text.h"
#include "models/io/model_format.h"
#include "models/io/preprocessing_json.h"

namespace convoy::c {
namespace {

template <class Options>
Optimizer read_optimizer(Settings& given) {
  Options options;
  given.take("learning_rate", options.learning_rate);
  if constexpr (requires { options.beta_1; }) {
    given.take("beta_1", options.beta_1);
    given.take("beta_2", options.beta_2);
  }
  if constexpr (requires { options.rho; }) given.take("rho", options.rho);
  if constexpr (requires { options.epsilon; }) given.take("epsilon", options.epsilon);
  if constexpr (requires { options.momentum; }) given.take("momentum", options.momentum);
  if constexpr (requires { options.nesterov; }) given.take("nesterov", options.nesterov);
  if constexpr (requires { options.weight_decay; })
    given.take("weight_decay", options.weight_decay);
  given.take("clip_value", options.clip.value);
  given.take("clip_norm", options.clip.norm);
  given.take("clip_global_norm", options.clip.global_norm);
  given.finish();
  return options;
}

Optimizer optimizer_of(const char* json) {
  Settings given(json, "`optimizer`");
  std::string kind = "Adam";
  given.take("kind", kind);
  if (kind == "Adam") return read_optimizer<Adam>(given);
  if (kind == "AdamW") return read_optimizer<AdamW>(given);
  if (kind == "RMSprop") return read_optimizer<RMSprop>(given);
  if (kind == "SGD") return read_optimizer<SGD>(given);
  throw InvalidArgument(
      fmt::format("the optimizer '{}' is unknown; use Adam, AdamW, RMSprop or SGD", kind));
}

}  // namespace

Settings::Settings(const char* json, std::string name) : name_(std::move(name)) {
  if (json != nullptr) object_ = parse_json(json, name_);
  if (!object_.is_object()) throw BadJson(name_ + " is not a JSON object");
}

void Settings::finish(std::string_view when) const {
  for (const std::string& key : JsonView(object_, name_).keys()) {
    if (known_.contains(key)) continue;
    throw InvalidArgument(fmt::format("'{}' is unknown or has no use{}; {} may have {}", key, when,
                                      name_, listed({known_.begin(), known_.end()})));
  }
}

void Settings::read(const JsonView& given, float& value) {
  constexpr double most = std::numeric_limits<float>::max();
  value = static_cast<float>(std::clamp(given.real(), -most, most));
}

void Settings::read(const JsonView& given, Preprocessing& value) {
  value = models::read_preprocessing(given);
}

void Settings::read(const JsonView& given, std::map<std::string, std::string>& value) {
  for (const std::string& key : given.keys()) value[key] = given[key].text();
}

Loss loss_of(const char* json) {
  return models::read_loss({parse_json(json, "`loss`"), "`loss`"});
}

ModelOptions model_options_of(const convoy_model_options* options) {
  const convoy_model_options given = sized_or_default(options, "options");
  ModelOptions result = given.data == nullptr ? ModelOptions{} : given.data->for_model;
  if (given.device != nullptr) result.device = given.device;
  result.threads = given.threads;
  result.require_gpu = given.require_gpu != 0;
  result.seed = given.seed;
  if (given.input_scale != 0) result.input_scale = given.input_scale;
  result.optimizer = optimizer_of(given.optimizer);
  if (given.loss != nullptr) result.loss = loss_of(given.loss);
  result.gpu_search = gpu_search();

  Settings more(given.more, "`more`");
  more.take("frozen", result.frozen);
  more.take("class_names", result.class_names);
  more.take("metadata", result.metadata);
  more.take("preprocessing", result.preprocessing);
  more.take("fast_math", result.fast_math);
  more.take("augmentation_keeps_targets", result.augmentation_keeps_targets);
  more.finish();
  return result;
}

GpuSearchOptions gpu_search() {
  const fs::path folder = module_path().parent_path();
  const char* helper = on_windows ? "convoy-probe.exe" : "convoy-probe";
  std::error_code ignored;
  for (const fs::path& place : {folder / helper, folder.parent_path() / "bin" / helper}) {
    if (fs::exists(place, ignored)) return {.probe = place};
  }
  return {};
}

}  // namespace convoy::c
