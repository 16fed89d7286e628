#include <fmt/format.h>

#include <algorithm>

#include "engine/layer_definition.h"

namespace convoy {

Layer::Layer(const Flatten& layer) {
  const auto lower = [](const engine::LayerInput& input) {
    return engine::Lowered{{"Flatten"}, {static_cast<std::int64_t>(element_count(input.shape))}};
  };
  definition_ = engine::define_layer({"Flatten", "flatten", lower}, layer);
}

Layer::Layer(const Reshape& layer) {
  const auto lower =
      [asked = Shape(layer.shape.begin(), layer.shape.end())](const engine::LayerInput& input) {
        const double values = engine::value_count(input.shape);
        Shape shape = asked;
        const auto open = std::ranges::find(shape, -1);
        if (open != shape.end()) *open = 1;
        const bool positive = !shape.empty() && std::ranges::min(shape) > 0;
        if (positive && open != shape.end()) {
          *open = static_cast<std::int64_t>(values / engine::value_count(shape));
        }
        if (!positive || engine::value_count(shape) != values) {
          input.refuse(fmt::format(
              "{} cannot become {}; give sizes whose product is {}, or -1 for one of them",
              input.description(), to_string(asked), values));
        }
        return engine::Lowered{{shape.size() == 1 ? "Flatten" : "Reshape"}, shape};
      };
  definition_ = engine::define_layer({"Reshape", "reshape", lower}, layer, [](Reshape& it) {
    return engine::Fields{{"shape", &it.shape}};
  });
}

}  // namespace convoy
