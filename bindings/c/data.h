#pragma once

#include "bindings/c/settings.h"

namespace convoy::c {

/// Takes the settings that say how to read a data set.
LoadOptions reading_options(Settings& settings, const Control& control);

/// Whether `source` is the name of a set such as "mnist". A path that exists wins over a name.
bool is_named_set(const std::filesystem::path& source);
LoadedData read_source(const std::filesystem::path& source, const LoadOptions& options);

}  // namespace convoy::c
