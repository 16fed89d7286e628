#include "backends/reference/training.h"

#include <algorithm>
#include <cmath>

#include "engine/network.h"

namespace convoy::reference {
namespace {

using engine::LossSettings;
using engine::OptimizerSettings;

// Each of these scores one sample, and writes its loss's gradient at each output.

Totals categorical(const Matrix& logits, const Matrix& targets, Index label, double smoothing,
                   double* grads) {
  const Matrix log_probabilities = log_softmax(logits);
  const double* first = logits.data();
  Totals totals{0, std::max_element(first, first + logits.size()) - first == label ? 1U : 0U};
  for (Index index = 0; index < logits.size(); ++index) {
    const double target =
        targets(index) * (1 - smoothing) + smoothing / static_cast<double>(logits.size());
    if (target > 0) totals.loss -= target * log_probabilities(index);
    grads[index] = std::exp(log_probabilities(index)) - target;
  }
  return totals;
}

Totals binary(const Matrix& logits, const float* targets, double smoothing, double* grads) {
  const auto count = static_cast<double>(logits.size());
  Totals totals;
  for (Index index = 0; index < logits.size(); ++index) {
    const double logit = logits(index);
    const double target = targets[index] * (1 - smoothing) + smoothing / 2;
    const double softplus = std::max(logit, 0.0) + std::log1p(std::exp(-std::abs(logit)));
    totals +=
        {(softplus - target * logit) / count, (logit > 0) == (targets[index] > 0.5) ? 1U : 0U};
    grads[index] = (logistic(logit) - target) / count;
  }
  return totals;
}

Totals squared_error(const Matrix& outputs, const float* targets, double* grads) {
  const auto count = static_cast<double>(outputs.size());
  Totals totals;
  for (Index index = 0; index < outputs.size(); ++index) {
    const double error = outputs(index) - targets[index];
    totals.loss += error * error / count;
    grads[index] = 2 * error / count;
  }
  return totals;
}

double sum_of_squares(std::span<const float> gradients, const ParameterSlot& slot) {
  double sum = 0;
  for (const double value : gradients.subspan(slot.offset, slot.size())) sum += value * value;
  return sum;
}

// How far one weight moves. Also advances the optimizer's buffers.
double movement(const OptimizerSettings& optimizer, double gradient, double step_size,
                TrainingState& state, std::size_t index) {
  if (optimizer.kind == OptimizerSettings::Kind::adam) {
    float& mean = state.optimizer[0][index];
    float& square = state.optimizer[1][index];
    mean += static_cast<float>((gradient - mean) * (1 - optimizer.beta_1));
    square += static_cast<float>((gradient * gradient - square) * (1 - optimizer.beta_2));
    return -step_size * mean / (std::sqrt(square) + optimizer.epsilon);
  }
  double descent = -step_size * gradient;
  if (optimizer.kind == OptimizerSettings::Kind::rmsprop) {
    float& square = state.optimizer[0][index];
    square += static_cast<float>((gradient * gradient - square) * (1 - optimizer.beta_2));
    descent /= std::sqrt(square + optimizer.epsilon);
  }
  if (optimizer.momentum == 0) return descent;
  float& velocity = state.optimizer.back()[index];
  velocity = static_cast<float>(velocity * optimizer.momentum + descent);
  return optimizer.nesterov ? velocity * optimizer.momentum + descent : velocity;
}

}  // namespace

Score score(const LossSettings& loss, const Matrix& outputs, const DataView& data,
            std::span<const std::uint32_t> samples, bool training) {
  Score result{{}, outputs};
  for (Index row = 0; row < outputs.rows(); ++row) {
    double* grads = result.grads.row(row).data();
    Totals totals;
    Index label = 0;
    if (loss.kind == LossSettings::Kind::categorical) {
      label = data.labels[samples[row]];
      Matrix one_hot = Matrix::Zero(1, outputs.cols());
      one_hot(label) = 1;
      totals = categorical(outputs.row(row), one_hot, label, loss.label_smoothing, grads);
    } else if (loss.kind == LossSettings::Kind::categorical_rows) {
      const float* given = &data.targets[samples[row] * outputs.cols()];
      label = std::max_element(given, given + outputs.cols()) - given;
      Matrix targets(1, outputs.cols());
      std::copy_n(given, outputs.cols(), targets.data());
      totals = categorical(outputs.row(row), targets, label, loss.label_smoothing, grads);
    } else {
      const float* targets = &data.targets[samples[row] * outputs.cols()];
      label = targets[0] > 0.5 ? 1 : 0;
      totals = loss.kind == LossSettings::Kind::binary
                   ? binary(outputs.row(row), targets, loss.label_smoothing, grads)
                   : squared_error(outputs.row(row), targets, grads);
    }
    const double weight = training && !loss.class_weights.empty() ? loss.class_weights[label] : 1;
    result.totals += {totals.loss * weight, totals.correct};
    result.grads.row(row) *= weight;
  }
  return result;
}

void update(const engine::TypedGraph& graph, std::span<const float> gradients, std::int64_t step,
            float learning_rate, TrainingState& state) {
  using Clip = OptimizerSettings::Clip;
  const OptimizerSettings& optimizer = graph.optimizer;
  const std::vector<ParameterSlot> slots = engine::parameter_slots(graph);
  const double step_size = optimizer.step_size(step, learning_rate);
  const double limit = optimizer.clip_limit;
  double all_squares = 0;
  for (const ParameterSlot& slot : slots) {
    if (slot.role == SlotRole::trained) all_squares += sum_of_squares(gradients, slot);
  }
  for (const ParameterSlot& slot : slots) {
    const double norm =
        std::sqrt(optimizer.clip == Clip::norm ? sum_of_squares(gradients, slot) : all_squares);
    for (std::size_t index = slot.offset; index < slot.offset + slot.size(); ++index) {
      float& weight = state.parameters[index];
      if (slot.role == SlotRole::statistic) weight -= gradients[index];
      if (slot.role != SlotRole::trained) continue;
      double gradient = gradients[index];
      if (optimizer.clip == Clip::value) {
        gradient = std::clamp(gradient, -limit, limit);
      } else if (optimizer.clip != Clip::none) {
        gradient *= limit / std::max(norm, limit);
      }
      weight = static_cast<float>(weight * (1 - optimizer.weight_decay * learning_rate) +
                                  movement(optimizer, gradient, step_size, state, index));
    }
  }
}

}  // namespace convoy::reference
