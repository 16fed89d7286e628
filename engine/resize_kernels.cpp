#include "engine/resize_kernels.h"

#include <algorithm>

#include "engine/support/simd_targets.h"

#define HWY_TARGET_INCLUDE "engine/resize_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace convoy::engine::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Tag>
HWY_INLINE auto load_floats(Tag tag, const float* values) {
  return hn::LoadU(tag, values);
}

template <class Tag>
HWY_INLINE auto load_floats(Tag tag, const std::uint8_t* values) {
  const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), values);
  return hn::ConvertTo(tag, hn::PromoteTo(hn::Rebind<std::int32_t, Tag>(), bytes));
}

template <class Number>
void weigh_rows(const Number* rows, std::size_t stride, std::span<const float> weights,
                std::span<float> sums, bool add) {
  const hn::ScalableTag<float> tag;
  const std::size_t lanes = hn::Lanes(tag);
  std::size_t at = 0;
  for (; at + 4 * lanes <= sums.size(); at += 4 * lanes) {
    float* out = &sums[at];
    auto a = add ? hn::LoadU(tag, out) : hn::Zero(tag);
    auto b = add ? hn::LoadU(tag, out + lanes) : hn::Zero(tag);
    auto c = add ? hn::LoadU(tag, out + 2 * lanes) : hn::Zero(tag);
    auto d = add ? hn::LoadU(tag, out + 3 * lanes) : hn::Zero(tag);
    for (std::size_t tap = 0; tap < weights.size(); ++tap) {
      const Number* row = rows + tap * stride + at;
      const auto weight = hn::Set(tag, weights[tap]);
      a = hn::Add(a, hn::Mul(weight, load_floats(tag, row)));
      b = hn::Add(b, hn::Mul(weight, load_floats(tag, row + lanes)));
      c = hn::Add(c, hn::Mul(weight, load_floats(tag, row + 2 * lanes)));
      d = hn::Add(d, hn::Mul(weight, load_floats(tag, row + 3 * lanes)));
    }
    hn::StoreU(a, tag, out);
    hn::StoreU(b, tag, out + lanes);
    hn::StoreU(c, tag, out + 2 * lanes);
    hn::StoreU(d, tag, out + 3 * lanes);
  }
  for (; at + lanes <= sums.size(); at += lanes) {
    auto sum = add ? hn::LoadU(tag, &sums[at]) : hn::Zero(tag);
    for (std::size_t tap = 0; tap < weights.size(); ++tap) {
      const auto values = load_floats(tag, rows + tap * stride + at);
      sum = hn::Add(sum, hn::Mul(hn::Set(tag, weights[tap]), values));
    }
    hn::StoreU(sum, tag, &sums[at]);
  }
  for (; at < sums.size(); ++at) {
    float sum = add ? sums[at] : 0;
    for (std::size_t tap = 0; tap < weights.size(); ++tap) {
      sum += weights[tap] * static_cast<float>(rows[tap * stride + at]);
    }
    sums[at] = sum;
  }
}

// A vector holds one pixel. Lanes beyond its channels spill into the next, which overwrites them.
void weigh_columns(const float* from, std::size_t from_stride, std::size_t channels,
                   const AxisTaps& columns, float* to, std::size_t to_stride) {
  static_assert(ResizeKernels::lines == 4);
  const hn::CappedTag<float, ResizeKernels::overrun> tag;
  for (const AxisTaps::Run& run : columns.runs) {
    const std::span<const float> weights = columns.weights_of(run);
    for (std::size_t channel = 0; channel < channels; channel += hn::Lanes(tag)) {
      const float* pixel = from + run.first * channels + channel;
      auto a = hn::Zero(tag);
      auto b = a;
      auto c = a;
      auto d = a;
      for (const float value : weights) {
        const auto weight = hn::Set(tag, value);
        a = hn::Add(a, hn::Mul(weight, hn::LoadU(tag, pixel)));
        b = hn::Add(b, hn::Mul(weight, hn::LoadU(tag, pixel + from_stride)));
        c = hn::Add(c, hn::Mul(weight, hn::LoadU(tag, pixel + 2 * from_stride)));
        d = hn::Add(d, hn::Mul(weight, hn::LoadU(tag, pixel + 3 * from_stride)));
        pixel += channels;
      }
      hn::StoreU(a, tag, to + channel);
      hn::StoreU(b, tag, to + to_stride + channel);
      hn::StoreU(c, tag, to + 2 * to_stride + channel);
      hn::StoreU(d, tag, to + 3 * to_stride + channel);
    }
    to += channels;
  }
}

