#pragma once

// The end of a training step: partial sums into gradients, clipping, and the update.

#include "backends/cuda/kernels/columns.cuh"
#include "backends/cuda/kernels/step.cuh"

namespace convoy::cuda {

/// By the whole block. Each of the first `count` threads gets its weight's gradient, now stored.
CONVOY_DEVICE float whole_gradient(Piece piece, float* gradients, float* shared) {
  const bool has_weight = threadIdx.x < piece.count;
  if (piece.partial_sums == nullptr) return has_weight ? gradients[piece.first + threadIdx.x] : 0;
  const uint32_t width = 1U << piece.width_bits;
  const uint32_t height = block_threads >> piece.width_bits;
  const uint32_t column = threadIdx.x & (width - 1);
  const uint32_t parts = column < piece.count ? piece.parts : 0;
  float sum = 0;
#pragma unroll 4
  for (uint32_t part = threadIdx.x >> piece.width_bits; part < parts; part += height) {
    sum += piece.partial_sums[part * piece.part_size + column];
  }
  sum = sum_down(sum, width, height, shared);
  if (has_weight) gradients[piece.first + threadIdx.x] = sum;
  return sum;
}

CONVOY_KERNEL sum_gradients(SumGradients a) {
  __shared__ float sums[block_threads];
  whole_gradient(a.pieces[blockIdx.x], a.gradients, sums);
}

CONVOY_KERNEL square_gradients(SquareGradients a) {
  __shared__ float sums[block_threads];
  const Range range = a.ranges[blockIdx.x];
  float sum = 0;
  for (uint32_t index = range.begin + threadIdx.x; index < range.end; index += block_threads) {
    sum = fmaf(a.gradients[index], a.gradients[index], sum);
  }
  sum = sum_down(sum, warp_threads, block_warps, sums);
  if (threadIdx.x >= warp_threads) return;
  sum = warp_sum(sum);
  if (threadIdx.x == 0) a.squares[blockIdx.x] = sum;
}

/// By a whole warp. NaN stays NaN.
CONVOY_DEVICE float clipped(float gradient, float limit, const float* squares, Range range) {
  if (squares == nullptr) return gradient > limit ? limit : gradient < -limit ? -limit : gradient;
  float sum = 0;
  for (uint32_t index = range.begin + warp_lane(); index < range.end; index += warp_threads) {
    sum += squares[index];
  }
  const float norm = sqrtf(warp_sum(sum));
  return norm <= limit ? gradient : gradient * (limit / norm);
}

CONVOY_KERNEL update_weights(UpdateWeights a) {
  __shared__ float sums[block_threads];
  // A block of its own, so that no weight waits for it.
  if (a.finish.step != nullptr && blockIdx.x == gridDim.x - 1) {
    if (threadIdx.x < warp_threads) report_and_advance(a.finish);
    return;
  }
  const Piece piece = a.sum.pieces[blockIdx.x];
  float gradient = whole_gradient(piece, a.sum.gradients, sums);
  if (a.limit > 0 && piece.is_statistic == 0) {
    gradient = clipped(gradient, a.limit, a.squares, piece.squares);
  }
  if (threadIdx.x >= piece.count) return;
  const uint32_t index = piece.first + threadIdx.x;
  const float weight = a.weights[index];
  if (piece.is_statistic != 0) {
    a.weights[index] = weight - gradient;
    return;
  }

  const float step_size = a.rates->step_size;
  const float decayed = fmaf(weight, -a.rates->decay, weight);
  float change = -gradient * step_size;
  if (a.rule == UpdateRule::adam) {
    const float mean = fmaf(gradient - a.means[index], a.mean_rate, a.means[index]);
    const float earlier = a.second_moments[index];
    const float square = fmaf(fmaf(gradient, gradient, -earlier), a.square_rate, earlier);
    a.means[index] = mean;
    a.second_moments[index] = square;
    change = -step_size * mean / (sqrtf(square) + a.epsilon);
  } else if (a.rule == UpdateRule::rmsprop) {
    const float earlier = a.second_moments[index];
    const float square = fmaf(fmaf(gradient, gradient, -earlier), a.square_rate, earlier);
    a.second_moments[index] = square;
    change /= sqrtf(square + a.epsilon);
    if (a.means != nullptr) a.means[index] = change = fmaf(a.means[index], a.momentum, change);
  } else if (a.rule != UpdateRule::plain) {
    const float velocity = fmaf(a.means[index], a.momentum, change);
    a.means[index] = velocity;
    change = a.rule == UpdateRule::nesterov ? fmaf(velocity, a.momentum, change) : velocity;
  }
  a.weights[index] = decayed + change;
}

}  // namespace convoy::cuda
