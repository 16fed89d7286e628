// The table of activations, for vectors.

/// What the table's formulas use. Highway's own functions lose a NaN, which must reach the loss.
struct Formulas {
  static HWY_INLINE Vector constant(double number) {
    return hn::Set(floats, static_cast<float>(number));
  }
  static HWY_INLINE Vector where(hn::Mask<Floats> condition, Vector yes, Vector no) {
    return hn::IfThenElse(condition, yes, no);
  }
  /// Unlike exp(-x), this cannot overflow. It is 2^n times a polynomial in what n leaves over.
  static HWY_INLINE Vector exp_of_minus_abs(Vector x) {
    const Vector negative = hn::Or(x, hn::SignBit(floats));
    const Vector exponent = where(negative < constant(-88), constant(-88), negative);
    // Adding this rounds to a whole number, and leaves n + 127 in the lowest bits.
    const Vector rounder = constant(0x1.8p23 + 127);
    const Vector biased = hn::MulAdd(exponent, constant(1.4426950409), rounder);
    const Vector n = biased - rounder;
    const Vector rest =
        hn::MulAdd(n, constant(2.12194440e-4), hn::MulAdd(n, constant(-0.693359375), exponent));
    Vector sum = hn::MulAdd(constant(1.0 / 720), rest, constant(1.0 / 120));
    for (const double term : {1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0})
      sum = hn::MulAdd(sum, rest, constant(term));
    const hn::RebindToSigned<Floats> integers;
    return sum * hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(integers, biased)));
  }
  static HWY_INLINE Vector logistic_of_abs(Vector x) {
    return constant(1) / (constant(1) + exp_of_minus_abs(x));
  }
  static HWY_INLINE Vector logistic(Vector x) {
    return where(x < hn::Zero(floats), exp_of_minus_abs(x) * logistic_of_abs(x),
                 logistic_of_abs(x));
  }
  static HWY_INLINE Vector logistic_derivative(Vector x) {
    return exp_of_minus_abs(x) * logistic_of_abs(x) * logistic_of_abs(x);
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
