#pragma once

// The folders in which NVIDIA's libraries are sought. Linux and Windows each have their own list.

#include "backends/loader/search/host.h"

namespace convoy::loader {

inline constexpr const char* cuda_path_variable = "CONVOY_CUDA_PATH";

struct Place {
  fs::path folder{};
  std::string reason{};  ///< Why it is searched: "the active virtual environment".
  /// False where only the driver and the libraries' other dependencies may come from.
  bool for_cudnn = true;
  bool exists = false;
  bool for_driver = true;
};

/// Most preferred first, each folder once.
std::vector<Place> find_places(const Host& host);

/// For a Python that has loaded Convoy, which alone knows all its site-packages folders.
void add_running_python_site(const fs::path& site);
std::vector<fs::path> running_python_sites();

/// The folders in CONVOY_CUDA_PATH. If there are any, cuDNN and cuBLAS are sought nowhere else.
inline std::vector<fs::path> confining_folders() {
  return listed_paths(cuda_path_variable, RelativePaths::allowed);
}

/// Whether this holds the toolkit's link-time stubs, which load but do nothing. Windows has none.
inline bool is_stub_folder(const fs::path& folder) {
  return !on_windows && folder.filename() == "stubs";
}

}  // namespace convoy::loader
