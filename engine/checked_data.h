#pragma once

#include <convoy/backend.h>
#include <convoy/dataset.h>
#include <convoy/preprocessing.h>

#include <cstdint>
#include <string>
#include <vector>

#include "engine/network.h"

namespace convoy::engine {

bool all_finite(std::span<const float> values);

/// What a caller's arrays must match.
struct DataContract {
  const Network& network;
  const Preprocessing& preprocessing;
  std::string call;  ///< "fit", to begin an error with.
};

/// The caller's arrays, checked and put in the form that backends take. The inputs are not copied.
class CheckedData {
 public:
  CheckedData(const DataContract& contract, const ArrayView& inputs);
  /// There must be at least one sample.
  CheckedData(const DataContract& contract, const Samples& samples);
  /// The view has the stream's labels, and its fingerprint in place of the inputs. Only the program
  /// of `reading_from` can run on it.
  CheckedData(const DataContract& contract, const SampleStream& stream);
  CheckedData(const CheckedData&) = delete;
  CheckedData& operator=(const CheckedData&) = delete;

  const DataView& view() const { return view_; }

 private:
  void take_labels_or_targets(const DataContract& contract, const ArrayView& labels);
  void take_labels(const DataContract& contract, const ArrayView& labels);
  void label_by_targets(const DataContract& contract);
  void take_targets(const DataContract& contract, const ArrayView& targets);

  DataView view_;
  std::vector<std::int32_t> labels_;
  std::vector<float> targets_;
};

}  // namespace convoy::engine
