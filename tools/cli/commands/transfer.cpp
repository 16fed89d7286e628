// `convoy train --pretrained`, with or without --fine-tune.

#include <fmt/format.h>

#include "tools/cli/commands/train.h"
#include "tools/cli/data_source.h"
#include "tools/cli/device_text.h"
#include "tools/cli/output_file.h"
#include "tools/cli/process.h"
#include "tools/cli/text.h"

namespace convoy::tools {
namespace {

constexpr std::size_t most_printed_labels = 20;

// In a job, rank 0 downloads before the others look.
PretrainedNetwork load_network(const Flags& flags, const LoadOptions& reading) {
  const std::optional<Job>& job = flags.options.job;
  const std::string given = flags.pretrained.value_or("");
  const std::optional<std::string>& weights = flags.settings.weights;
  if (job && job->rank() != 0) job->wait_for_all();
  PretrainedNetwork network = load_pretrained(
      given.empty() ? weights.value_or(default_pretrained) : given,
      {given.empty() ? "" : weights.value_or(""), reading.on_progress, reading.stop});
  if (job && job->rank() == 0) job->wait_for_all();
  return network;
}

std::string accuracy_and_loss(const Metrics& metrics) {
  return fmt::format("accuracy {:.2f}% and loss {:.4f}", 100 * metrics.accuracy, metrics.loss);
}

void print_head(const TransferLearning& transfer) {
  const HeadFit& head = transfer.head();
  const LoadedData& data = transfer.features();
  fmt::print("Head: a logistic regression on {} features, with an L2 penalty of {:.2g}\n",
             element_count(data.train.sample_shape), head.penalty);
  if (!head.cross_validation) {
    fmt::print("  No class has two different images, so nothing could be cross-validated.\n");
    return;
  }
  fmt::print("  Cross-validation chose that, with {}.\n",
             accuracy_and_loss(*head.cross_validation));
  const std::vector<Mistake>& doubted = head.likely_wrong_labels;
  if (doubted.empty()) return;
  fmt::print("Check the labels of {}{}:\n", counted(doubted.size(), "training image"),
             doubted.size() > most_printed_labels
                 ? fmt::format(". These are the {} most doubtful; --report and --json list all",
                               most_printed_labels)
                 : "");
  for (const Mistake& each :
       std::span(doubted).first(std::min(doubted.size(), most_printed_labels))) {
    fmt::print(
        "  {}: labelled {}, but looks like {} ({})\n",
        printable(training_sample_name(data, each.sample)), printable(data.class_names[each.label]),
        printable(data.class_names[each.prediction.label]), percent(each.prediction.confidence));
  }
}

void print_verdict(const FineTuning& tuning) {
  if (!tuning.tuned) {
    say(stdout, "Keeping the head alone, as {}.\n", printable(tuning.divergence));
    return;
  }
  if (tuning.halfway)
    say(stdout, "Going back halfway to the starting weights lowers the validation loss.\n");
  say(stdout, "On {}, the head alone has {}, and the fine-tuned network {}. Keeping the {}.\n",
      counted(tuning.head.samples, "validation image"), accuracy_and_loss(tuning.head),
      accuracy_and_loss(*tuning.tuned), tuning.kept ? "fine-tuned network" : "head alone");
}

History fine_tune(Run& run, const FitOptions& fit) {
  FineTuneOptions options = classifier::fine_tune_options(run.setup.settings, run.setup.recipe);
  options.checkpoint = fit.checkpoint;
  options.callbacks = fit.callbacks;
  options.stop = fit.stop;
  return run.tuning.emplace(run.transfer->fine_tune(options)).history;
}

}  // namespace

void finish_transfer(Run& run) {
  if (run.setup.recipe.fine_tune) {
    train_epochs(run);
    if (!run.finished) return;
    print_verdict(run.tuning.value());
    if (!run.tuning->kept) run.best_epoch.reset();
  } else {
    run.finished = true;
    run.setup_seconds = seconds_since(run.launch);
    if (run.flags.explain) say(stdout, "\n{}\n", printable_lines(run.model.explain()));
  }
  const Scores& scores = run.test_scores.emplace(run.transfer->test_scores());
  if (scores.samples == 0) return;
  run.test = Metrics{scores.loss.value_or(0), scores.accuracy, scores.samples};
  say(stdout, "{}\n", metrics_phrase("On the test set: ", run.test));
}

int train_on_pretrained(const Flags& flags) {
  const auto launch = std::chrono::steady_clock::now();
  const std::optional<Job>& job = flags.options.job;
  const bool writes = !job || job->rank() == 0;
  if (writes) check_outputs(flags);
  std::optional<WorkToKeep> keep;  // Outlives `files`, so that a slow stop removes their lock.
  const classifier::RunFiles files(flags.save.value_or(""), flags.checkpoint.value_or(""));
  check_device(flags);

  ProgressLine progress(stdout);
  TransferOptions options{flags.options, load_options(flags, progress),
                          flags.settings.balance_classes};
  const std::optional<std::string> name = named_set(flags);
  const std::filesystem::path path =
      name ? fetch_named_data(*name, options.reading) : std::filesystem::path(flags.data.value());
  const PretrainedNetwork network = load_network(flags, options.reading);
  progress.clear();
  if (writes) check_outputs(flags, network.file.string());
  print_pretrained_source(network);

  options.on_start = [&](const Model& model) {
    if (flags.save) model.check_can_save(*flags.save);
    job ? print_ranks(flags, model) : print_device(stdout, flags, model, "training");
    print_what_is_kept(flags, files);
  };
  const QuietLog quiet;
  TransferLearning transfer(network, path, options);
  progress.clear();
  const LoadedData& data = transfer.features();
  print_training_data(data, transfer.model().input_shape());
  print_head(transfer);

  const classifier::Recipe recipe =
      choose_transfer_recipe(flags.settings, network.name, data.train.size());
  if (recipe.fine_tune) fmt::print("Settings: {}\n", printable(as_flags(recipe)));
  const classifier::NetworkChoice unused({});
  const Dataset no_validation;
  const classifier::TrainingSetup setup{flags.settings, unused, recipe, data, no_validation};
  Run run{flags, setup, files, transfer.model(), launch};
  run.transfer = &transfer;
  run.fit = [&run](const FitOptions& fit) { return fine_tune(run, fit); };
  keep.emplace(true);
  return train_and_keep(run);
}

}  // namespace convoy::tools
