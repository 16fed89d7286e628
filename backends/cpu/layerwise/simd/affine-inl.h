// Kernels with a coefficient or a sum for each channel: BatchNorm's, and squeeze-and-excite's.

/// One vector of channels in each of some successive periods, so its coefficients are loaded once.
struct ChannelRun {
  /// Calls `visit(index, room)`.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    size_t index = first;
    for (; index + lanes <= end; index += period) visit(index, lanes);
    if (index < end) visit(index, end - index);
  }
  /// Also asks for the same value in the next block of periods: the processor's own prefetching
  /// stops at each page.
  HWY_INLINE Vector load(size_t room, const float* source) const {
    prefetch<Cache::l1>(source, block_floats);
    return load_within(room, source);
  }
  HWY_INLINE Vector coefficient(const float* values) const {
    return hn::LoadU(floats, values + place);
  }

  size_t place, first, end, period, block_floats;
};

template <class Visit>
HWY_INLINE void for_each_channel_run(Range range, size_t period, const Visit& visit) {
  const size_t block = 8 * period;
  for (size_t first = range.begin; first < range.end; first += block) {
    const size_t end = std::min(first + block, range.end);
    for (size_t place = 0; place < std::min(period, end - first); place += lanes)
      visit(ChannelRun{place, first + place, end, period, block});
  }
}

/// BatchNorm's coefficients, for one run.
struct Normaliser {
  HWY_INLINE Normaliser(const AffineValues& values, const ChannelRun& run)
      : mean(run.coefficient(values.mean)),
        scale(run.coefficient(values.scale)),
        shift(run.coefficient(values.shift)) {}

  Vector mean, scale, shift;
};

/// Sums run over so many periods in float32, and go on in double precision.
constexpr size_t summed_periods = 64;

HWY_INLINE void add_to(Vector value, float* sum) {
  hn::Store(hn::Add(value, hn::Load(floats, sum)), floats, sum);
}

void affine(const AffineValues& arguments, float* result) {
  with_activation(arguments.activation.kind, [&](auto kind) HWY_ATTR {
    const AffineValues values = arguments;  // A copy that stores cannot alias.
    for_each_channel_run({0, values.count}, values.period, [=](const ChannelRun run) HWY_ATTR {
      const Normaliser norm(values, run);
      run.for_each([&](size_t index, size_t room) HWY_ATTR {
        Vector value =
            hn::MulAdd(run.load(room, values.input + index) - norm.mean, norm.scale, norm.shift);
        if (values.addend != nullptr) value += run.load(room, values.addend + index);
        store_within(Formulas::value({kind, values.activation.parameter}, value), room,
                     result + index);
      });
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
      const Range range{first, std::min(first + summed_periods * period, values.count)};
      for_each_channel_run(range, period, [=](const ChannelRun run) HWY_ATTR {
        const Normaliser norm(values, run);
        Vector sum = hn::Zero(floats);
        Vector products = hn::Zero(floats);
        run.for_each([&](size_t index, size_t room) HWY_ATTR {
          prefetch(result + index, run.block_floats);
          const Vector centred = run.load(room, values.input + index) - norm.mean;
          Vector value = hn::MulAdd(centred, norm.scale, norm.shift);
          if (values.addend != nullptr) value += run.load(room, values.addend + index);
          const Vector before = Formulas::gradient({kind, values.activation.parameter}, value,
                                                   run.load(room, grad + index));
          store_within(before, room, result + index);
          sum += before;
          products = hn::MulAdd(before, centred, products);
        });
        if (partial == nullptr) return;
        add_to(sum, partial + run.place);
        add_to(products, partial + period + run.place);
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
  for_each_channel_run({0, values.count}, values.period, [=](const ChannelRun run) HWY_ATTR {
    const Normaliser norm(values, run);
    const Vector through_mean = run.coefficient(mean_term);
    const Vector through_variance = run.coefficient(variance_term);
    run.for_each([&](size_t index, size_t room) HWY_ATTR {
      const Vector centred = run.load(room, values.input + index) - norm.mean;
      const Vector rest =
          hn::NegMulAdd(centred, through_variance, run.load(room, grad + index) - through_mean);
      store_within(rest * norm.scale, room, result + index);
    });
  });
}

void scale_pixels(size_t pixels, size_t channels, const float* image, const float* factors,
                  float* result) {
  for (size_t first = 0; first < pixels * channels; first += channels) {
    for_each_within(channels, [=](size_t channel, size_t room) HWY_ATTR {
      prefetch(image + first + channel, 512);
      store_within(
          hn::Mul(load_within(room, image + first + channel), load_within(room, factors + channel)),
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
