#pragma once

// What a TransferLearning holds.

#include <convoy/transfer.h>

#include "data/images/image_set.h"
#include "models/classifier/transfer/images.h"
#include "models/classifier/transfer/linear_head.h"

struct convoy::TransferLearning::State {
  State(const PretrainedNetwork& pretrained, const std::filesystem::path& path,
        TransferOptions given);

  /// The pretrained weights, and this head's.
  Weights weights_with(const classifier::LinearHead& linear) const;
  /// For a model of `architecture`, with the plain loss.
  ModelOptions model_options() const;
  /// The model's outputs for the first `count` images. A job's ranks share the work.
  Tensor run_on(const Model& runner, const classifier::ImageSource& images, std::size_t count,
                const char* activity) const;
  Dataset inputs(const classifier::ImageSource& images, const std::vector<std::size_t>& rows) const;
  /// The same, with the labels that they have in `features`.
  Dataset labelled(const classifier::ImageSource& images, const Dataset& features,
                   const std::vector<std::size_t>& rows) const;
  /// In a job, rank 0's fit, since unlike machines round differently.
  classifier::LinearHead fit_head(const Dataset& features) const;

  PretrainedNetwork network;  ///< Without a head.
  Architecture architecture{Shape{}};
  TransferOptions options;
  classifier::HeadOptions head_options;

  LoadedData data;  ///< The features.
  classifier::ImageSource training;
  classifier::ImageSource test;
  std::vector<std::uint64_t> training_digests;
  data::ImageTable validation_table;

  HeadFit fit;
  classifier::LinearHead head;
  std::optional<Model> model;
  bool is_tuned = false;  ///< The features are then no longer the model's.

 private:
  void read_files(const std::filesystem::path& path, const Model& embedder);
  void read_arrays(const std::filesystem::path& path, const Model& embedder);
};
