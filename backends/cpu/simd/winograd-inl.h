// Winograd's F(2x2, 3x3): sixteen multiplies for four outputs, not thirty-six. Its transforms only
// add, subtract and halve, and no output draws on a pixel outside its own patch, so a blank patch
// gives an exact zero and the ReLU's mask is safe.

// So many tiles share each panel of the kernel once it has been fetched.
constexpr size_t block_tiles = 5 * tile_rows;

/// Into [panel][point][channel][panel_width].
void pack_winograd(const FusedLayout& layout, const float* kernel, Part part, float* packed) {
  const size_t channels = layout.channels;
  const size_t filters = layout.filters;
  for (size_t channel = part.begin(channels); channel < part.end(channels); ++channel) {
    for (size_t filter = 0; filter < filters; filter += lanes) {
      const auto tap = [&](size_t y, size_t x) HWY_ATTR {
        return hn::LoadU(floats, kernel + ((3 * y + x) * channels + channel) * filters + filter);
      };
      float* result = packed +
                      (filter / panel_width * winograd_points * channels + channel) * panel_width +
                      filter % panel_width;
      transform_square<3, 4, SmallTiles::kernel_to_points>(
          tap, [&](size_t y, const auto& values) HWY_ATTR {
            for (size_t x = 0; x < 4; ++x)
              hn::Store(values[x], floats, result + (4 * y + x) * channels * panel_width);
          });
    }
  }
}

/// One tile's 4x4 pixels, into a row of channels for each point. Returns a bit for each point that
/// may not be zero. All points but one are differences of pixels, so over a flat background they
/// are zero in every channel, whatever its colour.
HWY_INLINE unsigned transform_tile(const float* patch, size_t channels, size_t image_row,
                                   size_t point_stride, float* points) {
  Vector bits[winograd_points];
  for (Vector& point : bits) point = hn::Zero(floats);
  for (size_t channel = 0; channel < channels; channel += lanes) {
    float* place = points + channel;
    transform_square<4, 4, SmallTiles::input_to_points>(
        [&](size_t y, size_t x)
            HWY_ATTR { return hn::LoadU(floats, patch + y * image_row + x * channels + channel); },
        [&](size_t y, const auto& values) HWY_ATTR {
          HWY_UNROLL(4)
          for (size_t x = 0; x < 4; ++x) {
            hn::Store(values[x], floats, place);
            place = as_one_register(place + point_stride);
            bits[4 * y + x] = hn::Or(bits[4 * y + x], values[x]);
          }
        });
  }
  unsigned live = 0;
  HWY_UNROLL(16)
  for (size_t point = 0; point < winograd_points; ++point)
    live |= unsigned{!hn::AllTrue(floats, hn::Eq(bits[point], hn::Zero(floats)))} << point;
  return live;
}

/// The transformed inputs of a block of tiles, as [point][tile][channel], and their products with
/// one panel, as [tile][point][panel_width].
struct TileBlock {
  // The extra cache lines keep rows that are used together out of the same cache set.
  static constexpr size_t product_stride = winograd_points * panel_width + widest_vector;

  TileBlock(size_t channel_count, Buffer<float>& room)
      : channels(channel_count),
        width(round_up(channels, lanes)),
        point_stride(block_tiles * width + widest_vector),
        inputs(room.reserve(winograd_points * point_stride + block_tiles * product_stride)),
        products(inputs + winograd_points * point_stride) {}

  const size_t channels, width, point_stride;
  float* const inputs;
  float* const products;
  // For each tile, a bit for each point whose product is needed and is not plainly zero.
  std::uint16_t live_points[block_tiles];
};

template <size_t Rows, size_t Vectors>
HWY_INLINE void multiply_rows(const TileBlock& block, size_t point, const std::uint8_t* tiles,
                              const float* kernel) {
  const float* rows[Rows];
  for (size_t r = 0; r < Rows; ++r)
    rows[r] = block.inputs + point * block.point_stride + tiles[r] * block.width;
  const Tile<Rows, Vectors> tile(
      rows, [](size_t channel) { return static_cast<std::ptrdiff_t>(channel); }, block.channels,
      kernel, panel_width);
  float* const products = block.products + point * panel_width;
  for (size_t r = 0; r < Rows; ++r) {
    float* result = products + tiles[r] * TileBlock::product_stride;
    for (size_t v = 0; v < Vectors; ++v) hn::Store(tile.sums[r][v], floats, result + v * lanes);
  }
}

