// convoy_train: a classifier from files, with settings that suit them.

#include <algorithm>

#include "bindings/c/data.h"
#include "bindings/c/reports.h"
#include "engine/support/text.h"

#include "models/classifier/training.h"

namespace convoy::c {
namespace {

template <class Choice>
void take_choice(Settings& given, const char* key, std::optional<Choice>& choice) {
  Json value;
  if (!given.take(key, value)) return;
  const std::string word = value.is_string() ? value.get<std::string>() : value.dump();
  const auto& names = classifier::choice_names<Choice>;
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) {
    throw InvalidArgument(
        fmt::format("{} is '{}'; use one of {}", key, word, listed({names.begin(), names.end()})));
  }
  choice = static_cast<Choice>(found - names.begin());
}

// A setting that this kind of training has no use for is not taken, and so is refused.
classifier::Settings training_settings(Settings& given, bool pretrained) {
  classifier::Settings settings;
  given.take("balance_classes", settings.balance_classes);
  if (pretrained) {
    take_choice(given, "fine_tune", settings.fine_tune);
    if (!settings.fine_tune) return settings;
  } else {
    given.take("model", settings.model);
    given.take("weights", settings.weights);
    given.take("freeze", settings.freeze);
    given.take("shift", settings.augmentation.shift);
  }
  take_choice(given, "flip", settings.augmentation.flip);
  take_choice(given, "optimizer", settings.optimizer);
  take_choice(given, "schedule", settings.schedule);
  given.take("epochs", settings.epochs);
  given.take("batch_size", settings.batch_size);
  given.take("learning_rate", settings.learning_rate);
  given.take("weight_decay", settings.weight_decay);
  given.take("label_smoothing", settings.label_smoothing);
  given.take("validation_split", settings.validation_split);
  given.take("early_stopping", settings.early_stopping);
  if (settings.epochs == 0) throw InvalidArgument("epochs is 0; it must be 1 or more");
  return settings;
}

Json score_json(double loss, double accuracy, std::size_t samples) {
  if (samples == 0) return nullptr;
  return {{"loss", loss}, {"accuracy", accuracy}, {"samples", samples}};
}

struct Training {
  Model from_scratch() {
    const classifier::NetworkChoice network(settings);
    network.prepare(reading);
    LoadedData data = read_source(source, reading);
    const Dataset validation = hold_out_validation(settings, data);
    const classifier::Recipe recipe = choose_recipe(settings, network, data);
    const classifier::TrainingSetup setup{settings, network, recipe, data, validation};
    Model model = classifier::make_model(setup, options);
    control.note(device_text(model));
    note_data(data);
    for (const std::string& line : network.load_weights(model, data)) control.note(line);

    FitOptions fit = fit_options(setup);
    fit.callbacks = control.callbacks();
    fit.stop = control.stop();
    note_epochs(recipe);
    if (model.fit(data.train, fit).stopped) return stopped(std::move(model));
    if (data.test.size() > 0) {
      const Metrics test = model.evaluate(data.test);
      report["test"] = score_json(test.loss, test.accuracy, test.samples);
    }
    return model;
  }

  Model on_pretrained(const std::string& name) {
    const PretrainedNetwork network = load_pretrained(name.empty() ? default_pretrained : name,
                                                      {{}, reading.on_progress, reading.stop});
    TransferLearning transfer(
        network, is_named_set(source) ? fetch_named_data(source.string(), reading) : source,
        {options, reading, settings.balance_classes,
         [&](const Model& model) { control.note(device_text(model)); }});
    const LoadedData& data = transfer.features();
    note_data(data);
    for (const Mistake& each : transfer.head().likely_wrong_labels) {
      report["likely_wrong_labels"].push_back(
          {{"input", each.sample < data.train_files.size() ? data.train_files[each.sample].string()
                                                           : std::to_string(each.sample)},
           {"label", data.class_names[each.label]},
           {"looks_like", data.class_names[each.prediction.label]}});
    }
    if (settings.fine_tune) {
      const classifier::Recipe recipe =
          choose_transfer_recipe(settings, network.name, data.train.size());
      FineTuneOptions tuning = fine_tune_options(settings, recipe);
      tuning.callbacks = control.callbacks();
      tuning.stop = control.stop();
      note_epochs(recipe);
      const FineTuning tuned = transfer.fine_tune(tuning);
      if (tuned.history.stopped) return stopped(transfer.model().clone());
      control.note(tuned.kept ? "Keeping the fine-tuned network, which beat the head alone."
                              : "Keeping the head alone, which fine-tuning did not beat.");
    }
    const Scores test = transfer.test_scores();
    report["test"] = score_json(test.loss.value_or(0), test.accuracy, test.samples);
    return transfer.model().clone();
  }

  void note_data(const LoadedData& data) const {
    control.note(fmt::format("{} training and {} test samples of {}: {}", data.train.size(),
                             data.test.size(), counted(data.class_names.size(), "class"),
                             listed(data.class_names, 20)));
    for (const std::string& line : data.notes) control.note(line);
  }

  void note_epochs(const classifier::Recipe& recipe) const {
    control.note(fmt::format("Training {} for {}, in batches of {}, with {} at a rate of {}.",
                             recipe.network, counted(recipe.epochs.value_or(0), "epoch"),
                             recipe.batch_size, choice_name(recipe.optimizer),
                             recipe.learning_rate));
  }

  Model stopped(Model model) {
    report["stopped"] = true;
    return model;
  }

  std::filesystem::path source;
  classifier::Settings settings;
  LoadOptions reading;
  ModelOptions options;
  const Control& control;
  Json report{{"stopped", false}, {"test", nullptr}, {"likely_wrong_labels", Json::array()}};
};

}  // namespace

}  // namespace convoy::c

using namespace convoy;
using namespace convoy::c;

convoy_status convoy_train(const char* source, const char* settings,
                           const convoy_model_options* options, const convoy_control* control,
                           convoy_model** model, char** json) {
  return guarded([&] {
    convoy_model*& result = cleared(model, "model");
    char*& result_json = cleared(json, "json");
    const convoy_model_options asked = sized_or_default(options, "options");
    if (asked.input_scale != 0 || asked.optimizer != nullptr || asked.loss != nullptr ||
        asked.more != nullptr || asked.data != nullptr) {
      throw InvalidArgument(
          "convoy_train takes only the device, threads, require_gpu and seed of `options`; give "
          "the rest as `settings`");
    }
    const Control watcher(control);
    Settings given(settings, "`settings`");
    std::optional<std::string> pretrained;
    given.take("pretrained", pretrained);
    Training training{path_of(source, "source"), training_settings(given, pretrained.has_value()),
                      reading_options(given, watcher), model_options_of(options), watcher};
    given.finish(!pretrained                   ? " without 'pretrained'"
                 : training.settings.fine_tune ? " with 'pretrained'"
                                               : " with 'pretrained' and no 'fine_tune'");
    training.reading.seed = asked.seed;
    training.reading.threads = asked.threads;

    auto made = std::make_unique<convoy_model>(
        convoy_model{pretrained ? training.on_pretrained(*pretrained) : training.from_scratch()});
    result_json = json_for_caller(training.report).release();
    result = made.release();
  });
}
