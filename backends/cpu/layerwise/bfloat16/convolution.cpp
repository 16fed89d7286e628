// Convolution and its kernel's gradient, with no copy of the patches.

#include "backends/cpu/layerwise/bfloat16/tiles.h"

#ifdef CONVOY_BFLOAT16
#include "backends/cpu/layerwise/sliding.h"

// NOLINTBEGIN(portability-simd-intrinsics)
namespace convoy::cpu::layerwise::bfloat16 {
namespace {

// A convolution's input in bfloat16, with its padding. Rows that are a stride apart lie together,
// so the windows of successive outputs are evenly spaced, even from one row to the next. The
// "positions" past the end of each row are computed and dropped.
struct PaddedImage {
  PaddedImage(const engine::Window& source, std::size_t most_rows)
      : window(source),
        positions(window.columns.output + (window.columns.window - 1) / window.columns.stride),
        position_stride(std::size_t{1} * window.columns.stride * window.input_channels),
        line(positions * position_stride),
        plane((most_rows + (window.rows.window - 1) / window.rows.stride) * line),
        size(round_up(std::min(window.rows.stride, window.rows.window) * plane + tile_depth,
                      tile_depth)) {}

  std::size_t offset_of(std::size_t y) const {
    return y % window.rows.stride * plane + y / window.rows.stride * line;
  }

  // `image` has the first of the input's rows under these output rows of one sample.
  CONVOY_BFLOAT16 void fill(const float* image, int first_row, int rows, Bfloat16* result) const {
    const std::size_t row_size = std::size_t{1} * window.columns.input * window.input_channels;
    const std::size_t before = std::size_t{1} * window.columns.pad_before * window.input_channels;
    const std::size_t count = std::min(row_size, line - before);
    const int top = window.rows.origin(first_row);
    const int end =
        std::min(window.rows.origin(first_row + rows - 1) + window.rows.window, window.rows.input);
    std::fill_n(result, size, 0);
    for (int y = std::max(top, 0); y < end; ++y, image += row_size) {
      if ((y - top) % window.rows.stride >= window.rows.window) continue;
      Bfloat16* row = result + offset_of(y - top) + before;
      for (std::size_t at = 0; at < count; at += tile_depth) {
        const __mmask16 low = first_lanes(count, at);
        const __mmask16 high = first_lanes(count, at + side);
        _mm512_mask_storeu_epi16(
            row + at, low | __mmask32{high} << side,
            (__m512i)_mm512_cvtne2ps_pbh(_mm512_maskz_loadu_ps(high, image + at + side),
                                         _mm512_maskz_loadu_ps(low, image + at)));
      }
    }
  }

  const engine::Window& window;
  const std::size_t positions, position_stride, line, plane, size;
};

// Of so many channels of two pixels, either of which may be null for zeros.
CONVOY_BFLOAT16 inline __m512 pair_of(const float* first, const float* second, std::size_t channel,
                                      __mmask16 mask) {
  const __m512 zero = _mm512_setzero_ps();
  return pair_up(first != nullptr ? _mm512_maskz_loadu_ps(mask, first + channel) : zero,
                 second != nullptr ? _mm512_maskz_loadu_ps(mask, second + channel) : zero);
}

// In a correlation the depth runs over pixels. Each is paired with the one that lies `half` further
// on, and not with its neighbour, so that any shift of the pixels is a whole number of words.

// Into strips of the left factor.
CONVOY_BFLOAT16 void pack_pixels(const float* const* pixels, std::size_t half, Range channels,
                                 float* packed) {
  for (std::size_t step = 0; step < half / side; ++step, pixels += side) {
    for (std::size_t first = 0; first < channels.size(); first += side) {
      const __mmask16 mask = first_lanes(channels.size(), first);
      __m512 words[side];
#pragma GCC unroll 16
      for (std::size_t pair = 0; pair < side; ++pair)
        words[pair] = pair_of(pixels[pair], pixels[pair + half], channels.begin + first, mask);
      transpose(words);
      float* tile = packed + ((first / strip_width * (half / side) + step) * 2 + first / side % 2) *
                                 tile_words;
#pragma GCC unroll 16
      for (std::size_t row = 0; row < side; ++row) _mm512_store_ps(tile + row * side, words[row]);
    }
  }
}

// Into [16 filters][pair][filter], so that a tile may start at any pair.
CONVOY_BFLOAT16 void pack_grads(const float* const* grads, std::size_t half, std::size_t pairs,
                                std::size_t filters, float* packed) {
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    for (std::size_t first = 0; first < round_up(filters, strip_width); first += side) {
      _mm512_store_ps(packed + first * pairs + pair * side,
                      pair_of(grads[pair], grads[pair + half], first, first_lanes(filters, first)));
    }
  }
}

}  // namespace

