// Summing the workers' gradients, and updating the weights.

template <class Tag>
HWY_INLINE hn::Vec<Tag> sum_at(Tag tag, GradientParts parts, size_t index) {
  auto total = hn::LoadU(tag, parts[0] + index);
  for (const float* part : parts.subspan(1)) total = hn::Add(total, hn::LoadU(tag, part + index));
  return total;
}

void sum(GradientParts parts, size_t begin, size_t end, float* result) {
  for_each_vector(begin, end, [=](auto tag, size_t index) HWY_ATTR {
    hn::StoreU(sum_at(tag, parts, index), tag, result + index);
  });
}

// In double precision, since the gradients that need clipping most have squares too large for less.
double sum_of_squares(size_t count, const float* values) {
  double totals[widest_vector] = {};
  for (size_t first = 0; first < count; first += widest_vector) {
    const size_t width = std::min(widest_vector, count - first);
    for (size_t i = 0; i < width; ++i) totals[i] += double{values[first + i]} * values[first + i];
  }
  double total = 0;
  for (const double part : totals) total += part;
  return total;
}

/// `move(tag, index, gradient, weight)` gives each new weight.
template <class Move>
HWY_INLINE void update_weights(GradientParts parts, size_t begin, size_t end, const Update& update,
                               const Move& move) {
  const bool limited = update.settings.clip == engine::OptimizerSettings::Clip::value;
  const auto limit = static_cast<float>(update.settings.clip_limit);
  for_each_vector(begin, end, [=](auto tag, size_t index) HWY_ATTR {
    auto gradient = hn::Mul(sum_at(tag, parts, index), hn::Set(tag, update.scale));
    if (limited) {
      // Unlike a minimum and a maximum, this keeps a NaN.
      const auto most = hn::Set(tag, limit);
      gradient =
          hn::IfThenElse(hn::Gt(hn::Abs(gradient), most), hn::CopySign(most, gradient), gradient);
    }
    auto weight = hn::LoadU(tag, update.parameters + index);
    weight = hn::NegMulAdd(weight, hn::Set(tag, update.decay), weight);
    hn::StoreU(move(tag, index, gradient, weight), tag, update.parameters + index);
  });
}

void sum_and_update(GradientParts parts, size_t begin, size_t end, const Update& update) {
  const engine::OptimizerSettings& settings = update.settings;
  float* const first = update.first;
  float* const second = update.second;
  const float step_size = update.step_size;

  if (settings.kind == engine::OptimizerSettings::Kind::adam) {
    const auto mean_rate = static_cast<float>(1 - settings.beta_1);
    const auto square_rate = static_cast<float>(1 - settings.beta_2);
    const auto epsilon = static_cast<float>(settings.epsilon);
    const auto adam = [=](auto tag, size_t index, auto gradient, auto weight) HWY_ATTR {
      auto mean = hn::LoadU(tag, first + index);
      auto square = hn::LoadU(tag, second + index);
      mean = hn::MulAdd(hn::Sub(gradient, mean), hn::Set(tag, mean_rate), mean);
      square =
          hn::MulAdd(hn::MulSub(gradient, gradient, square), hn::Set(tag, square_rate), square);
      hn::StoreU(mean, tag, first + index);
      hn::StoreU(square, tag, second + index);
      const auto direction = hn::Div(mean, hn::Add(hn::Sqrt(square), hn::Set(tag, epsilon)));
      return hn::NegMulAdd(direction, hn::Set(tag, step_size), weight);
    };
    return update_weights(parts, begin, end, update, adam);
  }

  const auto momentum = static_cast<float>(settings.momentum);
  if (settings.kind == engine::OptimizerSettings::Kind::rmsprop) {
    const auto square_rate = static_cast<float>(1 - settings.beta_2);
    const auto epsilon = static_cast<float>(settings.epsilon);
    // The first buffer has the mean squares, and the second any velocities.
    const auto rmsprop = [=](auto tag, size_t index, auto gradient, auto weight) HWY_ATTR {
      auto square = hn::LoadU(tag, first + index);
      square =
          hn::MulAdd(hn::MulSub(gradient, gradient, square), hn::Set(tag, square_rate), square);
      hn::StoreU(square, tag, first + index);
      const auto push = hn::Div(hn::Mul(gradient, hn::Set(tag, step_size)),
                                hn::Sqrt(hn::Add(square, hn::Set(tag, epsilon))));
      if (second == nullptr) return hn::Sub(weight, push);
      const auto velocity =
          hn::MulSub(hn::LoadU(tag, second + index), hn::Set(tag, momentum), push);
      hn::StoreU(velocity, tag, second + index);
      return hn::Add(weight, velocity);
    };
    return update_weights(parts, begin, end, update, rmsprop);
  }

  const bool nesterov = settings.nesterov;
  const auto sgd = [=](auto tag, size_t index, auto gradient, auto weight) HWY_ATTR {
    const auto push = hn::Mul(gradient, hn::Set(tag, step_size));
    if (first == nullptr) return hn::Sub(weight, push);
    const auto velocity = hn::MulSub(hn::LoadU(tag, first + index), hn::Set(tag, momentum), push);
    hn::StoreU(velocity, tag, first + index);
    return hn::Add(weight,
                   nesterov ? hn::MulSub(velocity, hn::Set(tag, momentum), push) : velocity);
  };
  update_weights(parts, begin, end, update, sgd);
}
