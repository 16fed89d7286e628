#include <set>

#include "backends/loader/search/places.h"

namespace convoy::loader {
namespace {

#if defined(__aarch64__)
constexpr const char* multiarch = "aarch64-linux-gnu";
#else
constexpr const char* multiarch = "x86_64-linux-gnu";
#endif

class PlaceFinder {
 public:
  explicit PlaceFinder(const Host& host) : host_(host) {}

  std::vector<Place> find() {
    for (const fs::path& folder : confining_folders()) add(folder, cuda_path_variable);
    for_cudnn_ = places_.empty();

    // Ahead of the rest, so that a Linux driver installed by mistake is not the one taken.
    if (host_.wsl) add(host_.at("/usr/lib/wsl/lib"), "WSL2");
    // Builds for other ARM machines have no kernels for a Jetson's GPU.
    if (host_.jetson) add_jetpack();
    if (!host_.executable.empty()) add(host_.executable.parent_path(), "beside the program");
    add_active_environments();
    for (const fs::path& folder : listed_paths("LD_LIBRARY_PATH")) add(folder, "LD_LIBRARY_PATH");
    add_named_toolkits();
    add_system();
    add_other_environments();
    // A newer driver library than the kernel's, for data-centre cards and Jetsons: the last resort.
    if (host_.jetson || host_.has("/proc/driver/nvidia")) {
      for (const fs::path& toolkit : toolkits_) {
        add_if_present(toolkit / "compat", "forward-compatibility driver");
      }
    }
    return std::move(places_);
  }

 private:
  void add(const fs::path& folder, const std::string& reason) {
    if (!seen_.insert(resolved(folder)).second) return;
    places_.push_back({folder.has_filename() ? folder : folder.parent_path(), reason, for_cudnn_,
                       present(folder)});
  }

  void add_if_present(const fs::path& folder, const std::string& reason) {
    if (present(folder)) add(folder, reason);
  }

  void add_site(const fs::path& site, const std::string& reason) {
    add(site / "nvidia/cudnn/lib", reason);
    for (const fs::path& package : entries(site / "nvidia"))
      add_if_present(package / "lib", reason);
    add_if_present(site / "torch/lib", reason + ", PyTorch's own");
  }

  void add_python(const fs::path& prefix, const std::string& reason) {
    for (const char* lib : {"lib", "lib64"}) {
      for (const fs::path& python : newest_first(prefix / lib, "python")) {
        for (const char* site : {"site-packages", "dist-packages"}) {
          if (present(python / site)) add_site(python / site, reason);
        }
      }
    }
    if (present(prefix / "conda-meta")) add_toolkit(prefix, reason);
  }

  void add_toolkit(const fs::path& prefix, const std::string& reason) {
    toolkits_.push_back(prefix);
    add_if_present(prefix / "lib64", reason);
    add_if_present(prefix / "lib", reason);
    for (const fs::path& target : entries(prefix / "targets")) {
      // A toolkit may also hold libraries for cross-compiling.
      const bool is_x86 = target.filename().string().starts_with("x86_64");
      if (is_x86 == std::string_view(multiarch).starts_with("x86_64")) {
        add_if_present(target / "lib", reason);
      }
    }
  }

  static fs::path on_path(const char* program) {
    for (const fs::path& folder : listed_paths("PATH")) {
      if (present(folder / program)) return folder / program;
    }
    return {};
  }

  // Python is never run to ask: that alone can take longer than the whole search.
  void add_active_environments() {
    for (const fs::path& site : running_python_sites()) add_site(site, "the running Python");
    for (const fs::path& prefix : listed_paths("VIRTUAL_ENV")) {
      add_python(prefix, "the active virtual environment");
    }
    for (const fs::path& prefix : listed_paths("CONDA_PREFIX")) {
      add_python(prefix, "the active conda environment");
    }
    for (const fs::path& site : listed_paths("PYTHONPATH")) {
      if (present(site / "nvidia") || present(site / "torch")) add_site(site, "PYTHONPATH");
    }
    const fs::path python = on_path("python3");
    if (!python.empty()) {
      const std::string reason = "the python3 on PATH";
      const fs::path prefix = python.parent_path().parent_path();
      add_python(prefix, reason);
      add_python(resolved(python).parent_path().parent_path(), reason);
      if (python.parent_path().filename() == "shims") {
        const std::string chosen =
            variable("PYENV_VERSION").value_or(split(read_text(prefix / "version"), '\n')[0]);
        if (!chosen.empty()) add_python(prefix / "versions" / split(chosen, ':')[0], reason);
      }
    }
    std::vector<fs::path> bases = listed_paths("PYTHONUSERBASE");
    if (!host_.home.empty()) bases.push_back(host_.home / ".local");
    for (const fs::path& base : bases) add_python(base, "Python's user site");
  }

