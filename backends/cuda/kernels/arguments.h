#pragma once

// What the host and the kernels share. Every pointer is a device address, images are NHWC, and a
// tensor has fewer than 2^31 elements. Each kernel takes one argument: the struct that bears its
// name.

#include <stdint.h>

#include "engine/activations.h"

namespace convoy::cuda {

using engine::ActivationFunction;

static_assert(sizeof(void*) == 8, "the PTX has 64-bit addresses");

constexpr uint32_t block_threads = 256;
constexpr uint32_t warp_threads = 32;
constexpr uint32_t block_warps = block_threads / warp_threads;

/// A GPU has no integer divider, so n / value is taken as n * multiplier >> shift, for n < 2^31.
struct Divisor {
  uint32_t value;
  uint32_t multiplier;
  uint32_t shift;
};

/// A step's sums. They lie in host memory, where a device fault leaves them readable.
struct Score {
  float loss;
  uint32_t correct;
  uint32_t finished;
};

/// What the optimizer needs to know of a step.
struct Rates {
  float step_size;
  float decay;  ///< The part of itself that each weight loses first.
};

/// All that differs from one step to the next. A graph freezes its kernels' arguments, so they
/// read this at a fixed address, and the last of them replaces it with `next`.
struct Step {
  const Step* next;
  const void* inputs;
  const void* answers;      ///< Labels or targets. Null for prediction.
  const uint32_t* samples;  ///< Indices into both. Null means 0, 1, 2, ...
  float* logits;            ///< Where to copy them, if anywhere.
  Score* score;
  uint32_t count;  ///< Rows beyond this are padding.
  uint32_t inputs_are_floats;
  uint32_t number;       ///< How many steps came before.
  uint32_t first_place;  ///< Of row 0, in the whole batch.
  float sample_weight;   ///< One over the size of the whole batch.
  Rates rates;
};

struct GatherBatch {
  static constexpr const char* kernel = "gather_batch";
  const Step* step;
  Rates* rates;  ///< A copy for the optimizer, whose kernel replaces the step while it runs.
  float* output;
  uint32_t count;
  Divisor width;
  float scale;
};

/// Shares out the sums of a matrix's columns. A block is `tile_rows` x `tile_columns` threads and
/// takes `part_rows` rows, so it leaves partial sums: a row of them for each part.
struct ColumnTiles {
  uint32_t rows;
  uint32_t columns;
  uint32_t parts;
  uint32_t part_rows;
  uint32_t tile_rows;
  Divisor tile_columns;
  Divisor blocks_across;
};

struct SampleScore {
  float loss;
  uint32_t correct;
};

enum class LossKind : uint32_t { categorical, binary, squared_error, categorical_rows };

constexpr uint32_t most_head_inputs = 128;
constexpr uint32_t most_head_outputs = 32;
static_assert(most_head_inputs <= block_threads);

/// A small last dense layer, which the loss's kernel runs both ways to save two launches.
struct Head {
  const float* input;  ///< Null if there is none.
  const float* weights;
  const float* bias;      ///< May be null.
  float* input_gradient;  ///< May be null.
  uint32_t width;         ///< Of its input.
};

/// A block to a sample. Without a head, one warp is enough for it.
struct ScoreSamples {
  static constexpr const char* kernel = "score_samples";
  const Step* step;
  float* logits;
  float* gradient;  ///< May be null.
  SampleScore* scores;
  const float* class_weights;  ///< May be null.
  uint32_t width;
  LossKind kind;
  float smoothing;
  Head head;
};

/// One warp.
struct FinishStep {
  static constexpr const char* kernel = "finish_step";
  Step* step;
  const SampleScore* scores;
};

struct Range {
  uint32_t begin;
  uint32_t end;
};

/// One block's weights, all of one tensor.
struct Piece {
  const float* partial_sums;  ///< Null if the gradient is whole already.
  uint32_t parts;
  uint32_t part_size;
  uint32_t first;
  uint32_t count;
  uint32_t width_bits;  ///< The block is 2^this threads wide, and its rows share out the parts.
  uint32_t is_statistic;
  Range squares;  ///< Those that make up the norm by which it is clipped.
};

struct SumGradients {
  static constexpr const char* kernel = "sum_gradients";
  const Piece* pieces;
  float* gradients;
};

/// A block to a range.
struct SquareGradients {
  static constexpr const char* kernel = "square_gradients";
  const Range* ranges;
  const float* gradients;
  float* squares;
};

enum class UpdateRule : uint32_t { adam, plain, momentum, nesterov, rmsprop };

struct UpdateWeights {
  static constexpr const char* kernel = "update_weights";
  SumGradients sum;
  FinishStep finish;  ///< Left out if its step is null.
  const Rates* rates;
  float* weights;
  float* means;  ///< Or velocities. Null if the rule has neither.
  float* second_moments;
  const float* squares;  ///< Null unless a norm is clipped.
  float limit;           ///< Of that norm, or else of each value. 0 is none.
  UpdateRule rule;
  float momentum;
  float mean_rate;    ///< 1 - beta_1
  float square_rate;  ///< 1 - beta_2
  float epsilon;
};

}  // namespace convoy::cuda

#define CONVOY_STEP_KERNELS(X) \
  X(gather_batch)              \
  X(score_samples)             \
  X(sum_gradients)             \
  X(square_gradients)          \
  X(update_weights)            \
  X(finish_step)
