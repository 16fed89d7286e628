// oneDNN convolves in the layouts that it prefers. Our pooling kernel reads and writes them
// directly, doing the activation and the return to NHWC in the same pass.

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>

#include "backends/cpu/onednn/implementations.h"
#include "backends/cpu/onednn/runtime.h"
#include "backends/cpu/simd/kernels.h"
#include "backends/cpu/stage.h"

namespace convoy::cpu {
namespace {

using Layout = dnnl::memory::desc;

// Primitives come from a cache that the whole process shares. They are made in turn, since that
// cache orders its threads by atomics which ThreadSanitizer cannot see in a host's build.
std::mutex making_primitives;

/// A primitive and the layouts of its arguments.
class Call {
 public:
  struct Argument {
    int role;
    Layout layout;
  };

  Call() = default;
  template <class Description>
  Call(const Description& description, std::initializer_list<Argument> arguments)
      : primitive_(description.get()),
        scratch_bytes_(description.scratchpad_desc().get_size()),
        uses_gemm_(std::string_view(description.impl_info_str()).find("gemm") !=
                   std::string_view::npos) {
    for (const Argument& argument : arguments) add(description, argument);
    add(description, {DNNL_ARG_SCRATCHPAD, description.scratchpad_desc()});
  }

  /// The addresses follow the order of the arguments.
  void run(dnnl::stream& stream, Buffer<char>& scratch,
           std::initializer_list<const float*> addresses) const {
    auto memory = memories_.begin();
    for (const float* address : addresses) (memory++)->set_data_handle(const_cast<float*>(address));
    if (scratch_bytes_ > 0) memory->set_data_handle(scratch.reserve(scratch_bytes_));
    const auto execute = [&] {
      primitive_.execute(stream, by_role_);
      stream.wait();
    };
    uses_gemm_ ? with_signals_held(execute) : execute();
  }

  explicit operator bool() const { return static_cast<bool>(primitive_); }

 private:
  void add(const dnnl::primitive_desc_base& description, const Argument& argument) {
    by_role_[argument.role] =
        memories_.emplace_back(argument.layout, description.get_engine(), nullptr);
  }

  dnnl::primitive primitive_;
  std::size_t scratch_bytes_ = 0;
  bool uses_gemm_ = false;
  std::vector<dnnl::memory> memories_;
  std::unordered_map<int, dnnl::memory> by_role_;
};

/// A change of layout; empty where there is none to make.
struct Conversion {
  Conversion() = default;
  Conversion(const dnnl::engine& engine, const Layout& from, const Layout& to)
      : source_floats(from.get_size() / sizeof(float)),
        result_floats(to.get_size() / sizeof(float)) {
    if (from == to) return;
    call = {dnnl::reorder::primitive_desc(engine, from, engine, to, own_scratchpad()),
            {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}};
  }

  Call call;
  std::size_t source_floats = 0;
  std::size_t result_floats = 0;
};

/// Everything for one sample count, since oneDNN fixes it in a primitive.
class Primitives {
 public:
  Primitives(const dnnl::engine& engine, const LinearLayer& layer, dnnl::memory::dim samples)
      : chosen(engine, layer, samples), engine_(engine) {
    const auto& description = chosen.forward;
    output_floats = description.dst_desc().get_size() / sizeof(float);
    forward_kernel_layout = description.weights_desc();
    input = {engine, chosen.plain_input, description.src_desc()};
    forward_kernel = {engine, chosen.plain_kernel, forward_kernel_layout};
    forward = {description,
               {{DNNL_ARG_SRC, description.src_desc()},
                {DNNL_ARG_WEIGHTS, forward_kernel_layout},
                {DNNL_ARG_BIAS, chosen.bias},
                {DNNL_ARG_DST, description.dst_desc()}}};
  }

  /// Only training pays for compiling the backward primitives.
  void prepare_backward() {
    if (weight_gradient || input_gradient) return;
    const std::lock_guard lock(making_primitives);
    if (const auto& data = chosen.input_gradient) {
      backward_kernel_layout = data.weights_desc();
      backward_kernel = {engine_, chosen.plain_kernel, backward_kernel_layout};
      plain_input_gradient = {engine_, data.diff_src_desc(), chosen.plain_input};
      input_gradient = {data,
                        {{DNNL_ARG_DIFF_DST, data.diff_dst_desc()},
                         {DNNL_ARG_WEIGHTS, backward_kernel_layout},
                         {DNNL_ARG_DIFF_SRC, data.diff_src_desc()}}};
    }
    if (const auto& weights = chosen.weight_gradient) {
      plain_weight_gradient = {engine_, weights.diff_weights_desc(), chosen.plain_kernel};
      weight_gradient = {weights,
                         {{DNNL_ARG_SRC, weights.src_desc()},
                          {DNNL_ARG_DIFF_DST, weights.diff_dst_desc()},
                          {DNNL_ARG_DIFF_WEIGHTS, weights.diff_weights_desc()},
                          {DNNL_ARG_DIFF_BIAS, chosen.bias}}};
    }
  }

  const ConvolutionImplementations chosen;
  Call forward, weight_gradient, input_gradient;
  Conversion input, forward_kernel, backward_kernel, plain_weight_gradient, plain_input_gradient;
  Layout forward_kernel_layout, backward_kernel_layout;
  std::size_t output_floats = 0;

