#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

#include "engine/support/rounding.h"

namespace convoy::cpu {

/// No vector is wider than this many floats, which is also one cache line.
inline constexpr std::size_t widest_vector = 16;

/// How far a kernel may run past the end of its memory.
inline constexpr std::size_t overrun_floats = 16 * widest_vector;

/// Asks for huge pages, which spare the TLB and most page faults.
void prefer_huge_pages(void* memory, std::size_t bytes);

/// Aligned memory that starts as zeros, with room for a kernel to run some vectors past its end.
template <class Value>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) { reserve(size); }

  /// Growing loses the contents.
  Value* reserve(std::size_t size) {
    if (size > size_ || !values_) {
      const std::size_t padded = size + overrun_floats;
      // NOLINTNEXTLINE(bugprone-sizeof-expression): some buffers hold pointers.
      const std::size_t bytes = padded * sizeof(Value);
      values_.reset();
      values_.reset(static_cast<Value*>(::operator new(bytes, alignment)));
      prefer_huge_pages(values_.get(), bytes);
      std::fill_n(values_.get(), padded, Value{});
      size_ = size;
    }
    return data();
  }

  Value* zeros(std::size_t size) {
    std::fill_n(reserve(size), size, Value{});
    return data();
  }

  Value* data() const { return values_.get(); }
  std::size_t size() const { return values_ ? size_ : 0; }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Release {
    void operator()(Value* values) const { ::operator delete(values, alignment); }
  };

  std::unique_ptr<Value, Release> values_;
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
