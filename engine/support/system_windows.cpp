#include <convoy/error.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>
// Only after windows.h.
#include <aclapi.h>
#include <psapi.h>

#include <array>
#include <cerrno>
#include <cwchar>
#include <thread>

#include "engine/support/handle_windows.h"
#include "engine/support/system.h"

namespace convoy {
namespace {

/// Nothing for the odd text that Windows allows and Unicode does not.
std::optional<std::string> narrowed(std::wstring_view text) {
  try {
    return fs::path(text).string();
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

bool is_this_user(PSID account) {
  HANDLE opened = nullptr;
  if (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened) == 0) return false;
  const Handle token(opened);
  struct {
    TOKEN_USER user;
    std::array<BYTE, SECURITY_MAX_SID_SIZE> room;
  } facts{};
  DWORD size = 0;
  return GetTokenInformation(opened, TokenUser, &facts, sizeof facts, &size) != 0 &&
         EqualSid(account, facts.user.User.Sid) != 0;
}

}  // namespace

std::optional<std::string> variable(const char* name) {
  const fs::path key = name;
  std::wstring value(GetEnvironmentVariableW(key.c_str(), nullptr, 0), 0);
  if (value.empty()) return std::nullopt;
  value.resize(
      GetEnvironmentVariableW(key.c_str(), value.data(), static_cast<DWORD>(value.size())));
  return narrowed(value);
}

std::vector<std::string> all_variables() {
  std::vector<std::string> all;
  wchar_t* const block = GetEnvironmentStringsW();
  for (const wchar_t* at = block; at != nullptr && *at != 0; at += std::wcslen(at) + 1) {
    std::optional<std::string> entry = narrowed(at);
    if (!entry) continue;
    // Names ignore case, so they are given in one.
    for (char& letter : *entry) {
      if (letter == '=') break;
      if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    }
    all.push_back(std::move(*entry));
  }
  FreeEnvironmentStringsW(block);
  return all;
}

fs::path user_home() {
  return variable("USERPROFILE").value_or("");
}

fs::path user_cache() {
  return variable("LOCALAPPDATA").value_or("");
}

int allowed_cores() {
  return static_cast<int>(std::thread::hardware_concurrency());
}

double heap_bytes() {
  PROCESS_MEMORY_COUNTERS memory{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &memory, sizeof memory);
  return static_cast<double>(memory.PagefileUsage);
}

fs::path module_file(HMODULE module) {
  constexpr DWORD longest_path = 1 << 15;
  std::wstring name(longest_path, 0);
  name.resize(GetModuleFileNameW(module, name.data(), longest_path));
  return narrowed(name).value_or("");
}

// MinGW frees a thread_local object's memory before it runs the destructor.
std::shared_ptr<void>& thread_pointer() {
  static const DWORD index = [] {
    const PFLS_CALLBACK_FUNCTION release = [](void* pointer) {
      delete static_cast<std::shared_ptr<void>*>(pointer);
    };
    // A thread may end after the host has freed this library, so it must stay loaded.
    HMODULE self = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       reinterpret_cast<LPCWSTR>(release), &self);
    const DWORD taken = FlsAlloc(release);
    if (taken == FLS_OUT_OF_INDEXES) throw std::bad_alloc();
    return taken;
  }();
  if (void* pointer = FlsGetValue(index)) return *static_cast<std::shared_ptr<void>*>(pointer);
  auto pointer = std::make_unique<std::shared_ptr<void>>();
  if (FlsSetValue(index, pointer.get()) == 0) throw std::bad_alloc();
  return *pointer.release();
}

fs::path executable_path() {
  return module_file(nullptr);
}

fs::path module_path() {
  static const wchar_t marker = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      &marker, &module);
  return module_file(module);
}

// A DLL that is loaded answers to its name from then on, so what it
// needs is never sought on PATH or in the working directory.
void* open_library(const fs::path& file, bool /*bind_now*/) {
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, &mode);
  HMODULE library =
      LoadLibraryExW(fs::path(file).make_preferred().c_str(), nullptr,
                     LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (library != nullptr) return library;
  throw Error(fmt::format("{}: error {}", file.string(), error));
}

void* find_symbol(void* library, const char* name) {
  const HMODULE module =
      library != nullptr ? static_cast<HMODULE>(library) : GetModuleHandleW(nullptr);
  return reinterpret_cast<void*>(GetProcAddress(module, name));
}

bool has_trusted_owner(const fs::path& file) {
  PSID owner = nullptr;
  PSECURITY_DESCRIPTOR facts = nullptr;
  if (GetNamedSecurityInfoW(file.c_str(), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner,
                            nullptr, nullptr, nullptr, &facts) != ERROR_SUCCESS) {
    return false;
  }

  const bool trusted =
      owner != nullptr && (IsWellKnownSid(owner, WinBuiltinAdministratorsSid) != 0 ||
                           IsWellKnownSid(owner, WinLocalSystemSid) != 0 || is_this_user(owner));
  LocalFree(facts);
  return trusted;
}

std::string file_identity(const fs::path& file) {
  BY_HANDLE_FILE_INFORMATION facts{};
  GetFileInformationByHandle(open_to_inspect(file.c_str()).get(), &facts);
  return fmt::format("{} {} {}.{} {} {}.{}", file.string(), facts.dwVolumeSerialNumber,
                     facts.nFileIndexHigh, facts.nFileIndexLow, facts.nFileSizeLow,
                     facts.ftLastWriteTime.dwHighDateTime, facts.ftLastWriteTime.dwLowDateTime);
}

std::FILE* open_to_read(const fs::path& path) {
  return _wfopen(path.c_str(), L"rbN");
}

int check_name(const fs::path& path) {
  if (GetFileAttributesW(path.c_str()) != INVALID_FILE_ATTRIBUTES) return 0;
  const DWORD error = GetLastError();
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND ? ENOENT : EINVAL;
}

int check_write_access(const fs::path& path) {
  // Only opening it shows its access list, and whether another program holds it.
  const int file = _wopen(path.c_str(), _O_WRONLY);
  return file >= 0 ? _close(file) : errno;
}

int try_writing_in(const fs::path& folder) {
  const fs::path trial = folder / (".convoy-" + std::to_string(GetCurrentProcessId()));
  const int file = _wopen(trial.c_str(), _O_CREAT | _O_WRONLY | _O_TEMPORARY, _S_IWRITE);
  if (file < 0) return errno;
  const int error = _write(file, "", 1) == 1 ? 0 : errno;
  _close(file);
  return error;
}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) _close(descriptor_);
}

// A folder cannot be locked, so a file in it is held unshared, and goes when it is closed.
FolderLock::Outcome FolderLock::try_to_take() {
  HANDLE file = CreateFileW((folder_ / ".convoy.lock").c_str(), GENERIC_WRITE, 0, nullptr,
                            OPEN_ALWAYS, FILE_FLAG_DELETE_ON_CLOSE, nullptr);
  if (file == INVALID_HANDLE_VALUE) {
    return GetLastError() == ERROR_SHARING_VIOLATION ? Outcome::busy : Outcome::impossible;
  }
  descriptor_ = _open_osfhandle(reinterpret_cast<std::intptr_t>(file), _O_NOINHERIT);
  return Outcome::taken;
}

}  // namespace convoy
