// A scale and a shift for each channel, a sum and an activation, in one pass. The backward pass
// computes the activation's input again, so nothing here need be stored.

#include <cmath>
#include <numeric>

#include "backends/cpu/layerwise/ops.h"

namespace convoy::cpu::layerwise {
namespace {

using engine::op::BatchNorm;

class Affine : public Op {
 public:
  explicit Affine(const plan::FusedOp& op)
      : node_(op.node),
        channels_(static_cast<std::size_t>(node_.shape.back())),
        has_coefficients_(node_.is<BatchNorm, engine::op::Rescale>()),
        period_(has_coefficients_ ? period_of(channels_) : 4 * widest_vector),
        activation_(op.activation) {
    if (const auto* activate = node_.as<engine::op::Activate>()) activation_ = activate->function;
    if (const auto* rescale = node_.as<engine::op::Rescale>()) {
      for (std::size_t channel = 0; channel < channels_; ++channel) {
        set(scale_, channel, rescale->scale[channel % rescale->scale.size()]);
        set(shift_, channel, rescale->offset[channel % rescale->offset.size()]);
      }
    }
  }

  // A chain of unstored sums would compute each of its terms many times.
  Kind kind() const override { return inputs.size() > 1 ? Kind::whole : Kind::elementwise; }
  std::string describe() const override {
    return node_.is<BatchNorm>() ? "vector normalisation by the moving statistics"
                                 : "vector " + node_.operation.kind;
  }

  void load(const Team& /*team*/, const float* parameters) override {
    if (!node_.is<BatchNorm>() || !frozen) return;
    for (std::size_t channel = 0; channel < channels_; ++channel) {
      use_statistics(parameters, channel, parameters[place(BatchNorm::moving_mean, channel)],
                     parameters[place(BatchNorm::moving_variance, channel)]);
    }
  }

 protected:
  // Several pixels make one period, so that any number of channels fills whole vectors.
  static std::size_t period_of(std::size_t channels) {
    return round_up(4 * widest_vector, std::lcm(channels, kernels().panels(1).lanes));
  }

  std::size_t place(BatchNorm::Slot slot, std::size_t channel) const {
    return node_.parameters[slot].offset + channel;
  }

  void set(std::vector<float>& coefficients, std::size_t channel, double value) const {
    for (; channel < period_; channel += channels_)
      coefficients[channel] = static_cast<float>(value);
  }

  // Returns the inverse of the deviation.
  double use_statistics(const float* parameters, std::size_t channel, double mean,
                        double variance) {
    const double inverse = 1 / std::sqrt(variance + node_.as<BatchNorm>()->epsilon);
    const double factor = parameters[place(BatchNorm::gamma, channel)] * inverse;
    set(mean_, channel, mean);
    set(scale_, channel, factor);
    // With what rounding took from the mean.
    set(shift_, channel,
        parameters[place(BatchNorm::beta, channel)] + (mean_[channel] - mean) * factor);
    return inverse;
  }

  AffineValues values_of(Rows rows, const float* input, const float* addend = nullptr) const {
    return {rows.size() * image.row_size(),
            period_,
            input,
            addend,
            mean_.data(),
            scale_.data(),
            shift_.data(),
            activation_};
  }

  AffineValues read_values(Context& context, Rows rows, float* room = nullptr) const {
    return values_of(rows, inputs[0]->read(context, rows, room),
                     inputs.size() > 1 ? inputs[1]->read(context, rows) : nullptr);
  }

  void compute(Context& context, Rows rows, float* result) const override {
    kernels().affine(read_values(context, rows, result), result);
  }

  void pass_back(Context& context, Rows rows, const float* grad) const override {
    if (!has_coefficients_) return pass_back_unscaled(context, rows, grad, {});
    const AffineValues values = read_values(context, rows);
    float* unscaled = context.scratch.take(values.count);
    kernels().affine_backward(values, grad, {}, unscaled);
    if (inputs.size() > 1) inputs[1]->add_gradient(context, rows, unscaled);
    if (!inputs[0]->has_gradient) return;
    float* result = inputs[0]->gradient_room(context, rows);
    kernels().centre_grad(values, unscaled, mean_term_.data(), variance_term_.data(), result);
    inputs[0]->add_gradient(context, rows, result);
  }

