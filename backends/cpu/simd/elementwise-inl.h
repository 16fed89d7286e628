// Kernels that treat each value alone.

void scale_bytes(size_t count, const std::uint8_t* source, float scale, float* result) {
  for_each_vector(0, count, [=](auto tag, size_t index) HWY_ATTR {
    const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, decltype(tag)>(), source + index);
    const auto whole = hn::PromoteTo(hn::RebindToSigned<decltype(tag)>(), bytes);
    hn::StoreU(hn::Mul(hn::ConvertTo(tag, whole), hn::Set(tag, scale)), tag, result + index);
  });
}

void scale_floats(size_t count, const float* source, float scale, float* result) {
  for_each_vector(0, count, [=](auto tag, size_t index) HWY_ATTR {
    hn::StoreU(hn::Mul(hn::LoadU(tag, source + index), hn::Set(tag, scale)), tag, result + index);
  });
}

void add(size_t count, const float* source, float* sums) {
  for_each_vector(0, count, [=](auto tag, size_t index) HWY_ATTR {
    hn::StoreU(hn::Add(hn::LoadU(tag, sums + index), hn::LoadU(tag, source + index)), tag,
               sums + index);
  });
}

void multiply_pair(size_t count, const float* first, const float* second, float* result) {
  for_each_vector(0, count, [=](auto tag, size_t index) HWY_ATTR {
    hn::StoreU(hn::Mul(hn::LoadU(tag, first + index), hn::LoadU(tag, second + index)), tag,
               result + index);
  });
}

void multiply_add(size_t count, const float* first, const float* second, const float* addend,
                  float* result) {
  for_each_vector(0, count, [=](auto tag, size_t index) HWY_ATTR {
    hn::StoreU(hn::MulAdd(hn::LoadU(tag, first + index), hn::LoadU(tag, second + index),
                          hn::LoadU(tag, addend + index)),
               tag, result + index);
  });
}

// In the next two, `result` may be one of the sources.

void activate(ActivationFunction function, size_t count, const float* source, float* result) {
  if (function.kind == ActivationFunction::linear && source == result) return;
  with_activation(function.kind, [&](auto kind) HWY_ATTR {
    for_each_within(count, [=](size_t index, size_t room) HWY_ATTR {
      store_within(Formulas::value({kind, function.parameter}, load_within(room, source + index)),
                   room, result + index);
    });
  });
}

/// For an activation that can be fused, `source` may be the output.
void activate_backward(ActivationFunction function, size_t count, const float* source,
                       const float* grad, float* result) {
  if (function.kind == ActivationFunction::linear && grad == result) return;
  with_activation(function.kind, [&](auto kind) HWY_ATTR {
    for_each_within(count, [=](size_t index, size_t room) HWY_ATTR {
      store_within(Formulas::gradient({kind, function.parameter}, load_within(room, source + index),
                                      load_within(room, grad + index)),
                   room, result + index);
    });
  });
}

/// A kernel whose sums fill the registers applies a ReLU as it stores them, and leaves any other
/// activation to this, while its results are still in the cache.
void finish_activation(ActivationFunction function, size_t count, float* results) {
  if (function.kind != ActivationFunction::relu) activate(function, count, results, results);
}
