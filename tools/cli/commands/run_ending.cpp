// What follows training, however it ended.

#include <fmt/format.h>

#include "models/classifier/prediction.h"
#include "tools/cli/commands/train.h"
#include "tools/cli/output_file.h"
#include "tools/cli/process.h"
#include "tools/cli/progress.h"
#include "tools/cli/text.h"

namespace convoy::tools {
namespace {

void report_on_test_set(const Run& run) {
  const Flags& flags = run.flags;
  const classifier::Settings& settings = flags.settings;
  const LoadedData& data = run.setup.data;
  ProgressLine progress(stderr);
  const Scores scores = run.test_scores ? *run.test_scores
                                        : score(run.model, data.test,
                                                progress.counter("Evaluating", data.test.size()));
  progress.clear();
  Report report{run.model, data, scores, run.earlier_epochs};
  report.epochs.insert(report.epochs.end(), run.epochs.begin(), run.epochs.end());
  report.settings = {{"Training", as_flags(run.setup.recipe)},
                     {"Seed", std::to_string(flags.options.seed)}};
  if (settings.weights) report.settings.emplace_back("Started from", *settings.weights);
  if (!settings.freeze.empty()) report.settings.emplace_back("Frozen", listed(settings.freeze, 20));
  if (settings.balance_classes) report.settings.emplace_back("Classes", "Balanced");
  if (run.best_epoch)
    report.settings.emplace_back("Kept", fmt::format("Epoch {}", *run.best_epoch));
  if (const TransferLearning* transfer = report.transfer = run.transfer) {
    report.read_test_image = [=](std::size_t sample) { return transfer->test_images({sample}); };
    report.settings.emplace_back("L2 penalty", fmt::format("{:.2g}", transfer->head().penalty));
  }
  if (run.tuning) {
    report.settings.emplace_back("Model", run.tuning->kept
                                              ? "Fine-tuned, as that beat the head alone"
                                              : "The head alone, which fine-tuning did not beat");
  } else if (run.transfer != nullptr) {
    report.settings.emplace_back("Model", "The head alone; the pretrained layers are unchanged");
  }
  write_report(flags, report_page(report));
  say(stdout, "Wrote the report to {}.\n", printable(flags.report.value_or("")));
}

void name_classes_never_given(Run& run) {
  const LoadedData& data = run.setup.data;
  ProgressLine progress(stderr);
  const std::vector<std::string>& classes =
      run.classes_never_given.emplace(classifier::classes_never_given(
          run.model, data,
          progress.counter("Checking the answers", data.test.size() + data.train.size())));
  progress.clear();
  if (classes.empty()) return;
  say(stdout,
      "The model never gives {}, even in training: {}. Train with {}more --epochs, or with more "
      "samples of {}.\n",
      counted(classes.size(), "class"), printable(listed(classes, 20)),
      run.flags.settings.balance_classes ? "" : "--balance-classes, with ",
      classes.size() == 1 ? "that class" : "those classes");
}

// On stderr, since Ctrl-C also ends a program that stdout is piped to.
void say_where_it_is_kept(const Run& run, bool worth_resuming) {
  std::error_code ignored;
  const std::string checkpoint = run.files.checkpoint().string();
  if (!exists(run.files.checkpoint(), ignored)) return;
  std::string command;
  // Training takes only flags, and after "--" the one added here would be none.
  for (const std::string& word : run.flags.command_line) {
    if (word != "--") command += ' ' + shell_word(word);
  }
  if (run.files.checkpoint_is_temporary()) command += " --checkpoint " + shell_word(checkpoint);
  say(stderr, "The run is kept in {}.{}\n", printable(checkpoint),
      worth_resuming ? " This resumes it:\n " + command : "");
}

void keep_best_epoch(Run& run, std::int64_t epoch) {
  run.best_epoch = epoch;
  const std::filesystem::path file = run.files.save_best(run.model);
  if (!file.empty())
    say(stdout, "Saved epoch {}, the best, as {}.\n", epoch, printable(file.string()));
}

}  // namespace

int train_and_keep(Run& run) {
  const Flags& flags = run.flags;
  Failures failures;
  bool diverged = false;
  bool best_is_saved = false;
  bool failed = false;
  try {
    run.transfer != nullptr ? finish_transfer(run) : train_epochs(run);
  } catch (const Interrupted&) {
    // Reported below, like an interruption between steps.
  } catch (const RolledBack& error) {
    diverged = failed = true;
    failures.add(error.what());
    best_is_saved = failures.attempt([&] { keep_best_epoch(run, error.best_epoch()); });
  } catch (const std::exception& error) {
    // If the checkpoint was refused, --json may name the record of the run that wrote it.
    if (!run.first_step && !run.finished) throw;
    diverged = dynamic_cast<const Diverged*>(&error) != nullptr;
    failed = true;
    failures.add(dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? out_of_memory
                                                                        : error.what());
  }

  const bool stdout_was_closed = !run.finished && !failed && !was_interrupted();
  if (stdout_was_closed) failures.add(lost_output);
  bool saved = !flags.save;
  if (flags.save && run.finished) {
    saved = failures.attempt([&] { run.files.save(run.model); });
    if (saved) say(stdout, "Saved the model as {}.\n", printable(*flags.save));
  } else if (flags.save && failed && !best_is_saved) {
    failures.add(
        fmt::format("--save: '{}' was not written, as training did not finish", *flags.save));
    if (std::error_code ignored; !diverged && !exists(run.files.checkpoint(), ignored)) {
      failures.attempt([&] {
        say(stderr, "The weights so far are kept in {}; --weights goes on from them.\n",
            printable(run.files.save_unfinished(run.model).string()));
      });
    }
  }
  // A checkpoint opens with the last epoch's weights, so early stopping's best needs its own file.
  if (!flags.save && run.finished && run.first_step && run.best_epoch) {
    failures.attempt([&] { keep_best_epoch(run, run.best_epoch.value_or(0)); });
  }
  bool reported = !flags.report;
  if (flags.report && run.finished && (run.transfer == nullptr || run.test_scores)) {
    reported = failures.attempt([&] { report_on_test_set(run); });
  } else if (flags.report && failed) {
    failures.add(
        fmt::format("--report: '{}' was not written, as training did not finish", *flags.report));
  }
  const bool is_first_rank = !flags.options.job || flags.options.job->rank() == 0;
  if (run.finished && is_first_rank && run.transfer == nullptr) {
    failures.attempt([&] { name_classes_never_given(run); });
  }

  if (was_interrupted()) {
    say(stdout, "Interrupted{}.\n",
        run.transfer != nullptr ? "" : fmt::format(" after step {}", run.model.step()));
  }
  if (is_first_rank && !(run.finished && saved && reported)) say_where_it_is_kept(run, !diverged);
  failures.attempt([&] {
    write_run_record(run, failures.any() ? "failed" : was_interrupted() ? "interrupted" : "done");
  });
  failures.raise();
  return was_interrupted() ? exit_interrupted : exit_done;
}

}  // namespace convoy::tools
