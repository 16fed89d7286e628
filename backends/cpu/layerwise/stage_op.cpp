// Runs a stage of the by-sample schedule as one operation of the layer-wise one.

#include "backends/cpu/layerwise/ops.h"
#include "backends/cpu/simd/kernels.h"

namespace convoy::cpu::layerwise {
namespace {

class StageOp : public Op {
 public:
  StageOp(std::unique_ptr<Stage> stage, std::size_t chunk_samples, std::vector<Shape> shapes,
          Range slots, std::optional<LinearOp> linear)
      : stage_(std::move(stage)),
        chunk_samples_(chunk_samples),
        shapes_(std::move(shapes)),
        slots_(slots),
        linear_(std::move(linear)) {}

  Kind kind() const override { return Kind::stage; }
  std::string describe() const override { return stage_->describe(); }
  void prepare() override { bands = {image.height, image.height, chunk_samples_}; }

  void load(const Team& team, const float* parameters) override {
    if (slots_.size() == 0) return;
    float* own = parameters_.reserve(slots_.size() + image.channels);
    std::copy_n(parameters + slots_.begin, slots_.size(), own);
    if (linear_) {
      linear_->write_bias(parameters, own + weights);
      const std::vector<float> scales = linear_->scales(parameters);
      if (!scales.empty())
        kernels().scale_pixels(weights / scales.size(), scales.size(), own, scales.data(), own);
    }
    ++version_;
    team.run(team.parts_for(8 * weights), [&](Context&, Part part) { stage_->pack(own, part); });
  }

  void forward(const Team& team, Range samples) override {
    if (!has_gradient) return Op::forward(team, samples);
    // A runner keeps what its backward pass needs, so both must see the same chunks.
    on_own_samples(team, samples.size(), [&](Context& context, Rows own) {
      std::size_t chunk = 0;
      bands.for_each(context, own, [&](Rows rows) {
        float* values = stored_values(context, rows.begin);
        runner(context).forward(arguments(context, rows, values, chunk++));
        if (statistics != nullptr) statistics->measure(context, rows, values);
      });
    });
  }

  void backward(const Team& team, std::size_t samples) override {
    on_own_samples(team, samples, [&](Context& context, Rows own) {
      float* gradients = context.weight_gradient.zeros(slots_.size() + image.channels);
      std::size_t chunk = 0;
      bands.for_each(context, own,
                     [&](Rows rows) { backward_chunk(context, rows, chunk++, gradients); });
      runner(context).finish(gradients);
    });
    if (frozen) return;
    float* sums = team.batch().gradients + slots_.begin;
    team.run(team.parts_for(4 * slots_.size() * samples), [&](Context& /*context*/, Part part) {
      const Range range = part.of({0, slots_.size()});
      std::fill(sums + range.begin, sums + range.end, 0.0F);
      for (const Context& other : team.contexts.first(std::min(team.contexts.size(), samples)))
        simd().add(range.size(), other.weight_gradient.data() + range.begin, sums + range.begin);
    });
  }

 private:
  StageRunner& runner(Context& context) const {
    std::unique_ptr<StageRunner>& runner = context.states[id].runner;
    if (!runner) runner = stage_->make_runner();
    return *runner;
  }

  Range samples_of(Rows rows) const { return {rows.begin / image.height, rows.end / image.height}; }

  Forward arguments(Context& context, Rows rows, float* values,
                    std::optional<std::size_t> chunk) const {
    const Range samples = samples_of(rows);
    const std::span views(context.scratch.take<plan::View<const float>>(inputs.size()),
                          inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const Op& input = *inputs[index];
      views[index] = {input.read(context, input.image.rows_of(samples)), samples.size(),
                      &shapes_[index]};
    }
    const Share& share = context.batch->share;
    return {samples.size(),
            parameters_.data(),
            version_,
            views,
            {values, samples.size(), &shapes_.back()},
            has_gradient,
            chunk,
            share.first_place + samples.begin,
            share.step};
  }

  void compute(Context& context, Rows rows, float* result) const override {
    runner(context).forward(arguments(context, rows, result, std::nullopt));
  }

  // A stage's kernels run past the ends of its gradients, where another thread's samples would lie.
  // So they get copies.
  void backward_chunk(Context& context, Rows rows, std::size_t chunk, float* gradients) const {
    const auto room_for = [&](const Image& shape) {
      return context.scratch.take(samples_of(rows).size() * shape.size() + overrun_floats);
    };
    const std::span rooms(context.scratch.take<float*>(inputs.size()), inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index)
      rooms[index] = inputs[index]->has_gradient ? room_for(inputs[index]->image) : nullptr;
    float* grad = room_for(image);
    if (const float* found = read_gradient(context, rows, grad); found != grad)
      std::copy_n(found, rows.size() * image.row_size(), grad);
    runner(context).backward({arguments(context, rows, stored_values(context, rows.begin), chunk),
                              grad, rooms, gradients});
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const Op& input = *inputs[index];
      input.add_gradient(context, input.image.rows_of(samples_of(rows)), rooms[index]);
    }
  }

  const std::unique_ptr<Stage> stage_;
  const std::size_t chunk_samples_;
  const std::vector<Shape> shapes_;  // The inputs', then the output's.
  const Range slots_;
  const std::optional<LinearOp> linear_;
  Buffer<float> parameters_;
  std::uint64_t version_ = 0;
};

}  // namespace

OpPointer make_stage_op(std::unique_ptr<Stage> stage, std::size_t chunk_samples,
                        std::vector<Shape> shapes, Range slots, std::optional<LinearOp> linear) {
  return std::make_unique<StageOp>(std::move(stage), chunk_samples, std::move(shapes), slots,
                                   std::move(linear));
}

}  // namespace convoy::cpu::layerwise
