#include "backends/cpu/layerwise/inference.h"

#include <bit>

namespace convoy::cpu::layerwise {
namespace {

constexpr std::size_t most_samples = 32;
// More would save little time, and each thread holds their tensors.
constexpr std::size_t most_samples_to_share_weights = 8;

// A power of two, so that a level's chunks never straddle those of a later one.
std::size_t samples_wanted(const Op& op) {
  std::size_t floats = op.image.size();
  for (const Op* input : op.sources) floats += input->image.size();
  const std::size_t to_fill_a_band = band_floats() / floats;
  const std::size_t to_repay_weights =
      std::min(2 * op.weights / floats, most_samples_to_share_weights);
  return std::bit_floor(
      std::clamp<std::size_t>(std::max(to_fill_a_band, to_repay_weights), 1, most_samples));
}

}  // namespace

Inference::Inference(const engine::TypedGraph& graph, const BackendOptions& options)
    : network_(plan::InferenceGraph(graph), options) {
  // No operation takes fewer samples at once than an earlier one. A convolution may take as many as
  // the next one wants, since a depthwise layer wants few but costs little either way.
  const std::vector<OpPointer>& ops = network_.ops();
  std::vector<std::size_t> wanted;
  std::vector<std::size_t> samples(ops.size());
  std::size_t least = most_samples;
  for (std::size_t id = ops.size(); id-- > 0;) {
    const Op& op = *ops[id];
    if (op.stored && op.weights > 0 && op.image.height * op.image.width > 1) {
      wanted.push_back(samples_wanted(op));
      const auto ahead = std::span(wanted).last(std::min<std::size_t>(wanted.size(), 2));
      least = std::min(least, std::ranges::max(ahead));
    }
    samples[id] = least;
  }
  for (std::size_t id = 0; id < ops.size(); ++id) {
    if (levels_.empty() || levels_.back().samples != samples[id])
      levels_.push_back({{id, id}, samples[id]});
    ++levels_.back().ops.end;
  }
}

void Inference::start(const Team& team, Tensors& tensors, const DataView& data,
                      std::size_t samples) const {
  Batch& batch = tensors.batch;
  batch.data = data;
  for (Context& context : team.contexts) context.batch = &batch;
  samples = std::min(samples, levels_.back().samples);
  if (samples <= tensors.room_for) return;

  tensors.room_for = 0;
  const std::vector<OpPointer>& ops = network_.ops();
  batch.storage.resize(ops.size());
  std::vector<Tenant> tenants(ops.size());
  const auto use = [&](const Op& op, const Level& level, std::size_t moment) {
    const std::size_t held = std::min(samples, level.samples);
    batch.storage[op.id].rows = held * op.image.height;
    // What a later level reads fills up while all the earlier ones run again and again.
    tenants[op.id] = {held * op.image.size(), op.id < level.ops.begin ? 0 : op.id, moment,
                      &batch.storage[op.id].values};
  };
  for (const Level& level : levels_) {
    for (std::size_t id = level.ops.begin; id < level.ops.end; ++id) {
      if (!ops[id]->stored) continue;
      use(*ops[id], level, id);
      for (const Op* input : ops[id]->sources) use(*input, level, id);
    }
  }
  std::erase_if(tenants, [](const Tenant& tenant) { return tenant.floats == 0; });
  place_tenants(std::move(tenants), &batch.arena);
  tensors.room_for = samples;
}

// NOLINTNEXTLINE(misc-no-recursion): there is a level for each power of two at most.
void Inference::run_level(const Team& team, std::size_t level, Range samples) const {
  if (level > 0) {
    const std::size_t chunk = levels_[level - 1].samples;
    for (std::size_t first = samples.begin; first < samples.end; first += chunk)
      run_level(team, level - 1, {first, std::min(first + chunk, samples.end)});
  }
  for (std::size_t id = levels_[level].ops.begin; id < levels_[level].ops.end; ++id) {
    network_.ops()[id]->forward(team, samples);
  }
}

}  // namespace convoy::cpu::layerwise
