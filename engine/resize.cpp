#include "engine/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <type_traits>

#include "engine/alpha.h"
#include "engine/support/rounding.h"

namespace convoy::engine {
namespace {

constexpr std::size_t strip_rows = 64;
constexpr std::size_t block_rows = 16;  // That are transposed at once.

// Pillow's bicubic is the Keys kernel with a = -0.5.
double filter_weight(ResizeFilter filter, double x) {
  if (filter == ResizeFilter::bilinear) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// For an axis that is resized from `from` to `scaled`, and then cropped to its central `kept`.
void find_taps(std::size_t from, std::size_t scaled, std::size_t kept, ResizeFilter filter,
               AxisTaps& taps) {
  const double step = static_cast<double>(from) / static_cast<double>(scaled);
  const double widening = std::max(step, 1.0);
  const double reach = filter == ResizeFilter::bicubic ? 2 * widening : widening;
  // Half the margin, with a tie going to the even number as in Python.
  const std::size_t margin = scaled - kept;
  const std::size_t offset = margin / 2 + (margin % 4 == 3 ? 1 : 0);
  taps.runs.clear();
  taps.weights.clear();
  for (std::size_t out = offset; out < offset + kept; ++out) {
    const double centre = (static_cast<double>(out) + 0.5) * step;
    const auto first = static_cast<std::size_t>(std::max(0.0, std::round(centre - reach)));
    const auto end = std::min(from, static_cast<std::size_t>(std::round(centre + reach)));
    if (out == offset) taps.begin = first;
    taps.runs.push_back({first - taps.begin, end - first, taps.weights.size()});
    float sum = 0;
    for (std::size_t in = first; in < end; ++in) {
      const double distance = std::abs(static_cast<double>(in) + 0.5 - centre) / widening;
      sum += taps.weights.emplace_back(static_cast<float>(filter_weight(filter, distance)));
    }
    for (float& weight : std::span(taps.weights).last(end - first)) weight /= sum;
  }
}

using Sides = std::array<std::size_t, 2>;

Sides size_before_crop(const Sides& from, const Sides& to, std::size_t short_side) {
  if (short_side == 0) return to;
  const std::size_t shorter = std::min(from[0], from[1]);
  for (const std::size_t axis : {0, 1}) {
    short_side = std::max(short_side, (to[axis] * shorter + from[axis] - 1) / from[axis]);
  }
  return {short_side * from[0] / shorter, short_side * from[1] / shorter};
}

template <class Value>
void grow_to(std::vector<Value>& values, std::size_t size) {
  if (values.size() < size) values.resize(size);
}

}  // namespace

template <class Number>
Resizer<Number>::Resizer(const Shape& to, ResizeFilter filter, int short_side)
    : height_(static_cast<std::size_t>(to[0])),
      width_(static_cast<std::size_t>(to[1])),
      channels_(static_cast<std::size_t>(to[2])),
      filter_(filter),
      short_side_(short_side),
      width_first_(filter == ResizeFilter::bicubic && std::is_integral_v<Number>) {}

template <class Number>
void Resizer<Number>::resize(const Number* image, const ImageLayout& from, Number* resized) {
  prepare_for(from);
  if (same_size_ && from.channels <= channels_) {
    for (std::size_t y = 0; y < height_; ++y) {
      const Number* row = image + y * from.stride;
      write_row_as_it_is(from.background ? blend_rows(row, 1, from) : row, from,
                         resized + y * width_ * channels_);
    }
    return;
  }
  ImageLayout read = from;
  read.height = rows_.length();
  read.width = columns_.length();
  const Number* corner = image + rows_.begin * from.stride + columns_.begin * from.step;
  width_first_ ? resize_width_first(corner, read, resized)
               : resize_height_first(corner, read, resized);
}

template <class Number>
void Resizer<Number>::prepare_for(const ImageLayout& from) {
  if (from.height != from_height_ || from.width != from_width_) {
    from_height_ = 0;  // In case memory runs out halfway.
    const Sides sides{from.height, from.width};
    const Sides to{height_, width_};
    const Sides scaled = size_before_crop(sides, to, static_cast<std::size_t>(short_side_));
    same_size_ = sides == to && scaled == to;
    find_taps(from.height, scaled[0], height_, filter_, rows_);
    find_taps(from.width, scaled[1], width_, filter_, columns_);
    from_height_ = from.height;
    from_width_ = from.width;
  }
  // Room for alpha too, so that the next frame of this size may have any format.
  const std::size_t step = std::max<std::size_t>(from.step, 4);
  const std::size_t wide = columns_.length() * step;
  grow_to(narrow_, kernels_.lines * (std::max(width_, strip_rows) * step + kernels_.overrun));
  grow_to(blended_, (width_first_ ? block_rows : 1) * wide);
  grow_to(rounded_, width_ * step);
  if (width_first_) {
    const std::size_t narrow = width_ * std::max<std::size_t>(from.channels, 3);
    grow_to(wide_strip_, strip_rows * wide);
    grow_to(narrow_strip_, strip_rows * narrow);
    grow_to(between_, rows_.length() * narrow);
  } else {
    grow_to(wide_, kernels_.lines * (wide + kernels_.overrun));
  }
}

// The result's rows are packed.
template <class Number>
const Number* Resizer<Number>::blend_rows(const Number* rows, std::size_t count,
                                          const ImageLayout& from) {
  if constexpr (std::is_integral_v<Number>) {
    const std::uint64_t background = from.background.value_or(0);
    const std::size_t length = from.width * 4;
    for (std::size_t y = 0; y < count; ++y) {
      Number* pixel = &blended_[y * length];
      for (const Number* end = std::copy_n(rows + y * from.stride, length, pixel); pixel != end;
           pixel += 4) {
        const std::uint64_t alpha = pixel[3];
        if (alpha == 255) continue;
        for (Number& colour : std::span(pixel, 3)) {
          colour = static_cast<Number>(blend_onto(background, colour * alpha, alpha, 255));
        }
      }
    }
  }
  return blended_.data();
}

template <class Number>
void Resizer<Number>::weigh_rows(const Number* rows, const ImageLayout& from,
                                 std::span<const float> weights, float* sums) {
  // The processor prefetches only so many rows at once.
  const std::size_t most_rows = from.background ? 1 : 8;
  const std::span<float> line(sums, from.width * from.step);
  for (std::size_t tap = 0; tap < weights.size(); tap += most_rows) {
    const Number* first = rows + tap * from.stride;
    if (from.background) first = blend_rows(first, 1, from);
    const auto part = weights.subspan(tap, std::min(most_rows, weights.size() - tap));
    if constexpr (std::is_integral_v<Number>) {
      kernels_.weigh_byte_rows(first, from.stride, part, line, tap > 0);
    } else {
      kernels_.weigh_float_rows(first, from.stride, part, line, tap > 0);
    }
  }
}

template <class Number>
void Resizer<Number>::resize_height_first(const Number* image, const ImageLayout& from,
                                          Number* resized) {
  const std::size_t wide = wide_.size() / kernels_.lines;
  const std::size_t narrow = narrow_.size() / kernels_.lines;
  for (std::size_t top = 0; top < height_; top += kernels_.lines) {
    const std::size_t lines = std::min(ResizeKernels::lines, height_ - top);
    for (std::size_t line = 0; line < lines; ++line) {
      const AxisTaps::Run& run = rows_.runs[top + line];
      weigh_rows(image + run.first * from.stride, from, rows_.weights_of(run), &wide_[line * wide]);
    }
    kernels_.weigh_columns(wide_.data(), wide, from.step, columns_, narrow_.data(), narrow);
    for (std::size_t line = 0; line < lines; ++line) {
      write_row(&narrow_[line * narrow], from, resized + (top + line) * width_ * channels_);
    }
  }
}

template <class Number>
void Resizer<Number>::resize_width_first(const Number* image, const ImageLayout& from,
                                         Number* resized) {
  const ImageLayout between{from.height, width_, from.channels, from.channels,
                            width_ * from.channels};
  ImageLayout strip = from;
  for (std::size_t top = 0; top < from.height; top += strip_rows) {
    strip.height = std::min(strip_rows, from.height - top);
    resize_strip(image + top * from.stride, strip, &between_[top * between.stride]);
  }
  for (const AxisTaps::Run& run : rows_.runs) {
    weigh_rows(&between_[run.first * between.stride], between, rows_.weights_of(run),
               narrow_.data());
    write_row(narrow_.data(), between, resized);
    resized += width_ * channels_;
  }
}

// Resizes the width alone, and puts red first. It works on the transpose, where each column is a
// row that fills whole vectors.
template <class Number>
void Resizer<Number>::resize_strip(const Number* strip, const ImageLayout& from, Number* resized) {
  if constexpr (std::is_integral_v<Number>) {
    const std::size_t length = from.width * from.step;
    // Rows that only fill the last vector keep whatever they held.
    const std::size_t rows = round_up(from.height, block_rows);
    for (std::size_t top = 0; top < from.height; top += block_rows) {
      const std::size_t count = std::min(block_rows, from.height);
      const std::size_t first = std::min(top, from.height - count);
      const Number* part = strip + first * from.stride;
      kernels_.transpose(from.background ? blend_rows(part, count, from) : part,
                         from.background ? length : from.stride, count, length, &wide_strip_[first],
                         rows);
    }
    const std::size_t column = from.step * rows;
    Number* out = narrow_strip_.data();
    for (const AxisTaps::Run& run : columns_.runs) {
      kernels_.weigh_byte_rows(&wide_strip_[run.first * column], column, columns_.weights_of(run),
                               {narrow_.data(), from.channels * rows}, false);
      for (std::size_t channel = 0; channel < from.channels; ++channel, out += rows) {
        kernels_.round_to_bytes({&narrow_[(from.blue_first ? 2 - channel : channel) * rows], rows},
                                out);
      }
    }
    const std::size_t narrow = width_ * from.channels;
    kernels_.transpose(narrow_strip_.data(), rows, narrow, from.height, resized, narrow);
  }
}

template <class Number>
void Resizer<Number>::write_row(const float* sums, const ImageLayout& from, Number* row) {
  if (from.channels > channels_) {
    const std::size_t red = from.blue_first ? 2 : 0;
    for (Number& grey : std::span(row, width_)) {
      // BT.601, as in Pillow and OpenCV.
      const float sum = 0.299F * sums[red] + 0.587F * sums[1] + 0.114F * sums[2 - red];
      grey = static_cast<Number>(std::is_integral_v<Number> ? std::clamp(sum + 0.5F, 0.0F, 255.0F)
                                                            : sum);
      sums += from.step;
    }
  } else if constexpr (std::is_integral_v<Number>) {
    kernels_.round_to_bytes({sums, width_ * from.step}, rounded_.data());
    write_row_as_it_is(rounded_.data(), from, row);
  } else {
    write_row_as_it_is(sums, from, row);
  }
}

template <class Number>
void Resizer<Number>::write_row_as_it_is(const Number* pixels, const ImageLayout& from,
                                         Number* row) const {
  const std::size_t step = from.step;
  if (step == channels_ && !from.blue_first) {
    std::copy_n(pixels, width_ * step, row);
    return;
  }
  const std::size_t last = from.channels - 1;  // 0 for grey, which fills all three.
  const std::size_t red = from.blue_first ? last : 0;
  for (const Number* end = row + width_ * 3; row != end; row += 3, pixels += step) {
    row[0] = pixels[red];
    row[1] = pixels[last / 2];
    row[2] = pixels[last - red];
  }
}

template <class Number>
void resize(const Number* image, const Shape& from, Number* resized, const Shape& to,
            const ResizeOptions& options) {
  const auto width = static_cast<std::size_t>(from[1]);
  const auto channels = static_cast<std::size_t>(from[2]);
  const ImageLayout layout{static_cast<std::size_t>(from[0]), width, channels, channels,
                           options.stride == 0 ? width * channels : options.stride};
  Resizer<Number>(to, options.filter, options.short_side).resize(image, layout, resized);
  if (std::is_integral_v<Number> || options.filter != ResizeFilter::bicubic) return;
  // Bicubic overshoots at sharp edges. Bytes are cut off at black and white; floats have no such
  // bounds but the image's own, and beyond those they would not pass for pixels.
  const auto [least, most] =
      std::ranges::minmax(std::span(image, (layout.height - 1) * layout.stride + width * channels));
  for (Number& value : std::span(resized, element_count(to)))
    value = std::clamp(value, least, most);
}

template class Resizer<std::uint8_t>;
template void resize(const std::uint8_t*, const Shape&, std::uint8_t*, const Shape&,
                     const ResizeOptions&);
template void resize(const float*, const Shape&, float*, const Shape&, const ResizeOptions&);

}  // namespace convoy::engine
