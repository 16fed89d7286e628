#pragma once

// The safetensors container: a header's length, the header in JSON, and the tensors' bytes.

#include <convoy/byte_view.h>
#include <convoy/tensor.h>

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <span>
#include <string>

namespace convoy::models {

/// Stands for a file's name in errors about a model in memory.
inline constexpr const char* name_of_bytes = "<model in memory>";

struct StoredTensor {
  std::string type;  ///< "F32".
  Shape shape;
  std::string bytes;

  /// For a type of float alone.
  void copy_to(std::span<float> values) const;

  bool operator==(const StoredTensor&) const = default;
};

struct TensorFile {
  std::string name{};  ///< For errors.
  std::map<std::string, std::string> metadata{};
  std::map<std::string, StoredTensor> tensors{};

  void add(const std::string& tensor, const Shape& shape, std::span<const float> values);
  /// Throws FileError if it is missing, or is not F32, F16, BF16 or F64.
  const StoredTensor& float_tensor(const std::string& tensor) const;
  Tensor floats(const std::string& tensor) const;

  /// Throws FileError: "'NAME' " and then `problem`.
  [[noreturn]] void refuse(const std::string& problem) const;
  [[noreturn]] void refuse_as_damaged(const std::string& cause) const;
};

/// Allocates in proportion to `size`, whatever the header claims. Throws FileError.
TensorFile read_safetensors(std::istream& input, std::uint64_t size, const std::string& name);
TensorFile read_safetensors(const std::filesystem::path& path);
TensorFile decode_safetensors(ByteView bytes, const std::string& name = name_of_bytes);

std::string encode_safetensors(const TensorFile& file);

}  // namespace convoy::models
