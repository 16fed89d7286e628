#include "backends/cpu/layerwise/network.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "backends/cpu/processor.h"
#include "backends/cpu/stage_choice.h"
#include "backends/plan/padding.h"

namespace convoy::cpu::layerwise {
namespace {

namespace ops = engine::op;
using engine::TypedNode;

class Builder {
 public:
  Builder(const plan::InferenceGraph& source, const BackendOptions& options)
      : folds_(source.folds),
        options_(options),
        gemm_(options.fast_math && bfloat16_gemm() != nullptr ? *bfloat16_gemm() : kernels().gemm),
        first_trained_(first_trained(source.graph)),
        stage_ends_(find_stages(source.graph)),
        plan_(
            source.graph,
            [this](const plan::FusedOp& fused, const TypedNode& next) {
              return can_fuse(fused, next);
            },
            true) {}

  std::vector<OpPointer> build() && {
    std::vector<Op*> op_of{
        &append(make_input(plan_.graph.input_scale), Image::of(plan_.tensors[0].shape), {})};
    std::vector<std::size_t> readers(plan_.tensors.size());
    for (const plan::FusedOp& fused : plan_.ops) {
      for (const std::size_t input : fused.inputs) ++readers[input];
    }
    for (const plan::FusedOp& fused : plan_.ops) {
      const Image image = Image::of(plan_.graph.nodes[fused.last_node].shape);
      std::vector<Op*> inputs;
      for (const std::size_t tensor : fused.inputs) {
        const Image seen = inputs.size() < fused.node.inputs.size()
                               ? Image::of(input_shape(fused, inputs.size()))
                               : image;
        // A BatchNorm changes how its input's gradient is read, so it needs that input to itself.
        const bool needs_own =
            inputs.empty() && fused.node.uses_batch_statistics() && readers[tensor] > 1;
        Op* input = op_of[tensor];
        inputs.push_back(seen != input->image || needs_own ? &append(make_copy(), seen, {input})
                                                           : input);
      }
      op_of.push_back(&append_fused(fused, image, std::move(inputs)));
    }
    return std::move(ops_);
  }

 private:
  const Shape& input_shape(const plan::FusedOp& fused, std::size_t index) const {
    return plan_.graph.nodes[fused.node.inputs[index]].shape;
  }

  Op& append(OpPointer op, Image image, std::vector<Op*> inputs, const TypedNode* node = nullptr) {
    op->id = ops_.size();
    op->image = image;
    op->inputs = std::move(inputs);
    // An elementwise pass costs about as much as this many multiplies in a GEMM.
    op->multiplies =
        8 * std::max(image.size(), op->inputs.empty() ? 0 : op->inputs[0]->image.size());
    if (node != nullptr && node->is<ops::Linear>()) {
      op->weights = node->parameters[0].size();
      op->multiplies += op->weights * node->as<ops::Linear>()->window.output_pixels();
    }
    op->frozen = node == nullptr || !node->trains();
    op->has_gradient = !op->frozen || std::ranges::any_of(op->inputs, &Op::has_gradient);
    op->prepare();
    return *ops_.emplace_back(std::move(op));
  }

  Op& append_fused(const plan::FusedOp& fused, Image image, std::vector<Op*> inputs) {
    const auto* linear = fused.node.as<ops::Linear>();
    if (linear != nullptr && linear->form == ops::Linear::depthwise &&
        image.channels != inputs[0]->image.channels) {
      Image repeated = inputs[0]->image;
      repeated.channels = image.channels;
      inputs[0] = &append(make_repeat(), repeated, {inputs[0]});
    }
    Op& op = append(make_op(fused), image, std::move(inputs), &fused.node);
    op.label = fused.label;
    return op;
  }

  OpPointer make_op(const plan::FusedOp& fused) const {
    const TypedNode& node = fused.node;
    if (node.is<ops::Linear>()) return make_linear_op(fused);
    if (node.is<ops::BatchNorm, ops::Rescale, ops::Add, ops::Activate>()) return make_affine(fused);
    if (node.is<ops::Multiply>()) return make_multiply();
    if (node.is<ops::Softmax>() && !fused.has_backward) return make_softmax();
    if (const auto* pool = node.as<ops::MaxPool>()) return make_max_pool(pool->window);
    if (const auto* pool = node.as<ops::AveragePool>(); pool != nullptr && is_global(pool->window))
      return make_global_average();

    plan::FusedOp rebased = fused;
    const Range slots = slots_of(node);
    for (ParameterSlot& slot : rebased.node.parameters) slot.offset -= slots.begin;
    return make_stage_op(node.is_random() ? make_random(node) : make_plain(rebased),
                         chunk_samples(fused), shapes_of(fused), slots, std::nullopt);
  }

