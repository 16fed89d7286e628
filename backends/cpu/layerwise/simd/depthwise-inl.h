// Depthwise convolution. Each lane is a channel, and the kernel's taps are padded to whole vectors.
// A strip of outputs goes down the image, so that each row of pixels is used again from L1.

/// `Outputs` side by side, each `Stride` pixels on from the last, that share their loads for `Taps`
/// of the kernel's columns. A stride of 0 stands for any, with one tap at a time.
template <size_t Outputs, size_t Taps, size_t Stride>
struct Strip {
  static constexpr size_t outputs = Outputs, taps = Taps;

  /// Calls `visit(pixel, for_each_use)` for each pixel under the strip, and `for_each_use` passes
  /// on each output and tap that meet there.
  template <class Visit>
  static HWY_INLINE void for_each_pixel(size_t stride, const Visit& visit) {
    constexpr size_t step = Stride == 0 ? 1 : Stride;
    HWY_UNROLL(24)
    for (size_t pixel = 0; pixel < (Outputs - 1) * step + Taps; ++pixel) {
      visit(Stride == 0 ? pixel * stride : pixel, [=](const auto& use) HWY_ATTR {
        HWY_UNROLL(5)
        for (size_t tap = 0; tap < Taps; ++tap) {
          if (tap <= pixel && (pixel - tap) % step == 0 && (pixel - tap) / step < Outputs)
            use((pixel - tap) / step, tap);
        }
      });
    }
  }
};

template <class Visit>
HWY_INLINE void with_strip(const engine::WindowAxis& axis, const Visit& visit) {
  const auto with_outputs = [&](auto outputs) HWY_ATTR {
    if (axis.window == 3 && axis.stride == 1) return visit(Strip<outputs, 3, 1>());
    if (axis.window == 3 && axis.stride == 2) return visit(Strip<outputs, 3, 2>());
    if (axis.window == 5 && axis.stride == 1) return visit(Strip<outputs, 5, 1>());
    if (axis.window == 5 && axis.stride == 2) return visit(Strip<outputs, 5, 2>());
    visit(Strip<most_outputs_at_once, 1, 0>());
  };
  constexpr size_t most = most_outputs_at_once;
  const size_t columns = axis.output;
  if (round_up(columns, most - 1) < round_up(columns, most))
    return with_outputs(std::integral_constant<size_t, most - 1>());
  with_outputs(std::integral_constant<size_t, most>());
}

/// The sizes of a call, where stores cannot alias them.
struct StripWalk {
  explicit StripWalk(const Patches& patches)
      : rows(patches.rows),
        columns(patches.window.columns.output),
        channels(patches.window.output_channels),
        tap_stride(round_up(channels, lanes)),
        height(patches.window.rows.window),
        width(patches.window.columns.window),
        down(patches.window.rows.stride),
        across(patches.window.columns.stride),
        table_width(patches.table_width),
        upcoming(patches.upcoming) {}

  /// Each of so many calls of the result fetches a part of what is upcoming.
  auto fetcher(size_t calls) const {
    const size_t most = round_up(upcoming.size() / calls, widest_vector);
    return [&queue = upcoming, most]() HWY_ATTR {
      const Ahead ahead = queue.take(most);
      for (size_t index = 0; index < ahead.count; index += widest_vector)
        prefetch(ahead.values, index);
    };
  }

  /// Calls `visit(column, channel, output, corner)` for each place of a strip. The last two are
  /// offsets in the outputs and in the table of pixels.
  template <class Visit>
  HWY_INLINE void for_each_place(size_t outputs, const Visit& visit) const {
    const auto fetch = fetcher(divide_up(columns, outputs) * divide_up(channels, lanes) * rows);
    for (size_t column = 0; column < columns; column += outputs) {
      for (size_t channel = 0; channel < channels; channel += lanes) {
        for (size_t row = 0; row < rows; ++row) {
          fetch();
          visit(column, channel, (row * columns + column) * channels + channel,
                row * down * table_width + column * across);
        }
      }
    }
  }

  /// Calls `visit(pixel, tap)` with the offsets of each run of `taps` in the table and the kernel.
  template <class Visit>
  HWY_INLINE void for_each_run(size_t taps, const Visit& visit) const {
    for (size_t y = 0; y < height; ++y) {
      for (size_t x = 0; x < (taps == 1 ? width : 1); ++x)
        visit(y * table_width + x, (y * width + x) * tap_stride);
    }
  }

  size_t rows, columns, channels, tap_stride, height, width, down, across, table_width;
  Upcoming& upcoming;
};

