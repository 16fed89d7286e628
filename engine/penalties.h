#pragma once

// L2 regularisation. The engine adds it to a program's loss and gradients, so every backend has it.

#include <convoy/backend.h>

#include <memory>
#include <span>

#include "engine/network.h"

namespace convoy::engine {

/// What the program's weights add to each sample's loss.
double penalty_of(std::span<const Penalty> penalties, Program& program);

/// The program itself, if the network has no penalty.
std::unique_ptr<Program> with_penalties(const Network& network, std::unique_ptr<Program> program);

}  // namespace convoy::engine
