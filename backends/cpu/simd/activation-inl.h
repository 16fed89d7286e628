// The table of activations, for vectors.

/// What the table's formulas use. Highway's own functions lose a NaN, which must reach the loss.
struct Formulas {
  static HWY_INLINE Vector constant(double number) {
    return hn::Set(floats, static_cast<float>(number));
  }
  static HWY_INLINE Vector where(hn::Mask<Floats> condition, Vector yes, Vector no) {
    return hn::IfThenElse(condition, yes, no);
  }
  /// exp(-x), which stops short of overflowing. It is 2^n times a polynomial in what n leaves over,
  /// fitted for the least relative error.
  static HWY_INLINE Vector exp_of_minus(Vector x) {
    const Vector bounded = where(hn::Abs(x) > constant(88), hn::CopySign(constant(88), x), x);
    // Adding this rounds to a whole number, and leaves n + 127 in the lowest bits.
    const Vector rounder = constant(0x1.8p23 + 127);
    const Vector biased = hn::MulAdd(bounded, constant(-1.4426950409), rounder);
    const Vector minus_n = rounder - biased;
    const Vector rest = hn::MulAdd(minus_n, constant(-2.12194440e-4),
                                   hn::MulSub(minus_n, constant(0.693359375), bounded));
    Vector sum = hn::MulAdd(constant(0.0082903147), rest, constant(0.04189793));
    for (const double term : {0.16667636, 0.4999915, 0.99999971, 1.0})
      sum = hn::MulAdd(sum, rest, constant(term));
    const hn::RebindToSigned<Floats> integers;
    return sum * hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(integers, biased)));
  }
  /// From -88 down it is subnormal, which `KernelFloatMode` makes zero.
  static HWY_INLINE Vector logistic(Vector x) {
    return constant(1) / (constant(1) + exp_of_minus(x));
  }
  static HWY_INLINE Vector logistic_derivative(Vector x) {
    return exp_of_minus(x) * logistic(x) * logistic(x);
  }
  static HWY_INLINE Vector hyperbolic_tangent(Vector x) {
    return where(hn::Eq(x, x), hn::Tanh(floats, x), x);
  }

  static HWY_INLINE Vector value(ActivationFunction function, Vector x) {
    const Vector zero = hn::Zero(floats);
    const Vector a = hn::Set(floats, function.parameter);
    switch (function.kind) { CONVOY_ACTIVATIONS(CONVOY_RETURN_VALUE) }
    return x;
  }
  static HWY_INLINE Vector gradient(ActivationFunction function, Vector x, Vector g) {
    const Vector zero = hn::Zero(floats);
    const Vector a = hn::Set(floats, function.parameter);
    switch (function.kind) { CONVOY_ACTIVATIONS(CONVOY_RETURN_GRADIENT) }
    return g;
  }
};

/// Calls `visit(kind)` with a compile-time constant, so that a loop inside has no branch or call.
template <class Visit>
HWY_INLINE void with_activation(ActivationFunction::Kind kind, const Visit& visit) {
#define CONVOY_ROW(name, ...)    \
  case ActivationFunction::name: \
    return visit(std::integral_constant<ActivationFunction::Kind, ActivationFunction::name>());
  switch (kind) { CONVOY_ACTIVATIONS(CONVOY_ROW) }
#undef CONVOY_ROW
}