template <class Shape>
HWY_NOINLINE void depthwise_strips(const StripWalk walk, const float* const* pixels,
                                   const float* kernel, const float* bias, bool relu,
                                   float* result) {
  walk.for_each_place(
      Shape::outputs, [&](size_t column, size_t channel, size_t output, size_t corner) HWY_ATTR {
        Vector sums[Shape::outputs];
        for (Vector& sum : sums) sum = hn::LoadU(floats, bias + channel);
        walk.for_each_run(Shape::taps, [&](size_t first, size_t first_tap) HWY_ATTR {
          Vector weights[Shape::taps];
          for (size_t tap = 0; tap < Shape::taps; ++tap)
            weights[tap] = hn::Load(floats, kernel + first_tap + tap * walk.tap_stride + channel);
          const float* const* row = as_one_register(pixels + corner + first);
          Shape::for_each_pixel(walk.across, [&](size_t pixel, const auto& for_each_use) HWY_ATTR {
            const Vector value = in_register(hn::LoadU(floats, row[pixel] + channel));
            for_each_use([&](size_t x, size_t tap)
                             HWY_ATTR { sums[x] = hn::MulAdd(value, weights[tap], sums[x]); });
          });
        });
        float* place = result + output;
        HWY_UNROLL(8)
        for (size_t x = 0; x < Shape::outputs; ++x, place += walk.channels) {
          if (column + x >= walk.columns) break;
          store_within(relu ? rectify(floats, sums[x]) : sums[x], walk.channels - channel, place);
        }
      });
}

void depthwise(const Patches& patches, const float* kernel, const float* bias, bool relu,
               float* result) {
  with_strip(patches.window.columns, [&](auto shape) HWY_ATTR {
    depthwise_strips<decltype(shape)>(StripWalk(patches), patches.pixels, kernel, bias, relu,
                                      result);
  });
}

template <class Shape>
HWY_NOINLINE void depthwise_strips_backward(const StripWalk walk, const float* const* pixels,
                                            const float* kernel, const float* grad,
                                            float* kernel_gradient, float* const* pixel_gradients) {
  walk.for_each_place(Shape::outputs, [&](size_t column, size_t channel, size_t output,
                                          size_t corner) HWY_ATTR {
    const size_t room = walk.channels - channel;
    Vector grads[Shape::outputs];
    HWY_UNROLL(8)
    for (size_t x = 0; x < Shape::outputs; ++x) {
      grads[x] = column + x < walk.columns ? load_within(room, grad + output + x * walk.channels)
                                           : hn::Zero(floats);
    }
    if (kernel_gradient != nullptr) {
      walk.for_each_run(Shape::taps, [&](size_t first, size_t first_tap) HWY_ATTR {
        Vector sums[Shape::taps];
        for (Vector& sum : sums) sum = hn::Zero(floats);
        const float* const* row = as_one_register(pixels + corner + first);
        Shape::for_each_pixel(walk.across, [&](size_t pixel, const auto& for_each_use) HWY_ATTR {
          const Vector value = in_register(hn::LoadU(floats, row[pixel] + channel));
          for_each_use([&](size_t x, size_t tap)
                           HWY_ATTR { sums[tap] = hn::MulAdd(value, grads[x], sums[tap]); });
        });
        for (size_t tap = 0; tap < Shape::taps; ++tap)
          add_within(sums[tap], lanes,
                     kernel_gradient + first_tap + tap * walk.tap_stride + channel);
      });
    }
    if (pixel_gradients == nullptr) return;
    const auto scatter = [&](size_t space) HWY_ATTR {
      walk.for_each_run(Shape::taps, [&](size_t first, size_t first_tap) HWY_ATTR {
        Vector weights[Shape::taps];
        for (size_t tap = 0; tap < Shape::taps; ++tap)
          weights[tap] = hn::Load(floats, kernel + first_tap + tap * walk.tap_stride + channel);
        float* const* row = as_one_register(pixel_gradients + corner + first);
        Shape::for_each_pixel(walk.across, [&](size_t pixel, const auto& for_each_use) HWY_ATTR {
          if (row[pixel] == nullptr) return;
          float* const place = row[pixel] + channel;
          Vector sum = load_within(space, place);
          for_each_use([&](size_t x, size_t tap)
                           HWY_ATTR { sum = hn::MulAdd(grads[x], weights[tap], sum); });
          store_within(sum, space, place);
        });
      });
    };
    room >= lanes ? scatter(lanes) : scatter(room);
  });
}

/// Adds to each gradient that is not null. In the table of gradients, the padding is null.
void depthwise_backward(const Patches& patches, const float* kernel, const float* grad,
                        float* kernel_gradient, float* const* pixel_gradients) {
  with_strip(patches.window.columns, [&](auto shape) HWY_ATTR {
    depthwise_strips_backward<decltype(shape)>(StripWalk(patches), patches.pixels, kernel, grad,
                                               kernel_gradient, pixel_gradients);
  });
}