  void pass_back_unscaled(Context& context, Rows rows, const float* grad, PeriodSums sums) const {
    if (activation_.kind != ActivationFunction::linear || sums.totals != nullptr) {
      float* result = inputs[0]->gradient_room(context, rows);
      AffineValues values = values_of(rows, inputs[0]->read(context, rows));
      if (inputs.size() > 1 && activation_.kind != ActivationFunction::linear)
        values.addend = inputs[1]->read(context, rows);
      kernels().affine_backward(values, grad, sums, result);
      grad = result;
    }
    for (const Op* input : inputs) input->add_gradient(context, rows, grad);
  }

  const engine::TypedNode node_;
  const std::size_t channels_;
  const bool has_coefficients_;
  const std::size_t period_;
  ActivationFunction activation_;
  std::vector<float> scale_ = std::vector<float>(period_, 1);
  std::vector<float> mean_ = std::vector<float>(period_);
  std::vector<float> shift_ = mean_, mean_term_ = mean_, variance_term_ = mean_;
};

// The operation before it sums the moments of each band as it writes it, and centres each band of
// its gradient as it reads it. So BatchNorm makes no pass over memory of its own.
class TrainedBatchNorm final : public Affine, public BatchStatistics {
 public:
  using Affine::Affine;

  std::string describe() const override { return "vector normalisation by the batch"; }

  void prepare() override {
    Op::prepare();
    inputs[0]->statistics = this;
  }

  void forward(const Team& team, Range samples) override {
    const Batch& batch = team.batch();
    const double share =
        static_cast<double>(samples.size()) / static_cast<double>(batch.share.batch_size);
    const auto move_toward = [&](std::size_t moving, double value) {
      batch.gradients[moving] = static_cast<float>((1 - node_.as<BatchNorm>()->momentum) * share *
                                                   (batch.parameters[moving] - value));
    };
    const double count = values_per_channel(samples.size());
    take_sums(team, [&](std::size_t channel, double sum, double squares) {
      const double mean = sum / count;
      const double variance = std::max(squares / count - mean * mean, 0.0);
      inverse_deviation_[channel] = use_statistics(batch.parameters, channel, mean, variance);
      move_toward(place(BatchNorm::moving_mean, channel), mean);
      move_toward(place(BatchNorm::moving_variance, channel), variance);
    });
    Op::forward(team, samples);
  }

  void backward(const Team& team, std::size_t samples) override {
    Op::backward(team, samples);
    float* gradients = team.batch().gradients;
    const double count = values_per_channel(samples);
    take_sums(team, [&](std::size_t channel, double beta_gradient, double products) {
      const double gamma_gradient = products * inverse_deviation_[channel];
      gradients[place(BatchNorm::beta, channel)] = static_cast<float>(beta_gradient);
      gradients[place(BatchNorm::gamma, channel)] = static_cast<float>(gamma_gradient);
      set(mean_term_, channel, beta_gradient / count);
      set(variance_term_, channel, gamma_gradient * inverse_deviation_[channel] / count);
    });
  }

  void measure(Context& context, Rows rows, const float* values) const override {
    kernels().add_moments(values_of(rows, values), sums_of(context));
  }

  void centre(Rows rows, const float* values, const float* grad, float* result) const override {
    kernels().centre_grad(values_of(rows, values), grad, mean_term_.data(), variance_term_.data(),
                          result);
  }

 private:
  void pass_back(Context& context, Rows rows, const float* grad) const override {
    pass_back_unscaled(context, rows, grad, sums_of(context));
  }

  double values_per_channel(std::size_t samples) const {
    return static_cast<double>(samples * image.height * image.width);
  }

  PeriodSums sums_of(Context& context) const {
    std::vector<double>& sums = context.states[id].sums;
    sums.resize(2 * period_);
    return {sums.data(), context.scratch.take(2 * period_)};
  }

  // Adds up the threads' sums, always in the same order, and clears them.
  template <class Visit>
  void take_sums(const Team& team, const Visit& visit) const {
    for (std::size_t channel = 0; channel < channels_; ++channel) {
      double first = 0;
      double second = 0;
      for (const Context& context : team.contexts) {
        const std::vector<double>& sums = context.states[id].sums;
        for (std::size_t at = channel; at < sums.size() / 2; at += channels_) {
          first += sums[at];
          second += sums[period_ + at];
        }
      }
      visit(channel, first, second);
    }
    for (Context& context : team.contexts) context.states[id].sums.clear();
  }

  std::vector<double> inverse_deviation_ = std::vector<double>(channels_);
};

}  // namespace

OpPointer make_affine(const plan::FusedOp& op) {
  if (op.node.uses_batch_statistics()) return std::make_unique<TrainedBatchNorm>(op);
  return std::make_unique<Affine>(op);
}

}  // namespace convoy::cpu::layerwise
