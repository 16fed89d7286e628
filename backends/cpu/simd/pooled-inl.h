// Convolution, bias, ReLU and 2x2 max pooling in one pass. It computes the four outputs under
// a pooling window in registers, and stores only the largest and its index, for the backward pass.

using Integers = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<std::uint8_t, Floats>;

/// Where one panel of filters puts its results.
struct PanelOutput {
  PanelOutput(const FusedForward& pass, size_t first_filter)
      : bias(pass.bias + first_filter),
        values(pass.output + first_filter),
        winners(pass.marks.winners.data() + first_filter),
        filters(pass.layout.filters),
        padded_filters(pass.layout.padded_filters),
        room(filters - first_filter),
        relu(pass.layout.layer.activation.kind == ActivationFunction::relu),
        keep_winners(pass.keep_winners) {}

  HWY_INLINE void store(Vector sum, size_t position, size_t filter) const {
    const Vector value = hn::Add(sum, hn::Load(floats, bias + filter));
    store_within(relu ? rectify(floats, value) : value, room - filter,
                 values + position * filters + filter);
  }

  /// Adding the bias cannot change which is largest, so it comes after.
  HWY_INLINE void store_largest(Vector top_left, Vector top_right, Vector bottom_left,
                                Vector bottom_right, size_t position, size_t filter) const {
    const Integers integers;
    const Vector top = hn::Max(top_left, top_right);
    const Vector bottom = hn::Max(bottom_left, bottom_right);
    store(hn::Max(top, bottom), position, filter);
    if (!keep_winners) return;

    const auto lower = hn::Gt(bottom, top);
    const auto right = hn::Gt(hn::IfThenElse(lower, bottom_right, top_right),
                              hn::IfThenElse(lower, bottom_left, top_left));
    const auto winner =
        hn::Or(hn::IfThenElseZero(hn::RebindMask(integers, lower), hn::Set(integers, 2)),
               hn::IfThenElseZero(hn::RebindMask(integers, right), hn::Set(integers, 1)));
    hn::StoreU(hn::DemoteTo(Bytes(), winner), Bytes(),
               winners + position * padded_filters + filter);
  }

  const float* bias;
  float* values;
  std::uint8_t* winners;
  size_t filters, padded_filters, room;
  bool relu, keep_winners;
};

/// Sorts a chunk's positions: those with any non-zero under their window first, in order, then the
/// blank ones, which need no arithmetic in either direction.
void find_nonzero_positions(const FusedForward& pass) {
  const FusedLayout& layout = pass.layout;
  const engine::Window& window = layout.layer.window;
  const size_t height = window.rows.window + window.rows.stride;
  const size_t width = (window.columns.window + window.columns.stride) * layout.channels;
  const size_t positions = pass.samples * layout.positions_per_sample;
  const size_t image_row = layout.image_row;
  std::int32_t* const first = pass.marks.nonzero_positions.reserve(positions);
  std::int32_t* nonzero = first;
  std::int32_t* blank = first + positions - 1;
  const hn::CappedTag<float, 4> few;  // A wide load would nearly always straddle two cache lines.
  for (size_t position = 0; position < positions; ++position) {
    const float* patch = pass.image + layout.origins[position];
    auto bits = hn::Zero(few);
    for (size_t x = 0; x < width; x += hn::Lanes(few)) {
      auto column = hn::Zero(few);
      for (size_t y = 0; y < height; ++y)
        column = hn::Or(column, hn::LoadU(few, patch + y * image_row + x));
      bits = hn::Or(bits, hn::IfThenElseZero(hn::FirstN(few, width - x), column));
    }
    const bool is_blank = hn::AllTrue(few, hn::Eq(bits, hn::Zero(few)));
    *nonzero = *blank = static_cast<std::int32_t>(position);
    nonzero += is_blank ? 0 : 1;
    blank -= is_blank ? 1 : 0;
  }
  pass.marks.nonzero_count = nonzero - first;
}

template <size_t Vectors>
HWY_NOINLINE void pool_panel(const FusedForward& pass, std::span<const std::int32_t> positions,
                             size_t first_filter) {
  const FusedLayout& layout = pass.layout;
  const PanelOutput output(pass, first_filter);
  const std::span<const std::int32_t> taps = layout.taps;
  const std::array<std::int32_t, 4> corners = layout.corners;
  const float* kernel = pass.packed_kernel + first_filter * taps.size();
  for (const size_t position : positions) {
    const float* patch = pass.image + layout.origins[position];
    const Tile<4, Vectors> tile(
        {patch, patch + corners[1], patch + corners[2], patch + corners[3]},
        [=](size_t tap) { return taps[tap]; }, taps.size(), kernel, panel_width);
    HWY_UNROLL(4)
    for (size_t v = 0; v < Vectors; ++v) {
      output.store_largest(tile.sums[0][v], tile.sums[1][v], tile.sums[2][v], tile.sums[3][v],
                           position, v * lanes);
    }
  }
}

void pooled_forward(const FusedForward& pass) {
  constexpr size_t block_positions = 64;
  const FusedLayout& layout = pass.layout;
  const size_t positions = pass.samples * layout.positions_per_sample;
  std::uint8_t* winners = pass.marks.winners.reserve(positions * layout.padded_filters);
  find_nonzero_positions(pass);
  const std::span<const std::int32_t> sorted(pass.marks.nonzero_positions.data(), positions);
  const size_t nonzero = pass.marks.nonzero_count;

  for (size_t first = 0; first < nonzero; first += block_positions) {
    for_each_panel(layout.filters, [&](auto vectors, size_t filter) HWY_ATTR {
      pool_panel<vectors>(pass, sorted.subspan(first, std::min(block_positions, nonzero - first)),
                          filter);
    });
  }
  const PanelOutput output(pass, 0);
  for (const size_t position : sorted.subspan(nonzero)) {
    for (size_t filter = 0; filter < output.filters; filter += lanes) {
      output.store(hn::Zero(floats), position, filter);
      if (!output.keep_winners) continue;
      hn::StoreU(hn::Zero(Bytes()), Bytes(), winners + position * output.padded_filters + filter);
    }
  }
}
