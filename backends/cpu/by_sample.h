#pragma once

// The schedule for small networks. Each thread takes a slice of the batch forward and backward
// through the whole network, a chunk that fits the cache at a time, into a gradient of its own.

#include "backends/cpu/executor.h"

namespace convoy::cpu {

/// Null unless the graph is a chain of layers that this schedule has kernels for, and suits.
std::unique_ptr<Executor> make_by_sample_executor(const engine::TypedGraph& graph,
                                                  const BackendOptions& options,
                                                  const Parameters& parameters, ThreadPool& pool);

}  // namespace convoy::cpu
