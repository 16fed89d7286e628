// Winograd's transforms along one axis. The last two of each set are the transposes that the
// kernel's gradient needs.

/// F(2x2, 3x3) only adds, subtracts and halves, so it keeps zeros and ties exact.
struct SmallTiles {
  static constexpr size_t outputs = 2, points = 4;

  static HWY_INLINE void input_to_points(const Vector* d, Vector* t) {
    t[0] = hn::Sub(d[0], d[2]);
    t[1] = hn::Add(d[1], d[2]);
    t[2] = hn::Sub(d[2], d[1]);
    t[3] = hn::Sub(d[1], d[3]);
  }
  static HWY_INLINE void kernel_to_points(const Vector* g, Vector* t) {
    const Vector half = hn::Set(floats, 0.5F);
    t[0] = g[0];
    t[1] = hn::Mul(hn::Add(hn::Add(g[0], g[2]), g[1]), half);
    t[2] = hn::Mul(hn::Sub(hn::Add(g[0], g[2]), g[1]), half);
    t[3] = g[2];
  }
  static HWY_INLINE void points_to_output(const Vector* t, Vector* y) {
    y[0] = hn::Add(hn::Add(t[0], t[1]), t[2]);
    y[1] = hn::Sub(hn::Sub(t[1], t[2]), t[3]);
  }
  static HWY_INLINE void output_to_points(const Vector* y, Vector* t) {
    t[0] = y[0];
    t[1] = hn::Add(y[0], y[1]);
    t[2] = hn::Sub(y[0], y[1]);
    t[3] = hn::Neg(y[1]);
  }
  static HWY_INLINE void points_to_kernel(const Vector* t, Vector* g) {
    const Vector half = hn::Set(floats, 0.5F);
    g[0] = hn::MulAdd(hn::Add(t[1], t[2]), half, t[0]);
    g[1] = hn::Mul(hn::Sub(t[1], t[2]), half);
    g[2] = hn::MulAdd(hn::Add(t[1], t[2]), half, t[3]);
  }
};

constexpr float point_a = 0.70710678F;
constexpr float point_b = 1.41421356F;

HWY_INLINE Vector times(float factor, Vector value) {
  return hn::Mul(hn::Set(floats, factor), value);
}
HWY_INLINE Vector plus_times(Vector base, float factor, Vector value) {
  return hn::MulAdd(hn::Set(floats, factor), value, base);
}
HWY_INLINE Vector minus_times(Vector base, float factor, Vector value) {
  return hn::NegMulAdd(hn::Set(floats, factor), value, base);
}

/// Sets points 1 to 4 from the even and odd parts of a polynomial at a, and those at b.
HWY_INLINE void set_pairs(Vector even_a, Vector odd_a, Vector even_b, Vector odd_b,
                          Vector* points) {
  points[1] = plus_times(even_a, point_a, odd_a);
  points[2] = minus_times(even_a, point_a, odd_a);
  points[3] = plus_times(even_b, point_b, odd_b);
  points[4] = minus_times(even_b, point_b, odd_b);
}

struct Pairs {
  HWY_INLINE explicit Pairs(const Vector* points)
      : sum_a(hn::Add(points[1], points[2])),
        sum_b(hn::Add(points[3], points[4])),
        odd_a(times(point_a, hn::Sub(points[1], points[2]))),
        odd_b(times(point_b, hn::Sub(points[3], points[4]))) {}

  Vector sum_a, sum_b, odd_a, odd_b;
};

/// F(4x4, 3x3). Its points are 0, a, -a, b, -b and infinity. With a * b = 1 they round less than
/// the usual 1 and 2 do.
struct LargeTiles {
  static constexpr size_t outputs = 4, points = 6;
  // What interpolation divides the values at a and at b by.
  static constexpr float weight_a = -1 / 1.5F;
  static constexpr float weight_b = 1 / 6.0F;

  static HWY_INLINE void input_to_points(const Vector* d, Vector* t) {
    t[0] = minus_times(hn::Add(d[0], d[4]), 2.5F, d[2]);
    set_pairs(minus_times(d[4], 2, d[2]), minus_times(d[3], 2, d[1]), minus_times(d[4], 0.5F, d[2]),
              minus_times(d[3], 0.5F, d[1]), t);
    t[5] = minus_times(hn::Add(d[1], d[5]), 2.5F, d[3]);
  }
  static HWY_INLINE void kernel_to_points(const Vector* g, Vector* t) {
    t[0] = g[0];
    set_pairs(times(weight_a, plus_times(g[0], 0.5F, g[2])), times(weight_a, g[1]),
              times(weight_b, plus_times(g[0], 2, g[2])), times(weight_b, g[1]), t);
    t[5] = g[2];
  }
  static HWY_INLINE void points_to_output(const Vector* t, Vector* y) {
    const Pairs p(t);
    y[0] = hn::Add(hn::Add(p.sum_a, p.sum_b), t[0]);
    y[1] = hn::Add(p.odd_a, p.odd_b);
    y[2] = plus_times(times(0.5F, p.sum_a), 2, p.sum_b);
    y[3] = plus_times(plus_times(t[5], 0.5F, p.odd_a), 2, p.odd_b);
  }
  static HWY_INLINE void output_to_points(const Vector* y, Vector* t) {
    t[0] = y[0];
    set_pairs(plus_times(y[0], 0.5F, y[2]), plus_times(y[1], 0.5F, y[3]), plus_times(y[0], 2, y[2]),
              plus_times(y[1], 2, y[3]), t);
    t[5] = y[3];
  }
  static HWY_INLINE void points_to_kernel(const Vector* t, Vector* g) {
    const Pairs p(t);
    g[0] = plus_times(plus_times(t[0], weight_a, p.sum_a), weight_b, p.sum_b);
    g[1] = plus_times(times(weight_a, p.odd_a), weight_b, p.odd_b);
    g[2] = plus_times(plus_times(t[5], weight_a / 2, p.sum_a), weight_b * 2, p.sum_b);
  }
};

/// Transforms a square along both axes. It reads `load(y, x)`, and gives each row of results to
/// `store(y, values)`.
template <size_t From, size_t To, void (*Transform)(const Vector*, Vector*), class Load,
          class Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  Vector halfway[From][To];
  HWY_UNROLL(6)
  for (size_t x = 0; x < From; ++x) {
    Vector column[From];
    HWY_UNROLL(6)
    for (size_t y = 0; y < From; ++y) column[y] = load(y, x);
    Transform(column, halfway[x]);
  }
  HWY_UNROLL(6)
  for (size_t y = 0; y < To; ++y) {
    Vector row[From];
    HWY_UNROLL(6)
    for (size_t x = 0; x < From; ++x) row[x] = halfway[x][y];
    Vector values[To];
    Transform(row, values);
    store(y, values);
  }
}
