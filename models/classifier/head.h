#pragma once

// How a network ends. Its head is its last Dense layer, which has an output for each class.

#include <convoy/model.h>

#include <algorithm>
#include <vector>

#include "engine/losses.h"
#include "engine/outputs.h"

namespace convoy::classifier {

/// Null if there is none. A Dense layer before a Multiply scales channels, and is no head.
inline LayerSpec* find_head(std::vector<LayerSpec>& layers) {
  for (auto layer = layers.rbegin(); layer != layers.rend() && layer->kind != "Multiply"; ++layer) {
    if (layer->kind == "Dense") return &*layer;
  }
  return nullptr;
}

inline bool keeps_probabilities(const LayerSpec& layer) {
  if (layer.kind != "Rescaling") return engine::keeps_probabilities(layer.kind);
  const auto is_all = [&](const char* field, float value) {
    const auto& values = std::get<std::vector<float>>(layer.fields.at(field));
    return std::ranges::count(values, value) == std::ssize(values);
  };
  return is_all("scale", 1) && is_all("offset", 0);
}

/// Whether the head has a unit for each named class, and no later layer has weights for them.
inline bool has_a_column_for_each_class(const Model& model) {
  std::vector<LayerSpec> layers = model.architecture().layers();
  LayerSpec* head = find_head(layers);
  return head != nullptr && engine::activation_within(model.loss()) == softmax &&
         std::get<int>(head->fields.at("units")) == std::ssize(model.class_names()) &&
         std::all_of(head + 1, layers.data() + layers.size(), [](const LayerSpec& layer) {
           return layer.kind == "Softmax" || keeps_probabilities(layer);
         });
}

/// Whether the outputs come from `activation`, which is `softmax` or `sigmoid`.
inline bool ends_in(const Architecture& architecture, Activation activation) {
  std::vector<LayerSpec> layers = architecture.layers();
  while (!layers.empty() && keeps_probabilities(layers.back())) layers.pop_back();
  if (layers.empty()) return false;
  const LayerSpec& last = layers.back();
  const auto field = last.fields.find("activation");
  if (field != last.fields.end()) return std::get<Activation>(field->second) == activation;
  return last.kind == (activation == sigmoid ? "Sigmoid" : "Softmax");
}

}  // namespace convoy::classifier
