#include "backends/cpu/layerwise/team.h"

namespace convoy::cpu::layerwise {

std::byte* Scratch::take_bytes(std::size_t bytes) {
  constexpr std::size_t line = widest_vector * sizeof(float);
  const std::size_t first = used_;
  const std::size_t size = round_up(bytes, line) + line;
  used_ += size;
  peak_ = std::max(peak_, used_);
  return used_ <= memory_.size() ? memory_.data() + first : overflows_.emplace_back(size).data();
}

}  // namespace convoy::cpu::layerwise
