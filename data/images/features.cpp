#include "data/images/features.h"

#include <algorithm>
#include <set>

#include "data/prepare.h"

namespace convoy::data {
namespace {

Dataset to_inputs(RawSamples& images, std::optional<float> stated_white, const Preprocessing& how) {
  convert_pixels({&images}, stated_white, how);
  return {how.shape, std::move(images.values), std::vector<std::int32_t>(images.files.size(), -1)};
}

template <class Items>
void append_all(Items& items, const Items& more) {
  items.insert(items.end(), more.begin(), more.end());
}

class FeatureReader {
 public:
  FeatureReader(const LoadOptions& options, const Embedder& embed, std::size_t total)
      : options_(options), embed_(embed), total_(total) {
    quiet_.on_progress = {};
  }

  DecodedImages read(const RawSamples& set, bool is_training) {
    const DecodedImages nothing{{.file = set.file, .values = Floats()}};
    DecodedImages all = nothing;
    while (all.problems.size() < set.files.size()) {
      const std::size_t done = all.problems.size();
      report(earlier_ + done, false);
      const auto first = set.files.begin() + static_cast<std::ptrdiff_t>(done);
      const auto count =
          static_cast<std::ptrdiff_t>(std::min(images_at_once, set.files.size() - done));
      DecodedImages part =
          decode_images(set.file, {first, first + count}, how, quiet_,
                        is_training ? Decoding::for_training : Decoding::for_answers);
      if (is_training && widens_range(part.samples) && done > 0) {
        all = nothing;
        continue;
      }
      const Tensor rows = embed_(to_inputs(part.samples, options_.pixel_range, how));
      all.samples.shape = {rows.shape()[1]};
      auto& values = std::get<Floats>(all.samples.values);
      values.reserve(set.files.size() * rows.row(0).size());
      values.insert(values.end(), rows.begin(), rows.end());
      append_all(all.samples.files, part.samples.files);
      append_all(all.samples.digests, part.samples.digests);
      append_all(all.problems, part.problems);
      append_all(all.changes, part.changes);
    }
    earlier_ += set.files.size();
    if (earlier_ == total_) report(total_, true);
    return all;
  }

  Preprocessing how;
  Notes range_notes;

 private:
  void report(std::size_t done, bool finished) const {
    if (options_.on_progress)
      options_.on_progress({"Computing features", done, total_, finished, false});
  }

  // The brightest of the 16-bit training images decides which number stands for white.
  bool widens_range(const RawSamples& images) {
    const Preprocessing published = requested_preprocessing(options_);
    Preprocessing needed = published;
    Notes notes;
    decide_range(images, options_.pixel_range, needed, notes);
    if (needed == published || (how != published && needed.pixel_range <= how.pixel_range)) {
      return false;
    }
    how = needed;
    range_notes = notes;
    return true;
  }

  const LoadOptions& options_;
  LoadOptions quiet_ = options_;
  const Embedder& embed_;
  const std::size_t total_;
  std::size_t earlier_ = 0;
};

}  // namespace

ImageFeatures load_image_features(ImageTable table, const LoadOptions& options,
                                  const Embedder& embed) {
  RawData raw = choose_samples(std::move(table), options);
  Sets sets{&raw.train.value()};
  if (raw.test) sets.push_back(&*raw.test);

  FeatureReader reader(options, embed,
                       sets[0]->files.size() + (raw.test ? raw.test->files.size() : 0));
  reader.how = requested_preprocessing(options);
  std::vector<DecodedImages> decoded;
  std::vector<Labels*> labels;
  for (RawSamples* set : sets) {
    skip_or_refuse(decoded.emplace_back(reader.read(*set, set == sets[0])), raw.notes);
    labels.push_back(&set->labels);
  }
  note_changes(decoded, reader.how.shape, false, raw.notes);
  append_all(raw.notes, reader.range_notes);
  for (std::size_t at = 0; at < sets.size(); ++at) keep_readable(std::move(decoded[at]), *sets[at]);

  LoadedData data{.source = raw.source, .notes = std::move(raw.notes), .preprocessing = reader.how};
  data.preprocessing.label_column = raw.label_column;
  data.class_names = settle_classes(labels, options, data.notes);
  note_copies(sets, data.notes);
  data.train.sample_shape = data.test.sample_shape = sets[0]->shape;
  std::map<fs::path, std::uint64_t> digests;
  for (std::size_t row = 0; row < sets[0]->files.size(); ++row) {
    digests[sets[0]->files[row]] = sets[0]->digests[row];
  }
  split_into_sets(raw, options, data);
  ImageFeatures result{std::move(data), {}};
  for (const fs::path& file : result.data.train_files) {
    result.training_digests.push_back(digests[file]);
  }
  return result;
}

ImageTable take_validation_table(ImageTable& table) {
  ImageTable taken{.source = table.source, .label_column = table.label_column};
  const auto in = [](Split split) {
    return [split](const ImageRow& row) { return row.split == split; };
  };
  if (std::ranges::none_of(table.rows, in(Split::test))) return taken;
  std::ranges::copy_if(table.rows, std::back_inserter(taken.rows), in(Split::validation));
  std::erase_if(table.rows, in(Split::validation));
  std::set<std::string> trained;
  for (const ImageRow& row : table.rows) {
    if (row.split == Split::train) trained.insert(lower_case(row.label));
  }
  const auto is_untrained = [&](const ImageRow& row) {
    return !trained.contains(lower_case(row.label));
  };
  if (const auto first = std::ranges::find_if(taken.rows, is_untrained);
      first != taken.rows.end()) {
    const std::string example = first->file.string();
    table.notes.push_back(
        fmt::format("Left out {} of a class with no training images, such as '{}'",
                    counted(std::erase_if(taken.rows, is_untrained), "validation image"), example));
  }
  for (ImageRow& row : taken.rows) row.split = Split::test;
  return taken;
}

Dataset read_as_inputs(const fs::path& source, std::vector<fs::path> files,
                       const Preprocessing& how, const LoadOptions& options) {
  DecodedImages decoded =
      decode_images(source, std::move(files), how, options, Decoding::for_answers);
  for (const std::string& problem : decoded.problems) {
    if (!problem.empty()) throw FileError(problem);
  }
  return to_inputs(decoded.samples, options.pixel_range, how);
}

}  // namespace convoy::data
