#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

namespace convoy {

/// A look at the caller's own bytes, at any alignment: an array, vector, span or string of `char`,
/// `unsigned char` or `std::byte`. No call keeps the view after it returns.
class ByteView {
 public:
  ByteView(const void* data, std::size_t size) : data_(data), size_(size) {}

  template <class Array,
            class = std::enable_if_t<sizeof(*std::data(std::declval<const Array&>())) == 1>>
  ByteView(const Array& array) : ByteView(std::data(array), std::size(array)) {}

  const char* data() const { return static_cast<const char*>(data_); }
  std::size_t size() const { return size_; }

 private:
  const void* data_;
  std::size_t size_;
};

}  // namespace convoy
