// Which number stands for white, and what to do with values that are not pixels.

#include <algorithm>
#include <cmath>

#include "data/prepare.h"

namespace convoy::data {
namespace {

using engine::ValueRange;

ValueRange range_of(const Values& values) {
  return std::visit([](const auto& all) { return ValueRange(all); }, values);
}

bool has_deep_images(const RawSamples& samples) {
  return std::count(samples.deep.begin(), samples.deep.end(), true) > 0;
}

// False for 8-bit pictures that were widened to 16, which multiplies them by 257.
bool uses_deep_levels(const RawSamples& samples) {
  if (!has_deep_images(samples)) return false;
  const auto& values = std::get<Floats>(samples.values);
  const std::size_t width = element_count(samples.shape);
  float most = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!samples.deep[at / width]) continue;
    if (std::fmod(values[at], 257.0F) != 0) return true;
    most = std::max(most, values[at]);
  }
  return most < 16384;  // A few such values may be a 14-bit camera's, by chance.
}

// Allows for the last bit of a division by 255, and for text with six decimals.
float snapped(double value) {
  return static_cast<float>(std::abs(value - std::rint(value)) < 2e-4 ? std::rint(value) : value);
}

bool is_byte(float value) {
  return value >= 0 && value <= 255 && value == std::rint(value);
}

bool holds_byte_fractions(const Values& values) {
  const auto* floats = std::get_if<Floats>(&values);
  return floats != nullptr && std::all_of(floats->begin(), floats->end(), [](float value) {
           return is_byte(snapped(value * 255.0));
         });
}

// The least usual white that holds these values, or 0 if they are not pixels.
float usual_white(const ValueRange& range) {
  if (range.least < -range.most / 16 || (range.most > 0 && range.most < 1.0F / 16)) return 0;
  if (range.most == 0) return 255;
  const float overshoot = range.whole ? 1 : 1.25F;  // As from a bicubic resize.
  for (const int usual : {1, 2, 4, 8, 16, 32, 255, 1023, 4095, 16383, 65535}) {
    const auto white = static_cast<float>(usual);
    if (range.most <= white * overshoot) return white;
  }
  return 0;
}

// White in an array or a table. A model that does not record its range has only its scale to go by.
float white_in(const RawSamples& samples, const Preprocessing& model) {
  const std::optional<float>& known = model.pixel_range;
  if (known) {
    const bool model_took_no_bytes = *known > 255 || (*known <= 1 && model.pixel_bits != 8);
    return samples.bits == 8 && model_took_no_bytes ? 255 : *known;
  }
  const float white = engine::white_of(model);
  const ValueRange range = range_of(samples.values);
  if (std::holds_alternative<Bytes>(samples.values)) {
    return range.most > std::max(32.0F, 8 * white) ? 255 : white;
  }
  return white == 255 && range.least == 0 && range.most <= 1 ? 1 : white;
}

void require_range(const RawSamples& samples, float white, bool stated) {
  const ValueRange range = range_of(samples.values);
  if (!range.is_far_outside(white) && (stated || samples.bits != 0 || !range.is_far_below(white))) {
    return;
  }
  const auto brightest = [](const auto& all) {
    return static_cast<std::size_t>(std::max_element(all.begin(), all.end()) - all.begin());
  };
  const std::size_t sample = std::visit(brightest, samples.values) / element_count(samples.shape);
  refuse(samples.files.empty() ? samples.file : samples.files[sample],
         "has values from {:g} to {:g}, where pixels from 0 to {:g} are expected; scale them as "
         "the training data, or give the number that stands for white in it (--pixel-range)",
         range.least, range.most, white);
}

void convert(RawSamples& samples, std::optional<float> stated, const Preprocessing& model) {
  const float white = engine::white_of(model);
  float file_white = 255;  // Of all but the 8-bit images in `samples`.
  if (samples.pixels) {
    file_white = stated.value_or(model.pixel_bits == 16 ? model.pixel_range.value_or(0) : 65535);
  } else {
    file_white = stated ? *stated : white_in(samples, model);
  }
  if (samples.pixels ? has_deep_images(samples) : stated || model.pixel_range) {
    require_range(samples, std::max(file_white, samples.pixels ? 255.0F : 0),
                  stated || samples.pixels);
  }
  if (samples.pixels ? white == 255 && !has_deep_images(samples) : white == file_white) return;

  Floats values = as_floats(samples.values, samples.file);
  const std::size_t width = element_count(samples.shape);
  const bool to_eight_bits = samples.pixels && white == 255 && model.pixel_bits != 16;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const bool eight_bits = samples.pixels && (samples.deep.empty() || !samples.deep[at / width]);
    const double value = double{values[at]} * white / (eight_bits ? 255 : file_white);
    values[at] = to_eight_bits  ? static_cast<float>(std::rint(value))
                 : white >= 255 ? snapped(value)
                                : static_cast<float>(value);
  }
  if (std::all_of(values.begin(), values.end(), is_byte)) {
    samples.values = Bytes(values.begin(), values.end());
  } else {
    samples.values = std::move(values);
  }
}

}  // namespace

