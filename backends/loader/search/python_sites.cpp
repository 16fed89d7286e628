#include <algorithm>
#include <mutex>

#include "backends/loader/search/places.h"

namespace convoy::loader {
namespace {

std::mutex python_sites_mutex;
std::vector<fs::path> python_sites;

}  // namespace

void add_running_python_site(const fs::path& site) {
  const std::lock_guard lock(python_sites_mutex);
  if (std::ranges::count(python_sites, site) == 0) python_sites.push_back(site);
}

std::vector<fs::path> running_python_sites() {
  const std::lock_guard lock(python_sites_mutex);
  return python_sites;
}

}  // namespace convoy::loader
