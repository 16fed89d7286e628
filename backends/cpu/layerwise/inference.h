#pragma once

#include "backends/cpu/layerwise/network.h"

namespace convoy::cpu::layerwise {

/// A network outside training. Once it is loaded it never changes, so threads may share it.
///
/// Early layers have large images and few weights, so they take one sample at a time, which stays
/// in the cache. Later ones wait for several, which then share each pass over the weights.
class Inference {
 public:
  /// The tensors of the samples under way.
  struct Tensors {
    Batch batch;
    std::size_t room_for = 0;
  };

  Inference(const engine::TypedGraph& graph, const BackendOptions& options);

  const Network& network() const { return network_; }

  /// Gives `receive(sample, outputs)` each sample's outputs, in order.
  template <class Receiver>
  void run(const Team& team, Tensors& tensors, const DataView& data, Range samples,
           const Receiver& receive) const {
    const std::size_t width = network_.output().image.size();
    start(team, tensors, data, samples.size());
    const std::size_t groups = divide_up(samples.size(), levels_.back().samples);
    for (Part part{0, groups}; part.index < groups; ++part.index) {
      const Range group = part.of(samples);
      tensors.batch.first_sample = group.begin;
      run_level(team, levels_.size() - 1, {0, group.size()});
      const float* outputs = tensors.batch.storage.back().values;
      for (std::size_t index = 0; index < group.size(); ++index)
        receive(group.begin + index, std::span(outputs + index * width, width));
    }
  }

 private:
  /// Consecutive operations that take the same number of samples at once.
  struct Level {
    Range ops;
    std::size_t samples = 1;
  };

  void start(const Team& team, Tensors& tensors, const DataView& data, std::size_t samples) const;
  void run_level(const Team& team, std::size_t level, Range samples) const;

  const Network network_;
  std::vector<Level> levels_;
};

}  // namespace convoy::cpu::layerwise
