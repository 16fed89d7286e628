// Between a kernel's HWIO layout and those that the fused kernels read.

/// Into [panel][tap][panel_width]. Columns beyond the last filter hold whatever followed it.
void pack_panels(const FusedLayout& layout, const float* kernel, Part part, float* packed) {
  const size_t taps = layout.taps.size();
  const size_t filters = layout.filters;
  const size_t end = part.end(taps);
  for (size_t tap = part.begin(taps); tap < end; ++tap) {
    for (size_t first = 0; first < filters; first += panel_width) {
      for (size_t column = 0; column < panel_width; column += lanes) {
        hn::Store(hn::LoadU(floats, kernel + tap * filters + first + column), floats,
                  packed + first * taps + tap * panel_width + column);
      }
    }
  }
}

void pack_transposed(const FusedLayout& layout, const float* kernel, Part part, float* transposed) {
  // Parts are runs of filters within a segment, so that each reads whole cache lines.
  const size_t filters = layout.filters;
  const size_t runs = divide_up(filters, widest_vector);
  const size_t pieces = layout.segments.size() * runs;
  for (size_t piece = part.begin(pieces); piece < part.end(pieces); ++piece) {
    const Segment& segment = layout.segments[piece / runs];
    const size_t first = piece % runs * widest_vector;
    transpose<false>(kernel + segment.first_tap * filters + first, filters, segment.taps,
                     std::min(widest_vector, filters - first),
                     transposed + (piece / runs * filters + first) * layout.segment_width,
                     layout.segment_width);
  }
}

void add_transposed(const FusedLayout& layout, const float* transposed, float* kernel_gradient) {
  for (const Segment& segment : layout.segments) {
    transpose<true>(transposed, layout.segment_width, layout.filters, segment.taps,
                    kernel_gradient + segment.first_tap * layout.filters, layout.filters);
    transposed += layout.filters * layout.segment_width;
  }
}
