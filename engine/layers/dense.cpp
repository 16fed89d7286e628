#include "engine/layer_definition.h"

namespace convoy {

Layer::Layer(const Dense& layer) {
  const auto lower = [layer](const engine::LayerInput& input) {
    input.require_positive("units", layer.units);
    if (input.shape.size() != 1) {
      input.refuse(input.description() + " is not a vector; put Flatten before it");
    }
    return engine::Lowered{
        {"Dense"},
        {layer.units},
        engine::kernel_and_bias(input, {input.shape[0], layer.units},
                                layer.use_bias ? layer.units : 0, layer.initializer, layer.l2)};
  };
  definition_ =
      engine::define_layer({"Dense", "dense", lower, layer.activation}, layer, [](Dense& it) {
        return engine::with_kernel_fields({{"units", &it.units}}, it);
      });
}

}  // namespace convoy
