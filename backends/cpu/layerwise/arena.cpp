#include <algorithm>
#include <map>

#include "backends/cpu/layerwise/network.h"

namespace convoy::cpu::layerwise {

std::size_t place_tenants(std::vector<Tenant> tenants, Buffer<float>* arena) {
  std::ranges::stable_sort(tenants, std::greater(), &Tenant::floats);
  // Kernels load past a tensor's end, where no other thread may be writing.
  const auto room = [](const Tenant& tenant) {
    return round_up(tenant.floats, widest_vector) + overrun_floats;
  };
  std::multimap<std::size_t, const Tenant*> placed;
  std::size_t total = 0;
  for (const Tenant& tenant : tenants) {
    std::size_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (other->last < tenant.first || tenant.last < other->first) continue;
      if (offset + room(tenant) <= start) break;
      offset = std::max(offset, start + room(*other));
    }
    placed.emplace(offset, &tenant);
    total = std::max(total, offset + room(tenant));
  }
  if (arena == nullptr) return total;
  arena->reserve(total);
  for (const auto& [offset, tenant] : placed) *tenant->address = arena->data() + offset;
  return total;
}

}  // namespace convoy::cpu::layerwise
