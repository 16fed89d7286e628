#include "engine/training_settings.h"

#include <cmath>

namespace convoy::engine {

LossSettings::LossSettings(const Operation& loss) {
  if (loss.kind == "MeanSquaredError") {
    loss.expect(loss.kind);
    kind = Kind::squared_error;
    return;
  }
  if (loss.kind == "BinaryCrossentropy") kind = Kind::binary;
  if (loss.kind == "CategoricalCrossentropy") kind = Kind::categorical_rows;
  loss.expect(kind != Kind::categorical ? loss.kind : "SparseCategoricalCrossentropy",
              {"label_smoothing", "class_weights"});
  label_smoothing = loss.real_or("label_smoothing", 0);
  if (loss.has("class_weights")) class_weights = loss.get<std::vector<double>>("class_weights");
}

OptimizerSettings::OptimizerSettings(const Operation& optimizer) {
  Operation rest = optimizer;
  const auto take = [&](const char* name) {
    rest.attributes.erase(name);
    return optimizer.real_or(name, 0);
  };
  weight_decay = take("weight_decay");
  for (const auto& [name, way] : {std::pair{"clip_value", Clip::value},
                                  {"clip_norm", Clip::norm},
                                  {"clip_global_norm", Clip::global_norm}}) {
    if (!optimizer.has(name)) continue;
    clip = way;
    clip_limit = take(name);
  }
  if (optimizer.kind == "SGD") {
    kind = Kind::sgd;
    momentum = take("momentum");
    nesterov = rest.attributes.erase("nesterov") > 0;
  } else if (optimizer.kind == "RMSprop") {
    kind = Kind::rmsprop;
    beta_2 = take("rho");
    momentum = take("momentum");
    epsilon = take("epsilon");
  } else {
    beta_1 = take("beta_1");
    beta_2 = take("beta_2");
    epsilon = take("epsilon");
  }
  rest.expect(kind == Kind::adam ? "Adam" : optimizer.kind);
}

double OptimizerSettings::step_size(std::int64_t step, float learning_rate) const {
  if (kind != Kind::adam) return learning_rate;
  const auto count = static_cast<double>(step + 1);
  return learning_rate * std::sqrt(1 - std::pow(beta_2, count)) / (1 - std::pow(beta_1, count));
}

}  // namespace convoy::engine
