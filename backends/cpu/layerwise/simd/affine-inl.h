// Kernels with a coefficient or a sum for each channel: BatchNorm's, and squeeze-and-excite's.

/// Loads, and asks for what lies further on: the processor's own prefetching stops at each page.
HWY_INLINE Vector load_ahead(size_t room, const float* source) {
  prefetch(source, 512);
  return load_within(room, source);
}

/// Calls `visit(index, place, room)` for each vector; `place` is its place in the period.
template <class Visit>
HWY_INLINE void for_each_in_periods(Range range, size_t period, const Visit& visit) {
  size_t index = range.begin;
  size_t place = 0;
  for (; index + lanes <= range.end; index += lanes) {
    visit(index, place, lanes);
    place = place + lanes == period ? 0 : place + lanes;
  }
  if (index < range.end) visit(index, place, range.end - index);
}

/// Sums run over so many periods in float32, and go on in double precision.
constexpr size_t summed_periods = 64;

HWY_INLINE void add_to(Vector value, float* sum) {
  hn::Store(hn::Add(value, hn::Load(floats, sum)), floats, sum);
}

void affine(const AffineValues& arguments, float* result) {
  with_activation(arguments.activation.kind, [&](auto kind) HWY_ATTR {
    const AffineValues values = arguments;  // A copy that stores cannot alias.
    for_each_in_periods({0, values.count}, values.period,
                        [=](size_t index, size_t place, size_t room) HWY_ATTR {
                          Vector value = hn::MulAdd(hn::Sub(load_ahead(room, values.input + index),
                                                            hn::LoadU(floats, values.mean + place)),
                                                    hn::LoadU(floats, values.scale + place),
                                                    hn::LoadU(floats, values.shift + place));
                          if (values.addend != nullptr)
                            value = hn::Add(value, load_ahead(room, values.addend + index));
                          store_within(Formulas::value({kind, values.activation.parameter}, value),
                                       room, result + index);
                        });
  });
}

/// Takes the gradient back through the activation. Unless `sums.totals` is null, adds it up, alone
/// and times the centred input.
void affine_backward(const AffineValues& arguments, const float* grad, PeriodSums sums,
                     float* result) {
  const size_t period = arguments.period;
  float* const partial = sums.totals != nullptr ? sums.scratch : nullptr;
  for (size_t first = 0; first < arguments.count; first += summed_periods * period) {
    if (partial != nullptr) std::fill_n(partial, 2 * period, 0.0F);
    with_activation(arguments.activation.kind, [&](auto kind) HWY_ATTR {
      const AffineValues values = arguments;
      for_each_in_periods(
          {first, std::min(first + summed_periods * period, values.count)}, period,
          [=](size_t index, size_t place, size_t room) HWY_ATTR {
            prefetch(result + index, 512);
            const Vector centred = hn::Sub(load_ahead(room, values.input + index),
                                           hn::LoadU(floats, values.mean + place));
            Vector value = hn::MulAdd(centred, hn::LoadU(floats, values.scale + place),
                                      hn::LoadU(floats, values.shift + place));
            if (values.addend != nullptr)
              value = hn::Add(value, load_ahead(room, values.addend + index));
            const Vector before = Formulas::gradient({kind, values.activation.parameter}, value,
                                                     load_ahead(room, grad + index));
            store_within(before, room, result + index);
            if (partial == nullptr) return;
            add_to(before, partial + place);
            add_to(hn::Mul(before, centred), partial + period + place);
          });
    });
    if (partial == nullptr) continue;
    for (size_t place = 0; place < 2 * period; ++place) sums.totals[place] += partial[place];
  }
}

/// Adds up the inputs and their squares. The float32 sums are of distances from a block's first
/// values, so a mean far from zero costs the variance no digits.
void add_moments(const AffineValues& values, PeriodSums sums) {
  const size_t period = values.period;
  float* const partial = sums.scratch;
  for (size_t first = 0; first < values.count; first += summed_periods * period) {
    const size_t count = std::min(summed_periods * period, values.count - first);
    const float* const input = values.input + first;
    const size_t places = std::min(period, count);
    const size_t whole = count / period;
    for_each_within(places, [&](size_t place, size_t room) HWY_ATTR {
      const Vector pivot = load_within(room, input + place);
      Vector sum = hn::Zero(floats);
      Vector squares = hn::Zero(floats);
      const auto add = [&](Vector distance) HWY_ATTR {
        sum = hn::Add(sum, distance);
        squares = hn::MulAdd(distance, distance, squares);
      };
      size_t index = place + period;
      for (; index + lanes <= count; index += period)
        add(hn::Sub(hn::LoadU(floats, input + index), pivot));
      if (index < count) {
        add(hn::IfThenElseZero(hn::FirstN(floats, count - index),
                               hn::Sub(load_within(count - index, input + index), pivot)));
      }
      hn::Store(sum, floats, partial + place);
      hn::Store(squares, floats, partial + period + place);
    });
    const auto add_places = [&](size_t begin, size_t end, size_t terms) {
      double* HWY_RESTRICT totals = sums.totals;
      double* HWY_RESTRICT squares = sums.totals + period;
      for (size_t place = begin; place < end; ++place) {
        const double total = static_cast<double>(terms) * input[place] + partial[place];
        totals[place] += total;
        squares[place] += partial[period + place] + input[place] * (total + partial[place]);
      }
    };
    add_places(0, count % period, whole + 1);
    add_places(count % period, places, whole);
  }
}

/// The input's gradient: (gradient - mean_term - (input - mean) * variance_term) * scale. The two
/// terms are what flows back through the batch's mean and variance.
void centre_grad(const AffineValues& arguments, const float* grad, const float* mean_term,
                 const float* variance_term, float* result) {
  const AffineValues values = arguments;
  for_each_in_periods(
      {0, values.count}, values.period, [=](size_t index, size_t place, size_t room) HWY_ATTR {
        const Vector centred =
            hn::Sub(load_ahead(room, values.input + index), hn::LoadU(floats, values.mean + place));
        const Vector rest = hn::NegMulAdd(
            centred, hn::LoadU(floats, variance_term + place),
            hn::Sub(load_ahead(room, grad + index), hn::LoadU(floats, mean_term + place)));
        store_within(hn::Mul(rest, hn::LoadU(floats, values.scale + place)), room, result + index);
      });
}

void scale_pixels(size_t pixels, size_t channels, const float* image, const float* factors,
                  float* result) {
  for (size_t first = 0; first < pixels * channels; first += channels) {
    for_each_within(channels, [=](size_t channel, size_t room) HWY_ATTR {
      store_within(
          hn::Mul(load_ahead(room, image + first + channel), load_within(room, factors + channel)),
          room, result + first + channel);
    });
  }
}

/// Adds up each channel of the image, or of its product with any `other`.
void add_pixels(size_t pixels, size_t channels, const float* image, const float* other,
                float* sums) {
  constexpr size_t block = 32;
  for (size_t first = 0; first < pixels; first += block) {
    const size_t end = std::min(first + block, pixels) * channels;
    for_each_within(channels, [=](size_t channel, size_t room) HWY_ATTR {
      Vector sum = hn::Zero(floats);
      for (size_t index = first * channels + channel; index < end; index += channels) {
        const Vector value = load_within(room, image + index);
        sum = other != nullptr ? hn::MulAdd(value, load_within(room, other + index), sum)
                               : hn::Add(value, sum);
      }
      add_within(sum, room, sums + channel);
    });
  }
}