Range convolve(const Gemm& gemm, const Convolution& convolution, Buffer<float>& room,
               Upcoming& upcoming) {
  const engine::Window& window = convolution.window;
  const Range rows = convolution.rows;
  const std::size_t height = window.rows.output;
  const std::size_t width = window.columns.output;
  const std::size_t first_sample = rows.begin / height;
  const std::size_t samples = divide_up(rows.end, height) - first_sample;
  const PaddedImage padded(window, std::min(rows.size(), height));
  const std::size_t values =
      samples * padded.size + round_up(strip_width * padded.position_stride, tile_depth);
  const std::size_t run_count = convolution.runs;
  const std::size_t depth = gemm.depth / run_count;
  auto* const images = reinterpret_cast<Bfloat16*>(room.reserve(values / 2 + 2 * run_count));
  auto* const runs = reinterpret_cast<std::size_t*>(images + values);
  const std::size_t runs_across = run_count / window.rows.window;
  for (std::size_t run = 0; run < run_count; ++run)
    runs[run] = padded.offset_of(run / runs_across) + run % runs_across * depth;
  const std::size_t top = rows_under(window.rows, rows).begin;
  for_each_sample(rows, height, [&](std::size_t sample, Range piece) {
    const std::size_t skipped = rows_under(window.rows, piece).begin - top;
    padded.fill(gemm.left.values + skipped * window.columns.input * window.input_channels,
                static_cast<int>(piece.begin % height), static_cast<int>(piece.size()),
                images + (sample - first_sample) * padded.size);
  });

  const Range own = gemm.part.of({0, divide_up(gemm.columns, strip_width)});
  const std::size_t passes = divide_up(rows.size() * padded.positions, strip_width);
  Multiplier multiply_strips(upcoming, passes * own.size());
  for (std::size_t strip = own.begin; strip < own.end; ++strip) {
    Strips strips{nullptr,
                  padded.position_stride,
                  side * padded.position_stride,
                  tile_depth,
                  {runs, run_count},
                  gemm.packed_right + strip * strip_words(depth),
                  divide_up(gemm.columns, strip_width) * strip_words(depth),
                  divide_up(depth, tile_depth)};
    if (strip + 1 < own.end) strips.fetch_next_strip(depth, passes);
    for_each_sample(rows, height, [&](std::size_t sample, Range piece) {
      const std::size_t end = (piece.size() - 1) * padded.positions + width;
      for (std::size_t first = 0; first < end; first += strip_width) {
        alignas(64) Sums sums;
        strips.left =
            images + (sample - first_sample) * padded.size + first * padded.position_stride;
        strips.rows = std::min(strip_width, end - first);
        multiply_strips(strips, sums);
        strips.ahead += strips.ahead_lines * side;
        for (std::size_t y = first / padded.positions; y * padded.positions < first + strips.rows;
             ++y) {
          const std::size_t start = y * padded.positions;
          const std::size_t begin = std::max(start, first);
          const std::size_t stop = std::max(std::min(start + width, first + strips.rows), begin);
          const std::size_t pixel = (piece.begin - rows.begin + y) * width;
          store_sums(gemm, sums + (begin - first), {pixel + begin - start, pixel + stop - start},
                     strip * strip_width);
        }
      }
    });
  }
  return columns_of(own, gemm);
}

void correlate(const Correlation& correlation, Buffer<float>& room, Upcoming& upcoming) {
  const auto& [pixels, grads, shifts, channels, filters, result, adds] = correlation;
  const std::size_t half = pixels.size() / 2;
  const std::size_t pairs = grads.size() - half;
  const std::size_t row_strips = divide_up(channels.size(), strip_width);
  float* const left =
      room.reserve(row_strips * strip_words(2 * half) + round_up(filters, strip_width) * pairs);
  float* const right = left + row_strips * strip_words(2 * half);
  pack_pixels(pixels.data(), half, channels, left);
  pack_grads(grads.data(), half, pairs, filters, right);

  Multiplier multiply_strips(upcoming,
                             row_strips * divide_up(filters, strip_width) * shifts.size());
  for (std::size_t top = 0; top < channels.size(); top += strip_width) {
    Strips strips{.left = reinterpret_cast<const Bfloat16*>(left + top * half),
                  .steps = half / side,
                  .rows = std::min(strip_width, channels.size() - top),
                  .right_half_stride = pairs * side,
                  .right_step_stride = tile_words};
    const Range rows{channels.begin + top, channels.begin + top + strips.rows};
    for (std::size_t column = 0; column < filters; column += strip_width) {
      for (std::size_t tap = 0; tap < shifts.size(); ++tap) {
        float* const matrix = result.values + tap * result.tap_stride;
        // A large kernel's gradient is not in the cache.
        for (std::size_t row = rows.begin; row < rows.end; ++row) {
          for (const std::size_t line : {column, column + side})
            __builtin_prefetch(matrix + row * result.row_stride + line, 0, 2);
        }
        alignas(64) Sums sums;
        strips.right = right + column * pairs + shifts[tap] * side;
        multiply_strips(strips, sums);
        store_sums({.columns = filters,
                    .result = matrix,
                    .result_stride = result.row_stride,
                    .addend = adds ? matrix : nullptr},
                   sums, rows, column);
      }
    }
  }
}

}  // namespace convoy::cpu::layerwise::bfloat16
// NOLINTEND(portability-simd-intrinsics)
#endif