 private:
  dnnl::engine engine_;
};

class OneDnnConvolution : public StageRunner {
 public:
  explicit OneDnnConvolution(const LinearLayer& layer)
      : layer_(layer),
        filters_(layer.window.output_channels),
        zero_bias_(filters_),
        bias_gradient_(filters_) {}

  void forward(const Forward& pass) override {
    calling_onednn([&] {
      const Primitives& primitives = primitives_for(pass.samples);
      converted_input_ = convert(primitives.input, pass.input(), input_);
      const float* kernel =
          pack(pass, primitives.forward_kernel, primitives.forward_kernel_layout, forward_kernel_);
      const float* bias =
          layer_.bias_offset ? pass.parameters + *layer_.bias_offset : zero_bias_.data();
      primitives.forward.run(
          stream_, scratch_,
          {converted_input_, kernel, bias, output_.reserve(primitives.output_floats)});
      const Pooling pooling = epilogue(primitives);
      simd().pool(pooling, pass.samples, output_.data(), pass.output.data,
                  winners_[pass].reserve(pass.samples * pooling.window.output_size()));
    });
  }

  void backward(const Backward& pass) override {
    calling_onednn([&] {
      Primitives& primitives = primitives_for(pass.samples);
      primitives.prepare_backward();
      // The full-size output is not needed again, so its gradient takes its place.
      float* grad = output_.data();
      simd().unpool(epilogue(primitives), pass.samples, pass.output.data, pass.output_gradient,
                    winners_[pass].data(), grad);
      if (!layer_.frozen) {
        if (pass.kept_chunk) converted_input_ = convert(primitives.input, pass.input(), input_);
        add_weight_gradients(primitives, grad, pass.gradients);
      }
      if (pass.input_gradient() == nullptr) return;

      const float* kernel = pack(pass, primitives.backward_kernel,
                                 primitives.backward_kernel_layout, backward_kernel_);
      const Call& to_plain = primitives.plain_input_gradient.call;
      float* result = to_plain ? input_.data() : pass.input_gradient();
      primitives.input_gradient.run(stream_, scratch_, {grad, kernel, result});
      if (to_plain) to_plain.run(stream_, scratch_, {result, pass.input_gradient()});
    });
  }

 private:
  struct PackedKernel {
    Buffer<float> buffer;
    const float* values = nullptr;
    Layout layout;
    std::uint64_t version = 0;
  };

  template <class Action>
  static void calling_onednn(const Action& action) {
    const SingleThreadedOneDnn single_threaded;
    try {
      action();
    } catch (const dnnl::error& error) {
      throw DeviceError(fmt::format("a oneDNN convolution failed with status {}: {}",
                                    static_cast<int>(error.status), error.what()));
    }
  }

  Primitives& primitives_for(std::size_t samples) {
    if (const auto made = primitives_.find(samples); made != primitives_.end()) return made->second;
    const std::lock_guard lock(making_primitives);
    return primitives_.try_emplace(samples, engine_, layer_, samples).first->second;
  }

  Pooling epilogue(const Primitives& primitives) const {
    const engine::Window& window = layer_.window;
    return {layer_.pool.value_or(
                engine::pointwise(window.rows.output, window.columns.output, filters_, filters_)),
            layer_.activation, primitives.chosen.channel_block};
  }

  const float* convert(const Conversion& conversion, const float* source, Buffer<float>& room) {
    if (!conversion.call) return source;
    conversion.call.run(stream_, scratch_, {source, room.reserve(conversion.result_floats)});
    return room.data();
  }

  const float* pack(const Forward& pass, const Conversion& conversion, const Layout& wanted,
                    PackedKernel& packed) {
    if (packed.version != pass.parameters_version || packed.layout != wanted) {
      packed.values = convert(conversion, pass.parameters + layer_.kernel_offset, packed.buffer);
      packed.layout = wanted;
      packed.version = pass.parameters_version;
    }
    return packed.values;
  }

  void add_weight_gradients(const Primitives& primitives, const float* grad, float* gradients) {
    const Conversion& to_plain = primitives.plain_weight_gradient;
    primitives.weight_gradient.run(
        stream_, scratch_,
        {converted_input_, grad, kernel_gradient_.reserve(to_plain.source_floats),
         bias_gradient_.data()});
    simd().add(to_plain.result_floats,
               convert(to_plain, kernel_gradient_.data(), plain_kernel_gradient_),
               gradients + layer_.kernel_offset);
    if (layer_.bias_offset)
      simd().add(filters_, bias_gradient_.data(), gradients + *layer_.bias_offset);
  }

  const LinearLayer layer_;
  const int filters_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<std::size_t, Primitives> primitives_;
  PackedKernel forward_kernel_, backward_kernel_;
  Buffer<float> zero_bias_, bias_gradient_, input_, output_, kernel_gradient_,
      plain_kernel_gradient_;
  PerChunk<Buffer<std::int32_t>> winners_;
  Buffer<char> scratch_;
  const float* converted_input_ = nullptr;
};

}  // namespace

std::unique_ptr<Stage> make_onednn_convolution(const LinearLayer& layer) {
  return simple_stage<OneDnnConvolution>("oneDNN convolution", layer);
}

}  // namespace convoy::cpu
