#include <convoy/classifier.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/classifier/head.h"

namespace convoy {
namespace {

void apply_softmax(std::span<float> row) {
  const float largest = *std::max_element(row.begin(), row.end());
  float sum = 0;
  for (float& value : row) sum += value = std::exp(value - largest);
  for (float& value : row) value /= sum;
}

std::optional<double> ratio_of(std::size_t part, std::size_t whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

// The rows and labels are those of the samples that follow the ones already counted.
void count_rows(Scores& scores, const Tensor& probabilities, std::span<const std::int32_t> labels) {
  for (std::int64_t row = 0; row < probabilities.shape()[0]; ++row) {
    const std::size_t sample = scores.samples++;
    const auto label = static_cast<std::size_t>(labels[row]);
    if (label >= scores.classes.size()) {
      throw InvalidArgument(
          fmt::format("score: sample {} has label {}, but the classes are 0 to {}; renumber it",
                      sample, labels[row], std::ssize(scores.classes) - 1));
    }
    const Prediction best = top_classes(probabilities.row(row), 1)[0];
    scores.confidences.push_back(best.confidence);
    ++scores.classes[label].samples;
    ++scores.classes[best.label].predicted;
    ++scores.confusion[{label, best.label}];
    if (best.label == label) {
      ++scores.classes[label].correct;
    } else {
      scores.mistakes.push_back({sample, label, best});
    }
  }
}

Scores finished(Scores scores) {
  std::stable_sort(scores.mistakes.begin(), scores.mistakes.end(),
                   [](const Mistake& left, const Mistake& right) {
                     return left.prediction.confidence > right.prediction.confidence;
                   });
  scores.accuracy = ratio_of(scores.samples - scores.mistakes.size(), scores.samples).value_or(0);
  return scores;
}

}  // namespace

std::size_t class_count(const Model& model) {
  const std::size_t outputs = element_count(model.output_shape());
  if (engine::activation_within(model.loss()) == softmax) return outputs;
  return std::holds_alternative<BinaryCrossentropy>(model.loss()) && outputs == 1 ? 2 : 0;
}

Tensor class_probabilities(const Model& model, const ArrayView& inputs) {
  return to_class_probabilities(model, model.predict(inputs));
}

Tensor to_class_probabilities(const Model& model, const Tensor& outputs) {
  const std::size_t classes = class_count(model);
  if (classes == 0) {
    throw InvalidArgument(
        "class_probabilities: the model does not pick one class for each sample; use predict");
  }
  const bool binary = std::holds_alternative<BinaryCrossentropy>(model.loss());
  const bool gives_logits = !classifier::ends_in(model.architecture(), binary ? sigmoid : softmax);
  if (outputs.shape().empty() ||
      outputs.size() != outputs.shape()[0] * element_count(model.output_shape())) {
    throw InvalidArgument(fmt::format("to_class_probabilities: the outputs are {}; give rows of {}",
                                      to_string(outputs.shape()), to_string(model.output_shape())));
  }
  Tensor rows({outputs.shape()[0], static_cast<std::int64_t>(classes)});
  for (std::size_t sample = 0; sample * classes < rows.size(); ++sample) {
    // A binary model's one output is class 1's. Class 0 has the rest, or a logit of 0.
    const std::span<float> row(rows.data() + sample * classes, classes);
    std::copy_backward(outputs.row(sample).begin(), outputs.row(sample).end(), row.end());
    if (binary && !gives_logits) row[0] = 1 - row[1];
    if (gives_logits) apply_softmax(row);
  }
  return rows;
}

std::vector<Prediction> top_classes(std::span<const float> probabilities, std::size_t count) {
  std::vector<Prediction> best;
  float to_beat = 0;  // Once `best` is full, its last confidence.
  std::size_t label = 0;
  for (const float probability : probabilities) {
    if (std::isnan(probability)) {
      throw InvalidArgument(
          "a class's probability is NaN; give inputs like the model's training data");
    }
    if (count > 0 && (label < count || probability > to_beat)) {
      if (label >= count) best.pop_back();
      best.insert(
          std::ranges::upper_bound(best, probability, std::greater(), &Prediction::confidence),
          {label, probability});
      to_beat = best.back().confidence;
    }
    ++label;
  }
  return best;
}

std::optional<double> ClassScore::precision() const {
  return ratio_of(correct, predicted);
}

std::optional<double> ClassScore::recall() const {
  return ratio_of(correct, samples);
}

std::optional<double> Coverage::accuracy() const {
  return ratio_of(correct, answered);
}

Scores score(const Tensor& probabilities, std::span<const std::int32_t> labels) {
  const Shape& shape = probabilities.shape();
  if (shape.size() != 2 || shape[0] != std::ssize(labels)) {
    throw InvalidArgument(
        fmt::format("score: there are {} labels, but the probabilities are {}; give a row for each",
                    labels.size(), to_string(shape)));
  }
  Scores scores{.classes = std::vector<ClassScore>(shape[1])};
  count_rows(scores, probabilities, labels);
  return finished(std::move(scores));
}

Scores score(const Model& model, const Dataset& data,
             const std::function<void(std::size_t)>& on_progress) {
  Scorer scorer(model);
  scorer.add(data, on_progress);
  return scorer.scores();
}

Scorer::Scorer(const Model& model)
    : model_(model), counted_{.classes = std::vector<ClassScore>(class_count(model))} {}

void Scorer::add(const Dataset& part, const std::function<void(std::size_t)>& on_progress) {
  if (part.size() == 0) return;
  const auto count_batch = [&](std::size_t first, const Tensor& outputs) {
    count_rows(counted_, to_class_probabilities(model_, outputs),
               std::span(part.labels).subspan(first));
    if (on_progress) on_progress(counted_.samples);
    return true;
  };
  loss_sum_ +=
      model_.evaluate_in_batches(part, count_batch).loss * static_cast<double>(part.size());
}

Scores Scorer::scores() const {
  Scores all = finished(counted_);
  if (all.samples > 0) all.loss = loss_sum_ / static_cast<double>(all.samples);
  return all;
}

std::vector<Coverage> coverage(const Scores& scores, const std::vector<double>& thresholds) {
  std::vector<Coverage> rows;
  for (const double threshold : thresholds) {
    if (std::isnan(threshold) || threshold < 0 || threshold > 1) {
      throw InvalidArgument(
          fmt::format("coverage: a threshold is {}; give a confidence from 0 to 1", threshold));
    }
    const std::size_t answered = std::ranges::count_if(scores.confidences, [&](float confidence) {
      return Prediction{.confidence = confidence}.reaches(threshold);
    });
    const std::size_t wrong = std::ranges::count_if(scores.mistakes, [&](const Mistake& mistake) {
      return mistake.prediction.reaches(threshold);
    });
    rows.push_back(
        {threshold, answered, answered - wrong, ratio_of(answered, scores.samples).value_or(0)});
  }
  return rows;
}

}  // namespace convoy
