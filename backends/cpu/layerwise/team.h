#pragma once

// The threads that run a layer-wise network, and the memory that they share and own.

#include <convoy/backend.h>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backends/cpu/layerwise/gemm.h"
#include "backends/cpu/processor.h"
#include "backends/cpu/stage.h"
#include "backends/cpu/thread_pool.h"

namespace convoy::cpu::layerwise {

class Op;

/// Rows of a tensor, counted through the batch: `sample * height + y`.
using Rows = Range;

/// Where a stored operation's values and gradient lie.
struct Storage {
  float* values = nullptr;
  float* gradient = nullptr;
  std::size_t rows = 0;  ///< How many it holds. In inference, later samples use the room again.
};

/// What all threads see of the samples under way.
struct Batch {
  DataView data{};
  /// Its samples are the batch's. With none, they are the data's from `first_sample` on.
  Share share{};
  std::size_t first_sample = 0;
  const float* parameters = nullptr;
  float* gradients = nullptr;         ///< The parameters'.
  std::vector<Storage> storage{};     ///< For each operation.
  Buffer<float> arena{};              ///< Holds all of that.
  Buffer<float> transposed_kernel{};  ///< Of the layer whose backward pass is running.

  std::size_t sample(std::size_t index) const {
    return share.samples.empty() ? first_sample + index : share.samples[index];
  }
};

/// One thread's stack of working memory. Once it has seen its peak, it allocates no more.
class Scratch {
 public:
  /// Gives back, when it dies, whatever was taken during its life.
  class Frame {
   public:
    explicit Frame(Scratch& scratch)
        : scratch_(scratch), used_(scratch.used_), overflows_(scratch.overflows_.size()) {}
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() {
      scratch_.used_ = used_;
      while (scratch_.overflows_.size() > overflows_) scratch_.overflows_.pop_back();
    }

   private:
    Scratch& scratch_;
    std::size_t used_, overflows_;
  };

  /// Its contents are left over from earlier uses. A kernel may run a vector past its end.
  template <class Value = float>
  Value* take(std::size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some tables hold pointers.
    return reinterpret_cast<Value*>(take_bytes(count * sizeof(Value)));
  }
  float* take_filled(std::size_t count, float value) {
    float* values = take(count);
    std::fill_n(values, count + widest_vector, value);
    return values;
  }
  /// Outside every frame.
  void grow_to_peak() { memory_.reserve(peak_); }

 private:
  std::byte* take_bytes(std::size_t bytes);

  Buffer<std::byte> memory_;
  std::vector<Buffer<std::byte>> overflows_;
  std::size_t used_ = 0;
  std::size_t peak_ = 0;
};

/// The rows of an unstored input that an operation with a window has computed so far.
struct HeldRows {
  const Op* source = nullptr;
  Rows rows{};
  Buffer<float> values{};
};

/// What one thread keeps for one operation.
struct OpState {
  std::size_t gradient_rows = 0;  ///< In this step it has written the gradient up to this row.
  std::vector<double> sums{};     ///< A BatchNorm's.
  std::unique_ptr<StageRunner> runner{};
};

/// What one thread owns.
struct Context {
  Batch* batch = nullptr;
  Scratch scratch{};
  std::vector<OpState> states{};  ///< For each operation.
  std::vector<HeldRows> held{};   ///< For each depth of unstored operations.
  Buffer<float> panels{};         ///< For a GEMM to pack into.
  Buffer<float> weight_gradient{};
  Upcoming upcoming{};
};

/// Runs the parts of one operation. Each part has its own context, whichever thread takes it.
struct Team {
  ThreadPool* pool = nullptr;  ///< Needed only for several contexts.
  std::span<Context> contexts{};

  Batch& batch() const { return *contexts[0].batch; }

  /// Calls `task(context, part)`.
  template <class Task>
  void run(std::size_t parts, const Task& task) const {
    const auto run_part = [&](Part part) {
      Context& context = contexts[part.index];
      for (HeldRows& held : context.held) held.source = nullptr;
      context.upcoming.clear();
      {
        const Scratch::Frame frame(context.scratch);
        task(context, part);
      }
      context.scratch.grow_to_peak();
    };
    parts == 1 ? run_part({}) : pool->run(parts, run_part);
  }

  /// How many parts so many multiplies repay.
  std::size_t parts_for(std::size_t multiplies) const {
    const std::size_t waking_cost = cache_floats() / 4;  // Mostly moving data to the other core.
    return std::clamp<std::size_t>(multiplies / waking_cost, 1, contexts.size());
  }
};

}  // namespace convoy::cpu::layerwise
