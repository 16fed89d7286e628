#pragma once

// A graph as operations of the layer-wise schedule. op.h has the terms.

#include <convoy/backend.h>

#include <string>
#include <vector>

#include "backends/cpu/layerwise/ops.h"

namespace convoy::cpu::layerwise {

/// Depends on the shapes, the options and the processor, and never on timing.
class Network {
 public:
  Network(const plan::InferenceGraph& source, const BackendOptions& options);

  /// The input comes first, and the loss reads the last.
  const std::vector<OpPointer>& ops() const { return ops_; }
  const Op& output() const { return *ops_.back(); }
  /// For one sample.
  std::size_t multiplies() const;

  void load(const Team& team, const float* parameters, bool frozen_too) const;
  Context make_context(Batch* batch) const;
  /// A line for each operation.
  std::string explain() const;

 private:
  std::vector<OpPointer> ops_;
};

/// A block of the arena, and the first and last moments at which it is in use.
struct Tenant {
  std::size_t floats = 0;
  std::size_t first = 0;
  std::size_t last = 0;
  float** address = nullptr;
};

/// Blocks that are never in use together share memory. Returns the floats that all of them need.
/// With an `arena`, it also makes room there and sets each address.
std::size_t place_tenants(std::vector<Tenant> tenants, Buffer<float>* arena);

}  // namespace convoy::cpu::layerwise