  void add_other_environments() {
    add_python(host_.at("/usr/local"), "the system's Python");
    add_python(host_.at("/usr"), "the system's Python");
    add_python(host_.at("/opt/conda"), "an image's conda");
  }

  void add_named_toolkits() {
    // The EBROOT ones are set by the module systems of clusters.
    for (const char* name : {"CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT", "EBROOTCUDNN", "CUDA_HOME",
                             "CUDA_PATH", "CUDA_ROOT", "EBROOTCUDA"}) {
      for (const fs::path& prefix : listed_paths(name)) {
        add_toolkit(prefix, name);
        add(prefix, name);
      }
    }
    const fs::path compiler = on_path("nvcc");
    if (!compiler.empty()) {
      add_toolkit(resolved(compiler).parent_path().parent_path(), "the nvcc on PATH");
    }
  }

  void add_installed_toolkits(const std::string& reason) {
    for (const char* parent : {"/usr/local", "/opt"}) {
      add_toolkit(host_.at(parent) / "cuda", reason);
      for (const fs::path& prefix : newest_first(host_.at(parent), "cuda-"))
        add_toolkit(prefix, reason);
    }
  }

  void add_jetpack() {
    const fs::path system = host_.at("/usr/lib") / multiarch;
    for (const fs::path& folder :
         {system / "tegra", system / "nvidia", host_.at("/opt/nvidia/l4t-gpu-libs/nvgpu"),
          host_.at("/opt/nvidia/l4t-gpu-libs/openrm"), system}) {
      add_if_present(folder, "JetPack");
    }
    add_installed_toolkits("JetPack");
  }

  void add_system() {
    const fs::path system = host_.at("/usr/lib") / multiarch;
    for (const fs::path& folder :
         {system, host_.at("/lib") / multiarch, host_.at("/usr/lib64"), host_.at("/lib64"),
          host_.at("/usr/lib"), host_.at("/usr/local/lib")}) {
      add_if_present(folder, "a system folder");
    }
    for (const fs::path& folder :
         {system / "nvidia/current", host_.at("/usr/lib64/nvidia"),
          host_.at("/usr/local/nvidia/lib64"), host_.at("/usr/local/nvidia/lib"),
          host_.at("/run/opengl-driver/lib"), host_.at("/.singularity.d/libs")}) {
      add_if_present(folder, "a driver folder");
    }
    add_installed_toolkits("a CUDA toolkit");
    // Both, since ldconfig may not have been run, or may have been given folders of its own.
    add_configured(host_.at("/etc/ld.so.conf"));
    for (const fs::path& file : entries(host_.at("/etc/ld.so.conf.d"))) {
      if (file.extension() == ".conf") add_configured(file);
    }
    add_cached();
    add_if_present(host_.at("/run/current-system/sw/lib"), "a Nix profile");
    if (!host_.home.empty()) add_if_present(host_.home / ".nix-profile/lib", "a Nix profile");
  }

  void add_configured(const fs::path& file) {
    for (const std::string& line : split(read_text(file), '\n')) {
      const std::string folder = trimmed(split(line, '#')[0]);
      if (folder.starts_with('/')) add_if_present(host_.at(folder), "ld.so.conf");
    }
  }

  /// The cache's strings include each library's full path, in every format that it has had.
  void add_cached() {
    std::set<std::string> folders;
    for (const std::string& text : split(read_text(host_.at("/etc/ld.so.cache")), '\0')) {
      const std::size_t name = text.rfind('/');
      if (text.starts_with('/') && name > 0 && contains(text, ".so"))
        folders.insert(text.substr(0, name));
    }
    for (const std::string& folder : folders) add_if_present(host_.at(folder), "ld.so.cache");
  }

  const Host& host_;
  bool for_cudnn_ = true;
  std::set<fs::path> seen_;
  std::vector<fs::path> toolkits_;
  std::vector<Place> places_;
};

}  // namespace

std::vector<Place> find_places(const Host& host) {
  return PlaceFinder(host).find();
}

}  // namespace convoy::loader
