#pragma once

// How a transparent picture is made opaque, whether it comes as a file or as a frame. It goes on
// white, as a viewer shows it, unless all that is drawn would vanish there; then it goes on black.
// `painted` is a colour times its alpha.

#include <algorithm>
#include <cstdint>

namespace convoy::engine {

constexpr bool vanishes_on_white(std::uint64_t painted, std::uint64_t alpha, std::uint64_t white) {
  return painted >= white / 255 * 240 * alpha;
}

constexpr std::uint64_t blend_onto(std::uint64_t background, std::uint64_t painted,
                                   std::uint64_t alpha, std::uint64_t white) {
  return std::min(white, (painted + background * (white - alpha) + white / 2) / white);
}

}  // namespace convoy::engine
