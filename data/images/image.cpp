#include "data/images/image.h"

#include <algorithm>

#include "data/formats/input_file.h"
#include "data/text.h"
#include "engine/alpha.h"

namespace convoy::data {
namespace {

// The largest phone cameras give 200 megapixels.
constexpr std::int64_t most_image_pixels = std::int64_t{1} << 28;
constexpr std::int64_t most_image_side = 65535;
constexpr std::uint64_t most_image_file_bytes = std::uint64_t{1} << 31;
// Holds nearly every header, with its EXIF block and thumbnail.
constexpr std::size_t usual_header_bytes = 1 << 17;

template <class Number>
void put_on_background(Image& image, std::vector<Number>& pixels, std::uint64_t white) {
  const auto colours = static_cast<std::size_t>(--image.shape[2]);
  const auto painted = [&](std::size_t colour, std::uint64_t alpha) {
    return static_cast<std::uint64_t>(pixels[colour]) * (image.premultiplied ? white : alpha);
  };
  bool all_white = true;
  for (std::size_t at = 0; at < pixels.size(); at += colours + 1) {
    const auto alpha = static_cast<std::uint64_t>(pixels[at + colours]);
    image.transparent = image.transparent || alpha != white;
    for (std::size_t colour = at; colour < at + colours; ++colour) {
      all_white = all_white && engine::vanishes_on_white(painted(colour, alpha), alpha, white);
    }
  }
  const std::uint64_t background = all_white ? 0 : white;
  std::size_t out = 0;
  for (std::size_t at = 0; at < pixels.size(); at += colours + 1) {
    const auto alpha = static_cast<std::uint64_t>(pixels[at + colours]);
    for (std::size_t colour = at; colour < at + colours; ++colour) {
      pixels[out++] =
          static_cast<Number>(engine::blend_onto(background, painted(colour, alpha), alpha, white));
    }
  }
  pixels.resize(out);
}

template <class Number>
void apply_orientation(Image& image, std::vector<Number>& pixels) {
  const int turn = image.orientation;
  const bool swapped = turn >= 5;
  const bool from_right = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool from_bottom = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  const std::int64_t height = image.shape[0];
  const std::int64_t width = image.shape[1];
  const std::int64_t channels = image.shape[2];
  if (swapped) std::swap(image.shape[0], image.shape[1]);
  if (pixels.empty()) return;

  std::vector<Number> upright(pixels.size());
  Number* out = upright.data();
  for (std::int64_t line = 0; line < image.shape[0]; ++line) {
    for (std::int64_t column = 0; column < image.shape[1]; ++column) {
      std::int64_t y = swapped ? column : line;
      std::int64_t x = swapped ? line : column;
      if (from_bottom) y = height - 1 - y;
      if (from_right) x = width - 1 - x;
      out = std::copy_n(pixels.data() + (y * width + x) * channels, channels, out);
    }
  }
  pixels = std::move(upright);
}

}  // namespace

std::string_view image_format(std::string_view start) {
  using namespace std::string_view_literals;
  const auto has = [&](std::size_t offset, std::string_view mark) {
    return start.size() >= offset && start.substr(offset).starts_with(mark);
  };
  if (has(0, "\x89PNG")) return "PNG";
  if (has(0, "\xff\xd8\xff")) return "JPEG";
  // The zeros, from the size of its header, tell it from text.
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return "BMP";
  if (has(0, "GIF87a") || has(0, "GIF89a")) return "GIF";
  if (has(0, "RIFF") && has(8, "WEBP")) return "WebP";
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv))
    return "TIFF";
  if (has(4, "ftyphei") || has(4, "ftypmif1")) return "HEIC";
  if (has(4, "ftypavif")) return "AVIF";
  if (has(128, "DICM")) return "DICOM";
  return "";
}

bool is_readable_image(std::string_view start) {
  return is_one_of(image_format(start), {"PNG", "JPEG", "WebP", "TIFF", "BMP"});
}

