#pragma once

// What makes a safetensors file a model file. docs/model-files.md is the specification, and every
// file that a release wrote must open in every later one.

#include <convoy/model.h>

#include <span>
#include <string>
#include <vector>

#include "engine/network.h"
#include "engine/preprocessing.h"
#include "engine/support/json.h"
#include "models/io/safetensors.h"

namespace convoy::models {

/// Everything in a model file except the weights.
struct Description {
  Architecture architecture{Shape{}};
  Preprocessing preprocessing{};
  Loss loss{};
  std::vector<std::string> class_names{};
  std::map<std::string, std::string> metadata{};

  float scale() const { return engine::input_scale_of(preprocessing); }
  /// With the default optimizer and seed, and no frozen layer.
  engine::NetworkSettings network_settings() const {
    return {.input_scale = scale(),
            .loss = loss,
            .mean = preprocessing.mean,
            .deviation = preprocessing.deviation};
  }
};

struct StoredModel {
  Description description;
  engine::Network network;
  std::vector<float> parameters;
  int version = 0;  ///< Of the file's format.
};

/// Throws InvalidArgument for names or metadata that could not be saved, or do not suit the graph.
void check_description(const Description& description, const Graph& graph);

/// The user's metadata, the class names and the preprocessing, which an ONNX file holds too.
std::map<std::string, std::string> labelling_metadata(const Description& description);

/// The result has no checksum yet. Throws Diverged if a weight is not finite.
TensorFile store_model(const Description& description, const Graph& graph,
                       std::span<const float> parameters, const std::filesystem::path& path);
/// Adds the checksum, and gives the file's bytes.
std::string encode_with_checksum(TensorFile file);

/// Whether Convoy wrote the file. If so, throws FileError unless this release can read it and its
/// checksum is right.
bool verify_if_convoy_file(const TensorFile& file);
/// Verifies the file. Allocates no more than the file holds, whatever its architecture claims.
StoredModel read_model(const TensorFile& file);

/// Stores a buffer that is laid out like the parameters: one tensor for each weight, named with a
/// suffix such as "/best".
void add_slots(TensorFile& file, const Graph& graph, std::span<const float> flat,
               const std::string& suffix);
std::vector<float> read_slots(const TensorFile& file, const Graph& graph,
                              const std::string& suffix);

/// A loss or an optimizer as files store it: its kind, beside its attributes.
Json operation_json(const Operation& operation);
/// Throws BadJson.
Loss read_loss(const JsonView& stored);

struct MatchedWeights {
  Weights taken;
  std::vector<std::string> left;  ///< The model's weights that the file could not supply.
  /// The file's, if it has one and supplied the first layer's weights.
  std::optional<Preprocessing> preprocessing;
};

/// The model's weights from any safetensors file, each layer's whole or not at all. Throws
/// FileError if the file is damaged, and InvalidArgument if it does not suit the model.
MatchedWeights match_weights(const TensorFile& file, const Description& description,
                             const Graph& graph, const LoadWeightsOptions& options);

}  // namespace convoy::models
