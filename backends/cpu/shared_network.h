#pragma once

#include <convoy/backend.h>

#include <memory>
#include <span>

namespace convoy::cpu {

/// A graph and its weights, ready for inference. It never changes, so any number of threads may
/// run it at once, each with a workspace of its own.
class SharedNetwork {
 public:
  /// One thread's memory. It must die before its network, on any thread.
  class Workspace {
   public:
    explicit Workspace(const SharedNetwork& network);
    ~Workspace();

   private:
    friend SharedNetwork;
    struct State;
    std::unique_ptr<State> state_;
  };

  /// Keeps neither the graph nor the parameters, which are the trained ones in canonical layout.
  SharedNetwork(const Graph& graph, std::span<const float> parameters,
                const BackendOptions& options);
  ~SharedNetwork();

  /// Writes the last node's output for every sample, on the calling thread alone. It allocates
  /// only if the workspace has not yet run as many samples.
  void predict(Workspace& workspace, const DataView& data, std::span<float> result) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

}  // namespace convoy::cpu