  OpPointer make_linear_op(const plan::FusedOp& fused) const {
    LinearOp linear{linear_layer(plan_, fused), std::nullopt};
    LinearLayer& layer = linear.layer;
    const TypedNode* unfolded = &fused.node;
    for (const plan::Fold& fold : folds_) {
      if (fold.linear.parameters[0].offset != layer.kernel_offset) continue;
      linear.folded_norm = fold.norm;
      unfolded = &fold.linear;
      layer.bias_offset.reset();
      if (unfolded->parameters.size() > 1) layer.bias_offset = unfolded->parameters[1].offset;
    }
    if (fused.node.as<ops::Linear>()->form == ops::Linear::depthwise) {
      layer.window.input_channels = layer.window.output_channels;
      return make_depthwise(linear);
    }
    if (stage_ends_.contains(fused.first_node)) {
      LinearLayer rebased = layer;
      rebased.kernel_offset = 0;
      if (fused.node.parameters.size() > 1) rebased.bias_offset = fused.node.parameters[0].size();
      return make_stage_op(make_linear(fused.node, rebased, options_, chunk_samples(fused)),
                           chunk_samples(fused), shapes_of(fused), slots_of(*unfolded), linear);
    }
    const bool large = suits_large_tiles(layer);
    // Narrower layers fill too little of AMX's tiles in the kernel's gradient.
    const bool is_wide = std::min(layer.window.input_channels, layer.window.output_channels) >= 32;
    if ((gemm_.beats_winograd && (is_wide || !fused.has_backward)) ||
        (!large && !suits_winograd(layer)))
      return make_gemm_convolution(linear, gemm_);
    const WinogradKernels& best = large ? kernels().large_tiles : kernels().small_tiles;
    return make_winograd(linear, layer.needs_exact_zeros ? kernels().small_tiles : best, best);
  }

  static std::size_t first_trained(const engine::TypedGraph& graph) {
    const std::vector<TypedNode> nodes = plan::fold_padding(graph).nodes;
    return std::ranges::find_if(nodes, &TypedNode::trains) - nodes.begin();
  }

  // The convolutions that run as stages: the last node of each, by its first. Fusing a 2x2 pooling
  // saves most in training, where it leaves few gradients that are not zero.
  std::map<std::size_t, std::size_t> find_stages(const engine::TypedGraph& graph) const {
    // A stage keeps scratch of its own, and one image cannot be shared between threads.
    constexpr std::size_t most_inference_multiplies = 1 << 22;
    std::map<std::size_t, std::size_t> ends;
    for (const plan::FusedOp& fused : plan::Plan(graph, stage_can_fuse).ops) {
      const auto* linear = fused.node.as<ops::Linear>();
      if (linear == nullptr) continue;
      const std::size_t multiplies =
          fused.node.parameters[0].size() * linear->window.output_pixels();
      if (uses_onednn(fused.node, options_) ||
          (fused.pool && fused_kernels_fit(fused.node) &&
           (fused.has_backward || multiplies <= most_inference_multiplies))) {
        ends[fused.first_node] = fused.last_node;
      }
    }
    return ends;
  }

  bool can_fuse(const plan::FusedOp& fused, const TypedNode& next) const {
    if (const auto stage = stage_ends_.find(fused.first_node); stage != stage_ends_.end())
      return fused.last_node < stage->second;
    if (fused.node.is<ops::BatchNorm, ops::Rescale, ops::Add>())
      return next.is<ops::Activate>() || (next.is<ops::Add>() && fused.node.is<ops::BatchNorm>());
    // A backward pass needs a convolution's values from before the activation or the sum.
    const auto* linear = fused.node.as<ops::Linear>();
    if (linear == nullptr || fused.last_node >= first_trained_) return false;
    return next.is<ops::Activate>() ||
           (next.is<ops::Add>() && linear->form != ops::Linear::depthwise);
  }

