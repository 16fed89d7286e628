#pragma once

// What Convoy asks of the operating system, in system_posix.cpp and system_windows.cpp.

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace convoy {

namespace fs = std::filesystem;

#ifdef _WIN32
inline constexpr bool on_windows = true;
#else
inline constexpr bool on_windows = false;
#endif

/// Between the folders of a variable such as PATH.
inline constexpr char list_separator = on_windows ? ';' : ':';

/// An environment variable. None is set in a program that runs with raised privileges.
std::optional<std::string> variable(const char* name);
/// Every variable as "NAME=value".
std::vector<std::string> all_variables();
// These two are not absolute if the user has no home.
fs::path user_home();
fs::path user_cache();

/// The cores in this process's affinity mask. `usable_cores` also heeds a container's quota.
int allowed_cores();
/// The memory that this process has allocated, to compare with an earlier figure.
double heap_bytes();
/// One pointer for each thread, released when that thread ends. PerThread shares it out.
std::shared_ptr<void>& thread_pointer();

fs::path executable_path();
/// The program or shared library that this code is part of.
fs::path module_path();
/// Loads a shared library for good. Throws Error with the system's reason. `bind_now` finds
/// missing functions at once, as Windows always does.
void* open_library(const fs::path& file, bool bind_now);
/// In a library or, on Linux, the libraries that it needs; with no library, in the program.
void* find_symbol(void* library, const char* name);

/// Whether the file belongs to this user or the administrator.
bool has_trusted_owner(const fs::path& file);
/// Changes whenever the file is replaced or written.
std::string file_identity(const fs::path& file);
/// Null, with errno set, on failure. No child process inherits the file.
std::FILE* open_to_read(const fs::path& path);

// These three return an errno, or 0.
int check_name(const fs::path& path);  ///< ENOENT for a valid name that no file has.
int check_write_access(const fs::path& path);
int try_writing_in(const fs::path& folder);  ///< Makes a file there, writes a byte and removes it.

/// A lock between processes. It ends with this object, or with the process.
class FolderLock {
 public:
  enum class Outcome { taken, busy, impossible };

  explicit FolderLock(fs::path folder) : folder_(std::move(folder)) {}
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  Outcome try_to_take();

 private:
  fs::path folder_;
  int descriptor_ = -1;
};

}  // namespace convoy
