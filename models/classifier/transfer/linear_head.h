#pragma once

// A logistic regression on fixed features, with an L2 penalty that cross-validation chooses.

#include <convoy/transfer.h>

namespace convoy::classifier {

struct HeadOptions {
  std::size_t classes = 0;
  bool balance_classes = false;
  std::uint64_t seed = 0;
  int threads = 0;
  std::function<void(const LoadProgress&)> on_progress{};
  std::stop_token stop{};  ///< Makes a fit throw Interrupted.
};

/// The weights of a Dense layer on the features as they are.
struct LinearHead {
  Tensor kernel;
  Tensor bias;
};

/// Minimises the summed cross-entropy plus `penalty` / 2 times the squared weights, on features
/// that are centred and scaled to a mean squared length of 1.
LinearHead fit_head(const Dataset& features, double penalty, const HeadOptions& options);

/// Finds the penalty with the lowest out-of-fold loss.
HeadFit cross_validate_head(const Dataset& features, const HeadOptions& options);

/// A row of probabilities for each sample.
Tensor apply_head(const LinearHead& head, const Dataset& features, const HeadOptions& options);

/// Each sample's place in a shuffle of its class, as a fraction below 1. So the samples in any
/// range of fractions are a stratified fold. Copies get the same fraction. A class's only sample
/// gets 1, and is never held out.
std::vector<double> stratified_places(const Dataset& features, std::uint64_t seed);

/// The loss and accuracy that these probabilities earn.
Metrics metrics_of(const Tensor& probabilities, std::span<const std::int32_t> labels);

}  // namespace convoy::classifier
