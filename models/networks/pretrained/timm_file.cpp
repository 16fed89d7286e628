#include "models/networks/pretrained/timm_file.h"

#include <convoy/pretrained.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "engine/support/text.h"

namespace convoy::pretrained {
namespace {

using models::TensorFile;

struct Fit {
  std::size_t matches = 0;
  std::string first_difference{};  ///< Empty if the file has this network's tensors and no others.
};

Fit fit_of(const TensorFile& file, const KnownNetwork& network) {
  Fit fit;
  const auto differs = [&](const std::string& how) {
    if (fit.first_difference.empty()) fit.first_difference = how;
  };
  std::set<std::string> wanted;
  for (const TimmTensor& tensor : network.build({224, 224, 3}, classes_in(file, network)).tensors) {
    wanted.insert(tensor.key);
    const auto found = file.tensors.find(tensor.key);
    if (found == file.tensors.end()) {
      differs(fmt::format("it has no '{}'", tensor.key));
    } else if (found->second.shape != tensor.stored_shape) {
      differs(fmt::format("its '{}' is {}, not {}", tensor.key, to_string(found->second.shape),
                          to_string(tensor.stored_shape)));
    } else {
      ++fit.matches;
    }
  }
  for (const auto& entry : file.tensors) {
    if (!wanted.contains(entry.first)) differs(fmt::format("it also has '{}'", entry.first));
  }
  return fit;
}

// PyTorch's kernels are (outputs, inputs, cells), and Keras's are (cells, inputs, outputs).
Tensor in_keras_layout(const Tensor& stored, const Shape& shape) {
  const auto outputs = static_cast<std::size_t>(stored.shape()[0]);
  const auto inputs = static_cast<std::size_t>(stored.shape().size() > 1 ? stored.shape()[1] : 1);
  const std::size_t cells = stored.size() / outputs / inputs;
  Tensor turned(shape);
  const float* next = stored.data();
  for (std::size_t out = 0; out < outputs; ++out) {
    for (std::size_t in = 0; in < inputs; ++in) {
      for (std::size_t cell = 0; cell < cells; ++cell) {
        turned[(cell * inputs + in) * outputs + out] = *next++;
      }
    }
  }
  return turned;
}

}  // namespace

TensorFile plain_tensors(TensorFile file) {
  std::erase_if(file.tensors,
                [](const auto& entry) { return entry.first.ends_with(".num_batches_tracked"); });
  if (file.tensors.size() < 2) return file;
  // The keys are sorted, so all of them share what the first and the last do.
  const std::string& first = file.tensors.begin()->first;
  const std::string shared(first.begin(),
                           std::ranges::mismatch(first, file.tensors.rbegin()->first).in1);
  const std::size_t dot = shared.rfind('.');
  if (dot == std::string::npos) return file;
  for (auto& [key, tensor] : std::exchange(file.tensors, {})) {
    file.tensors[key.substr(dot + 1)] = std::move(tensor);
  }
  return file;
}

int classes_in(const TensorFile& file, const KnownNetwork& network) {
  const auto head = file.tensors.find(network.head + ".weight");
  if (head == file.tensors.end() || head->second.shape.empty()) return 0;
  return static_cast<int>(
      std::min<std::int64_t>(head->second.shape[0], std::numeric_limits<int>::max()));
}

const KnownNetwork& recognise(const TensorFile& file, const KnownNetwork* expected) {
  if (expected != nullptr && fit_of(file, *expected).first_difference.empty()) return *expected;
  if (std::ranges::any_of(file.metadata,
                          [](const auto& entry) { return entry.first.starts_with("convoy."); })) {
    file.refuse(
        "is a model that Convoy saved, not timm's weights; use it as a model file, or train on "
        "from it with --weights and no --pretrained");
  }
  const KnownNetwork* nearest = expected;
  std::size_t most_matches = 0;
  for (const KnownNetwork& network : known_networks()) {
    const Fit fit = fit_of(file, network);
    if (fit.first_difference.empty()) {
      if (expected == nullptr) return network;
      file.refuse(
          fmt::format("holds the weights of {0}, not of {1}; ask for {0}, or name {1}'s file",
                      network.name, expected->name));
    }
    if (expected == nullptr && fit.matches > most_matches) nearest = &network;
    most_matches = std::max(most_matches, fit.matches);
  }
  const std::string advice =
      fmt::format("Convoy reads timm's own tensors of {}", listed(pretrained_names()));
  if (nearest == nullptr) {
    file.refuse(fmt::format("holds no network that Convoy knows: {}. {}",
                            file.tensors.empty()
                                ? "it has no weights"
                                : fmt::format("it begins with '{}'", file.tensors.begin()->first),
                            advice));
  }
  file.refuse(fmt::format("does not fit {}{}: {}. {}", nearest->name,
                          expected == nullptr ? ", the nearest network that Convoy knows" : "",
                          fit_of(file, *nearest).first_difference, advice));
}

Weights convert_weights(const TensorFile& file, const TimmNetwork& network) {
  Weights weights;
  for (const TimmTensor& tensor : network.tensors) {
    const Tensor stored = file.floats(tensor.key);
    if (!std::ranges::all_of(stored, [](float value) { return std::isfinite(value); })) {
      file.refuse(fmt::format(
          "holds NaN or infinity in '{}'; use weights from before training diverged", tensor.key));
    }
    if (tensor.key.ends_with(".running_var") && std::ranges::min(stored) < 0) {
      file.refuse_as_damaged(fmt::format("'{}' holds a negative variance", tensor.key));
    }
    weights[tensor.name] = in_keras_layout(stored, tensor.shape);
  }
  return weights;
}

}  // namespace convoy::pretrained
