#include <array>

#include "bindings/c/boundary.h"

namespace convoy::c {
namespace {

template <class Make>
convoy_status make_predictor(convoy_predictor** predictor, const Make& make) {
  return guarded([&] {
    convoy_predictor*& result = cleared(predictor, "predictor");
    result = new convoy_predictor{make()};
  });
}

PixelFormat format_of(int number) {
  using enum PixelFormat;
  constexpr std::array formats{grey, rgb, bgr, rgba, bgra, rgbx, bgrx};
  if (number < CONVOY_GREY || number > CONVOY_BGRX) {
    throw InvalidArgument(fmt::format(
        "the image's format is {}; set it to a convoy_pixel_format, such as CONVOY_RGB", number));
  }
  return formats.at(number - CONVOY_GREY);
}

}  // namespace

}  // namespace convoy::c

using namespace convoy;
using namespace convoy::c;

convoy_status convoy_predictor_load(const char* path, convoy_predictor** predictor) {
  return make_predictor(predictor, [&] { return Predictor(path_of(path, "path")); });
}

convoy_status convoy_predictor_from_bytes(const void* bytes, size_t size,
                                          convoy_predictor** predictor) {
  return make_predictor(predictor, [&] {
    return Predictor::from_bytes(span_of(static_cast<const char*>(bytes), size, "bytes"));
  });
}

convoy_status convoy_predictor_from_model(const convoy_model* model, convoy_predictor** predictor) {
  return make_predictor(predictor, [&] { return Predictor(required(model, "model")->model); });
}

void convoy_predictor_free(convoy_predictor* predictor) {
  delete predictor;
}

convoy_status convoy_predictor_sizes(const convoy_predictor* predictor, convoy_sizes* sizes) {
  return guarded([&] {
    const Predictor& own = required(predictor, "predictor")->predictor;
    sized(sizes, "sizes") = {sizeof *sizes, element_count(own.input_shape()), own.output_size(),
                             own.class_names().size()};
  });
}

convoy_status convoy_predictor_class_name(const convoy_predictor* predictor, size_t index,
                                          const char** name) {
  return guarded([&] {
    const char*& result = cleared(name, "name");
    const std::vector<std::string>& names =
        required(predictor, "predictor")->predictor.class_names();
    if (index >= names.size()) {
      throw InvalidArgument(
          fmt::format("`index` is {}, but the model has {} class names", index, names.size()));
    }
    result = names[index].c_str();
  });
}

convoy_status convoy_predictor_predict_image(const convoy_predictor* predictor,
                                             const convoy_image* image, float* outputs,
                                             size_t output_count) {
  return guarded([&] {
    const convoy_image& given = sized(image, "image");
    const ImageView view{
        given.pixels,     given.height, given.width, given.stride, format_of(given.format),
        given.invert != 0};
    required(predictor, "predictor")
        ->predictor.predict(view, span_of(outputs, output_count, "outputs"));
  });
}

convoy_status convoy_predictor_predict(const convoy_predictor* predictor,
                                       const convoy_samples* samples, float* outputs,
                                       size_t output_count) {
  return guarded([&] {
    const Predictor& own = required(predictor, "predictor")->predictor;
    own.predict(inputs_of(samples), span_of(outputs, output_count, "outputs"));
  });
}
