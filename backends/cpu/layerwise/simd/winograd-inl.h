// Winograd's transforms of whole tiles. Each lane is a channel.

/// Stores a row of a transformed square. Rows come in order, so `place` just moves on.
template <size_t Count>
HWY_INLINE void store_points(const Vector (&values)[Count], size_t stride, float*& place) {
  HWY_UNROLL(6)
  for (size_t x = 0; x < Count; ++x) {
    hn::Store(values[x], floats, place);
    place = as_one_register(place + stride);
  }
}

/// Reads a transformed square in the order that `transform_square` asks for it: down each column.
template <size_t Side>
struct PointReader {
  HWY_INLINE Vector operator()(size_t y, size_t x) const {
    place = as_one_register(y == 0 ? first + x * stride : place + Side * stride);
    return hn::Load(floats, place);
  }

  const float* first;
  size_t stride;
  mutable const float* place = nullptr;
};

template <class Tiles, size_t From, void (*Transform)(const Vector*, Vector*)>
void to_points(const float* const* pixels, size_t table_width, size_t tiles, Range channels,
               Points result) {
  for (size_t tile = 0; tile < tiles; ++tile, pixels += Tiles::outputs) {
    for (size_t channel = channels.begin; channel < channels.end; channel += lanes) {
      float* place = result.values + tile * result.row_stride + channel - channels.begin;
      const float* const* table = as_one_register(pixels);
      transform_square<From, Tiles::points, Transform>(
          [&](size_t y, size_t x)
              HWY_ATTR { return hn::LoadU(floats, table[y * table_width + x] + channel); },
          [&](size_t, const auto& values)
              HWY_ATTR { store_points(values, result.point_stride, place); });
    }
  }
}

template <class Tiles>
void points_to_output(Points source, size_t filters, const TileOutput& arguments) {
  const TileOutput output = arguments;  // A copy that stores cannot alias.
  for (size_t left = 0; left < output.columns; left += Tiles::outputs) {
    for (size_t filter = 0; filter < filters; filter += lanes) {
      const size_t room = filters - filter;
      const Vector bias =
          output.bias != nullptr ? hn::LoadU(floats, output.bias + filter) : hn::Zero(floats);
      transform_square<Tiles::points, Tiles::outputs, Tiles::points_to_output>(
          PointReader<Tiles::points>{source.values + filter, source.point_stride},
          [&](size_t y, const auto& values) HWY_ATTR {
            if (y >= output.rows) return;
            size_t index = (y * output.columns + left) * output.pixel_stride + filter;
            HWY_UNROLL(4)
            for (size_t x = 0; x < Tiles::outputs; ++x, index += output.pixel_stride) {
              if (left + x >= output.columns) break;
              Vector value = hn::Add(values[x], bias);
              if (output.addend != nullptr)
                value = hn::Add(value, load_within(room, output.addend + index));
              store_within(output.relu ? rectify(floats, value) : value, room,
                           output.values + index);
            }
          });
    }
    source.values += source.row_stride;
  }
}

template <class Tiles>
void kernel_to_points(Taps<const float> source, size_t rows, size_t filters, Points result) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t filter = 0; filter < filters; filter += lanes) {
      float* place = result.values + row * result.row_stride + filter;
      transform_square<3, Tiles::points, Tiles::kernel_to_points>(
          PointReader<3>{source.values + row * source.row_stride + filter, source.tap_stride},
          [&](size_t, const auto& values)
              HWY_ATTR { store_points(values, result.point_stride, place); });
    }
  }
}

template <class Tiles>
void add_points_to_kernel(Points source, size_t rows, size_t filters, Taps<float> sums) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t filter = 0; filter < filters; filter += lanes) {
      float* place = sums.values + row * sums.row_stride + filter;
      transform_square<Tiles::points, 3, Tiles::points_to_kernel>(
          PointReader<Tiles::points>{source.values + row * source.row_stride + filter,
                                     source.point_stride},
          [&](size_t y, const auto& values) HWY_ATTR {
            HWY_UNROLL(3)
            for (size_t x = 0; x < 3; ++x) {
              float* tap = place + (3 * y + x) * sums.tap_stride;
              prefetch(tap, 2 * sums.row_stride);
              add_within(values[x], filters - filter, tap);
            }
          });
    }
  }
}

template <class Tiles>
WinogradKernels winograd_kernels() {
  return {Tiles::outputs,
          Tiles::points * Tiles::points,
          to_points<Tiles, Tiles::points, Tiles::input_to_points>,
          to_points<Tiles, Tiles::outputs, Tiles::output_to_points>,
          points_to_output<Tiles>,
          kernel_to_points<Tiles>,
          add_points_to_kernel<Tiles>};
}
