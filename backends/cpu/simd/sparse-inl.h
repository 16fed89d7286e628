// After ReLU and pooling, most of a gradient is exactly zero. The rest is listed twice, by filter
// and by pixel; each gradient is then a sum of "scalar times a contiguous row".

/// Takes the gradient back through the activation, adds it to any bias's, and counts its non-zeros.
size_t activation_and_bias_grads(const LinearLayer& layer, size_t positions, const float* output,
                                 float* grad, float* gradients) {
  constexpr size_t block_positions = 32;
  const size_t filters = layer.window.output_channels;
  float* bias_gradient =
      layer.bias_offset && !layer.frozen ? gradients + *layer.bias_offset : nullptr;
  size_t non_zeros = 0;
  for (size_t first = 0; first < positions; first += block_positions) {
    const size_t begin = first * filters;
    const size_t end = std::min(first + block_positions, positions) * filters;
    activate_backward(layer.activation, end - begin, output + begin, grad + begin, grad + begin);
    for_each_within(filters, [&](size_t filter, size_t room) HWY_ATTR {
      Vector sum = hn::Zero(floats);
      size_t count = 0;
      for (size_t index = begin + filter; index < end; index += filters) {
        const Vector value = load_within(room, grad + index);
        sum = hn::Add(sum, value);
        count += hn::CountTrue(floats, hn::Ne(value, hn::Zero(floats)));
      }
      non_zeros += count;
      if (bias_gradient != nullptr) add_within(sum, room, bias_gradient + filter);
    });
  }
  return non_zeros;
}

/// Lists of terms, each with room of its own.
struct TermLists {
  Term* first;
  size_t room;
  Term** ends;

  Term* begin(size_t list) const { return first + list * room; }
  void clear(size_t lists) const {
    for (size_t list = 0; list < lists; ++list) ends[list] = begin(list);
  }
};

/// A bit for each of up to 64 values that is not zero.
HWY_INLINE std::uint64_t non_zero_bits(const float* values, size_t count) {
  std::uint64_t bits = 0;
  for (size_t index = 0; index < count; index += lanes) {
    std::uint8_t mask[8];
    hn::StoreMaskBits(floats, hn::Ne(hn::LoadU(floats, values + index), hn::Zero(floats)), mask);
    for (size_t byte = 0; 8 * byte < lanes; ++byte)
      bits |= std::uint64_t{mask[byte]} << (index + 8 * byte);
  }
  return count == 64 ? bits : bits & ((std::uint64_t{1} << count) - 1);
}

/// A filter's terms point into the image. A pixel's point into the transposed kernel; with pooling
/// there are four pixels to a position.
template <bool Pooled>
HWY_NOINLINE void list_terms(const FusedBackward& pass, size_t begin, size_t end,
                             TermLists by_filter, TermLists by_pixel) {
  const FusedLayout& layout = pass.layout;
  const size_t filters = layout.filters;
  const size_t width = layout.segment_width;
  const std::array<std::int32_t, 4> corners = layout.corners;
  for (size_t position = begin; position < end; ++position) {
    const float* grad = pass.grad + position * filters;
    const std::uint8_t* winners =
        Pooled ? pass.marks.winners.data() + position * layout.padded_filters : nullptr;
    const std::int32_t origin = layout.origins[position];
    Term** pixel_ends = by_pixel.ends + (position - begin) * (Pooled ? 4 : 1);
    for (size_t first = 0; first < filters; first += 64) {
      std::uint64_t bits = non_zero_bits(grad + first, std::min<size_t>(64, filters - first));
      for (; bits != 0; bits &= bits - 1) {
        const size_t filter = first + hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
        const size_t corner = Pooled ? winners[filter] : 0;
        const float value = grad[filter];
        *by_filter.ends[filter]++ = {value, origin + corners[corner]};
        *pixel_ends[corner]++ = {value, static_cast<std::int32_t>(filter * width)};
      }
    }
  }
}

