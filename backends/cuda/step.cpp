// Joins the stages into a step: forward, the loss, backward through any branches, and the update.

#include "backends/cuda/stages.h"

namespace convoy::cuda {
namespace {

View gather(CallList& list) {
  const View batch = list.tensor(0, list.plan.graph.nodes.front());
  list.add_kernel(
      "batch", thread_for_each(batch.size()),
      GatherBatch{list.shared.step, list.shared.updater.rates(), batch.data, u32(batch.size()),
                  divisor(batch.sample_size()), list.plan.graph.input_scale});
  return batch;
}

LossKind kind_of(const engine::LossSettings& loss) {
  using Kind = engine::LossSettings::Kind;
  if (loss.kind == Kind::categorical) return LossKind::categorical;
  if (loss.kind == Kind::categorical_rows) return LossKind::categorical_rows;
  return loss.kind == Kind::binary ? LossKind::binary : LossKind::squared_error;
}

ScoreSamples write_loss(CallList& list, const View& logits) {
  const Node& last = list.plan.graph.nodes.back();
  const engine::LossSettings& loss = list.plan.graph.loss;
  const std::vector<float> class_weights(loss.class_weights.begin(), loss.class_weights.end());
  const ScoreSamples arguments{list.shared.step,
                               logits.data,
                               list.training ? list.scratch(logits.size(), last) : nullptr,
                               list.batch_scratch<SampleScore>(1, last),
                               list.training ? list.table(class_weights) : nullptr,
                               u32(last.size()),
                               kind_of(loss),
                               static_cast<float>(loss.label_smoothing),
                               list.head};
  const Grid grid{u32(list.samples), list.head.input != nullptr ? block_threads : warp_threads};
  list.add_kernel("loss", grid, arguments);
  return arguments;
}

// Into new memory, since a call on the side stream may still be reading either.
float* sum_of(CallList& list, const plan::Tensor& tensor, const float* left, const float* right) {
  const Node& node = list.plan.graph.nodes[tensor.node];
  const std::uint32_t count = list.count(tensor.size(), node);
  float* sum = list.scratch(count, node);
  list.add_kernel(node.name + ", its readers' gradients", thread_for_each(count),
                  AddTensors{left, right, sum, count, {}});
  return sum;
}

void write_backward(CallList& list, const std::vector<Backward>& stages, float* loss_gradient) {
  const plan::Plan& plan = list.plan;
  std::vector<float*> gradients(plan.tensors.size());
  gradients.back() = loss_gradient;
  for (std::size_t index = plan.ops.size(); index-- > 0;) {
    const plan::FusedOp& op = plan.ops[index];
    if (!op.has_backward) continue;
    list.results.push_back({index + 1, true, gradients[index + 1], list.calls.size()});
    const std::vector<float*> parts = stages[index](gradients[index + 1]);
    for (std::size_t input = 0; input < op.inputs.size(); ++input) {
      const plan::Tensor& tensor = plan.tensors[op.inputs[input]];
      float*& gradient = gradients[op.inputs[input]];
      if (!tensor.has_gradient) continue;
      gradient = gradient == nullptr ? parts[input] : sum_of(list, tensor, gradient, parts[input]);
    }
  }
}

// Where it can, one kernel sums the gradients' parts, updates the weights and finishes the step.
void write_update(CallList& list, const FinishStep& finish) {
  const Updater& updater = list.shared.updater;
  const std::vector<Piece> pieces = updater.cut_into_pieces(list.split_gradients);
  const Pieces own{list.table(pieces), u32(pieces.size())};
  const bool apart = updater.clips_norms();
  if (!list.split_gradients.empty()) {
    list.add_kernel("gradients", {own.count},
                    SumGradients{own.table, list.shared.parameters.gradients.at()},
                    apart ? Call::last : Call::without_update);
  }
  for (Call& call : updater.calls(apart ? updater.whole_pieces() : own, finish)) {
    list.calls.push_back(std::move(call));
  }
  list.add_kernel("totals", {1, warp_threads}, finish,
                  pieces.empty() ? Call::last : Call::without_update);
}

}  // namespace

void write_step(CallList& list) {
  std::vector<View> tensors{gather(list)};
  std::vector<Backward> stages;
  for (const plan::FusedOp& op : list.plan.ops) {
    list.results.push_back({stages.size(), false, tensors.back().data, list.calls.size()});
    Stage stage{list, op, op.node, {}, list.tensor(tensors.size(), op.node)};
    for (const std::size_t input : op.inputs) stage.inputs.push_back(tensors[input]);
    stages.push_back(write_stage(stage));
    tensors.push_back(stage.output);
    if (!list.training) list.reuse_scratch();
  }
  if (list.head.input == nullptr) {
    list.results.push_back({stages.size(), false, tensors.back().data, list.calls.size()});
  }
  const ScoreSamples loss = write_loss(list, tensors.back());
  const FinishStep finish{list.shared.step, loss.scores};
  if (!list.training) {
    return list.add_kernel("totals", {1, warp_threads}, finish, Call::last);
  }
  write_backward(list, stages, loss.gradient);
  write_update(list, finish);
}

}  // namespace convoy::cuda