  static bool is_global(const engine::Window& window) {
    const auto covers = [](const engine::WindowAxis& axis) {
      return axis.output == 1 && axis.window - axis.pad_before >= axis.input;
    };
    return covers(window.rows) && covers(window.columns);
  }

  static Range slots_of(const TypedNode& node) {
    if (node.parameters.empty()) return {};
    return {node.parameters.front().offset,
            node.parameters.back().offset + node.parameters.back().size()};
  }

  std::vector<Shape> shapes_of(const plan::FusedOp& fused) const {
    std::vector<Shape> shapes;
    for (std::size_t index = 0; index < fused.inputs.size(); ++index)
      shapes.push_back(input_shape(fused, index));
    shapes.push_back(plan_.graph.nodes[fused.last_node].shape);
    return shapes;
  }

  std::size_t chunk_samples(const plan::FusedOp& fused) const {
    const std::size_t floats = element_count(input_shape(fused, 0)) + fused.node.size();
    const std::size_t room = std::max(2 * band_floats(), 4 * slots_of(fused.node).size());
    return std::clamp<std::size_t>(room / floats, 1, 32);
  }

  const std::vector<plan::Fold>& folds_;
  const BackendOptions& options_;
  const GemmKernels& gemm_;
  const std::size_t first_trained_;
  const std::map<std::size_t, std::size_t> stage_ends_;
  const plan::Plan plan_;
  std::vector<OpPointer> ops_;
};

bool must_be_stored(const Op& op, const std::vector<const Op*>& readers) {
  const auto any_reader = [&](const auto& holds) { return std::ranges::any_of(readers, holds); };
  if (readers.empty() || op.statistics != nullptr ||
      any_reader([](const Op* reader) { return reader->kind() == Op::Kind::stage; })) {
    return true;
  }
  if (op.kind() == Op::Kind::elementwise) {
    return readers.size() > 1 && !std::ranges::all_of(op.inputs, &Op::stored);
  }
  // A convolution is left unstored only where that keeps it in L2, and it is computed just once.
  return op.kind() != Op::Kind::windowed || readers.size() > 1 || readers[0]->has_gradient ||
         readers[0]->kind() != Op::Kind::windowed || readers[0]->inputs[0] != &op ||
         op.image.size() < cache_floats() / 8 || op.weights > band_floats();
}

}  // namespace

Network::Network(const plan::InferenceGraph& source, const BackendOptions& options)
    : ops_(Builder(source, options).build()) {
  std::vector<std::vector<const Op*>> readers(ops_.size());
  for (const OpPointer& op : ops_) {
    for (const Op* input : op->inputs) readers[input->id].push_back(op.get());
  }
  for (const OpPointer& op : ops_) {
    op->stored = must_be_stored(*op, readers[op->id]);
    for (const Op* input : op->inputs) {
      if (input->stored) {
        op->sources.push_back(input);
        continue;
      }
      op->sources.insert(op->sources.end(), input->sources.begin(), input->sources.end());
      op->multiplies += input->multiplies;
    }
  }
  for (std::size_t id = ops_.size(); id-- > 0;) {
    for (Op* input : ops_[id]->inputs) {
      if (!input->stored) input->depth = std::max(input->depth, ops_[id]->depth + 1);
    }
  }
}

std::size_t Network::multiplies() const {
  std::size_t total = 0;
  for (const OpPointer& op : ops_) total += op->stored ? op->multiplies : 0;
  return total;
}

void Network::load(const Team& team, const float* parameters, bool frozen_too) const {
  for (const OpPointer& op : ops_) {
    if (frozen_too || !op->frozen) op->load(team, parameters);
  }
}

Context Network::make_context(Batch* batch) const {
  Context context{batch};
  context.states.resize(ops_.size());
  for (const OpPointer& op : ops_)
    context.held.resize(std::max(context.held.size(), op->depth + 1));
  return context;
}

std::string Network::explain() const {
  std::string text;
  for (const OpPointer& op : ops_) {
    if (op->label.empty()) continue;
    text += fmt::format("{}: {}{}\n", op->label, op->describe(),
                        op->stored ? "" : ", as the next layer loads it");
  }
  return text;
}

}  // namespace convoy::cpu::layerwise
