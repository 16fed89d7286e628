#include <convoy/convoy.h>

#include "tools/cli/commands/train.h"
#include "tools/cli/json.h"
#include "tools/cli/output_file.h"

namespace convoy::tools {
namespace {

void add_metrics(OrderedJson& json, const std::string& prefix,
                 const std::optional<Metrics>& metrics) {
  json[prefix + "loss"] = metrics ? OrderedJson(metrics->loss) : OrderedJson();
  json[prefix + "accuracy"] = metrics ? OrderedJson(metrics->accuracy) : OrderedJson();
}

OrderedJson epoch_json(const EpochRecord& epoch) {
  OrderedJson json{{"epoch", epoch.number}, {"seconds", epoch.seconds}};
  add_metrics(json, "", epoch.training);
  add_metrics(json, "test_", epoch.test);
  if (epoch.validation) add_metrics(json, "validation_", epoch.validation);
  if (epoch.whole_training_set) add_metrics(json, "train_", epoch.whole_training_set);
  return json;
}

OrderedJson settings_json(const Flags& flags, const classifier::TrainingSetup& setup,
                          const Model& model) {
  const classifier::Settings& settings = setup.settings;
  const classifier::Recipe& recipe = setup.recipe;
  const std::optional<classifier::Flip> flip = recipe.augmentation.flip;
  return {{"device", flags.options.device},
          {"threads", model.device().threads},
          {"fast_math", flags.options.fast_math},
          {"data", setup.data.source.string()},
          {"train_images", setup.data.train.size()},
          {"validation_images", setup.validation.size()},
          {"test_images", setup.data.test.size()},
          {"input_shape", model.input_shape()},
          {"classes", setup.data.class_names},
          {"model", recipe.network},
          {"weights", or_null(settings.weights)},
          {"freeze", settings.freeze},
          {"shift", or_null(recipe.augmentation.shift)},
          {"flip", flip ? OrderedJson(choice_name(*flip)) : OrderedJson()},
          {"epochs", or_null(recipe.epochs)},
          {"seconds", or_null(settings.seconds)},
          {"batch_size", recipe.batch_size},
          {"optimizer", choice_name(recipe.optimizer)},
          {"learning_rate", recipe.learning_rate},
          {"weight_decay", recipe.weight_decay},
          {"schedule", choice_name(recipe.schedule)},
          {"label_smoothing", recipe.label_smoothing},
          {"balance_classes", settings.balance_classes},
          {"early_stopping", or_null(settings.early_stopping)},
          {"seed", flags.options.seed},
          {"shuffle", !flags.no_shuffle}};
}

void add_transfer(OrderedJson& json, const Run& run) {
  const HeadFit& head = run.transfer->head();
  const LoadedData& data = run.setup.data;
  json["head"] = {{"penalty", head.penalty}};
  add_metrics(json["head"], "cross_validation_", head.cross_validation);
  OrderedJson& doubted = json["likely_wrong_labels"] = OrderedJson::array();
  for (const Mistake& each : head.likely_wrong_labels) {
    doubted.push_back({{"file", training_sample_name(data, each.sample)},
                       {"label", data.class_names[each.label]},
                       {"class", data.class_names[each.prediction.label]},
                       {"confidence", each.prediction.confidence}});
  }
  OrderedJson& settings = json["settings"];
  settings["pretrained"] = run.setup.recipe.network;
  const std::optional<classifier::FineTune> layers = run.setup.recipe.fine_tune;
  settings["fine_tune"] = layers ? OrderedJson(choice_name(*layers)) : OrderedJson();
  for (const char* unused :
       {"batch_size", "optimizer", "learning_rate", "weight_decay", "schedule"}) {
    if (!layers) settings[unused] = nullptr;
  }
  if (!run.tuning) return;
  // The model may be the head, which has taken no step.
  const std::vector<Epoch>& earlier = run.tuning->history.earlier_epochs;
  if (!run.first_step && !earlier.empty()) json["first_step"] = earlier.back().step;
  settings["validation_images"] = run.tuning->head.samples;
  OrderedJson tuning{{"kept", run.tuning->kept}, {"halfway", run.tuning->halfway}};
  add_metrics(tuning, "head_validation_", run.tuning->head);
  add_metrics(tuning, "validation_", run.tuning->tuned);
  json["fine_tuning"] = tuning;
}

}  // namespace

void write_run_record(const Run& run, const char* outcome) {
  if (!run.flags.json) return;
  const Model& model = run.model;
  OrderedJson epochs = OrderedJson::array();
  for (const EpochRecord& epoch : run.epochs) epochs.push_back(epoch_json(epoch));
  const Device& device = model.device();
  OrderedJson json{{"backend", device.backend},
                   {"device", device.name},
                   {"kernels", device.kernels},
                   {"ranks", model.ranks().size()},
                   {"gpu_skipped", or_null(model.diagnosis().cause)},
                   {"findings", model.diagnosis().findings},
                   {"setup_seconds", run.setup_seconds},
                   {"first_step", run.first_step.value_or(model.step())},
                   {"epochs", epochs},
                   {"best_epoch", or_null(run.best_epoch)}};
  add_metrics(json, "test_", run.test);
  json["classes_never_given"] = or_null(run.classes_never_given);
  OrderedJson& earlier = json["earlier_epochs"] = OrderedJson::array();
  for (const EpochRecord& epoch : run.earlier_epochs) earlier.push_back(epoch_json(epoch));
  json["outcome"] = outcome;
  json["settings"] = settings_json(run.flags, run.setup, model);
  if (run.transfer != nullptr) add_transfer(json, run);
  json["versions"] = {{"convoy", version()}, {"libraries", device.details}};
  write_record(run.flags, to_text(json));
}

}  // namespace convoy::tools
