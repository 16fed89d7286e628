#include "engine/validation_split.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/splits.h"

namespace convoy::engine {
namespace {

using Rows = std::vector<std::uint32_t>;
using Classes = std::map<std::ptrdiff_t, Rows>;

// Targets name classes if each sample has a single 0 or 1, a one-hot row or, with `multi_label`,
// any row of 0s and 1s. Otherwise it is empty.
Classes rows_by_class(const DataView& data, bool multi_label) {
  Classes classes;
  const std::size_t width = data.targets.size() / data.count;
  for (std::uint32_t row = 0; row < data.count; ++row) {
    if (!data.labels.empty()) {
      classes[data.labels[row]].push_back(row);
      continue;
    }
    const auto targets = data.targets.subspan(row * width, width);
    const auto ones = std::ranges::count(targets, 1.0F);
    if (ones + std::ranges::count(targets, 0.0F) != std::ssize(targets)) return {};
    if (width > 1 && ones != 1 && !multi_label) return {};
    if (ones == 0) classes[std::ssize(targets)].push_back(row);
    for (std::ptrdiff_t label = 0; label < std::ssize(targets); ++label) {
      if (targets[label] == 1) classes[label].push_back(row);
    }
  }
  return classes;
}

// Whether holding out the rows from `kept` on would starve a class of training or of validation.
// Shuffled samples leave some small class short by chance, and that does not count.
bool tail_is_lopsided(const Classes& classes, std::size_t samples, std::size_t kept) {
  constexpr double many = 10;
  constexpr double unlikely = 1e-3;
  const auto share_before = [&](std::size_t row) {
    return static_cast<double>(row) / static_cast<double>(samples);
  };
  return std::ranges::any_of(classes, [&](const auto& entry) {
    const Rows& rows = entry.second;
    const auto size = static_cast<double>(rows.size());
    const auto trained = static_cast<double>(std::ranges::lower_bound(rows, kept) - rows.begin());
    if (trained == size) {
      const double chance_to_end_so_early = std::pow(share_before(rows.back() + 1), size);
      return chance_to_end_so_early * static_cast<double>(classes.size()) < unlikely;
    }
    const double due = size * share_before(kept);
    return trained == 0 || (trained < due / 2 && due - trained >= many);
  });
}

// Shares `count` among the classes by their sizes, and never takes a class's first row. A row of
// several classes goes by the smallest.
Rows last_of_each_class(const Classes& classes, std::size_t samples, std::size_t count) {
  std::vector<double> turns(samples);
  std::vector<std::size_t> smallest(samples, samples + 1);
  for (const auto& [label, rows] : classes) {
    for (std::size_t rank = 0; rank < rows.size(); ++rank) {
      const std::uint32_t row = rows[rows.size() - 1 - rank];
      if (rows.size() >= smallest[row]) continue;
      smallest[row] = rows.size();
      turns[row] = (static_cast<double>(rank) + 0.5) / static_cast<double>(rows.size());
    }
  }
  for (const auto& [label, rows] : classes) turns[rows.front()] = 0;
  std::vector<std::pair<double, std::uint32_t>> queue;
  for (std::uint32_t row = 0; row < samples; ++row) {
    if (turns[row] > 0) queue.emplace_back(turns[row], row);
  }
  std::ranges::sort(queue);
  Rows chosen(std::min(count, queue.size()));
  for (std::size_t rank = 0; rank < chosen.size(); ++rank) chosen[rank] = queue[rank].second;
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace

DataView rows_of(const DataView& data, std::size_t first, std::size_t count) {
  const auto cut = [&](auto values) {
    const std::size_t width = values.size() / data.count;
    return values.subspan(first * width, count * width);
  };
  return {count, cut(data.bytes), cut(data.floats), cut(data.labels), cut(data.targets)};
}

ValidationSplit::ValidationSplit(const DataView& data, double share, bool multi_label) {
  const std::size_t kept = samples_before_split(data.count, share);
  const Classes classes = rows_by_class(data, multi_label);
  if (!tail_is_lopsided(classes, data.count, kept)) {
    training = rows_of(data, 0, kept);
    validation = rows_of(data, kept, data.count - kept);
    return;
  }
  const Rows held = last_of_each_class(classes, data.count, data.count - kept);
  if (held.empty()) {
    throw InvalidArgument(fmt::format(
        "fit: each of the {} samples is the only one of its class, so validation_split would leave "
        "a class untrained; remove it, or give more samples",
        data.count));
  }
  training = data;
  for (std::uint32_t row = 0; row < data.count; ++row) {
    if (!std::ranges::binary_search(held, row)) training_rows.push_back(row);
  }
  const auto gather = [&](auto values, auto& copy) {
    const std::size_t width = values.size() / data.count;
    copy.resize(held.size() * width);
    for (std::size_t index = 0; index < held.size(); ++index) {
      std::ranges::copy(values.subspan(held[index] * width, width), copy.data() + index * width);
    }
    return std::span(copy);
  };
  validation = {held.size(), gather(data.bytes, bytes_), gather(data.floats, floats_),
                gather(data.labels, labels_), gather(data.targets, targets_)};
}

}  // namespace convoy::engine
