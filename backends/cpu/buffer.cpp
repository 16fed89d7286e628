#include "backends/cpu/buffer.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace convoy::cpu {

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t page = 2 << 20;
  if (std::align(page, page, memory, bytes) != nullptr)
    madvise(memory, bytes - bytes % page, MADV_HUGEPAGE);
#endif
}

}  // namespace convoy::cpu