bool holds_pixel_bytes(const Values& values) {
  const float most = range_of(values).most;
  return std::holds_alternative<Bytes>(values) ? most > 127
                                               : most > 0.5F && holds_byte_fractions(values);
}

void decide_range(const RawSamples& train, std::optional<float> stated, Preprocessing& model,
                  Notes& notes) {
  const bool deep = uses_deep_levels(train);
  const bool has_model = model.input_scale.has_value();
  const bool images = train.pixels || train.shape.size() > 1;
  // A model that never saw deep images has no range for them.
  const bool settled = (model.pixel_range || !images) && (!deep || model.pixel_bits == 16);
  if (has_model && settled && !stated) return;

  const ValueRange range = range_of(train.values);
  const float white = stated         ? *stated
                      : deep         ? std::max(255.0F, usual_white(range))
                      : train.pixels ? 255
                      : has_model    ? white_in(train, model)
                      : images       ? usual_white(range)
                                     : 0;
  model.pixel_range = white;
  const bool bytes = white > 0 && (train.pixels || std::holds_alternative<Bytes>(train.values));
  model.pixel_bits = deep || white > 255 ? 16 : bytes ? 8 : 0;
  if (!stated && white > 0 && (white != 255 || deep)) {
    notes.push_back(fmt::format("The values reach {:g}, so {:g} stands for white (--pixel-range)",
                                range.most, white));
  }
  if (has_model) return;
  if (white > 0) {
    // Bytes take a quarter of the memory.
    const bool as_bytes = train.pixels ? !deep : white == 1 && holds_byte_fractions(train.values);
    model.input_scale = 1 / (as_bytes ? 255 : white);
    return;
  }
  // A model that lacks the mean and deviation still needs small inputs. A power of two is exact.
  const double peak = std::max(range.most, -range.least);
  model.input_scale =
      peak <= 8 ? 1 : static_cast<float>(std::exp2(-std::min(126.0, std::ceil(std::log2(peak)))));
  notes.push_back(fmt::format("The values are not pixels, so the model standardises each {}",
                              images ? "channel" : "column"));
}

void convert_pixels(const Sets& sets, std::optional<float> stated, const Preprocessing& model) {
  for (RawSamples* samples : sets) {
    if (model.pixel_range == 0 && samples->pixels) {
      refuse(samples->file,
             "holds pixels, but the model takes other values; give it a table or an array like its "
             "training data");
    }
    const bool images = samples->pixels || (samples->shape.size() > 1 && model.shape.size() != 1);
    if (model.pixel_range ? model.pixel_range > 0 && stated != 0 : images || stated > 0) {
      convert(*samples, stated == 0 ? std::nullopt : stated, model);
    }
  }
  if (sets[0]->values.index() == sets.back()->values.index()) return;
  for (RawSamples* samples : sets) samples->values = as_floats(samples->values, samples->file);
}

void measure_columns(const Dataset& train, Preprocessing& model) {
  const auto columns = static_cast<std::size_t>(train.sample_shape.back());
  const double scale = engine::input_scale_of(model);
  // Welford's method, which stays exact for a column that varies little about a large mean.
  std::vector<double> means(columns);
  std::vector<double> squares(columns);
  double count = 0;
  std::visit(
      [&](const auto& values) {
        for (auto value = values.begin(); value != values.end();) {
          ++count;
          for (std::size_t column = 0; column < columns; ++column, ++value) {
            const double step = *value * scale - means[column];
            means[column] += step / count;
            squares[column] += step * (*value * scale - means[column]);
          }
        }
      },
      train.inputs);
  model.mean.assign(means.begin(), means.end());
  for (std::size_t column = 0; column < columns; ++column) {
    const double deviation = std::sqrt(squares[column] / count);
    // A constant column taught the network nothing, so other values in it must stay small.
    const double usable = deviation > 1e-30 ? deviation : std::max(1.0, std::abs(means[column]));
    model.deviation.push_back(static_cast<float>(usable));
  }
}

}  // namespace convoy::data
