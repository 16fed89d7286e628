#include "engine/layer_definition.h"

namespace convoy {

Layer::Layer(const DepthwiseConv2D& layer) {
  const auto lower = [layer](const engine::LayerInput& input) {
    input.require_positive("depth_multiplier", layer.depth_multiplier);
    engine::Lowered lowered =
        slide_window(input, "DepthwiseConv2D", "kernel", layer.kernel, layer.stride, layer.padding);
    lowered.shape[2] *= layer.depth_multiplier;
    lowered.weights = engine::kernel_and_bias(
        input, {layer.kernel.height, layer.kernel.width, input.shape[2], layer.depth_multiplier},
        layer.use_bias ? lowered.shape[2] : 0, layer.initializer, layer.l2);
    return lowered;
  };
  definition_ = engine::define_layer(
      {"DepthwiseConv2D", "depthwise_conv2d", lower, layer.activation}, layer,
      [](DepthwiseConv2D& it) {
        return engine::with_kernel_fields({{"kernel", &it.kernel},
                                           {"stride", &it.stride},
                                           {"padding", &it.padding},
                                           {"depth_multiplier", &it.depth_multiplier}},
                                          it);
      });
}

}  // namespace convoy
