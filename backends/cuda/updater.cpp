#include "backends/cuda/updater.h"

#include <algorithm>
#include <bit>

namespace convoy::cuda {
namespace {

using Settings = engine::OptimizerSettings;

// A norm is summed in few enough ranges for each block of the update to add them up itself.
constexpr std::size_t most_ranges_in_slot = 32;
constexpr std::size_t least_range = std::size_t{8} * block_threads;

// A thread adds about four parts, but a row of threads reads no less than a 32-byte sector.
std::uint32_t piece_width(std::uint32_t parts) {
  return block_threads / std::clamp(std::bit_floor(parts / 4), 1U, 32U);
}

UpdateRule rule_of(const Settings& settings) {
  if (settings.kind == Settings::Kind::adam) return UpdateRule::adam;
  if (settings.kind == Settings::Kind::rmsprop) return UpdateRule::rmsprop;
  if (settings.momentum == 0) return UpdateRule::plain;
  return settings.nesterov ? UpdateRule::nesterov : UpdateRule::momentum;
}

}  // namespace

Updater::Updater(Gpu& gpu, const engine::TypedGraph& graph, const Parameters& parameters)
    : gpu_(gpu),
      parameters_(parameters),
      settings_(graph.optimizer),
      rates_(gpu.allocate(sizeof(Rates), "the optimizer")) {
  std::vector<Range> ranges;
  for (const Node& node : graph.nodes) {
    for (const ParameterSlot& slot : node.parameters) {
      if (slot.role != SlotRole::frozen) slots_.push_back(&slot);
      if (slot.role != SlotRole::trained || !clips_norms()) continue;
      const std::size_t end = parameters.offset_of(slot) + slot.size();
      const std::size_t length = std::max(divide_up(slot.size(), most_ranges_in_slot), least_range);
      const auto first = u32(ranges.size());
      for (std::size_t begin = end - slot.size(); begin < end; begin += length) {
        ranges.push_back({u32(begin), u32(std::min(begin + length, end))});
      }
      squares_of_[&slot] = {first, u32(ranges.size())};
    }
  }
  if (settings_.clip == Settings::Clip::global_norm) {
    for (auto& entry : squares_of_) entry.second = {0, u32(ranges.size())};
  }
  ranges_ = gpu.place(ranges, "the optimizer");
  squares_ = gpu.allocate(ranges.size() * sizeof(float), "the optimizer");
  whole_pieces_ = gpu.place(cut_into_pieces({}), "the optimizer");
}

Rates Updater::rates_at(std::int64_t step, float learning_rate) const {
  return {static_cast<float>(settings_.step_size(step, learning_rate)),
          static_cast<float>(settings_.weight_decay * learning_rate)};
}

std::vector<Piece> Updater::cut_into_pieces(const SplitGradients& split) const {
  std::vector<Piece> pieces;
  for (const ParameterSlot* slot : slots_) {
    const SplitGradient gradient =
        split.contains(slot->offset) ? split.at(slot->offset) : SplitGradient{};
    const std::uint32_t width = piece_width(gradient.parts);
    const auto offset = u32(parameters_.offset_of(*slot));
    const auto size = u32(slot->size());
    for (std::uint32_t done = 0; done < size; done += width) {
      pieces.push_back({gradient.parts > 0 ? gradient.partial_sums + done : nullptr, gradient.parts,
                        size, offset + done, std::min(width, size - done),
                        u32(std::countr_zero(width)), u32(slot->role == SlotRole::statistic),
                        squares_of_.contains(slot) ? squares_of_.at(slot) : Range{}});
    }
  }
  return pieces;
}

Pieces Updater::whole_pieces() const {
  return {whole_pieces_.at<Piece>(), u32(whole_pieces_.bytes / sizeof(Piece))};
}

bool Updater::clips_norms() const {
  return settings_.clip == Settings::Clip::norm || settings_.clip == Settings::Clip::global_norm;
}

std::vector<Call> Updater::calls(Pieces pieces, const FinishStep& finish) const {
  if (pieces.count == 0) return {};
  float* gradients = parameters_.gradients.at();
  std::vector<Call> result;
  if (ranges_.bytes > 0) {
    result.push_back(kernel_call(gpu_, "clipping", {u32(ranges_.bytes / sizeof(Range))},
                                 SquareGradients{ranges_.at<Range>(), gradients, squares_.at()},
                                 Call::with_update));
  }
  const auto state = [&](std::size_t index) {
    return index < parameters_.optimizer.size() ? parameters_.optimizer[index].at() : nullptr;
  };
  const bool squares_first = settings_.kind == Settings::Kind::rmsprop;
  const UpdateWeights update{.sum = {pieces.table, gradients},
                             .finish = finish,
                             .rates = rates(),
                             .weights = parameters_.values.at(),
                             .means = state(squares_first ? 1 : 0),
                             .second_moments = state(squares_first ? 0 : 1),
                             .squares = squares_.at(),
                             .limit = static_cast<float>(settings_.clip_limit),
                             .rule = rule_of(settings_),
                             .momentum = static_cast<float>(settings_.momentum),
                             .mean_rate = static_cast<float>(1 - settings_.beta_1),
                             .square_rate = static_cast<float>(1 - settings_.beta_2),
                             .epsilon = static_cast<float>(settings_.epsilon)};
  result.push_back(kernel_call(gpu_, "optimizer", {pieces.count + (finish.step != nullptr ? 1 : 0)},
                               update, Call::with_update));
  return result;
}

}  // namespace convoy::cuda
