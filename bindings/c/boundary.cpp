#include "bindings/c/boundary.h"

#include <algorithm>
#include <new>

#include "engine/support/json.h"

namespace convoy::c {
namespace {

thread_local std::string last_message;
thread_local const char* last_error = "";

convoy_status fail(convoy_status status, const char* message) noexcept {
  try {
    last_message = message;
    last_error = last_message.c_str();
  } catch (const std::bad_alloc&) {
    last_error = "the call failed, and no memory was left for its message";
  }
  return status;
}

ArrayView array_of(const void* values, std::size_t count, int type, const char* name) {
  const auto view = [&]<class Value>(Value /*type*/) {
    return ArrayView(span_of(static_cast<const Value*>(values), count, name));
  };
  switch (type) {
    case CONVOY_UINT8:
      return view(std::uint8_t{});
    case CONVOY_FLOAT32:
      return view(float{});
    case CONVOY_INT32:
      return view(std::int32_t{});
    case CONVOY_INT64:
      return view(std::int64_t{});
    default:
      throw InvalidArgument(fmt::format(
          "the type of `{}` is {}; set it to a convoy_type, such as CONVOY_UINT8", name, type));
  }
}

}  // namespace

convoy_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const InvalidArgument& error) {
    return fail(CONVOY_INVALID_ARGUMENT, error.what());
  } catch (const FileError& error) {
    return fail(CONVOY_FILE_ERROR, error.what());
  } catch (const Unsupported& error) {
    return fail(CONVOY_UNSUPPORTED, error.what());
  } catch (const DeviceError& error) {
    return fail(CONVOY_DEVICE_ERROR, error.what());
  } catch (const NoGpu& error) {
    return fail(CONVOY_NO_GPU, error.what());
  } catch (const Diverged& error) {
    return fail(CONVOY_DIVERGED, error.what());
  } catch (const Interrupted& error) {
    return fail(CONVOY_INTERRUPTED, error.what());
  } catch (const BadJson& error) {
    return fail(CONVOY_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return fail(CONVOY_OUT_OF_MEMORY, "out of memory; use a smaller batch, model or data set");
  } catch (const std::exception& error) {
    return fail(CONVOY_FAILED, error.what());
  } catch (...) {
    return fail(CONVOY_FAILED, "a callback threw an exception; let it set a stop flag instead");
  }
}

void require_count(std::size_t given, std::size_t needed, const char* name) {
  if (given == needed) return;
  throw InvalidArgument(fmt::format("`{}` has {} values; give exactly {}", name, given, needed));
}

std::filesystem::path path_of(const char* text, const char* name) {
  const std::string_view bytes = required(text, name);
  return std::u8string(bytes.begin(), bytes.end());
}

ArrayView inputs_of(const convoy_samples* samples) {
  const convoy_samples& given = sized(samples, "samples");
  return array_of(given.inputs, given.input_count, given.input_type, "inputs");
}

Samples samples_of(const convoy_samples* samples, const char* name) {
  const convoy_samples& given = sized(samples, name);
  return {inputs_of(samples),
          array_of(given.labels, given.label_count, given.label_type, "labels")};
}

Allocation copy_for_caller(ByteView bytes) {
  Allocation copy(static_cast<char*>(std::malloc(bytes.size() + 1)), convoy_free);
  if (!copy) throw std::bad_alloc();
  *std::copy_n(bytes.data(), bytes.size(), copy.get()) = '\0';
  return copy;
}

Control::Control(const convoy_control* control) : control_(sized_or_default(control, "control")) {}

std::stop_token Control::stop() const {
  return control_.stop == nullptr ? std::stop_token() : control_.stop->source.get_token();
}

void Control::send(convoy_progress progress) const {
  progress.struct_size = sizeof progress;
  if (progress.text == nullptr) progress.text = "";
  if (control_.on_progress != nullptr) control_.on_progress(&progress, control_.user_data);
}

std::vector<Callback> Control::callbacks() const {
  if (control_.on_progress == nullptr) return {};
  const auto sender = [this](convoy_event event) {
    return [this, event](const Epoch& epoch) {
      const Metrics validation = epoch.validation.value_or(Metrics{});
      send({0, event, nullptr, epoch.training.samples, epoch.total_samples, epoch.number,
            epoch.step, epoch.training.loss, epoch.training.accuracy, epoch.seconds,
            epoch.learning_rate, validation.samples, validation.loss, validation.accuracy});
    };
  };
  return {{sender(CONVOY_EPOCH_BEGAN), sender(CONVOY_STEPS_TAKEN), sender(CONVOY_EPOCH_ENDED),
           control_.every_steps}};
}

void Control::report_work(const std::string& activity, std::uint64_t done,
                          std::uint64_t total) const {
  convoy_progress progress{};
  progress.event = CONVOY_WORK_DONE;
  progress.text = activity.c_str();
  progress.done = done;
  progress.total = total;
  send(progress);
}

void Control::note(const std::string& text) const {
  convoy_progress progress{};
  progress.event = CONVOY_NOTE;
  progress.text = text.c_str();
  send(progress);
}

}  // namespace convoy::c

using namespace convoy;
using namespace convoy::c;

const char* convoy_version() {
  return CONVOY_VERSION;
}

const char* convoy_last_error() {
  return last_error;
}

void convoy_free(void* memory) {
  std::free(memory);
}

convoy_status convoy_stop_create(convoy_stop** stop) {
  return guarded([&] {
    convoy_stop*& result = cleared(stop, "stop");
    result = new convoy_stop;
  });
}

convoy_status convoy_stop_request(convoy_stop* stop) {
  return guarded([&] { required(stop, "stop")->source.request_stop(); });
}

void convoy_stop_free(convoy_stop* stop) {
  delete stop;
}
