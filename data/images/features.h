#pragma once

// Reading a set of image files that need not fit in memory: only their features are kept.

#include "data/images/batch.h"
#include "data/images/image_set.h"

namespace convoy::data {

/// Few enough to take little memory, and enough for every core.
inline constexpr std::size_t images_at_once = 64;

/// Gives a row of numbers for each image.
using Embedder = std::function<Tensor(const Dataset& images)>;

struct ImageFeatures {
  LoadedData data;
  std::vector<std::uint64_t> training_digests;  ///< Of the images, which no device changes.
};

/// As `load_data`, with the same classes and the same held-out test set, but each sample is what
/// `embed` makes of its image. `options.preprocessing` is required.
ImageFeatures load_image_features(ImageTable table, const LoadOptions& options,
                                  const Embedder& embed);

/// Moves the validation images into a table of their own, if there are test images as well.
ImageTable take_validation_table(ImageTable& table);

/// These files as a model with this preprocessing takes them. Throws if one cannot be read.
Dataset read_as_inputs(const fs::path& source, std::vector<fs::path> files,
                       const Preprocessing& how, const LoadOptions& options);

}  // namespace convoy::data
