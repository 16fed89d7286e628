// Matrix multiplications (GEMMs) whose operands are found through tables of offsets, so that a
// convolution and both of its gradients need no im2col copy. The "depth" is a GEMM's K.

constexpr size_t panel_vectors = panel_vectors_for(lanes);
constexpr size_t panel_width = panel_vectors * lanes;
constexpr size_t tile_rows = 6;

/// A block of the result, held in registers.
template <size_t Rows, size_t Vectors>
struct Tile {
  /// Row r of the left operand is `rows[r][depth_offset(k)]`; row k of the right one is contiguous.
  template <class DepthOffset>
  HWY_INLINE Tile(const float* const (&rows)[Rows], const DepthOffset& depth_offset, size_t depth,
                  const float* right, size_t right_stride) {
    for (auto& row : sums) {
      for (Vector& sum : row) sum = hn::Zero(floats);
    }
    HWY_UNROLL(2)
    for (size_t k = 0; k < depth; ++k) {
      const std::ptrdiff_t offset = depth_offset(k);
      Vector columns[Vectors];
      for (size_t v = 0; v < Vectors; ++v) columns[v] = hn::LoadU(floats, right + v * lanes);
      for (size_t r = 0; r < Rows; ++r) {
        const Vector value = hn::Set(floats, rows[r][offset]);
        for (size_t v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(value, columns[v], sums[r][v]);
      }
      right += right_stride;
    }
  }

  Vector sums[Rows][Vectors];
};

/// Calls `visit(vectors, first)` for each panel of columns; `vectors` is a compile-time count.
template <class Visit>
HWY_INLINE void for_each_panel(size_t columns, const Visit& visit) {
  for (size_t first = 0; first < columns; first += panel_width) {
    with_constant<panel_vectors>(std::min(divide_up(columns - first, lanes), panel_vectors),
                                 [&](auto vectors) HWY_ATTR { visit(vectors, first); });
  }
}

struct Gemm {
  size_t rows, depth, columns;
  const float* left;  // Its value at (r, k) is left[left_rows[r] + left_depth[k]].
  const std::int32_t* left_rows;
  const std::int32_t* left_depth;
  const float* right;  // Its column c of a panel's first row is right[c * right_column_stride].
  size_t right_row_stride, right_column_stride;
  float* result;
  const std::int32_t* result_rows;
  const float* bias = nullptr;  // With none, the product is added to the result.
  bool relu = false;
};

template <size_t Rows, size_t Vectors>
HWY_NOINLINE void multiply_tiles(const Gemm& arguments, size_t begin, size_t end, size_t column) {
  const Gemm gemm = arguments;  // A copy that stores cannot alias.
  for (size_t first = begin; first < end; first += Rows) {
    const float* rows[Rows];
    for (size_t r = 0; r < Rows; ++r) rows[r] = gemm.left + gemm.left_rows[first + r];
    const Tile<Rows, Vectors> tile(
        rows, [&](size_t k) { return gemm.left_depth[k]; }, gemm.depth,
        gemm.right + column * gemm.right_column_stride, gemm.right_row_stride);
    HWY_UNROLL(6)
    for (size_t r = 0; r < Rows; ++r) {
      float* result = gemm.result + gemm.result_rows[first + r] + column;
      HWY_UNROLL(4)
      for (size_t v = 0; v < Vectors; ++v) {
        const float* start = gemm.bias != nullptr ? gemm.bias + column : result;
        const Vector sum = hn::Add(tile.sums[r][v], hn::LoadU(floats, start + v * lanes));
        store_within(gemm.relu ? rectify(floats, sum) : sum,
                     v + 1 < Vectors ? lanes : gemm.columns - column - v * lanes,
                     result + v * lanes);
      }
    }
  }
}

void multiply(const Gemm& gemm) {
  // Few enough rows that they stay cached while every panel passes over them.
  constexpr size_t block_rows = 16 * tile_rows;
  for (size_t begin = 0; begin < gemm.rows; begin += block_rows) {
    const size_t end = std::min(begin + block_rows, gemm.rows);
    const size_t whole = end - (end - begin) % tile_rows;
    for_each_panel(gemm.columns, [&](auto vectors, size_t column) HWY_ATTR {
      multiply_tiles<tile_rows, vectors>(gemm, begin, whole, column);
      if (whole == end) return;
      with_constant<tile_rows - 1>(end - whole, [&](auto rows) HWY_ATTR {
        multiply_tiles<rows, decltype(vectors)::value>(gemm, whole, end, column);
      });
    });
  }
}

void direct_forward(const FusedForward& pass) {
  const FusedLayout& layout = pass.layout;
  multiply({pass.samples * layout.positions_per_sample, layout.taps.size(), layout.filters,
            pass.image, layout.origins.data(), layout.taps.data(), pass.packed_kernel, panel_width,
            layout.taps.size(), pass.output, layout.filter_rows.data(), pass.bias,
            layout.layer.activation.kind == ActivationFunction::relu});
}

void dense_backward(const FusedBackward& pass) {
  constexpr size_t block_positions = 192;
  const FusedLayout& layout = pass.layout;
  const size_t positions = pass.samples * layout.positions_per_sample;
  for (size_t first = 0; first < positions; first += block_positions) {
    const size_t count = std::min(block_positions, positions - first);
    const float* grad = pass.grad + first * layout.filters;
    if (pass.kernel_gradient != nullptr) {
      multiply({layout.taps.size(), count, layout.filters, pass.image, layout.taps.data(),
                &layout.origins[first], grad, layout.filters, 1, pass.kernel_gradient,
                layout.filter_rows.data()});
    }
    if (pass.image_gradient == nullptr) continue;
    const float* kernel = pass.transposed_kernel;
    for (const Segment& segment : layout.segments) {
      multiply({count, layout.filters, segment.taps, grad, layout.filter_rows.data(),
                layout.counting.data(), kernel, layout.segment_width, 1,
                pass.image_gradient + segment.image_offset, &layout.origins[first]});
      kernel += layout.filters * layout.segment_width;
    }
  }
}
