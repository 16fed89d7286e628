#include "engine/layer_definition.h"

namespace convoy {

Layer::Layer(const Conv2D& layer) {
  const auto lower = [layer](const engine::LayerInput& input) {
    input.require_positive("filters", layer.filters);
    engine::Lowered lowered =
        slide_window(input, "Conv2D", "kernel", layer.kernel, layer.stride, layer.padding);
    lowered.shape[2] = layer.filters;
    lowered.weights = engine::kernel_and_bias(
        input, {layer.kernel.height, layer.kernel.width, input.shape[2], layer.filters},
        layer.use_bias ? layer.filters : 0, layer.initializer, layer.l2);
    return lowered;
  };
  definition_ =
      engine::define_layer({"Conv2D", "conv2d", lower, layer.activation}, layer, [](Conv2D& it) {
        return engine::with_kernel_fields({{"filters", &it.filters},
                                           {"kernel", &it.kernel},
                                           {"stride", &it.stride},
                                           {"padding", &it.padding}},
                                          it);
      });
}

}  // namespace convoy
