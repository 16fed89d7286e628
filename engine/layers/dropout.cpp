#include "engine/layer_definition.h"

namespace convoy {

Layer::Layer(const Dropout& layer) {
  const auto lower = [layer](const engine::LayerInput& input) {
    input.require_fraction("rate", layer.rate);
    Operation operation{"Dropout", {{"rate", layer.rate}}};
    if (layer.whole_samples) operation.attributes["whole_samples"] = std::int64_t{1};
    return engine::Lowered{layer.rate == 0 ? Operation{} : operation, input.shape};
  };
  definition_ = engine::define_layer({"Dropout", "dropout", lower}, layer, [](Dropout& it) {
    return engine::Fields{{"rate", &it.rate},
                          {"whole_samples", engine::IfUsed<bool>{&it.whole_samples}}};
  });
}

}  // namespace convoy
