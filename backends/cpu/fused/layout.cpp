#include "backends/cpu/fused/layout.h"

#include <algorithm>

#include "backends/cpu/stage_choice.h"

namespace convoy::cpu {
namespace {

// The image's share of a 32 KiB L1 cache, beside the lists and the sums.
constexpr std::size_t cached_floats = 3328;

std::int32_t to_offset(std::size_t floats) {
  return static_cast<std::int32_t>(floats);
}

Offsets multiples(std::size_t count, std::size_t step) {
  Offsets offsets(count);
  for (std::size_t index = 0; index < count; ++index) offsets[index] = to_offset(index * step);
  return offsets;
}

// Outputs are computed in pairs for pooling, which drops an odd last one, and for Winograd, which
// adds one.
std::size_t computed_outputs(const engine::WindowAxis& axis, bool pooled, bool winograd) {
  if (pooled) return axis.output - axis.output % 2;
  return winograd ? round_up(axis.output, 2) : axis.output;
}

void cut_into_segments(FusedLayout& layout, std::size_t lanes) {
  const engine::Window& window = layout.layer.window;
  const std::size_t run = window.columns.window * layout.channels;
  const std::size_t vectors = divide_up(run, lanes);
  layout.segment_width = divide_up(vectors, divide_up(vectors, most_accumulators)) * lanes;
  for (std::size_t y = 0; y < static_cast<std::size_t>(window.rows.window); ++y) {
    for (std::size_t tap = 0; tap < run; ++tap) {
      layout.taps.push_back(to_offset(y * layout.image_row + tap));
    }
    for (std::size_t first = 0; first < run; first += layout.segment_width) {
      layout.segments.push_back({y * layout.image_row + first, y * run + first,
                                 std::min(layout.segment_width, run - first)});
    }
  }
  const std::size_t new_floats =
      std::min(layout.channels * window.columns.stride, layout.segment_width);
  layout.group_positions =
      std::clamp<std::size_t>(cached_floats / new_floats / (layout.pooled ? 4 : 1), 1, 128);
}

}  // namespace

FusedLayout::FusedLayout(const LinearLayer& source, std::size_t lanes, std::size_t chunk_samples)
    : layer(source),
      channels(source.window.input_channels),
      filters(source.window.output_channels),
      padded_filters(round_up(filters, panel_vectors_for(lanes) * lanes)),
      pooled(source.pool.has_value()),
      winograd(suits_winograd(source)) {
  const engine::WindowAxis& rows = layer.window.rows;
  const engine::WindowAxis& columns = layer.window.columns;
  const auto extent = [&](const engine::WindowAxis& axis) {
    const std::size_t read =
        (computed_outputs(axis, pooled, winograd) - 1) * axis.stride + axis.window;
    return std::max<std::size_t>(read, axis.pad_before + axis.input);
  };
  image_row = extent(columns) * channels;
  image_size = extent(rows) * image_row;
  bordered = image_size != layer.window.input_size();

  const std::size_t down = rows.stride * image_row;
  const std::size_t across = columns.stride * channels;
  const std::size_t step = pooled ? 2 : 1;
  const std::size_t output_rows = rows.output / step;
  output_columns = columns.output / step;
  positions_per_sample = output_rows * output_columns;
  if (pooled) corners = {0, to_offset(across), to_offset(down), to_offset(down + across)};
  for (std::size_t sample = 0; sample < chunk_samples; ++sample) {
    for (std::size_t y = 0; y < output_rows; ++y) {
      for (std::size_t x = 0; x < output_columns; ++x) {
        const std::int32_t origin = to_offset(sample * image_size + step * (y * down + x * across));
        if (winograd && (pooled || (y % 2 == 0 && x % 2 == 0))) {
          tiles.push_back(
              {origin, to_offset(origins.size()), x + 1 < output_columns, y + 1 < output_rows});
        }
        origins.push_back(origin);
      }
    }
  }
  tiles_per_sample = tiles.size() / chunk_samples;

  cut_into_segments(*this, lanes);
  filter_rows = multiples(std::max(origins.size(), taps.size()), filters);
  counting = multiples(filters, 1);
}

}  // namespace convoy::cpu