void round_to_bytes(std::span<const float> values, std::uint8_t* bytes) {
  const hn::ScalableTag<float> tag;
  const hn::Rebind<std::int32_t, decltype(tag)> whole;
  const hn::Rebind<std::uint8_t, decltype(tag)> narrow;
  std::size_t at = 0;
  for (; at + hn::Lanes(tag) <= values.size(); at += hn::Lanes(tag)) {
    const auto raised = hn::Add(hn::LoadU(tag, &values[at]), hn::Set(tag, 0.5F));
    hn::StoreU(hn::DemoteTo(narrow, hn::ConvertTo(whole, raised)), narrow, bytes + at);
  }
  for (; at < values.size(); ++at) {
    bytes[at] = static_cast<std::uint8_t>(std::clamp(values[at] + 0.5F, 0.0F, 255.0F));
  }
}

HWY_FLATTEN void transpose_bytes(const std::uint8_t* from, std::size_t from_stride,
                                 std::size_t rows, std::size_t columns, std::uint8_t* to,
                                 std::size_t to_stride) {
#if HWY_TARGET != HWY_SCALAR
  if (constexpr std::size_t side = 16; rows >= side && columns >= side) {
    const hn::FixedTag<std::uint8_t, side> tag;
    using Block = hn::Vec<decltype(tag)>[side];
    // Interleaves the top half with the bottom half. Doing so four times transposes the block.
    const auto shuffle = [&](const Block& block, Block& next) HWY_ATTR {
      HWY_UNROLL(8)
      for (std::size_t row = 0; row < side / 2; ++row) {
        next[2 * row] = hn::InterleaveLower(tag, block[row], block[row + side / 2]);
        next[2 * row + 1] = hn::InterleaveUpper(tag, block[row], block[row + side / 2]);
      }
    };
    for (std::size_t y = 0; y < rows; y += side) {
      for (std::size_t x = 0; x < columns; x += side) {
        // The last blocks overlap the ones before.
        const std::size_t top = std::min(y, rows - side);
        const std::size_t left = std::min(x, columns - side);
        Block block, other;
        HWY_UNROLL(16)
        for (std::size_t row = 0; row < side; ++row) {
          block[row] = hn::LoadU(tag, from + (top + row) * from_stride + left);
        }
        shuffle(block, other);
        shuffle(other, block);
        shuffle(block, other);
        shuffle(other, block);
        HWY_UNROLL(16)
        for (std::size_t row = 0; row < side; ++row) {
          hn::StoreU(block[row], tag, to + (left + row) * to_stride + top);
        }
      }
    }
    return;
  }
#endif
  for (std::size_t y = 0; y < rows; ++y) {
    for (std::size_t x = 0; x < columns; ++x) to[x * to_stride + y] = from[y * from_stride + x];
  }
}

ResizeKernels resize_table() {
  return {weigh_rows<std::uint8_t>, weigh_rows<float>, weigh_columns, round_to_bytes,
          transpose_bytes};
}

}  // namespace
}  // namespace convoy::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convoy::engine {

HWY_EXPORT(resize_table);

ResizeKernels resize_kernels() {
  return HWY_DYNAMIC_DISPATCH(resize_table)();
}

}  // namespace convoy::engine
#endif
