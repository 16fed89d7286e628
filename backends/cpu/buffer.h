#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

#include "engine/support/rounding.h"

namespace convoy::cpu {

/// No vector is wider than this many floats, which is also one cache line.
inline constexpr std::size_t widest_vector = 16;

/// How far a kernel may run past the end of its memory.
inline constexpr std::size_t overrun_floats = 16 * widest_vector;

/// Frees the block that an aligned pointer lies in.
struct FreeBlock {
  void operator()(const void* /*aligned*/) const { std::free(block); }
  void* block = nullptr;
};

/// Zeros that start on a cache line. A large block is not touched here: faulting in gigabytes takes
/// seconds, so it is left to the kernels, which can be stopped.
std::unique_ptr<void, FreeBlock> allocate_zeros(std::size_t bytes);

/// Aligned memory that starts as zeros, with room for a kernel to run some vectors past its end.
template <class Value>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) { reserve(size); }

  /// Growing loses the contents.
  Value* reserve(std::size_t size) {
    if (size > size_ || !values_) {
      values_.reset();
      // NOLINTNEXTLINE(bugprone-sizeof-expression): some buffers hold pointers.
      values_ = allocate_zeros((size + overrun_floats) * sizeof(Value));
      size_ = size;
    }
    return data();
  }

  Value* zeros(std::size_t size) {
    std::fill_n(reserve(size), size, Value{});
    return data();
  }

  Value* data() const { return static_cast<Value*>(values_.get()); }
  std::size_t size() const { return values_ ? size_ : 0; }

 private:
  std::unique_ptr<void, FreeBlock> values_;
  std::size_t size_ = 0;
};

struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
};

/// One of `count` nearly equal parts of some work.
struct Part {
  std::size_t index = 0;
  std::size_t count = 1;

  std::size_t begin(std::size_t total) const { return total * index / count; }
  std::size_t end(std::size_t total) const { return total * (index + 1) / count; }
  Range of(Range all) const { return {all.begin + begin(all.size()), all.begin + end(all.size())}; }
  template <class Value>
  std::span<Value> of(std::span<Value> all) const {
    return all.subspan(begin(all.size()), end(all.size()) - begin(all.size()));
  }
};

}  // namespace convoy::cpu
