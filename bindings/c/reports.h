#pragma once

// What the C API tells as JSON, or as text for a person.

#include <convoy/graph.h>

#include "bindings/c/boundary.h"
#include "engine/support/json.h"

namespace convoy::c {

/// The weights, in the order of the flat buffer.
std::vector<ParameterSlot> slots_of(const Model& model);

/// Where the model runs, and why not on a GPU.
std::string device_text(const Model& model);

inline Allocation json_for_caller(const Json& json) {
  return copy_for_caller(dump_json(json));
}

}  // namespace convoy::c
