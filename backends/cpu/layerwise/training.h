#pragma once

#include "backends/cpu/executor.h"
#include "backends/cpu/layerwise/network.h"

namespace convoy::cpu::layerwise {

/// Trains one operation at a time over the whole batch. All threads share one arena and one
/// gradient.
std::unique_ptr<Executor> make_executor(const engine::TypedGraph& graph,
                                        const BackendOptions& options, const Parameters& parameters,
                                        ThreadPool& pool);

}  // namespace convoy::cpu::layerwise
