#include "backends/cpu/loss.h"

#include <algorithm>
#include <cmath>

namespace convoy::cpu {
namespace {

using engine::LossSettings;

struct Scoring {
  double class_weight(std::size_t label) const {
    return grad == nullptr || loss.class_weights.empty() ? 1 : loss.class_weights[label];
  }

  const LossSettings& loss;
  std::span<const float> outputs;
  double scale;
  float* grad;
};

// With no `targets`, the label has all the probability.
Totals categorical(const Scoring& sample, std::size_t label, const float* targets = nullptr) {
  const std::span<const float> logits = sample.outputs;
  float* grad = sample.grad;
  const auto best = std::max_element(logits.begin(), logits.end());
  const double everywhere = sample.loss.label_smoothing / static_cast<double>(logits.size());
  const auto target = [&](std::size_t index) {
    const float given = targets != nullptr ? targets[index] : index == label ? 1.0F : 0.0F;
    return everywhere + given * (1 - sample.loss.label_smoothing);
  };
  double sum = 0;
  double loss = 0;
  for (std::size_t index = 0; index < logits.size(); ++index) {
    const float odds = std::exp(logits[index] - *best);
    if (grad != nullptr) grad[index] = odds;
    if (target(index) > 0) loss += target(index) * (*best - logits[index]);
    sum += odds;
  }
  const double weight = sample.class_weight(label);
  for (std::size_t index = 0; grad != nullptr && index < logits.size(); ++index) {
    grad[index] = static_cast<float>((grad[index] / sum - target(index)) * weight * sample.scale);
  }
  return {weight * (std::log(sum) + loss), &*best == &logits[label] ? 1U : 0U};
}

Totals binary(const Scoring& sample, const float* targets) {
  const double smoothing = sample.loss.label_smoothing;
  Totals totals;
  for (std::size_t index = 0; index < sample.outputs.size(); ++index) {
    const double logit = sample.outputs[index];
    const bool positive = targets[index] > 0.5F;
    const double target = targets[index] * (1 - smoothing) + smoothing / 2;
    const double weight =
        sample.class_weight(positive ? 1 : 0) / static_cast<double>(sample.outputs.size());
    const double odds = std::exp(-std::abs(logit));
    totals += {weight * (std::max(logit, 0.0) - target * logit + std::log1p(odds)),
               (logit > 0) == positive ? 1U : 0U};
    if (sample.grad == nullptr) continue;
    const double chance = (logit < 0 ? odds : 1) / (1 + odds);
    sample.grad[index] = static_cast<float>((chance - target) * weight * sample.scale);
  }
  return totals;
}

Totals squared_error(const Scoring& sample, const float* targets) {
  const double weight = 1 / static_cast<double>(sample.outputs.size());
  double sum = 0;
  for (std::size_t index = 0; index < sample.outputs.size(); ++index) {
    const double error = double{sample.outputs[index]} - targets[index];
    sum += error * error;
    if (sample.grad == nullptr) continue;
    sample.grad[index] = static_cast<float>(2 * error * weight * sample.scale);
  }
  return {weight * sum};
}

}  // namespace

Totals score(const LossSettings& loss, const DataView& data, std::size_t sample,
             std::span<const float> outputs, float scale, float* grad) {
  const Scoring scoring{loss, outputs, scale, grad};
  if (loss.kind == LossSettings::Kind::categorical)
    return categorical(scoring, data.labels[sample]);
  const float* targets = &data.targets[sample * outputs.size()];
  if (loss.kind == LossSettings::Kind::categorical_rows) {
    return categorical(scoring, std::max_element(targets, targets + outputs.size()) - targets,
                       targets);
  }
  return loss.kind == LossSettings::Kind::binary ? binary(scoring, targets)
                                                 : squared_error(scoring, targets);
}

}  // namespace convoy::cpu
