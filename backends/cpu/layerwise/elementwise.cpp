// The operations of a few lines each.

#include <cmath>
#include <numeric>

#include "backends/cpu/layerwise/ops.h"
#include "backends/cpu/simd/kernels.h"

namespace convoy::cpu::layerwise {
namespace {

class Input : public Op {
 public:
  explicit Input(float scale) : scale_(scale) {}
  Kind kind() const override { return Kind::elementwise; }
  std::string describe() const override { return ""; }

 private:
  void compute(Context& context, Rows rows, float* result) const override {
    const Batch& batch = *context.batch;
    for_each_sample(rows, image.height, [&](std::size_t sample, Rows piece) {
      const std::size_t first =
          batch.sample(sample) * image.size() + piece.begin % image.height * image.row_size();
      const std::size_t count = piece.size() * image.row_size();
      if (batch.data.bytes.empty()) {
        simd().scale_floats(count, &batch.data.floats[first], scale_, result);
      } else {
        simd().scale_bytes(count, &batch.data.bytes[first], scale_, result);
      }
      result += count;
    });
  }

  const float scale_;
};

class Copy : public Op {
 public:
  Kind kind() const override { return rows_match() ? Kind::elementwise : Kind::whole; }
  std::string describe() const override { return ""; }

  void prepare() override {
    Op::prepare();
    if (!rows_match()) bands = {image.height, image.height, 1};
  }

  const float* read(Context& context, Rows rows, float* room) const override {
    return stored ? stored_values(context, rows.begin)
                  : inputs[0]->read(context, input_rows(rows), room);
  }

 private:
  bool rows_match() const { return inputs[0]->image.height % image.height == 0; }
  Rows input_rows(Rows rows) const {
    const std::size_t height = inputs[0]->image.height;
    return {rows.begin * height / image.height, rows.end * height / image.height};
  }

  void compute(Context& context, Rows rows, float* result) const override {
    const float* values = inputs[0]->read(context, input_rows(rows), result);
    if (values != result) std::copy_n(values, rows.size() * image.row_size(), result);
  }

  void pass_back(Context& context, Rows rows, const float* grad) const override {
    inputs[0]->add_gradient(context, input_rows(rows), grad);
  }
};

class Repeat : public Op {
 public:
  Kind kind() const override { return Kind::elementwise; }
  std::string describe() const override { return ""; }

 private:
  std::size_t times() const { return image.channels / inputs[0]->image.channels; }

  void compute(Context& context, Rows rows, float* result) const override {
    const std::span values(inputs[0]->read(context, rows),
                           rows.size() * inputs[0]->image.row_size());
    for (const float value : values) result = std::fill_n(result, times(), value);
  }

  void pass_back(Context& context, Rows rows, const float* grad) const override {
    const std::span sums(inputs[0]->gradient_room(context, rows),
                         rows.size() * inputs[0]->image.row_size());
    for (float& sum : sums) {
      sum = std::accumulate(grad, grad + times(), 0.0F);
      grad += times();
    }
    inputs[0]->add_gradient(context, rows, sums.data());
  }
};

class Multiply : public Op {
 public:
  Kind kind() const override { return is_gate() ? Kind::elementwise : Kind::whole; }
  std::string describe() const override { return "vector product"; }

  void prepare() override {
    Op::prepare();
    if (inputs[0]->image != image) std::swap(inputs[0], inputs[1]);
  }

 private:
  bool is_gate() const { return inputs[1]->image != image; }

  // Multiplies some rows by the input `other`.
  void multiply(Context& context, Rows rows, const float* values, const Op& other,
                float* result) const {
    if (other.image == image) {
      return simd().multiply_pair(rows.size() * image.row_size(), values, other.read(context, rows),
                                  result);
    }
    for_each_sample(rows, image.height, [&](std::size_t sample, Rows piece) {
      const std::size_t first = (piece.begin - rows.begin) * image.row_size();
      kernels().scale_pixels(piece.size() * image.width, image.channels, values + first,
                             other.read(context, {sample, sample + 1}), result + first);
    });
  }

  void compute(Context& context, Rows rows, float* result) const override {
    multiply(context, rows, inputs[0]->read(context, rows, result), *inputs[1], result);
  }

  void pass_back(Context& context, Rows rows, const float* grad) const override {
    for (const std::size_t index : {1, 0}) {
      const Op& input = *inputs[index];
      if (!input.has_gradient) continue;
      const Scratch::Frame frame(context.scratch);
      if (input.image != image) {
        pass_back_to_gate(context, rows, grad);
        continue;
      }
      float* result = input.gradient_room(context, rows);
      multiply(context, rows, grad, *inputs[1 - index], result);
      input.add_gradient(context, rows, result);
    }
  }

  void pass_back_to_gate(Context& context, Rows rows, const float* grad) const {
    const float* values = inputs[0]->read(context, rows);
    for_each_sample(rows, image.height, [&](std::size_t sample, Rows piece) {
      const std::size_t first = (piece.begin - rows.begin) * image.row_size();
      float* sums = context.scratch.take_filled(image.channels, 0);
      kernels().add_pixels(piece.size() * image.width, image.channels, grad + first, values + first,
                           sums);
      inputs[1]->add_gradient(context, {sample, sample + 1}, sums);
    });
  }
};

class Softmax : public Op {
 public:
  Kind kind() const override { return Kind::whole; }
  std::string describe() const override { return "softmax"; }

 private:
  void compute(Context& context, Rows rows, float* result) const override {
    const float* values = inputs[0]->read(context, rows);
    for (std::size_t pixel = 0; pixel < rows.size() * image.width; ++pixel) {
      const std::span logits(values + pixel * image.channels, image.channels);
      const double largest = *std::ranges::max_element(logits);
      double total = 0;
      for (const float logit : logits) total += std::exp(logit - largest);
      for (const float logit : logits)
        *result++ = static_cast<float>(std::exp(logit - largest) / total);
    }
  }
};

}  // namespace

OpPointer make_input(float scale) {
  return std::make_unique<Input>(scale);
}
OpPointer make_copy() {
  return std::make_unique<Copy>();
}
OpPointer make_repeat() {
  return std::make_unique<Repeat>();
}
OpPointer make_multiply() {
  return std::make_unique<Multiply>();
}
OpPointer make_softmax() {
  return std::make_unique<Softmax>();
}

}  // namespace convoy::cpu::layerwise
