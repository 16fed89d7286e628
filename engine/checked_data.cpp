#include "engine/checked_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/preprocessing.h"

namespace convoy::engine {
namespace {

[[noreturn]] void refuse_data(const DataContract& contract, const std::string& problem) {
  throw InvalidArgument(fmt::format("{}: {}", contract.call, problem));
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// The same values in the same order: equal but for axes of 1, or one of them flat.
bool same_layout(const Shape& given, const Shape& expected) {
  const Shape left = without_ones(given);
  const Shape right = without_ones(expected);
  return element_count(left) == element_count(right) &&
         (left == right || left.size() <= 1 || right.size() <= 1);
}

void check_input_shape(const DataContract& contract, const Shape& given) {
  const Shape& expected = contract.network.input_shape();
  if (given.size() < 2) return;
  const Shape sample(given.begin() + 1, given.end());
  if (same_layout(sample, expected) || same_layout(given, expected)) return;
  refuse_data(contract, fmt::format("the inputs are {} samples of {}, but the model takes {}; "
                                    "images go as height x width x channels",
                                    given[0], to_string(sample), to_string(expected)));
}

void check_finite(const DataContract& contract, std::span<const float> values) {
  const auto bad =
      std::find_if(values.begin(), values.end(), [](float v) { return !std::isfinite(v); });
  if (bad == values.end()) return;
  const auto width = static_cast<std::ptrdiff_t>(element_count(contract.network.input_shape()));
  refuse_data(contract, fmt::format("sample {} holds {}; every input must be finite",
                                    (bad - values.begin()) / width, *bad));
}

// Pixels that are scaled twice, or not at all, give poor answers and no other sign.
void check_pixels(const DataContract& contract, const DataView& data) {
  const Preprocessing& model = contract.preprocessing;
  const float white = white_of(model);
  // With no scale given, the default one is only right if the inputs really are pixels.
  const bool assumed = !model.input_scale && white == 255;
  const bool pixels = model.pixel_range ? model.pixel_range > 0
                                        : assumed || (white == 255 && model.shape.size() > 1);
  const bool floats = !data.floats.empty();
  const bool whole_set = assumed && contract.call == "fit";
  const bool one_batch =
      assumed && (contract.call == "train_on_batch" || contract.call == "gradients");
  if (!pixels || (!floats && white >= 255 && !whole_set && !one_batch)) return;

  const ValueRange range = floats ? ValueRange(data.floats) : ValueRange(data.bytes);
  const bool too_small = (floats && range.is_far_below(white)) ||
                         (whole_set && range.most > 0 && range.most <= 16) ||
                         (one_batch && range.most == 1);
  const bool outside = assumed ? range.least < 0 || range.most > 255 : range.is_far_outside(white);
  // Only their number suggests that flat inputs are an image, and embeddings often have such a
  // number.
  const bool unlike_pixels = !range.whole || (range.most > 0 && range.most < 128) || outside;
  if (whole_set && model.shape.size() == 1 && unlike_pixels) {
    refuse_data(contract,
                fmt::format("a row of {} values could be an image, but these, from {:g} to {:g}, "
                            "do not look like raw pixels; set ModelOptions::input_scale: 1 for "
                            "features or scaled pixels, or 1.0F / 255 for raw pixels",
                            model.shape[0], range.least, range.most));
  }
  if (!too_small && !outside) return;
  if (white == 1) {
    refuse_data(contract,
                fmt::format("the inputs run from {:g} to {:g}, but the model takes pixels from 0 "
                            "to 1; divide them by 255, or by whatever stands for white",
                            range.least, range.most));
  }
  refuse_data(contract,
              fmt::format("the inputs run from {0:g} to {1:g}, but the model expects raw pixels (0 "
                          "to {2:g}) and divides them by {2:g} itself; pass those, or set "
                          "ModelOptions::input_scale (1 for inputs that are already scaled)",
                          range.least, range.most, white));
}

}  // namespace

bool all_finite(std::span<const float> values) {
  int faults = 0;  // With no early exit, the loop becomes vector code.
  for (const float value : values) faults |= std::isfinite(value) ? 0 : 1;
  return faults == 0;
}

CheckedData::CheckedData(const DataContract& contract, const ArrayView& inputs) {
  if (const auto* bytes = std::get_if<std::span<const std::uint8_t>>(&inputs.elements())) {
    view_.bytes = *bytes;
  } else if (const auto* floats = std::get_if<std::span<const float>>(&inputs.elements())) {
    view_.floats = *floats;
  } else {
    refuse_data(contract,
                "the inputs are int32 or int64; pass uint8 or float, and the labels second");
  }
  check_input_shape(contract, inputs.shape());

  const Shape& shape = contract.network.input_shape();
  const std::size_t values = view_.bytes.size() + view_.floats.size();
  view_.count = values / element_count(shape);
  if (values % element_count(shape) != 0) {
    refuse_data(contract,
                fmt::format("the inputs hold {} values, not a whole number of {} samples ({} each)",
                            values, to_string(shape), element_count(shape)));
  }
  if (view_.count > std::numeric_limits<std::int32_t>::max()) {
    refuse_data(contract,
                fmt::format("{} samples are too many for one call; pass under 2^31", view_.count));
  }
  check_finite(contract, view_.floats);
  check_pixels(contract, view_);
}

CheckedData::CheckedData(const DataContract& contract, const Samples& samples)
    : CheckedData(contract, samples.inputs) {
  take_labels_or_targets(contract, samples.labels);
}

CheckedData::CheckedData(const DataContract& contract, const SampleStream& stream) {
  if (!stream.read) refuse_data(contract, "the stream has no `read` function; give it one");
  view_.count = stream.labels.size();
  view_.bytes = {reinterpret_cast<const std::uint8_t*>(stream.fingerprint.data()),
                 stream.fingerprint.size()};
  take_labels_or_targets(contract, stream.labels);
}

void CheckedData::take_labels_or_targets(const DataContract& contract, const ArrayView& labels) {
  const std::string& loss = contract.network.graph.loss.kind;
  const std::size_t given =
      std::visit([](const auto& all) { return all.size(); }, labels.elements());
  if (loss == "SparseCategoricalCrossentropy") {
    take_labels(contract, labels);
  } else if (loss == "CategoricalCrossentropy" && given == view_.count) {
    // The readers give class numbers, whichever of the two losses a model has.
    take_labels(contract, labels);
    const std::size_t classes = element_count(contract.network.output_shape());
    targets_.resize(view_.count * classes);
    for (std::size_t row = 0; row < view_.count; ++row) targets_[row * classes + labels_[row]] = 1;
    view_.targets = targets_;
  } else {
    take_targets(contract, labels);
    if (loss == "CategoricalCrossentropy") label_by_targets(contract);
  }
  if (view_.count == 0) refuse_data(contract, "there are no samples; pass at least one");
}

void CheckedData::take_targets(const DataContract& contract, const ArrayView& targets) {
  const std::size_t outputs = element_count(contract.network.output_shape());
  const bool shares = contract.network.graph.loss.kind != "MeanSquaredError";
  std::visit(
      [&](const auto& values) {
        targets_.reserve(values.size());
        for (const auto value : values) targets_.push_back(static_cast<float>(value));
      },
      targets.elements());
  const Shape& shape = targets.shape();
  const bool transposed = outputs > 1 && view_.count > 1 && shape.size() > 1 &&
                          static_cast<std::size_t>(shape[0]) != view_.count;
  if (targets_.size() != view_.count * outputs || transposed) {
    refuse_data(contract,
                fmt::format("there are {} samples and the model has {} outputs, but {} targets; "
                            "give each sample a row with one for each output",
                            view_.count, outputs,
                            transposed ? to_string(shape) : std::to_string(targets_.size())));
  }
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    const float target = targets_[index];
    if (shares ? target >= 0 && target <= 1 : std::isfinite(target)) continue;
    refuse_data(contract, fmt::format("sample {} has the target {}; each must be {}",
                                      index / outputs, target, shares ? "from 0 to 1" : "finite"));
  }
  view_.targets = targets_;
}

// The labels tell the engine that a sample has one answer, and which.
void CheckedData::label_by_targets(const DataContract& contract) {
  constexpr double most_rounding = 1e-3;
  const std::size_t classes = element_count(contract.network.output_shape());
  for (std::size_t sample = 0; sample < view_.count; ++sample) {
    const auto row = view_.targets.subspan(sample * classes, classes);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    if (std::abs(sum - 1) > most_rounding) {
      refuse_data(
          contract,
          fmt::format("the targets of sample {} add up to {:g}; give probabilities that add up to "
                      "1, or use BinaryCrossentropy if a sample has any number of classes",
                      sample, sum));
    }
    labels_.push_back(static_cast<std::int32_t>(std::ranges::max_element(row) - row.begin()));
  }
  view_.labels = labels_;
}

void CheckedData::take_labels(const DataContract& contract, const ArrayView& given) {
  const auto classes = static_cast<double>(element_count(contract.network.output_shape()));
  std::visit(
      [&](const auto& labels) {
        if (labels.size() != view_.count) {
          refuse_data(
              contract,
              fmt::format("there are {} samples of {} but {} labels; give each sample one "
                          "class number (not a one-hot row)",
                          view_.count, to_string(contract.network.input_shape()), labels.size()));
        }
        labels_.reserve(labels.size());
        for (const auto label : labels) {
          const auto value = static_cast<double>(label);
          if (!(value >= 0 && value < classes) || value != std::floor(value)) {
            refuse_data(contract,
                        fmt::format("sample {} has label {}, but the model's classes are 0 to {}; "
                                    "renumber the labels or widen the last layer",
                                    labels_.size(), label, classes - 1));
          }
          labels_.push_back(static_cast<std::int32_t>(label));
        }
      },
      given.elements());
  view_.labels = labels_;
}

}  // namespace convoy::engine
