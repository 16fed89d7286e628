#include "engine/optimizers.h"

#include <fmt/format.h>

#include <limits>

namespace convoy {
namespace {

constexpr double largest_float = std::numeric_limits<float>::max();

/// Checks an optimizer's options as it turns them into attributes.
class OptimizerBuilder {
 public:
  OptimizerBuilder(const char* name, const char* kind, double learning_rate)
      : name_(name), definition_{{kind}, 0, learning_rate} {
    engine::check_learning_rate(learning_rate);
  }

  /// Each decay is that of a buffer of running means.
  void decay(const char* option, double value) {
    require(value >= 0 && value < 1, option, value, "at least 0 and below 1");
    set(option, value);
    ++definition_.buffers;
  }

  // A smaller one is zero in float32, and a weight with no gradient would become 0 / 0.
  void positive(const char* option, double value, const char* wanted) {
    require(value >= std::numeric_limits<float>::min() && value <= largest_float, option, value,
            wanted);
    set(option, value);
  }

  void set(const char* option, const Attribute& value) {
    definition_.operation.attributes[option] = value;
  }

  void require(bool holds, const char* option, double value, const char* wanted) const {
    if (holds) return;
    throw InvalidArgument(fmt::format("{}: {} is {}; it must be {}", name_, option, value, wanted));
  }

  std::shared_ptr<const Optimizer::Definition> finish(double weight_decay, const Clipping& clip) {
    if ((clip.value != 0) + (clip.norm != 0) + (clip.global_norm != 0) > 1) {
      throw InvalidArgument(fmt::format("{}: clip has more than one limit; keep one", name_));
    }
    for (const auto& [option, value] : {std::pair{"weight_decay", weight_decay},
                                        {"clip_value", clip.value},
                                        {"clip_norm", clip.norm},
                                        {"clip_global_norm", clip.global_norm}}) {
      if (value != 0) positive(option, value, "a positive float, or 0 for none");
    }
    return std::make_shared<const Optimizer::Definition>(definition_);
  }

 private:
  const char* name_;
  Optimizer::Definition definition_;
};

template <class Options>
auto define_adam(const char* name, const Options& options, double weight_decay) {
  OptimizerBuilder builder(name, "Adam", options.learning_rate);
  builder.decay("beta_1", options.beta_1);
  builder.decay("beta_2", options.beta_2);
  builder.positive("epsilon", options.epsilon, "a positive float, such as 1e-7");
  return builder.finish(weight_decay, options.clip);
}

Optimizer optimizer_of_kind(const Operation& stored, double rate) {
  const auto option = [&](const char* name) { return stored.real_or(name, 0); };
  const double decay = option("weight_decay");
  const Clipping clip{option("clip_value"), option("clip_norm"), option("clip_global_norm")};
  if (stored.kind == "Adam") {
    return AdamW{rate, decay, option("beta_1"), option("beta_2"), option("epsilon"), clip};
  }
  if (stored.kind == "SGD") {
    return SGD{rate, option("momentum"), stored.has("nesterov"), decay, clip};
  }
  if (stored.kind == "RMSprop") {
    return RMSprop{rate, option("rho"), option("momentum"), option("epsilon"), decay, clip};
  }
  throw InvalidArgument(fmt::format("its optimizer, {}, is unknown", stored.kind));
}

}  // namespace

Optimizer engine::optimizer_from(const Operation& operation, double learning_rate) {
  Optimizer optimizer = optimizer_of_kind(operation, learning_rate);
  if (Optimizer::Definition::of(optimizer).operation != operation) {
    throw InvalidArgument(fmt::format("its optimizer, {}, has an unknown option", operation.kind));
  }
  return optimizer;
}

void engine::check_learning_rate(double learning_rate) {
  if (!(learning_rate >= 0 && learning_rate <= largest_float)) {
    throw InvalidArgument(
        fmt::format("the learning rate is {}; it must be a finite float, 0 or more, such as 0.001",
                    learning_rate));
  }
}

Optimizer::Optimizer(const Adam& optimizer) : definition_(define_adam("Adam", optimizer, 0)) {}

Optimizer::Optimizer(const AdamW& optimizer)
    : definition_(define_adam("AdamW", optimizer, optimizer.weight_decay)) {}

Optimizer::Optimizer(const SGD& optimizer) {
  OptimizerBuilder builder("SGD", "SGD", optimizer.learning_rate);
  if (optimizer.momentum != 0) builder.decay("momentum", optimizer.momentum);
  if (optimizer.momentum != 0 && optimizer.nesterov) builder.set("nesterov", std::int64_t{1});
  definition_ = builder.finish(optimizer.weight_decay, optimizer.clip);
}

Optimizer::Optimizer(const RMSprop& optimizer) {
  OptimizerBuilder builder("RMSprop", "RMSprop", optimizer.learning_rate);
  builder.decay("rho", optimizer.rho);
  if (optimizer.momentum != 0) builder.decay("momentum", optimizer.momentum);
  builder.positive("epsilon", optimizer.epsilon, "a positive float, such as 1e-7");
  definition_ = builder.finish(optimizer.weight_decay, optimizer.clip);
}

}  // namespace convoy
