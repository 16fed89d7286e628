#include "engine/losses.h"

#include <fmt/format.h>

#include <limits>

namespace convoy::engine {
namespace {

template <class Crossentropy>
Operation crossentropy(const char* kind, const Crossentropy& loss, std::size_t classes) {
  const auto refuse = [kind](const std::string& problem) {
    throw InvalidArgument(fmt::format("{}: {}", kind, problem));
  };
  Operation operation{kind};
  if (!(loss.label_smoothing >= 0 && loss.label_smoothing <= 1)) {
    refuse(fmt::format("label_smoothing is {}; it must be from 0 to 1, such as 0.1",
                       loss.label_smoothing));
  }
  if (loss.label_smoothing != 0) operation.attributes["label_smoothing"] = loss.label_smoothing;
  if (loss.class_weights.empty()) return operation;

  if (classes == 0) refuse("class_weights need a model with one output; remove them");
  if (loss.class_weights.size() != classes) {
    refuse(fmt::format("there are {} class_weights for {} classes; give one for each",
                       loss.class_weights.size(), classes));
  }
  for (const double weight : loss.class_weights) {
    if (!(weight >= 0 && weight <= std::numeric_limits<float>::max())) {
      refuse(fmt::format("a class weight is {}; each must be a finite float, 0 or more", weight));
    }
  }
  operation.attributes["class_weights"] = loss.class_weights;
  return operation;
}

}  // namespace

Operation loss_operation(const Loss& loss, std::size_t outputs) {
  if (const auto* categorical = std::get_if<SparseCategoricalCrossentropy>(&loss)) {
    return crossentropy("SparseCategoricalCrossentropy", *categorical, outputs);
  }
  if (const auto* rows = std::get_if<CategoricalCrossentropy>(&loss)) {
    return crossentropy("CategoricalCrossentropy", *rows, outputs);
  }
  if (const auto* binary = std::get_if<BinaryCrossentropy>(&loss)) {
    return crossentropy("BinaryCrossentropy", *binary, outputs == 1 ? 2 : 0);
  }
  return {"MeanSquaredError"};
}

Activation activation_within(const Loss& loss) {
  if (std::holds_alternative<MeanSquaredError>(loss)) return Activation::linear;
  return std::holds_alternative<BinaryCrossentropy>(loss) ? sigmoid : softmax;
}

}  // namespace convoy::engine
