#include "backends/cpu/buffer.h"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace convoy::cpu {
namespace {

// They spare the TLB and most page faults.
void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t page = 2 << 20;
  if (std::align(page, page, memory, bytes) != nullptr)
    madvise(memory, bytes - bytes % page, MADV_HUGEPAGE);
#endif
}

}  // namespace

std::unique_ptr<void, FreeBlock> allocate_zeros(std::size_t bytes) {
  constexpr std::size_t line = widest_vector * sizeof(float);
  std::size_t room = bytes + line - 1;
  void* const block = std::calloc(room, 1);
  if (block == nullptr) throw std::bad_alloc();
  void* aligned = block;
  std::align(line, bytes, aligned, room);
  prefer_huge_pages(aligned, bytes);
  return {aligned, FreeBlock{block}};
}

}  // namespace convoy::cpu
