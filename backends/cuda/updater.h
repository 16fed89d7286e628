#pragma once

// The optimizer: clipping, weight decay, and the update.

#include <map>
#include <vector>

#include "backends/cuda/call.h"
#include "backends/cuda/parameters.h"

namespace convoy::cuda {

/// A gradient that several blocks computed in parts, with no atomics. The parts lie one after the
/// other, each as large as the weight tensor, and the update adds them up.
struct SplitGradient {
  const float* partial_sums = nullptr;
  std::uint32_t parts = 0;
};
/// The key is the weight tensor's offset among the parameters.
using SplitGradients = std::map<std::size_t, SplitGradient>;

/// A table in device memory. A Piece is the run of weights that one block updates.
struct Pieces {
  const Piece* table = nullptr;
  std::uint32_t count = 0;
};

class Updater {
 public:
  Updater(Gpu& gpu, const engine::TypedGraph& graph, const Parameters& parameters);

  /// The step size and weight decay of the update that follows `step` earlier updates.
  Rates rates_at(std::int64_t step, float learning_rate) const;
  /// The device memory from which the update's kernel reads its Rates.
  Rates* rates() const { return rates_.at<Rates>(); }

  /// Pieces that cover every weight that is not frozen.
  std::vector<Piece> cut_into_pieces(const SplitGradients& split) const;
  /// The pieces for gradients that are already summed.
  Pieces whole_pieces() const;
  /// A norm needs the whole gradient, so split gradients must then be summed before the update.
  bool clips_norms() const;
  /// The calls of one update; none if there are no pieces. Given `finish`, the last kernel also
  /// records the loss and moves on to the next batch.
  std::vector<Call> calls(Pieces pieces, const FinishStep& finish = {}) const;

 private:
  const Gpu& gpu_;
  const Parameters& parameters_;
  const engine::OptimizerSettings settings_;
  /// For each slot, the sums of squares in `squares_` that add up to the norm that clips it.
  std::map<const ParameterSlot*, Range> squares_of_;
  std::vector<const ParameterSlot*> slots_;
  Buffer rates_;
  Buffer ranges_;
  Buffer squares_;
  Buffer whole_pieces_;
};

}  // namespace convoy::cuda
