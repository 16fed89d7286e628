#pragma once

#include <convoy/backend.h>

#include <cstdint>
#include <memory>
#include <string>

#include "backends/cpu/simd/kernels.h"
#include "backends/cpu/thread_pool.h"
#include "engine/operations.h"

namespace convoy::cpu {

/// The flat parameters, and numbers that change whenever they do.
struct Parameters {
  Buffer<float> values;
  std::uint64_t version = 1;
  std::uint64_t frozen_version = 1;  ///< The last version in which frozen ones may have changed.

  void note_all_changed() { frozen_version = ++version; }
};

/// A schedule for finding a batch's gradient. How it splits the work depends only on the sizes and
/// the thread count, so the bits do too.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual Totals find_gradients(const DataView& data, const Share& share) = 0;
  /// Flat buffers whose sum is the latest gradient.
  virtual GradientParts gradient_parts() const = 0;
  virtual std::size_t threads_used() const = 0;

  /// What it allocates for a batch.
  virtual double training_bytes(std::size_t samples) const = 0;
  virtual std::string explain() const = 0;
};

}  // namespace convoy::cpu
