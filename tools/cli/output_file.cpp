#include "tools/cli/output_file.h"

#include <convoy/error.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "engine/support/atomic_file.h"
#include "engine/support/paths.h"
#include "engine/support/system.h"
#include "engine/support/text.h"
#include "tools/cli/process.h"

namespace convoy::tools {
namespace {

/// A flag and the file that it names, if it was given.
struct NamedFile {
  const char* flag;
  std::optional<std::string> path;
  FileKind kind = FileKind::model;

  /// Text may go to a pipe or a device. A model is saved only through a draft beside it.
  bool is_text() const { return kind == FileKind::record || kind == FileKind::report; }
};

std::vector<NamedFile> outputs_of(const Flags& flags) {
  return {
      {"--checkpoint", flags.checkpoint, FileKind::checkpoint},
      {flags.network.empty() ? "--save" : "OUT", flags.save, FileKind::model},  // OUT for import.
      {"OUT", flags.onnx, FileKind::onnx},
      {"--json", flags.json, FileKind::record},
      {"--report", flags.report, FileKind::report}};
}

constexpr const char* write_advice = "name a file in a folder that exists, is yours and has room";

std::string write_failure(const char* flag, const std::string& path, const char* cause) {
  return fmt::format("{}: '{}' cannot be written ({}); {}", flag, path, cause, write_advice);
}

// Also follows a link whose target does not exist yet.
fs::path resolved(const fs::path& path) {
  return real_path(follow_links(full_path(path)));
}

void write_in_place(const char* flag, const std::string& path, std::string_view content) {
  std::error_code ignored;
  // A pipe that nobody reads would block for ever.
  const WorkToKeep keep(fs::is_regular_file(path, ignored));
  // A descriptor may lead to a log, whose earlier and later lines must stay.
  const bool is_descriptor = names_a_descriptor(path);
  for (const auto& [name, stream] : {std::pair{"/dev/stdout", stdout}, {"/dev/stderr", stderr}}) {
    if (is_descriptor && fs::equivalent(path, name, ignored)) return say(stream, "{}", content);
  }
  std::FILE* file = std::fopen(path.c_str(), is_descriptor ? "ab" : "wb");
  if (file == nullptr) throw Error(write_failure(flag, path, std::strerror(errno)));
  const bool whole = std::fwrite(content.data(), 1, content.size(), file) == content.size();
  if (std::fclose(file) != 0 || !whole) {
    throw Error(write_failure(flag, path, std::strerror(errno)));
  }
}

void check_kind(const NamedFile& output) {
  try {
    if (!names_a_descriptor(*output.path)) require_replaceable(*output.path, output.kind);
  } catch (const FileError& error) {
    throw FileError(fmt::format("{}: {}", output.flag, error.what()));
  }
}

void check_writable(const NamedFile& output) {
  const std::string& path = *output.path;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (!output.is_text() && (fs::is_other(status) || names_a_descriptor(path))) {
    throw FileError(write_failure(output.flag, path, "it is not an ordinary file"));
  }
  if (fs::is_fifo(status)) return;  // Opening and closing a pipe would end its reader's input.
  // Creating the target to try it would leave an empty checkpoint if the program were killed.
  const bool exists = fs::exists(status);
  const bool needs_folder = !exists || !output.is_text();
  if (fs::is_directory(status) || !fs::path(path).has_filename()) {
    throw FileError(write_failure(output.flag, path, "it names a folder"));
  }
  int error = exists ? check_write_access(path) : check_name(path);
  if (!exists && error == ENOENT) error = 0;
  if (error == 0 && needs_folder) error = try_writing_in(resolved(path).parent_path());
  if (error != 0) throw FileError(write_failure(output.flag, path, std::strerror(error)));
}

void check_distinct(const NamedFile& output, const NamedFile& other) {
  std::error_code ignored;
  if (!other.path || fs::is_other(*output.path, ignored)) return;
  if (resolved(*output.path) == resolved(*other.path) ||
      fs::equivalent(*output.path, *other.path, ignored)) {
    throw InvalidArgument(fmt::format("{} '{}' would overwrite {} '{}'; give it a file of its own",
                                      output.flag, *output.path, other.flag, *other.path));
  }
}

void write_text(const NamedFile& output, std::string_view content) {
  if (!output.path) return;
  const WorkToKeep keep(true);
  check_kind(output);
  const std::string& path = *output.path;
  std::error_code ignored;
  if (fs::exists(path, ignored) && !can_replace(path))
    return write_in_place(output.flag, path, content);
  bool drafted = false;
  try {
    AtomicFile file(path, ".saving", write_advice);
    file.append(content);
    file.sync();
    drafted = true;
    file.commit();
  } catch (const FileError& error) {
    // A file that is mounted into a container can be written, but not renamed over.
    if (drafted) return write_in_place(output.flag, path, content);
    // The path passed `check_outputs`, so this is a failure (exit code 1) and not bad input.
    throw Error(fmt::format("{}: {}", output.flag, error.what()));
  }
}

}  // namespace

void check_outputs(const Flags& flags, const std::optional<std::string>& network_file) {
  std::vector<NamedFile> taken{{"--weights", flags.settings.weights},
                               {flags.pretrained ? "--pretrained" : "--model", network_file}};
  if (flags.checkpoint_every > 0 && !flags.checkpoint && !flags.save)
    throw InvalidArgument("--checkpoint-every requires --checkpoint FILE or --save FILE");
  if (!flags.model.empty()) taken.push_back({"MODEL", flags.model});
  for (const std::string& library : flags.backend_libraries) {
    taken.push_back({"--backend-library", library});
  }
  for (const NamedFile& output : outputs_of(flags)) {
    if (!output.path) continue;
    for (const NamedFile& other : taken) check_distinct(output, other);
    check_writable(output);
    check_kind(output);
    taken.push_back(output);
    if (output.kind == FileKind::model && !flags.checkpoint)
      taken.push_back({"the checkpoint", *output.path + ".checkpoint"});
  }
}

void write_record(const Flags& flags, std::string_view json) {
  write_text({"--json", flags.json, FileKind::record}, json);
}

void write_report(const Flags& flags, std::string_view page) {
  write_text({"--report", flags.report, FileKind::report}, page);
}

bool Failures::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Interrupted&) {
    return false;
  } catch (const std::exception& error) {
    add(error.what());
    return false;
  }
}

void Failures::raise() const {
  if (!messages_.empty()) throw Error(join(messages_, "\n  "));
}

}  // namespace convoy::tools
