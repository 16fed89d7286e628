#include "backends/cpu/optimizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/network.h"

namespace convoy::cpu {
namespace {

using Clip = engine::OptimizerSettings::Clip;

// A thread's share of a weight is whole runs of this many floats, so few cache lines are shared.
constexpr std::size_t run_floats = 8 * widest_vector;
// A norm is summed in this many pieces of each weight, whatever the number of threads.
constexpr std::size_t norm_pieces = 64;

// Each thread takes a part of every weight, and so mostly the part that it will repack.
Range range_of(const ParameterSlot& slot, Part part) {
  const std::size_t size = slot.size();
  const std::size_t runs = divide_up(size, run_floats);
  return {slot.offset + std::min(part.begin(runs) * run_floats, size),
          slot.offset + std::min(part.end(runs) * run_floats, size)};
}

}  // namespace

Updater::Updater(const engine::TypedGraph& graph, ThreadPool& pool)
    : settings_(graph.optimizer),
      slots_(engine::parameter_slots(graph)),
      parameter_count_(graph.parameter_count),
      pool_(pool),
      buffers_(graph.optimizer_buffers) {}

void Updater::clear_buffers() {
  for (Buffer<float>& buffer : buffers_) buffer = {};
}

std::vector<std::vector<float>> Updater::read_buffers() const {
  std::vector<std::vector<float>> result;
  result.reserve(buffers_.size());
  for (const Buffer<float>& buffer : buffers_) {
    result.emplace_back(parameter_count_);
    if (buffer.data() != nullptr)
      std::copy_n(buffer.data(), parameter_count_, result.back().data());
  }
  return result;
}

void Updater::write_buffers(const std::vector<std::vector<float>>& buffers) {
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    std::copy(buffers[index].begin(), buffers[index].end(),
              buffers_[index].reserve(parameter_count_));
  }
}

void Updater::sum(GradientParts parts, std::size_t threads, std::span<float> result) {
  pool_.run(threads, [&](Part part) {
    for (const ParameterSlot& slot : slots_) {
      const Range range = range_of(slot, part);
      if (slot.role == SlotRole::frozen) {
        std::fill(result.data() + range.begin, result.data() + range.end, 0.0F);
      } else {
        simd().sum(parts, range.begin, range.end, result.data());
      }
    }
  });
}

void Updater::update(GradientParts parts, std::size_t threads, std::int64_t step,
                     float learning_rate, float* parameters) {
  for (Buffer<float>& buffer : buffers_) buffer.reserve(parameter_count_);
  const bool by_norm = settings_.clip == Clip::norm || settings_.clip == Clip::global_norm;
  const std::vector<float> scales = by_norm ? clip_by_norm(parts, threads) : std::vector<float>();
  const float* const summed = summed_.data();
  const auto buffer = [this](std::size_t index) {
    return index < buffers_.size() ? buffers_[index].data() : nullptr;
  };
  const auto step_size = static_cast<float>(settings_.step_size(step, learning_rate));
  const auto decay = static_cast<float>(settings_.weight_decay * learning_rate);

  pool_.run(threads, [&](Part part) {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      const ParameterSlot& slot = slots_[index];
      const Range range = range_of(slot, part);
      if (slot.role == SlotRole::trained) {
        simd().sum_and_update(by_norm ? GradientParts(&summed, 1) : parts, range.begin, range.end,
                              {settings_, parameters, buffer(0), buffer(1), step_size, decay,
                               by_norm ? scales[index] : 1});
      } else if (slot.role == SlotRole::statistic) {
        for (std::size_t at = range.begin; at < range.end; ++at) {
          float change = 0;
          for (const float* gradients : parts) change += gradients[at];
          parameters[at] -= change;
        }
      }
    }
  });
}

std::vector<float> Updater::clip_by_norm(GradientParts parts, std::size_t threads) {
  float* summed = summed_.reserve(parameter_count_);
  std::vector<double> squares(norm_pieces * slots_.size());
  pool_.run(threads, [&](Part part) {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      if (slots_[index].role != SlotRole::trained) continue;
      for (std::size_t piece = part.begin(norm_pieces); piece < part.end(norm_pieces); ++piece) {
        const Range range = range_of(slots_[index], {piece, norm_pieces});
        if (range.begin == range.end) continue;
        simd().sum(parts, range.begin, range.end, summed);
        squares[index * norm_pieces + piece] =
            simd().sum_of_squares(range.end - range.begin, summed + range.begin);
      }
    }
  });

  const double whole = std::accumulate(squares.begin(), squares.end(), 0.0);
  std::vector<float> scales(slots_.size());
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const double* pieces = &squares[index * norm_pieces];
    const double norm = std::sqrt(
        settings_.clip == Clip::norm ? std::accumulate(pieces, pieces + norm_pieces, 0.0) : whole);
    scales[index] = static_cast<float>(settings_.clip_limit / std::max(norm, settings_.clip_limit));
  }
  return scales;
}

}  // namespace convoy::cpu
