#pragma once

// The vector kernels of the layer-wise schedule. Each is explained where it is defined.

#include <cstddef>

#include "backends/cpu/layerwise/gemm.h"
#include "engine/activations.h"
#include "engine/window.h"

namespace convoy::cpu::layerwise {

using engine::ActivationFunction;

/// `activation((input - mean) * scale + shift + addend)`. The coefficients repeat every `period`
/// values, which is a whole number of pixels and of vectors.
struct AffineValues {
  std::size_t count, period;
  const float *input, *addend;  ///< The addend may be null.
  const float *mean, *scale, *shift;
  ActivationFunction activation;
};

/// Two sums for each place in a period.
struct PeriodSums {
  double* totals;
  float* scratch;
};

/// The windows of some output rows of one image. `pixels` points to each pixel under them, padding
/// included, so that no kernel needs a padded copy or a test for the edge.
struct Patches {
  const engine::Window& window;
  std::size_t rows;
  const float* const* pixels;
  std::size_t table_width;
  Upcoming& upcoming;
};

/// A kernel computes this many outputs at once, so a table of pixels reaches so far past a row.
inline constexpr std::size_t most_outputs_at_once = 8;

/// A matrix's columns, cut into nearly equal panels that each fit the registers.
struct Panels {
  std::size_t columns, lanes, vectors, count;

  /// The last may reach past the columns, to a whole vector.
  Range operator[](std::size_t panel) const {
    return {vectors * panel / count * lanes, vectors * (panel + 1) / count * lanes};
  }
  Range columns_of(Range panels) const {
    return {std::min((*this)[panels.begin].begin, columns),
            std::min((*this)[panels.end].begin, columns)};
  }
};

/// Transformed tiles or kernels: for each of Winograd's points, a matrix with a row for each tile
/// or input channel.
struct Points {
  float* values;
  std::size_t point_stride, row_stride;
};

/// Where one row of tiles goes.
struct TileOutput {
  float* values;
  const float* addend;  ///< Null, or laid out as the values are.
  const float* bias;
  std::size_t rows, columns, pixel_stride;
  bool relu;
};

struct WinogradKernels {
  std::size_t outputs;  ///< Of a tile, along each axis.
  std::size_t points;   ///< Of a whole tile.
  using ToPoints = void (*)(const float* const* pixels, std::size_t table_width, std::size_t tiles,
                            Range channels, Points result);
  ToPoints input_to_points, output_to_points;
  void (*points_to_output)(Points source, std::size_t filters, const TileOutput& output);
  void (*kernel_to_points)(Taps<const float> source, std::size_t rows, std::size_t filters,
                           Points result);
  void (*add_points_to_kernel)(Points source, std::size_t rows, std::size_t filters,
                               Taps<float> sums);
};

struct LayerKernels {
  GemmKernels gemm;
  Panels (*panels)(std::size_t columns);
  void (*multiply_panel)(const Gemm& gemm, Ahead ahead);
  WinogradKernels small_tiles, large_tiles;

  void (*gather_patches)(const engine::Window& window, int row, const float* image,
                         std::size_t stride, float* patches);
  void (*add_patches)(const engine::Window& window, int row, const float* patches,
                      std::size_t stride, float* image);
  void (*depthwise)(const Patches& patches, const float* kernel, const float* bias, bool relu,
                    float* result);
  void (*depthwise_backward)(const Patches& patches, const float* kernel, const float* grad,
                             float* kernel_gradient, float* const* pixel_gradients);
  void (*max_pool)(const Patches& patches, float* result);
  void (*max_pool_backward)(const Patches& patches, const float* grad,
                            float* const* pixel_gradients);

  void (*affine)(const AffineValues& values, float* result);
  void (*affine_backward)(const AffineValues& values, const float* grad, PeriodSums sums,
                          float* result);
  void (*add_moments)(const AffineValues& values, PeriodSums sums);
  void (*centre_grad)(const AffineValues& values, const float* grad, const float* mean_term,
                      const float* variance_term, float* result);
  void (*scale_pixels)(std::size_t pixels, std::size_t channels, const float* image,
                       const float* factors, float* result);
  void (*add_pixels)(std::size_t pixels, std::size_t channels, const float* image,
                     const float* other, float* sums);
};

const LayerKernels& kernels();

}  // namespace convoy::cpu::layerwise
