// What lies under a window: copied into a GEMM's rows (im2col), and max pooling.

/// Calls `visit(patch, pixel, count)` for each run of the windows of one output row that lies
/// inside the image: its offset in the patches, its offset from the first row that these windows
/// touch, and its length.
template <class Visit>
HWY_INLINE void for_each_patch_run(const engine::Window window, int row, size_t stride,
                                   const Visit& visit) {
  const engine::WindowAxis across = window.columns;
  const size_t channels = window.input_channels;
  const size_t run = across.window * channels;
  const int top = window.rows.origin(row);
  const int first_y = std::max(-top, 0);
  const int inner_end =
      (across.input + across.pad_before + across.stride - across.window) / across.stride;
  for (int y = first_y; y < std::min(window.rows.window, window.rows.input - top); ++y) {
    const size_t pixels = (y - first_y) * (across.input * channels);
    for (int column = 0; column < across.output;) {
      const int left = across.origin(column);
      size_t patch = column * stride + y * run;
      if (left < 0 || column >= inner_end) {
        const int skipped = std::max(-left, 0);
        visit(patch + skipped * channels, pixels + (left + skipped) * channels,
              (std::min(across.window, across.input - left) - skipped) * channels);
        ++column;
        continue;
      }
      for (size_t pixel = pixels + left * channels; column < std::min(inner_end, across.output);
           ++column, patch += stride, pixel += across.stride * channels) {
        visit(patch, pixel, run);
      }
    }
  }
}

void gather_patches(const engine::Window& window, int row, const float* image, size_t stride,
                    float* patches) {
  const auto is_inside = [](const engine::WindowAxis& axis, int output) {
    return axis.origin(output) >= 0 && axis.origin(output) + axis.window <= axis.input;
  };
  const auto clear = [=](int column) { std::fill_n(patches + column * stride, stride, 0.0F); };
  int column = 0;
  const bool row_is_inside = is_inside(window.rows, row);
  while (column < window.columns.output && !(row_is_inside && is_inside(window.columns, column)))
    clear(column++);
  for (int last = window.columns.output - 1; last > column && !is_inside(window.columns, last);
       --last)
    clear(last);
  for_each_patch_run(window, row, stride, [=](size_t patch, size_t pixel, size_t count) HWY_ATTR {
    for_each_within(count, [=](size_t index, size_t room) HWY_ATTR {
      store_within(hn::LoadU(floats, image + pixel + index), room, patches + patch + index);
    });
  });
}

void add_patches(const engine::Window& window, int row, const float* patches, size_t stride,
                 float* image) {
  for_each_patch_run(window, row, stride, [=](size_t patch, size_t pixel, size_t count) HWY_ATTR {
    for_each_within(count, [=](size_t index, size_t room) HWY_ATTR {
      add_within(hn::LoadU(floats, patches + patch + index), room, image + pixel + index);
    });
  });
}

/// Calls `visit(output, channel, room, for_each_pixel)` for each vector of outputs, and
/// `for_each_pixel` passes on the place in the table of each pixel under its window.
template <class Visit>
HWY_INLINE void for_each_pooled(const Patches& patches, const Visit& visit) {
  const StripWalk walk(patches);
  const auto fetch = walk.fetcher(walk.rows * walk.columns);
  for (size_t row = 0, output = 0; row < walk.rows; ++row) {
    for (size_t column = 0; column < walk.columns; ++column, output += walk.channels) {
      fetch();
      const size_t corner = row * walk.down * walk.table_width + column * walk.across;
      for (size_t channel = 0; channel < walk.channels; channel += lanes) {
        visit(output + channel, channel, walk.channels - channel,
              [&](const auto& visit_pixel) HWY_ATTR {
                for (size_t y = 0, first = corner; y < walk.height;
                     ++y, first += walk.table_width) {
                  for (size_t x = 0; x < walk.width; ++x) visit_pixel(first + x);
                }
              });
      }
    }
  }
}

/// The padding in the table must be minus infinity. A NaN wins, so that it reaches the loss.
void max_pool(const Patches& patches, float* result) {
  const float* const* pixels = patches.pixels;
  for_each_pooled(patches, [=](size_t output, size_t channel, size_t room,
                               const auto& for_each_pixel) HWY_ATTR {
    Vector best = hn::Set(floats, -std::numeric_limits<float>::infinity());
    Vector nans = hn::Zero(floats);
    for_each_pixel([&](size_t pixel) HWY_ATTR {
      const Vector value = hn::LoadU(floats, pixels[pixel] + channel);
      best = hn::Max(best, value);
      nans = hn::IfThenElse(hn::Eq(value, value), nans, value);
    });
    store_within(hn::Add(best, nans), room, result + output);
  });
}

/// Finds each winner again, which costs less than keeping it. A tie goes to the first.
void max_pool_backward(const Patches& patches, const float* grad, float* const* pixel_gradients) {
  const float* const* pixels = patches.pixels;
  for_each_pooled(patches, [=](size_t output, size_t channel, size_t room,
                               const auto& for_each_pixel) HWY_ATTR {
    Vector best = hn::Set(floats, -std::numeric_limits<float>::infinity());
    for_each_pixel([&](size_t pixel) HWY_ATTR {
      best = hn::Max(best, hn::LoadU(floats, pixels[pixel] + channel));
    });
    Vector unclaimed = load_within(room, grad + output);
    for_each_pixel([&](size_t pixel) HWY_ATTR {
      if (pixel_gradients[pixel] == nullptr) return;
      const auto wins = hn::Eq(hn::LoadU(floats, pixels[pixel] + channel), best);
      add_within(hn::IfThenElseZero(wins, unclaimed), room, pixel_gradients[pixel] + channel);
      unclaimed = hn::IfThenZeroElse(wins, unclaimed);
    });
  });
}
