#include <convoy/error.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <thread>
#include <utility>

#include "engine/support/system.h"

namespace convoy {

std::optional<std::string> variable(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::vector<std::string> all_variables() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

fs::path user_home() {
  return variable("HOME").value_or("");
}

fs::path user_cache() {
  return user_home() / ".cache";
}

int allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::thread::hardware_concurrency());
}

double heap_bytes() {
#if defined(__GLIBC__)
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
#else
  return 0;
#endif
}

std::shared_ptr<void>& thread_pointer() {
  // Not a thread_local object: the destructor of one of the host's may ask again after it has died.
  thread_local std::shared_ptr<void>* pointer = nullptr;
  static char in_this_library = 0;  // Keeps the library loaded until the thread ends.
  if (pointer == nullptr) {
    pointer = new std::shared_ptr<void>();
    abi::__cxa_thread_atexit([](void* /*nothing*/) { delete std::exchange(pointer, nullptr); },
                             nullptr, &in_this_library);
  }
  return *pointer;
}

fs::path executable_path() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

fs::path module_path() {
  static const char marker = 0;
  Dl_info info{};
  link_map* module = nullptr;
  dladdr1(&marker, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  if (module == nullptr || module->l_name[0] == '\0') return executable_path();
  // The name may be relative to a working directory that has changed since, but the origin is not.
  std::array<char, PATH_MAX> origin{};
  if (module->l_name[0] == '/' || dlinfo(module, RTLD_DI_ORIGIN, origin.data()) != 0)
    return module->l_name;
  return (origin.data() / fs::path(module->l_name).filename()).lexically_normal();
}

void* open_library(const fs::path& file, bool bind_now) {
  void* library = dlopen(file.c_str(), (bind_now ? RTLD_NOW : RTLD_LAZY) | RTLD_LOCAL);
  if (library == nullptr) throw Error(dlerror());
  return library;
}

void* find_symbol(void* library, const char* name) {
  return dlsym(library != nullptr ? library : RTLD_DEFAULT, name);
}

bool has_trusted_owner(const fs::path& file) {
  struct stat facts {};
  return stat(file.c_str(), &facts) == 0 && (facts.st_uid == 0 || facts.st_uid == geteuid());
}

std::string file_identity(const fs::path& file) {
  struct stat facts {};
  stat(file.c_str(), &facts);
  return fmt::format("{} {} {} {} {}.{}", file.string(), facts.st_dev, facts.st_ino, facts.st_size,
                     facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
}

std::FILE* open_to_read(const fs::path& path) {
  return std::fopen(path.c_str(), "rbe");
}

int check_name(const fs::path& path) {
  return access(path.c_str(), F_OK) == 0 ? 0 : errno;
}

int check_write_access(const fs::path& path) {
  return access(path.c_str(), W_OK) == 0 ? 0 : errno;
}

int try_writing_in(const fs::path& folder) {
  std::string trial = folder / ".convoy-XXXXXX";
  const int file = mkstemp(trial.data());
  if (file < 0) return errno;
  unlink(trial.c_str());
  const int error = write(file, "", 1) == 1 ? 0 : errno;
  close(file);
  return error;
}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

FolderLock::Outcome FolderLock::try_to_take() {
  if (descriptor_ < 0) descriptor_ = open(folder_.c_str(), O_RDONLY | O_CLOEXEC);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Outcome::taken;
  return errno == EWOULDBLOCK ? Outcome::busy : Outcome::impossible;
}

}  // namespace convoy
