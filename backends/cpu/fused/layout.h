#pragma once

// Where a fused layer's values lie: the tables that let one set of kernels serve any shape.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/stage.h"

namespace convoy::cpu {

/// Offsets in floats.
using Offsets = std::vector<std::int32_t>;

/// Packed kernels are cut into panels of this many vectors of filters. Six rows of a panel's sums
/// then fill three quarters of the registers, of which AVX-512 has 32.
constexpr std::size_t panel_vectors_for(std::size_t lanes) {
  return lanes == 16 ? 4 : 2;
}
/// The most vectors in a segment.
inline constexpr std::size_t most_accumulators = 12;
inline constexpr std::size_t winograd_points = 16;

/// A run of a patch that is contiguous in the image and fits the accumulators.
struct Segment {
  std::size_t image_offset = 0;  ///< From the patch's origin.
  std::size_t first_tap = 0;
  std::size_t taps = 0;
};

/// The 2x2 outputs that one Winograd transform gives.
struct WinogradTile {
  std::int32_t origin = 0;
  std::int32_t position = 0;  ///< Of its first output.
  bool has_right = true;      ///< False at the edge of an output of odd size.
  bool has_below = true;
};

/// A "position" is an output pixel, after any pooling; they are counted through a whole chunk.
/// A "tap" is one input value under the kernel, counted in the kernel's HWI order.
struct FusedLayout {
  FusedLayout(const LinearLayer& source, std::size_t lanes, std::size_t chunk_samples);

  LinearLayer layer;
  std::size_t channels;
  std::size_t filters;
  std::size_t padded_filters;  ///< A whole number of panels.
  bool pooled;
  bool winograd;

  // The image that the kernels read: the input itself, or a copy with a border of zeros.
  bool bordered = false;
  std::size_t image_row = 0;
  std::size_t image_size = 0;

  std::size_t output_columns = 0;
  std::size_t positions_per_sample = 0;
  Offsets origins;                        ///< Each position's first patch.
  std::array<std::int32_t, 4> corners{};  ///< From there, the four patches of a pooling window.
  Offsets taps;
  std::size_t tiles_per_sample = 0;
  std::vector<WinogradTile> tiles;
  Offsets filter_rows;  ///< 0, filters, 2 * filters, ...
  Offsets counting;     ///< 0, 1, 2, ...

  // The backward pass keeps the kernel, and its gradient, as [segment][filter][segment_width].
  std::vector<Segment> segments;
  std::size_t segment_width = 0;
  std::size_t group_positions = 0;  ///< How many are listed at once; their patches fit in L1.

  std::size_t packed_size() const {
    return padded_filters * (winograd ? winograd_points * channels : taps.size());
  }
  std::size_t transposed_size() const { return segments.size() * filters * segment_width; }
};

}  // namespace convoy::cpu