/// Adds to `result` the sum of each term's value times its row of `source`.
template <size_t Vectors>
HWY_INLINE void add_terms(const Term* term, const Term* end, const float* source, float* result) {
  if (term == end) return;
  Vector sums[Vectors];
  for (Vector& sum : sums) sum = hn::Zero(floats);
  do {
    const Vector value = hn::Set(floats, term->value);
    const float* row = as_one_register(source + term->offset);
    for (size_t v = 0; v < Vectors; ++v)
      sums[v] = hn::MulAdd(value, hn::LoadU(floats, row + v * lanes), sums[v]);
  } while (++term != end);
  for (size_t v = 0; v < Vectors; ++v) {
    hn::StoreU(hn::Add(sums[v], hn::LoadU(floats, result + v * lanes)), floats, result + v * lanes);
  }
}

template <size_t Vectors>
HWY_NOINLINE void add_to_kernel_gradient(const FusedBackward& pass, TermLists by_filter) {
  const size_t filters = pass.layout.filters;
  float* result = pass.kernel_gradient;
  for (const Segment& segment : pass.layout.segments) {
    const float* image = pass.image + segment.image_offset;
    for (size_t filter = 0; filter < filters; ++filter, result += Vectors * lanes) {
      add_terms<Vectors>(by_filter.begin(filter), by_filter.ends[filter], image, result);
    }
  }
}

// A segment's padding holds zero weights, so running past the end of a patch's row adds nothing.
template <size_t Vectors>
HWY_NOINLINE void add_to_image_gradient(const FusedBackward& pass, size_t begin, size_t end,
                                        TermLists by_pixel) {
  const FusedLayout& layout = pass.layout;
  const auto corners = std::span(layout.corners).first(layout.pooled ? 4 : 1);
  const float* kernel = pass.transposed_kernel;
  for (const Segment& segment : layout.segments) {
    float* image = pass.image_gradient + segment.image_offset;
    size_t pixel = 0;
    for (const std::int32_t origin : std::span(layout.origins).subspan(begin, end - begin)) {
      for (const std::int32_t corner : corners) {
        add_terms<Vectors>(by_pixel.begin(pixel), by_pixel.ends[pixel], kernel,
                           image + origin + corner);
        ++pixel;
      }
    }
    kernel += layout.filters * Vectors * lanes;
  }
}

void sparse_backward(const FusedBackward& pass) {
  const FusedLayout& layout = pass.layout;
  const size_t filters = layout.filters;
  const size_t positions = pass.samples * layout.positions_per_sample;
  const size_t pixels = layout.group_positions * (layout.pooled ? 4 : 1);
  // An odd number of cache lines to a list spreads the lists over all the cache's sets.
  const auto room_for = [](size_t terms) { return (divide_up(terms, 8) | 1) * 8; };
  const size_t filter_room = room_for(layout.group_positions);
  const size_t pixel_room = room_for(filters);
  const TermLists by_filter{pass.scratch.terms.reserve(filters * filter_room + pixels * pixel_room),
                            filter_room, pass.scratch.list_ends.reserve(filters + pixels)};
  const TermLists by_pixel{by_filter.begin(filters), pixel_room, by_filter.ends + filters};

  const size_t groups = divide_up(positions, layout.group_positions);
  for (Part group{0, groups}; group.index < groups; ++group.index) {
    const size_t begin = group.begin(positions);
    const size_t end = group.end(positions);
    by_filter.clear(filters);
    by_pixel.clear(pixels);
    (layout.pooled ? list_terms<true> : list_terms<false>)(pass, begin, end, by_filter, by_pixel);
    with_constant<most_accumulators>(layout.segment_width / lanes, [&](auto vectors) HWY_ATTR {
      if (pass.kernel_gradient != nullptr) add_to_kernel_gradient<vectors>(pass, by_filter);
      if (pass.image_gradient != nullptr)
        add_to_image_gradient<vectors>(pass, begin, end, by_pixel);
    });
  }
}
