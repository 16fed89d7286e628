#pragma once

#include <convoy/predictor.h>

#include "backends/cpu/shared_network.h"
#include "engine/frame_reader.h"
#include "models/io/model_format.h"
#include "models/serving/per_thread.h"

struct convoy::Predictor::State {
  struct Workspace {
    explicit Workspace(const cpu::SharedNetwork& shared) : network(shared) {}

    cpu::SharedNetwork::Workspace network;
    std::optional<engine::FrameReader> frames;  ///< Made for the first frame.
  };

  State(models::StoredModel model, const PredictorOptions& options,
        CpuKernels kernels = CpuKernels::automatic);

  /// The calling thread's.
  Workspace& workspace() const;
  void require_room(std::size_t samples, std::span<float> out) const;
  void run(Workspace& own, const DataView& data, std::span<float> out) const;

  const models::Description description;
  const engine::Network network;
  const cpu::SharedNetwork shared;
  mutable models::PerThread workspaces;  ///< Last, since they must die before `shared`.
};
