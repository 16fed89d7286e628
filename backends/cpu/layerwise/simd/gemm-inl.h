// The float32 GEMM. Its left factor is read in place, and its right one from panels of columns.

constexpr size_t most_panel_vectors = has_32_registers ? 4 : 2;

constexpr size_t rows_at_once(size_t vectors) {
  return vectors == most_panel_vectors ? 6 : 8;
}

Panels panels_of(size_t columns) {
  const size_t vectors = divide_up(columns, lanes);
  return {columns, lanes, vectors, divide_up(vectors, most_panel_vectors)};
}

/// Does the rows from `first` on, `Rows` at a time, and returns where it stopped. Each step of the
/// depth prefetches one place, and moves on by `ahead_step` bytes.
template <size_t Rows, size_t Vectors>
HWY_NOINLINE size_t multiply_rows(const Gemm& gemm, size_t first, const char*& ahead,
                                  size_t ahead_step) {
  const size_t last_room = gemm.columns - (Vectors - 1) * lanes;
  const auto room = [=](size_t v) { return v + 1 < Vectors ? lanes : last_room; };
  for (; first + Rows <= gemm.rows; first += Rows) {
    Vector sums[Rows][Vectors];
    HWY_UNROLL(4)
    for (size_t v = 0; v < Vectors; ++v) {
      const Vector bias =
          gemm.bias != nullptr ? hn::LoadU(floats, gemm.bias + v * lanes) : hn::Zero(floats);
      HWY_UNROLL(8)
      for (size_t r = 0; r < Rows; ++r) sums[r][v] = bias;
    }
    // After a long sum, the stores and the addend's loads need not wait for the memory.
    for (size_t r = 0; gemm.depth >= 65 && r < Rows; ++r) {
      HWY_UNROLL(4)
      for (size_t v = 0; v < Vectors; ++v)
        prefetch(gemm.result, (first + r) * gemm.result_stride + v * lanes);
    }
    const size_t down = gemm.left.row_stride;
    const size_t across = gemm.left.column_stride;
    const size_t right_stride = gemm.right.row_stride;
    const float* upper = gemm.left.values + first * down;
    const float* right = gemm.right.values;
    const char* fetched = ahead;
    for (size_t left = gemm.depth; left > 0; --left) {
      Vector columns[Vectors];
      HWY_UNROLL(4)
      for (size_t v = 0; v < Vectors; ++v) columns[v] = hn::LoadU(floats, right + v * lanes);
      upper = as_one_register(upper);
      HWY_UNROLL(8)
      for (size_t r = 0; r < Rows; ++r) {
        const Vector value = hn::Set(floats, upper[r * down]);
        HWY_UNROLL(4)
        for (size_t v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(value, columns[v], sums[r][v]);
      }
      prefetch(reinterpret_cast<const float*>(fetched));
      fetched += ahead_step;
      upper += across;
      right += right_stride;
    }
    ahead = fetched;

    const size_t stride = gemm.result_stride;
    const auto for_each_sum = [&](auto* row, const auto& visit) HWY_ATTR {
      HWY_UNROLL(8)
      for (size_t r = 0; r < Rows; ++r, row += stride) {
        row = as_one_register(row);
        HWY_UNROLL(4)
        for (size_t v = 0; v < Vectors; ++v) visit(sums[r][v], room(v), row + v * lanes);
      }
    };
    if (gemm.addend != nullptr) {
      for_each_sum(gemm.addend + first * stride,
                   [](Vector& sum, size_t space, const float* addend)
                       HWY_ATTR { sum = hn::Add(sum, load_within(space, addend)); });
    }
    float* const result = gemm.result + first * stride;
    if (gemm.relu) {
      for_each_sum(result, [](Vector& sum, size_t space, float* place)
                               HWY_ATTR { store_within(rectify(floats, sum), space, place); });
    } else {
      for_each_sum(result, [](Vector& sum, size_t space, float* place)
                               HWY_ATTR { store_within(sum, space, place); });
    }
  }
  return first;
}

/// For a GEMM of one panel, whose right factor has a column stride of 1 and is not `packed_right`.
void multiply_panel(const Gemm& gemm, Ahead ahead) {
  with_constant<most_panel_vectors>(divide_up(gemm.columns, lanes), [&](auto vectors) HWY_ATTR {
    constexpr size_t most = rows_at_once(vectors);
    const size_t steps = gemm.depth * (gemm.rows / most + std::popcount(gemm.rows % most));
    // At more than a cache line to a step, it would fetch every other line.
    const size_t step = std::min<size_t>(ahead.count * sizeof(float) / steps, 64);
    const auto* next =
        reinterpret_cast<const char*>(ahead.count > 0 ? ahead.values : gemm.right.values);
    size_t row = multiply_rows<most, vectors>(gemm, 0, next, step);
    if (row + 4 <= gemm.rows) row = multiply_rows<4, vectors>(gemm, row, next, step);
    if (row + 2 <= gemm.rows) row = multiply_rows<2, vectors>(gemm, row, next, step);
    if (row < gemm.rows) multiply_rows<1, vectors>(gemm, row, next, step);
  });
}

size_t packed_size(size_t depth, size_t columns) {
  return depth * round_up(columns, lanes);
}

/// Packs some `rows` of some panels, as [panel][row][column]. What pads the last is never stored.
void pack_block(Matrix right, size_t depth, const Panels& panels, Range chosen, Range rows,
                const float* scale, float* packed) {
  // So few rows at a time that the processor can prefetch each.
  const size_t step = right.column_stride == 1 ? 8 : rows.size();
  for (size_t first = rows.begin; first < rows.end; first += step) {
    const size_t count = std::min(step, rows.end - first);
    float* block = packed;
    for (size_t index = chosen.begin; index < chosen.end; ++index) {
      const Range panel = panels[index];
      const size_t width = panel.size();
      const size_t columns = std::min(panel.end, panels.columns) - panel.begin;
      const float* source = right.from(first, panel.begin).values;
      float* result = block + first * width;
      block += depth * width;
      if (right.column_stride != 1) {
        transpose<false>(source, right.column_stride, columns, count, result, width);
        continue;
      }
      for (size_t row = 0; row < count; ++row, source += right.row_stride, result += width) {
        for_each_within(columns, [&](size_t column, size_t room) HWY_ATTR {
          const Vector value = load_within(room, source + column);
          hn::Store(scale != nullptr
                        ? hn::Mul(value, load_within(room, scale + panel.begin + column))
                        : value,
                    floats, result + column);
        });
      }
    }
  }
}

void pack(Matrix right, size_t depth, size_t columns, const float* scale, Part part,
          float* packed) {
  const Panels panels = panels_of(columns);
  pack_block(right, depth, panels, {0, panels.count}, part.of({0, depth}), scale, packed);
}

/// The part of a GEMM that one block of the depth adds to one panel of some rows.
Gemm piece_of(const Gemm& gemm, Range rows, Range depth, Range panel, Matrix right) {
  const size_t first = rows.begin * gemm.result_stride + panel.begin;
  const float* addend = depth.begin > 0 ? gemm.result : gemm.addend;
  return {rows.size(),
          depth.size(),
          std::min(panel.end, gemm.columns) - panel.begin,
          gemm.left.from(rows.begin, depth.begin),
          right,
          nullptr,
          gemm.result + first,
          gemm.result_stride,
          depth.begin == 0 && gemm.bias != nullptr ? gemm.bias + panel.begin : nullptr,
          addend != nullptr ? addend + first : nullptr,
          gemm.relu && depth.end == gemm.depth};
}

Range multiply(const Gemm& gemm, Buffer<float>& room, Upcoming& upcoming) {
  const Panels panels = panels_of(gemm.columns);
  const Range own = gemm.part.of({0, panels.count});
  const bool prepacked = gemm.packed_right != nullptr;
  // Packing pays only if many rows meet each value of the right factor, or its rows lie far apart.
  const bool in_place = !prepacked && gemm.right.column_stride == 1 &&
                        (panels.count == 1 || (gemm.rows <= 48 && gemm.columns <= 256));
  const size_t block_depth = prepacked ? 256 : 128;
  const size_t block_panels = prepacked ? 1 : 512 / (most_panel_vectors * lanes);
  // What is upcoming is spread over the whole GEMM, in pieces of so many rows.
  const size_t block_rows = upcoming.size() > 0 ? 96 : gemm.rows;
  const size_t fetches_in_all = upcoming.size() * 5 / 4;
  for (size_t begin = own.begin; begin < own.end; begin += block_panels) {
    const Range chosen{begin, std::min(begin + block_panels, own.end)};
    const size_t first_column = panels[begin].begin;
    for (size_t k = 0; k < gemm.depth; k += block_depth) {
      const size_t depth = std::min(block_depth, gemm.depth - k);
      if (!prepacked && !in_place) {
        pack_block(gemm.right.from(k, 0), depth, panels, chosen, {0, depth}, nullptr,
                   room.reserve(depth * (panels[chosen.end].begin - first_column)));
      }
      for (size_t index = chosen.begin; index < chosen.end; ++index) {
        const Range panel = panels[index];
        const size_t offset = panel.begin * gemm.depth + k * panel.size();
        const Matrix right =
            prepacked  ? Matrix{gemm.packed_right + offset, panel.size()}
            : in_place ? gemm.right.from(k, panel.begin)
                       : Matrix{room.data() + (panel.begin - first_column) * depth, panel.size()};
        for (size_t row = 0; row < gemm.rows; row += block_rows) {
          const Range rows{row, std::min(row + block_rows, gemm.rows)};
          Ahead ahead;
          if (prepacked && row == 0 &&
              (block_rows == gemm.rows || gemm.depth * gemm.columns > cache_floats() / 4)) {
            const size_t next = offset + depth * panel.size();
            ahead = {gemm.packed_right + next,
                     std::min(depth * panel.size(), packed_size(gemm.depth, gemm.columns) - next)};
          } else {
            const size_t steps = rows.size() * depth;
            ahead = upcoming.take(
                std::min(fetches_in_all * steps / (gemm.rows * gemm.depth * own.size()),
                         steps * widest_vector / rows_at_once(panel.size() / lanes)));
          }
          multiply_panel(piece_of(gemm, rows, {k, k + depth}, panel, right), ahead);
        }
      }
    }
  }
  return panels.columns_of(own);
}