template <size_t Vectors>
HWY_NOINLINE void multiply_points(const TileBlock& block, size_t tile_count, const float* panel) {
  for (size_t point = 0; point < winograd_points; ++point, panel += block.channels * panel_width) {
    std::uint8_t live[block_tiles];
    size_t left = 0;
    for (size_t tile = 0; tile < tile_count; ++tile) {
      live[left] = static_cast<std::uint8_t>(tile);
      left += block.live_points[tile] >> point & 1U;
    }
    for (const std::uint8_t* tiles = live; left > 0;) {
      // Under four rows cannot hide the multiplies' latency, so the last two groups are evened out.
      const size_t count = left > tile_rows && left < tile_rows + 4 ? 4 : std::min(left, tile_rows);
      with_constant<tile_rows>(count, [&](auto rows) HWY_ATTR {
        multiply_rows<rows, Vectors>(block, point, tiles, panel);
      });
      tiles += count;
      left -= count;
    }
  }
}

template <size_t Vectors>
HWY_NOINLINE void store_tiles(const FusedForward& pass, std::span<const WinogradTile> tiles,
                              size_t first_filter, const TileBlock& block) {
  HWY_ALIGN static constexpr float zeros[panel_width] = {};
  const float* products = block.products;
  const std::uint16_t* live = block.live_points;
  const PanelOutput output(pass, first_filter);
  const bool pooled = pass.layout.pooled;
  const size_t columns = pass.layout.output_columns;
  for (const WinogradTile tile : tiles) {
    const float* points[winograd_points];
    for (size_t point = 0; point < winograd_points; ++point)
      points[point] = *live >> point & 1U ? products + point * panel_width : zeros;
    for (size_t filter = 0; filter < Vectors * lanes; filter += lanes) {
      Vector outputs[2][2];
      transform_square<4, 2, SmallTiles::points_to_output>(
          [&](size_t y, size_t x) HWY_ATTR { return hn::Load(floats, points[4 * y + x] + filter); },
          [&](size_t y, const auto& values) HWY_ATTR {
            outputs[y][0] = values[0];
            outputs[y][1] = values[1];
          });
      const auto& [top, bottom] = outputs;
      if (pooled) {
        // One tile is one pooling window.
        output.store_largest(top[0], top[1], bottom[0], bottom[1], tile.position, filter);
        continue;
      }
      output.store(top[0], tile.position, filter);
      if (tile.has_right) output.store(top[1], tile.position + 1, filter);
      if (!tile.has_below) continue;
      output.store(bottom[0], tile.position + columns, filter);
      if (tile.has_right) output.store(bottom[1], tile.position + columns + 1, filter);
    }
    products += TileBlock::product_stride;
    ++live;
  }
}

void winograd_forward(const FusedForward& pass) {
  const FusedLayout& layout = pass.layout;
  const auto all_tiles = std::span(layout.tiles).first(pass.samples * layout.tiles_per_sample);
  if (layout.pooled) pass.marks.winners.reserve(all_tiles.size() * layout.padded_filters);
  TileBlock block(layout.channels, pass.scratch.floats);

  for (Part part{0, divide_up(all_tiles.size(), block_tiles)}; part.index < part.count;
       ++part.index) {
    const std::span<const WinogradTile> tiles = part.of(all_tiles);
    for (size_t index = 0; index < tiles.size(); ++index) {
      const WinogradTile tile = tiles[index];
      // The last column and row of points serve only the second outputs.
      const unsigned unneeded =
          layout.pooled ? 0 : (tile.has_right ? 0 : 0x8888U) | (tile.has_below ? 0 : 0xF000U);
      block.live_points[index] = static_cast<std::uint16_t>(
          ~unneeded & transform_tile(pass.image + tile.origin, block.channels, layout.image_row,
                                     block.point_stride, block.inputs + index * block.width));
    }
    for_each_panel(layout.filters, [&](auto vectors, size_t filter) HWY_ATTR {
      multiply_points<vectors>(block, tiles.size(),
                               pass.packed_kernel + filter * winograd_points * block.channels);
      store_tiles<vectors>(pass, tiles, filter, block);
    });
  }
}
