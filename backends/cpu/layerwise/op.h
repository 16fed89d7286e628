#pragma once

// The layer-wise schedule runs one operation at a time over many samples, a band of rows at a time.
//
// A "stored" operation writes its tensor to the arena. Any other is computed again whenever a
// reader asks for a band of it, so its values never leave the cache. In the same way a gradient is
// passed back band by band, through the unstored operations, until it reaches a stored one.

#include <string>
#include <vector>

#include "backends/cpu/layerwise/kernels.h"
#include "backends/cpu/layerwise/team.h"

namespace convoy::cpu::layerwise {

/// One sample's shape. A row of features is an image of one pixel.
struct Image {
  static Image of(const Shape& shape);

  std::size_t row_size() const { return width * channels; }
  std::size_t size() const { return height * row_size(); }
  Rows rows_of(Range samples) const { return {samples.begin * height, samples.end * height}; }
  bool operator==(const Image&) const = default;

  std::size_t height = 1, width = 1, channels = 1;
};

/// How many floats a band should hold, so that a chain of operations stays in L2.
std::size_t band_floats();

/// Cuts rows into bands, at multiples of `step` within each sample.
struct Bands {
  std::size_t height = 1;
  std::size_t step = 1;
  std::size_t most_steps = 1;

  /// For rows that each need so many floats.
  static Bands fitting(std::size_t height, std::size_t row_floats) {
    return {height, 1, std::max<std::size_t>(band_floats() / row_floats, 1)};
  }

  std::size_t steps_before(std::size_t row) const {
    return row / height * divide_up(height, step) + row % height / step;
  }
  Range steps_of(Rows rows) const { return {steps_before(rows.begin), steps_before(rows.end)}; }
  Rows rows_of(Range steps) const {
    const std::size_t each = divide_up(height, step);
    const auto row = [&](std::size_t index) { return index / each * height + index % each * step; };
    return {row(steps.begin), row(steps.end)};
  }
  Rows part_of(Rows rows, Part part) const { return rows_of(part.of(steps_of(rows))); }

  /// Calls `visit(band)`, each time in a frame of its own.
  template <class Visit>
  void for_each(Context& context, Rows rows, const Visit& visit) const {
    const Range steps = steps_of(rows);
    for (Part part{0, divide_up(steps.size(), most_steps)}; part.index < part.count; ++part.index) {
      if (context.batch->share.stop.stop_requested()) throw Interrupted("stopped");
      const Scratch::Frame frame(context.scratch);
      visit(rows_of(part.of(steps)));
    }
  }
};

/// Calls `visit(sample, piece)` for each sample's piece of some rows.
template <class Visit>
void for_each_sample(Rows rows, std::size_t height, const Visit& visit) {
  for (std::size_t row = rows.begin; row < rows.end;) {
    const std::size_t sample = row / height;
    const std::size_t end = std::min((sample + 1) * height, rows.end);
    visit(sample, Rows{row, end});
    row = end;
  }
}

/// A BatchNorm in training, as the stored operation before it sees it.
class BatchStatistics {
 public:
  virtual void measure(Context& context, Rows rows, const float* values) const = 0;
  /// Takes out of a gradient what flows back through the batch's mean and variance.
  virtual void centre(Rows rows, const float* values, const float* grad, float* result) const = 0;

 protected:
  ~BatchStatistics() = default;
};

/// Outside `load`, an operation without a gradient never changes, so threads may share it.
class Op {
 public:
  virtual ~Op() = default;

  /// What it costs to compute a band again, which decides whether it is stored.
  enum class Kind {
    elementwise,
    windowed,  ///< It gives any rows, from the input's rows under them.
    whole,     ///< It must be stored.
    stage,     ///< So must its inputs.
  };
  virtual Kind kind() const = 0;
  virtual std::string describe() const = 0;
  /// Once the image and the inputs are set: chooses the bands.
  virtual void prepare() { bands = Bands::fitting(image.height, 2 * image.row_size()); }
  /// After the parameters have changed.
  virtual void load(const Team& /*team*/, const float* /*parameters*/) {}
  virtual void forward(const Team& team, Range samples);
  /// Every reader has passed its gradient back by now. Overwrites the parameters' gradients.
  virtual void backward(const Team& team, std::size_t samples);

  /// The values of some rows: where they are stored, or else computed into `room` or the scratch.
  virtual const float* read(Context& context, Rows rows, float* room = nullptr) const;
  /// The same for a stored operation's gradient.
  const float* read_gradient(Context& context, Rows rows, float* room = nullptr) const;

  /// Where a reader should put a gradient for `add_gradient`, to spare a copy.
  float* gradient_room(Context& context, Rows rows) const;
  /// Each thread passes back its own samples, and each reader goes through them in order.
  void add_gradient(Context& context, Rows rows, const float* grad) const;

  std::string label;
  std::size_t id = 0;
  Image image;
  std::vector<Op*> inputs;
  std::vector<const Op*> sources;  ///< The stored operations that it reads, through any others.
  Bands bands;
  std::size_t rows_ahead = 0;  ///< How far its windows reach below their own place in the input.
  std::size_t multiplies = 0;  ///< For one sample, with those of any unstored inputs.
  std::size_t weights = 0;
  bool frozen = true;
  bool has_gradient = false;
  bool stored = true;
  std::size_t depth = 0;  ///< How many unstored operations there are from here to a stored one.
  const BatchStatistics* statistics = nullptr;

 protected:
  /// Any rows that `bands` allows.
  virtual void compute(Context& context, Rows rows, float* result) const = 0;
  /// Gives each input its gradient, for one band.
  virtual void pass_back(Context& /*context*/, Rows /*rows*/, const float* /*grad*/) const {}

  enum class Pass { forward, weights, backward, backward_by_input_rows };
  /// Lists the stored values and gradients that the band after this one will touch. In training
  /// they are too large for the cache.
  void expect_after(Context& context, Rows band, Pass pass) const;

  float* stored_values(const Context& context, std::size_t row) const;
  /// Calls `task(context, rows)`. Every backward pass gives a thread the same samples.
  template <class Task>
  void on_own_samples(const Team& team, std::size_t samples, const Task& task) const {
    team.run(std::min(team.contexts.size(), samples), [&](Context& context, Part part) {
      task(context, image.rows_of(part.of({0, samples})));
    });
  }
};

}  // namespace convoy::cpu::layerwise
