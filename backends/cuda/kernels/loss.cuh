#pragma once

// The losses and their gradients. A block takes one sample, and its first warp scores it.

#include "backends/cuda/kernels/softmax.cuh"
#include "backends/cuda/kernels/step.cuh"

namespace convoy::cuda {

/// With no `targets`, the label has all the probability.
CONVOY_DEVICE SampleScore score_class(ScoreSamples a, uint32_t start, uint32_t label,
                                      const float* targets) {
  const float* logits = a.logits + start;
  const RowSummary row = summarize_row(logits, a.width);
  const float class_weight = a.class_weights != nullptr ? a.class_weights[label] : 1.0F;
  const float weight = class_weight * a.step->sample_weight;
  const float smoothing_share = a.smoothing / static_cast<float>(a.width);
  float gaps = 0;
  for (uint32_t column = warp_lane(); column < a.width; column += warp_threads) {
    const float gap = row.largest - logits[column];
    const float given = targets != nullptr ? targets[column] : column == label ? 1.0F : 0.0F;
    const float target = fmaf(given, 1 - a.smoothing, smoothing_share);
    if (target > 0) gaps = fmaf(target, gap, gaps);
    if (a.gradient == nullptr) continue;
    a.gradient[start + column] = (exp_of_negative(-gap) / row.sum - target) * weight;
  }
  return {class_weight * (log_of_sum(row.sum) + warp_sum(gaps)), row.place == label ? 1U : 0U};
}

/// log(1 + e) for e from 0 to 1. The ratio makes up for what the sum rounded away.
CONVOY_DEVICE float log_of_one_plus(float e) {
  const float sum = 1 + e;
  return sum == 1 ? e : log_of_sum(sum) * (e / (sum - 1));
}

CONVOY_DEVICE SampleScore score_targets(ScoreSamples a, uint32_t start, const float* targets) {
  const auto width = static_cast<float>(a.width);
  float total = 0;
  uint32_t correct = 0;
  for (uint32_t column = warp_lane(); column < a.width; column += warp_threads) {
    const float z = a.logits[start + column];
    const float given = targets[column];
    float loss = (z - given) * (z - given);
    float grad = 2 * (z - given);
    if (a.kind == LossKind::binary) {
      const bool positive = given > 0.5F;
      const float weight = a.class_weights != nullptr ? a.class_weights[positive ? 1 : 0] : 1.0F;
      const float target = fmaf(given, 1 - a.smoothing, a.smoothing / 2);
      // Seen from the side that z is on, so that nothing cancels when it is large.
      const float missing = z > 0 ? 1 - target : target;
      const float distance = magnitude(z);
      loss = weight * fmaf(missing, distance, log_of_one_plus(exp_of_negative(-distance)));
      grad = (z > 0 ? weight : -weight) * (missing - logistic(-distance));
      correct += (z > 0) == positive ? 1 : 0;
    }
    total += loss;
    if (a.gradient != nullptr) a.gradient[start + column] = grad / width * a.step->sample_weight;
  }
  return {warp_sum(total) / width, warp_sum(correct)};
}

// Each logit's dot product is shared among neighbouring lanes.
CONVOY_DEVICE void run_head(ScoreSamples a, uint32_t row) {
  constexpr uint32_t lanes = block_threads / most_head_outputs;
  const uint32_t column = threadIdx.x / lanes;
  const uint32_t end = column < a.width ? a.head.width : 0;
  float sum = 0;
#pragma unroll 4
  for (uint32_t index = threadIdx.x % lanes; index < end; index += lanes) {
    sum = fmaf(__ldg(a.head.input + (row * a.head.width + index)),
               __ldg(a.head.weights + (column * a.head.width + index)), sum);
  }
  for (int bits = lanes / 2; bits > 0; bits /= 2) sum += __shfl_xor_sync(whole_warp, sum, bits);
  if (threadIdx.x % lanes == 0 && column < a.width) {
    a.logits[row * a.width + column] = a.head.bias != nullptr ? sum + a.head.bias[column] : sum;
  }
}

CONVOY_DEVICE void run_head_backward(ScoreSamples a, uint32_t row) {
  const uint32_t index = threadIdx.x;
  if (index >= a.head.width) return;
  float sum = 0;
#pragma unroll 4
  for (uint32_t column = 0; column < a.width; ++column) {
    const float weight = __ldg(a.head.weights + (column * a.head.width + index));
    sum = fmaf(a.gradient[row * a.width + column], weight, sum);
  }
  a.head.input_gradient[row * a.head.width + index] = sum;
}

CONVOY_DEVICE void score_row(ScoreSamples a, uint32_t row) {
  const uint32_t start = row * a.width;
  if (float* copy = a.step->logits) {
    for (uint32_t column = warp_lane(); column < a.width; column += warp_threads) {
      copy[start + column] = a.logits[start + column];
    }
  }
  const void* answers = a.step->answers;
  if (answers == nullptr) return;
  const uint64_t sample = sample_in_row(a.step, row);
  const bool has_labels = a.kind == LossKind::categorical;
  const float* targets =
      has_labels ? nullptr : static_cast<const float*>(answers) + sample * a.width;
  SampleScore score;
  if (has_labels || a.kind == LossKind::categorical_rows) {
    const uint32_t label = has_labels ? static_cast<const uint32_t*>(answers)[sample]
                                      : summarize_row(targets, a.width).place;
    score = score_class(a, start, label, targets);
  } else {
    score = score_targets(a, start, targets);
  }
  if (warp_lane() == 0) a.scores[row] = score;
}

CONVOY_KERNEL score_samples(ScoreSamples a) {
  const uint32_t row = blockIdx.x;
  if (row >= a.step->count) return;
  if (a.head.input != nullptr) run_head(a, row);
  __syncthreads();
  if (threadIdx.x < warp_threads) score_row(a, row);
  __syncthreads();
  if (a.head.input_gradient != nullptr) run_head_backward(a, row);
}

}  // namespace convoy::cuda
