#pragma once

// Fine-tuning's defaults, which the command line also prints.

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace convoy::classifier {

inline constexpr double tuning_rate = 1.5e-4;
inline constexpr double tuning_weight_decay = 0.05;

/// A larger set needs fewer epochs, but gains from more steps in all.
inline int tuning_epochs(std::size_t images) {
  return static_cast<int>(std::clamp(std::round(250 / std::sqrt(images)), 3.0, 20.0));
}

}  // namespace convoy::classifier
