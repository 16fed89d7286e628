#pragma once

// Counter-based random numbers: a draw depends on where it is used, never on earlier draws, so it
// is the same on every backend, thread count and standard library.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace convoy::engine {

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::uint64_t key);

enum class RandomUse : std::uint32_t { weights, order, layers, crops };

struct RandomStream {
  std::uint64_t seed = 0;
  RandomUse use = RandomUse::weights;
  std::uint32_t step = 0;
  std::uint32_t node = 0;
  std::uint32_t sample = 0;

  /// A layer's draws for the sample at `place` in a batch, after `earlier_steps`.
  RandomStream at(std::int64_t earlier_steps, std::size_t place) const {
    return {seed, use, static_cast<std::uint32_t>(earlier_steps), node,
            static_cast<std::uint32_t>(place)};
  }
  std::uint32_t bits(std::uint32_t element) const;
  /// At least 0 and below 1.
  float uniform(std::uint32_t element) const;
  /// A unit normal that is cut off at -2 and 2. It takes the draws of later steps too.
  float cut_normal(std::uint32_t element) const;
};

/// The order in which an epoch, counted from 0, visits the samples.
std::vector<std::uint32_t> shuffled_order(std::size_t count, std::uint64_t seed,
                                          std::int64_t epoch);
std::vector<std::uint32_t> natural_order(std::size_t count);

}  // namespace convoy::engine
