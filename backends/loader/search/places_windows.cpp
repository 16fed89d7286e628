#include <set>

#include "backends/loader/binary/linker.h"
#include "backends/loader/binary/pe.h"
#include "backends/loader/search/places.h"

namespace convoy::loader {
namespace {

// PATH is walked here because Windows itself leaves it out for many programs.
class WindowsPlaces {
 public:
  explicit WindowsPlaces(const Host& host) : host_(host) {}

  std::vector<Place> find() {
    for (const fs::path& folder : confining_folders()) add(folder, cuda_path_variable);
    for_cudnn_ = places_.empty();

    if (!host_.executable.empty()) add(host_.executable.parent_path(), "beside the program");
    add_active_environments();
    add_named_installs();
    for (const fs::path& folder : listed_paths("PATH")) {
      if (resolved(folder) != resolved(system_folder())) add_bin(folder, "PATH");
    }
    add_usual_installs();
    // The driver's home. Any other library there was copied by hand, perhaps long ago.
    add(system_folder(), "the system folder");
    return std::move(places_);
  }

 private:
  void add(fs::path folder, const std::string& reason) {
    if (!folder.has_filename()) folder = folder.parent_path();
    folder.make_preferred();
    if (!seen_.insert(resolved(folder)).second) return;
    // The driver's installer knows one folder, so a copy elsewhere is stale or planted.
    const bool for_driver =
        reason == cuda_path_variable || resolved(folder) == resolved(system_folder());
    places_.push_back({folder, reason, for_cudnn_, present(folder), for_driver});
  }

  /// With the folders below it that CUDA 13 and cuDNN 9 have: x64, 12.9 and 12.9\x64.
  void add_bin(const fs::path& bin, const std::string& reason) {
    if (!present(bin)) return;
    add(bin, reason);
    if (dll_spelling(bin.filename().string()) == "bin") {
      for (const fs::path& subfolder : newest_first(bin, "")) {
        const std::string name = subfolder.filename().string();
        const bool is_version = name.find_first_not_of("0123456789.") == std::string::npos;
        if (is_version || name == "x64" || name == "x86_64") add_bin(subfolder, reason);
      }
    }
    if (present(bin / "x64")) add(bin / "x64", reason);
  }

  void add_site(const fs::path& site, const std::string& reason) {
    add_bin(site / "nvidia" / "cudnn" / "bin", reason);
    for (const fs::path& package : entries(site / "nvidia")) add_bin(package / "bin", reason);
    add_bin(site / "torch" / "lib", reason + ", PyTorch's own");
  }

  void add_python(const fs::path& prefix, const std::string& reason) {
    add_site(prefix / "Lib" / "site-packages", reason);
    if (!present(prefix / "conda-meta")) return;
    add_bin(prefix / "Library" / "bin", reason);
    add_bin(prefix / "bin", reason);
  }

  static fs::path folder_on_path(const char* program) {
    for (const fs::path& folder : listed_paths("PATH")) {
      // The python.exe there only opens the Microsoft Store.
      if (folder.filename() != "WindowsApps" && present(folder / program)) return folder;
    }
    return {};
  }

  void add_active_environments() {
    for (const fs::path& site : running_python_sites()) add_site(site, "the running Python");
    for (const fs::path& prefix : listed_paths("VIRTUAL_ENV")) {
      add_python(prefix, "the active virtual environment");
    }
    for (const fs::path& prefix : listed_paths("CONDA_PREFIX")) {
      add_python(prefix, "the active conda environment");
    }
    for (const fs::path& site : listed_paths("PYTHONPATH")) add_site(site, "PYTHONPATH");
    if (const fs::path python = folder_on_path("python.exe"); !python.empty()) {
      add_python(python.filename() == "Scripts" ? python.parent_path() : python,
                 "the python on PATH");
    }
    for (const fs::path& data : listed_paths("APPDATA")) {
      for (const fs::path& python : newest_first(data / "Python", "Python")) {
        add_site(python / "site-packages", "Python's user site");
      }
    }
  }

  void add_named_installs() {
    std::vector<std::string> names{"CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT", "CUDA_PATH",
                                   "CUDA_HOME"};
    // The toolkit's installer sets one for each release, such as CUDA_PATH_V11_8.
    std::set<std::string, std::greater<>> releases;
    for (const std::string& entry : all_variables()) {
      if (entry.starts_with("CUDA_PATH_V")) releases.insert(split(entry, '=')[0]);
    }
    names.insert(names.end(), releases.begin(), releases.end());
    for (const std::string& name : names) {
      for (const fs::path& prefix : listed_paths(name.c_str())) {
        add_bin(prefix / "bin", name);
        add_bin(prefix, name);
      }
    }
  }

  void add_usual_installs() {
    for (const fs::path& programs : listed_paths("ProgramFiles")) {
      for (const fs::path& cudnn : newest_first(programs / "NVIDIA" / "CUDNN", "v")) {
        add_bin(cudnn / "bin", "cuDNN's usual folder");
      }
      const fs::path toolkits = programs / "NVIDIA GPU Computing Toolkit" / "CUDA";
      for (const fs::path& toolkit : newest_first(toolkits, "v")) {
        add_bin(toolkit / "bin", "a CUDA toolkit");
      }
      for (const fs::path& python : newest_first(programs, "Python")) {
        add_python(python, "an installed Python");
      }
    }
    for (const fs::path& data : listed_paths("LOCALAPPDATA")) {
      for (const fs::path& python : newest_first(data / "Programs" / "Python", "Python")) {
        add_python(python, "an installed Python");
      }
    }
    // Any user may make this one.
    const fs::path tools = system_folder().root_path() / "tools" / "cuda" / "bin";
    if (has_trusted_owner(tools)) add_bin(tools, "cuDNN's usual folder");
  }

  const Host& host_;
  bool for_cudnn_ = true;
  std::set<fs::path> seen_;
  std::vector<Place> places_;
};

}  // namespace

std::vector<Place> find_places(const Host& host) {
  return WindowsPlaces(host).find();
}

}  // namespace convoy::loader
