#include "models/io/safetensors.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

#include "engine/support/half.h"
#include "engine/support/json.h"
#include "models/io/checksum.h"

namespace convoy::models {
namespace {

static_assert(std::endian::native == std::endian::little, "files are little-endian");

constexpr std::uint64_t length_bytes = 8;
constexpr std::uint64_t largest_header = 100'000'000;  // As in the format's own library.
constexpr std::size_t most_axes = 64;
const char* const metadata_key = "__metadata__";

// 0 for a type that Convoy does not read.
std::size_t float_width(const std::string& type) {
  if (type == "F16" || type == "BF16") return 2;
  return type == "F32" ? 4 : type == "F64" ? 8 : 0;
}

float from_double(double value) {
  return std::abs(value) > std::numeric_limits<float>::max() ? INFINITY : static_cast<float>(value);
}

template <class Stored>
void convert_each(const std::string& bytes, std::span<float> result, float (*convert)(Stored)) {
  for (std::size_t index = 0; index < result.size(); ++index) {
    Stored value{};
    std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
    result[index] = convert(value);
  }
}

// Names the files that people mistake for a model.
[[noreturn]] void refuse_other_format(const TensorFile& file, std::string_view start) {
  const auto to_convert = [&](const char* kind) {
    file.refuse(fmt::format(
        "is {}, not safetensors; docs/model-files.md shows how to convert its weights", kind));
  };
  if (start.starts_with("\x89HDF")) to_convert("an HDF5 file, as Keras writes");
  if (start.starts_with("PK\3\4")) to_convert("a zip archive, as Keras and PyTorch write");
  if (start.starts_with("\x80") && start[1] >= 2 && start[1] <= 5) to_convert("a Python pickle");
  if (start.starts_with("version h")) {
    file.refuse("is a Git LFS pointer, not the file itself; run 'git lfs pull'");
  }
  if (start.starts_with("\x08") && start[2] == '\x12') {
    file.refuse("looks like ONNX, which Convoy writes but does not read; name the saved model");
  }
  file.refuse("is not a safetensors file; name one that Convoy saved, or weights in that format");
}

[[noreturn]] void refuse_cut_off(const TensorFile& file, std::uint64_t size, std::uint64_t needed) {
  file.refuse(fmt::format("is cut off: it has {} bytes of at least {}; copy or download it again",
                          size, needed));
}

std::string read_bytes(std::istream& input, std::uint64_t count, const TensorFile& file) {
  std::string bytes(count, '\0');
  if (!input.read(bytes.data(), static_cast<std::streamsize>(count))) {
    file.refuse("could not be read to its end; check the disk, and that nothing is writing it");
  }
  return bytes;
}

struct Extent {
  std::uint64_t begin;
  std::uint64_t end;
  StoredTensor* tensor;
};

// Fills in all but the tensors' bytes, and says where those are.
std::vector<Extent> read_header(const std::string& text, TensorFile& file) {
  const Json parsed = parse_json(text, "its header");
  const JsonView header(parsed, "its header");
  std::vector<Extent> extents;
  for (const std::string& name : header.keys()) {
    const JsonView entry = header[name];
    if (name == metadata_key) {
      if (entry.json().is_null()) continue;
      for (const std::string& key : entry.keys()) file.metadata[key] = entry[key].text();
      continue;
    }
    StoredTensor& tensor = file.tensors[name];
    tensor.type = entry["dtype"].text();
    if (entry["shape"].json().size() > most_axes || entry["data_offsets"].json().size() != 2) {
      throw BadJson(fmt::format("'{}' has no valid shape and place", name));
    }
    for (const JsonView& size : entry["shape"].list()) tensor.shape.push_back(size.count());
    const std::vector<JsonView> offsets = entry["data_offsets"].list();
    if (offsets[0].count() > offsets[1].count()) {
      throw BadJson(fmt::format("'{}' has no valid place", name));
    }
    const std::size_t bytes = offsets[1].size() - offsets[0].size();
    const std::size_t width = float_width(tensor.type);
    if (width != 0 && element_count(tensor.shape) * width != bytes) {
      throw BadJson(fmt::format("'{}' is {} of {}, but has {} bytes", name, to_string(tensor.shape),
                                tensor.type, bytes));
    }
    extents.push_back({offsets[0].size(), offsets[1].size(), &tensor});
  }
  std::sort(extents.begin(), extents.end(), [](const Extent& left, const Extent& right) {
    return std::pair(left.begin, left.end) < std::pair(right.begin, right.end);
  });
  return extents;
}

}  // namespace

void TensorFile::add(const std::string& tensor, const Shape& shape, std::span<const float> values) {
  tensors[tensor] = {"F32", shape, std::string(bytes_of(values))};
}

void StoredTensor::copy_to(std::span<float> values) const {
  if (type == "F32") bytes.copy(reinterpret_cast<char*>(values.data()), values.size_bytes());
  if (type == "F16") convert_each(bytes, values, from_half);
  if (type == "BF16") convert_each(bytes, values, from_bfloat16);
  if (type == "F64") convert_each(bytes, values, from_double);
}

const StoredTensor& TensorFile::float_tensor(const std::string& tensor) const {
  const auto found = tensors.find(tensor);
  if (found == tensors.end()) refuse_as_damaged(fmt::format("it has no tensor '{}'", tensor));
  const StoredTensor& stored = found->second;
  if (float_width(stored.type) == 0) {
    refuse(fmt::format("holds '{}' as {}; save it as F32, F16, BF16 or F64", tensor, stored.type));
  }
  return stored;
}

Tensor TensorFile::floats(const std::string& tensor) const {
  const StoredTensor& stored = float_tensor(tensor);
  Tensor result(stored.shape);
  stored.copy_to(result);
  return result;
}

void TensorFile::refuse(const std::string& problem) const {
  throw FileError(fmt::format("'{}' {}", name, problem));
}

void TensorFile::refuse_as_damaged(const std::string& cause) const {
  refuse(fmt::format("is damaged: {}; use another copy of it", cause));
}

TensorFile read_safetensors(std::istream& input, std::uint64_t size, const std::string& name) {
  TensorFile file{name};
  if (size == 0) file.refuse("is empty; name a file that Convoy saved");
  if (size <= length_bytes) refuse_cut_off(file, size, length_bytes + 2);
  const std::string start = read_bytes(input, length_bytes + 1, file);
  std::uint64_t header_size = 0;
  std::memcpy(&header_size, start.data(), length_bytes);
  if (start.back() != '{' || header_size == 0 || header_size > largest_header) {
    refuse_other_format(file, start);
  }
  const std::uint64_t data_start = length_bytes + header_size;
  if (size < data_start) refuse_cut_off(file, size, data_start);

  std::vector<Extent> extents;
  try {
    extents = read_header('{' + read_bytes(input, header_size - 1, file), file);
  } catch (const BadJson& error) {
    file.refuse_as_damaged(error.what());
  } catch (const InvalidArgument& impossible_shape) {
    file.refuse_as_damaged(impossible_shape.what());
  }
  std::uint64_t end = 0;
  for (const Extent& extent : extents) {
    if (extent.begin != end) file.refuse_as_damaged("its tensors overlap or leave a gap");
    end = extent.end;
  }
  if (size < data_start + end) refuse_cut_off(file, size, data_start + end);
  if (size > data_start + end) {
    file.refuse_as_damaged(fmt::format("{} bytes follow its last tensor", size - data_start - end));
  }
  for (const Extent& extent : extents) {
    extent.tensor->bytes = read_bytes(input, extent.end - extent.begin, file);
  }
  return file;
}

TensorFile read_safetensors(const std::filesystem::path& path) {
  const auto refuse = [&](const std::string& cause) {
    TensorFile{path.string()}.refuse(
        fmt::format("cannot be read ({}); check its name and permissions", cause));
  };
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (error) refuse(error.message());
  if (!is_regular_file(status)) {
    refuse(is_directory(status) ? "it is a folder" : "it is a device or a pipe");
  }
  std::ifstream input(path, std::ios::binary | std::ios::ate);
  if (!input) refuse(std::generic_category().message(errno));
  // The size of the open file, not of the path: a run may rename a new checkpoint over it at any
  // moment.
  const std::streamoff size = input.tellg();
  input.seekg(0);
  return read_safetensors(input, static_cast<std::uint64_t>(size), path.string());
}

TensorFile decode_safetensors(ByteView bytes, const std::string& name) {
  if (bytes.data() == nullptr && bytes.size() > 0) {
    throw InvalidArgument("the model's bytes are null; point to the content of a model file");
  }
  struct Memory : std::streambuf {
    Memory(char* start, std::size_t size) { setg(start, start, start + size); }
  } memory(const_cast<char*>(bytes.data()), bytes.size());  // It is only read.
  std::istream input(&memory);
  return read_safetensors(input, bytes.size(), name);
}

std::string encode_safetensors(const TensorFile& file) {
  Json header = Json::object();
  if (!file.metadata.empty()) header[metadata_key] = file.metadata;
  std::size_t offset = 0;
  for (const auto& [name, tensor] : file.tensors) {
    header[name] = {{"dtype", tensor.type},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Aligns the tensors for readers that map them.
  const std::uint64_t header_size = text.size();
  if (header_size > largest_header) {
    file.refuse("cannot be written: its metadata is over the format's 100 MB; save less of it");
  }

  std::string bytes(bytes_of(std::span(&header_size, 1)));
  bytes.reserve(length_bytes + header_size + offset);
  bytes += text;
  for (const auto& entry : file.tensors) bytes += entry.second.bytes;
  return bytes;
}

}  // namespace convoy::models
