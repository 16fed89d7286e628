#pragma once

// The options that the C API takes as JSON.

#include <optional>
#include <set>

#include "bindings/c/boundary.h"
#include "engine/support/json.h"

namespace convoy::c {

/// A JSON object whose every key must be taken, so that none is ignored.
class Settings {
 public:
  /// NULL is an empty object. Messages call it `name`.
  Settings(const char* json, std::string name);

  /// Leaves `value` as it is, and returns false, if the key is absent.
  template <class Value>
  bool take(const std::string& key, Value& value) {
    known_.insert(key);
    if (!object_.contains(key)) return false;
    read(JsonView(object_, name_)[key], value);
    return true;
  }

  /// Throws InvalidArgument if a key was not taken. `when` says where it has no use.
  void finish(std::string_view when = "") const;

 private:
  static void read(const JsonView& given, bool& value) { value = given.flag(); }
  static void read(const JsonView& given, double& value) { value = given.real(); }
  static void read(const JsonView& given, std::string& value) { value = given.text(); }
  static void read(const JsonView& given, Json& value) { value = given.json(); }
  static void read(const JsonView& given, Preprocessing& value);
  static void read(const JsonView& given, std::map<std::string, std::string>& value);

  template <std::integral Whole>
  static void read(const JsonView& given, Whole& value) {
    if (!std::in_range<Whole>(given.count())) {
      throw BadJson(fmt::format("the setting {} is too large", given.count()));
    }
    value = static_cast<Whole>(given.count());
  }
  static void read(const JsonView& given, float& value);
  template <class Value>
  static void read(const JsonView& given, std::optional<Value>& value) {
    read(given, value.emplace());
  }
  template <class Value>
  static void read(const JsonView& given, std::vector<Value>& values) {
    values.clear();
    for (const JsonView& item : given.list()) read(item, values.emplace_back());
  }

  std::string name_;
  Json object_ = Json::object();
  std::set<std::string> known_;
};

Loss loss_of(const char* json);
ModelOptions model_options_of(const convoy_model_options* options);
/// Names the probe helper that lies beside this library, or in its installation's bin folder.
GpuSearchOptions gpu_search();

}  // namespace convoy::c
