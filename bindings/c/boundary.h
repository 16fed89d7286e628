#pragma once

// What every call of the C API shares: its handles, checking arguments, and catching exceptions.

#include <convoy/c_api.h>
#include <convoy/convoy.h>
#include <convoy/data.h>
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

struct convoy_stop {
  std::stop_source source;
};

struct convoy_model {
  convoy::Model model;
};

struct convoy_predictor {
  convoy::Predictor predictor;
};

struct convoy_data {
  convoy::LoadedData loaded;
  convoy::ModelOptions for_model;  ///< Its class names and preprocessing.
};

namespace convoy::c {

/// Keeps the message of the exception that is being handled, and gives its status.
convoy_status status_of_exception() noexcept;

template <class Call>
convoy_status guarded(const Call& call) noexcept {
  try {
    call();
    return CONVOY_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class Value>
Value* required(Value* pointer, const char* name) {
  if (pointer == nullptr) throw InvalidArgument(fmt::format("`{}` is NULL, but is needed", name));
  return pointer;
}

template <class Struct>
Struct& sized(Struct* pointer, const char* name) {
  if (required(pointer, name)->struct_size != sizeof(Struct)) {
    throw InvalidArgument(fmt::format(
        "`{}` has a struct_size of {}, and Convoy {} takes {}; set it to the struct's sizeof, with "
        "this release's header",
        name, pointer->struct_size, version(), sizeof(Struct)));
  }
  return *pointer;
}

template <class Struct>
Struct sized_or_default(const Struct* pointer, const char* name) {
  return pointer == nullptr ? Struct{} : sized(pointer, name);
}

/// A result, which is 0 or NULL unless the call succeeds.
template <class Value>
Value& cleared(Value* result, const char* name) {
  return *required(result, name) = Value{};
}

template <class Value>
std::span<Value> span_of(Value* values, std::size_t count, const char* name) {
  if (count > PTRDIFF_MAX / sizeof(Value)) {
    throw InvalidArgument(fmt::format("`{}` cannot have {} values; check its count", name, count));
  }
  if (reinterpret_cast<std::uintptr_t>(values) % alignof(Value) != 0) {
    throw InvalidArgument(
        fmt::format("`{}` is not aligned to {} bytes; copy it", name, alignof(Value)));
  }
  return {count == 0 ? values : required(values, name), count};
}

void require_count(std::size_t given, std::size_t needed, const char* name);
std::filesystem::path path_of(const char* text, const char* name);

ArrayView inputs_of(const convoy_samples* samples);
Samples samples_of(const convoy_samples* samples, const char* name = "samples");

/// Memory for convoy_free. A call releases it to the caller once nothing more can fail.
using Allocation = std::unique_ptr<char, decltype(&convoy_free)>;
/// With a NUL after the bytes.
Allocation copy_for_caller(ByteView bytes);

/// A convoy_control, in the forms that the library takes.
class Control {
 public:
  explicit Control(const convoy_control* control);

  std::stop_token stop() const;
  std::vector<Callback> callbacks() const;
  void report_work(const std::string& activity, std::uint64_t done, std::uint64_t total) const;
  void note(const std::string& text) const;

 private:
  void send(convoy_progress progress) const;

  convoy_control control_;
};

}  // namespace convoy::c
