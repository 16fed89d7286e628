/// Writes, or adds, source[row][column] at result[column][row].
template <bool Add>
HWY_INLINE void transpose(const float* source, size_t source_stride, size_t rows, size_t columns,
                          float* result, size_t result_stride) {
  const auto put = [](auto tag, auto value, float* place) HWY_ATTR {
    hn::StoreU(Add ? hn::Add(value, hn::LoadU(tag, place)) : value, tag, place);
  };
  size_t whole_rows = 0;
  const size_t whole_columns = columns - columns % 4;
#if HWY_TARGET != HWY_SCALAR
  whole_rows = rows - rows % 4;
  const hn::FixedTag<float, 4> four;
  for (size_t column = 0; column < whole_columns; column += 4) {
    for (size_t row = 0; row < whole_rows; row += 4) {
      hn::Vec<decltype(four)> block[4];
      for (size_t r = 0; r < 4; ++r)
        block[r] = hn::LoadU(four, source + (row + r) * source_stride + column);
      // Interleaving the halves twice transposes a 4x4 block.
      for (int round = 0; round < 2; ++round) {
        const auto a = block[0], b = block[1], c = block[2], d = block[3];
        block[0] = hn::InterleaveLower(four, a, c);
        block[1] = hn::InterleaveUpper(four, a, c);
        block[2] = hn::InterleaveLower(four, b, d);
        block[3] = hn::InterleaveUpper(four, b, d);
      }
      for (size_t c = 0; c < 4; ++c)
        put(four, block[c], result + (column + c) * result_stride + row);
    }
  }
#endif
  const hn::CappedTag<float, 1> one;
  for (size_t column = 0; column < columns; ++column) {
    for (size_t row = column < whole_columns ? whole_rows : 0; row < rows; ++row) {
      put(one, hn::LoadU(one, source + row * source_stride + column),
          result + column * result_stride + row);
    }
  }
}
