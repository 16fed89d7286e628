#include "tools/cli/device_text.h"

#include <convoy/log.h>
#include <fmt/format.h>

#include <cctype>
#include <cstdlib>

#include "backends/selection.h"
#include "tools/cli/text.h"

namespace convoy::tools {

std::string device_phrase(const Device& device) {
  if (device.is_gpu)
    return fmt::format("GPU {}, {} ({})", device.index, device.name, device.kernels);
  return fmt::format(
      "{} ({}, {})",
      device.backend == "cpu" ? "the CPU" : fmt::format("the {} backend", device.backend),
      device.kernels, counted(device.threads, "thread"));
}

QuietLog::QuietLog() {
  if (std::getenv("CONVOY_LOG") == nullptr) set_log_level(LogLevel::error);
}

QuietLog::~QuietLog() {
  if (std::getenv("CONVOY_LOG") == nullptr) set_log_level(LogLevel::warning);
}

Model make_quietly(const std::function<Model()>& make) {
  const QuietLog quiet;
  return make();
}

void print_device(std::FILE* stream, const Flags& flags, const Model& model, std::string activity) {
  const Diagnosis& diagnosis = model.diagnosis();
  const bool gpu_asked_for = !flags.options.device.starts_with("auto");
  std::string text;
  if (diagnosis.cause) {
    text = fmt::format("GPU skipped: {}\n",
                       gpu_asked_for ? describe(diagnosis) : diagnosis.cause->summary);
  }
  if (diagnosis.cause && gpu_asked_for) {
    text +=
        fmt::format("Falling back: {} on {} instead.\n", activity, device_phrase(model.device()));
  } else {
    activity[0] = static_cast<char>(std::toupper(activity[0]));
    text += fmt::format("{} on {}.\n", activity, device_phrase(model.device()));
  }
  for (const std::string& line : model.device().details) text += fmt::format("  {}\n", line);
  if (backends::lacks_cudnn(diagnosis)) {
    // The reason begins with "Training", which gives way to this activity.
    const std::string reason = describe(diagnosis);
    text = fmt::format("{}{}\n{}", activity, reason.substr(reason.find(' ')), text);
  } else if (!diagnosis.cause && !diagnosis.findings.empty()) {
    text += fmt::format("Note: {}\n", describe(diagnosis));
  }
  fmt::print(stream, "{}", printable_lines(text));
}

Model open_model(const Flags& flags, const char* activity) {
  for (const std::string& library : flags.backend_libraries) load_backend(library);
  ModelOptions options = flags.options;
  options.seed = 0;  // Here --seed only splits the data, and the file may have a seed of its own.
  Model model = make_quietly([&] { return Model::load(flags.model, options); });
  print_device(stderr, flags, model, activity);
  return model;
}

std::string memory_phrase(const DeviceUsage& usage) {
  const auto mebibytes = [](std::uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  return fmt::format("{:.1f} MiB in use by this model, {:.0f} of {:.0f} MiB free",
                     mebibytes(usage.model_bytes), mebibytes(usage.free_bytes),
                     mebibytes(usage.total_bytes));
}

}  // namespace convoy::tools