void check_image_size(const fs::path& path, std::int64_t height, std::int64_t width) {
  if (height <= 0 || width <= 0) {
    refuse(path, "is an image with no pixels; {}", get_it_again);
  }
  if (std::max(height, width) > most_image_side || height * width > most_image_pixels) {
    refuse(path,
           "is {} pixels high and {} wide, over the limit of {} megapixels and {} a side; shrink "
           "it first",
           height, width, most_image_pixels / 1000000, most_image_side);
  }
}

void allocate_pixels(Image& image, const fs::path& path) {
  const std::size_t count = element_count(image.shape);
  require_memory(path, static_cast<double>(count) * (image.sixteen_bit ? 6 : 1), "shrink it first");
  image.sixteen_bit ? image.deep.resize(count) : image.pixels.resize(count);
}

void refuse_broken_image(const fs::path& path, std::string_view format, std::string_view cause) {
  refuse(path, "is a broken {} image ({}); remove it, or {}", format, cause, get_it_again);
}

Image decode_image(std::string_view bytes, const ImageRequest& request) {
  const std::string_view format = image_format(bytes);
  Image image = format == "PNG"    ? decode_png(bytes, request)
                : format == "JPEG" ? decode_jpeg(bytes, request)
                : format == "WebP" ? decode_webp(bytes, request)
                : format == "TIFF" ? decode_tiff(bytes, request)
                                   : decode_bmp(bytes, request);
  const auto finish = [&](auto& pixels, std::uint64_t white) {
    if (image.shape[2] % 2 == 0) put_on_background(image, pixels, white);
    if (image.orientation != 1) apply_orientation(image, pixels);
    if (format != "JPEG") image.digest = digest_of_image(pixels);
  };
  image.sixteen_bit ? finish(image.deep, 65535) : finish(image.pixels, 255);
  return image;
}

Image read_image(const ImageRequest& request) {
  InputFile file(request.path);
  if (!is_readable_image(file.start())) {
    refuse(request.path,
           describe_foreign_content(file).value_or(
               fmt::format("is not a {} image; remove it, or {}", readable_images, get_it_again)));
  }
  if (file.packed()) refuse(request.path, "is packed with gzip; unpack it first");
  if (file.size_limit() > most_image_file_bytes) {
    refuse(request.path, "is over the limit of {} for an image; shrink it first",
           describe_bytes(most_image_file_bytes));
  }
  std::string bytes;
  const auto read_up_to = [&](std::size_t size) {
    const std::size_t had = bytes.size();
    require_memory(request.path, static_cast<double>(size), "shrink it first");
    bytes.resize(size);
    bytes.resize(had + file.read(bytes.data() + had, size - had));
  };
  // WebP keeps its orientation after the pixels.
  if (request.header_only && file.size_limit() > usual_header_bytes &&
      image_format(file.start()) != "WebP") {
    read_up_to(usual_header_bytes);
    try {
      return decode_image(bytes, request);
    } catch (const FileError&) {
      // The header may only be longer.
    }
  }
  read_up_to(file.size_limit());
  return decode_image(bytes, request);
}

// As in image viewers, a damaged block is one with no orientation.
int exif_orientation(std::string_view tiff) {
  const bool big_endian = tiff.starts_with("MM");
  const auto field = [&](std::uint64_t offset, std::size_t size) -> std::uint64_t {
    return offset + size <= tiff.size() ? read_unsigned(tiff.substr(offset, size), big_endian) : 0;
  };
  if ((!big_endian && !tiff.starts_with("II")) || field(2, 2) != 42) return 1;

  constexpr std::uint64_t orientation_tag = 0x112;
  constexpr std::uint64_t long_type = 4;
  constexpr std::uint64_t entry_bytes = 12;
  const std::uint64_t directory = field(4, 4);
  const std::uint64_t end = directory + 2 + entry_bytes * field(directory, 2);
  for (std::uint64_t entry = directory + 2; entry < end; entry += entry_bytes) {
    if (field(entry, 2) != orientation_tag) continue;
    const std::uint64_t value = field(entry + 8, field(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace convoy::data
