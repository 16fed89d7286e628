#include "tools/cli/flags.h"

#include <convoy/convoy.h>
#include <convoy/pretrained.h>
#include <convoy/transfer.h>

#include "tools/cli/flag_values.h"
#include "tools/cli/nearest_word.h"
#include "tools/cli/process.h"

namespace convoy::tools {
namespace {

using classifier::Defaults;

// So that errors name each setting by its flag.
std::string as_flag(std::string setting) {
  std::replace(setting.begin(), setting.end(), '_', '-');
  return "--" + setting;
}

void add_gpu_kernels_flag(CLI::App& app, GpuKernels& kernels) {
  const auto choose = [&kernels](const std::string& name) {
    kernels = name == "cudnn"     ? GpuKernels::cudnn
              : name == "builtin" ? GpuKernels::builtin
                                  : GpuKernels::automatic;
  };
  app.add_option_function<std::string>(
         "--gpu-kernels", choose,
         "auto chooses for each layer; builtin needs only the driver [auto]")
      ->check(CLI::IsMember({"auto", "cudnn", "builtin"}));
}

void add_kernel_flags(CLI::App& app, ModelOptions& model) {
  add_number(app, "--threads", model.threads, 1, "CPU threads [the usable cores]");
  const auto choose_kernels = [&model](const std::string& name) {
    model.cpu_kernels = name == "onednn" ? CpuKernels::onednn : CpuKernels::automatic;
  };
  app.add_option_function<std::string>("--cpu-kernels", choose_kernels,
                                       "onednn gives the convolutions to oneDNN [auto]")
      ->check(CLI::IsMember({"auto", "onednn"}));
  add_gpu_kernels_flag(app, model.gpu_kernels);
  app.add_flag("--fast-math", model.fast_math,
               "Allow bfloat16 on a CPU; TF32 and unrepeatable algorithms on a GPU");
}

void add_device_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Device");
  app.add_option("--device", flags.options.device,
                 "auto, gpu, cpu, reference or a backend's name, with an optional :N [auto]")
      ->type_name("NAME");
  app.add_flag("--require-gpu", flags.options.require_gpu, "Stop with exit code 3 if no GPU works");
  add_kernel_flags(app, flags.options);
  app.add_option("--backend-library", flags.backend_libraries, "Load a backend from this library")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

// What a table or an array cannot say of itself.
void add_reading_flags(CLI::App& app, LoadOptions& reading) {
  app.add_option("--ignore-columns", reading.ignored_columns,
                 "Leave out these columns of a table, by name or by number from 1")
      ->type_name("NAME,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  add_text(app, "--encoding", reading.encoding, "NAME",
           "Of a table's text, such as windows-1252 [UTF-8]");
  add_number(app, "--pixel-range", reading.pixel_range, 0.0F,
             "The number that stands for white in arrays, tables and 16-bit images; 0 if the "
             "values are not pixels");
  const auto read_channels = [&reading](const std::string& place) {
    reading.channels_first = place == "first";
  };
  app.add_option_function<std::string>("--channels", read_channels,
                                       "first if colours come plane by plane in arrays and tables")
      ->check(CLI::IsMember({"first", "last"}));
  app.add_flag_function(
      "--transpose,!--no-transpose",
      [&reading](std::int64_t count) { reading.transposed = count > 0; },
      "Arrays and tables hold each image column by column, as EMNIST's do");
}

CLI::Option* add_data_path(CLI::App& app, Flags& flags, const std::string& otherwise) {
  add_text(app, "--label-column", flags.reading.label_column, "NAME",
           "A table's column of labels, by name or by number from 1");
  add_reading_flags(app, flags.reading);
  return add_text(app, "--data", flags.data, "PATH",
                  "A file, a folder, or one of " + listed(named_data_sets()) + otherwise);
}

CLI::Option* add_training_data(CLI::App& app, Flags& flags, const std::string& otherwise) {
  CLI::Option* path = add_data_path(app, flags, otherwise);
  const auto read_size = [&flags](const std::string& text) {
    flags.reading.sample_shape = read_image_size("--image-size", text);
  };
  app.add_option_function<std::string>("--image-size", read_size,
                                       "Resize images to 64, 48x64 (high x wide) or 48x64x1 (grey)")
      ->type_name("SIZE");
  add_number(app, "--limit", flags.reading.limit, std::size_t{1},
             "Use the first N training images");
  return path;
}

std::string network_help(const std::string& otherwise) {
  return fmt::format("auto, {}, or an architecture as JSON [{}]", listed(network_names()),
                     otherwise);
}

void add_model_file(CLI::App& app, Flags& flags) {
  app.add_option("MODEL", flags.model, "A file that --save or --checkpoint wrote")
      ->type_name("")
      ->required();
}

void add_invert(CLI::App& app, bool& invert) {
  app.add_flag("--invert", invert, "Swap dark and light in every image");
}

void add_json_target(CLI::App& app, Flags& flags) {
  const auto read = [&flags](const std::string& file) {
    flags.json_on_stdout = file.empty();
    if (!file.empty()) flags.json = file;
  };
  app.add_option_function<std::string>("--json", read,
                                       "Write the figures to FILE too, or with none to stdout")
      ->type_name("[FILE]")
      ->type_size(0, 1);
}

void add_recipe_flags(CLI::App& app, Flags& flags) {
  classifier::Settings& settings = flags.settings;
  const bool suited = settings.defaults == Defaults::suited_to_data;
  const auto with_default = [&](const char* help, const char* fixed) {
    return fmt::format("{} [{}]", help, suited ? "chosen" : fixed);
  };
  app.option_defaults()->group("Network");
  add_text(app, "--model", settings.model, "NAME|FILE",
           network_help(suited ? "auto" : "reference"));
  add_text(app, "--weights", settings.weights, "FILE",
           "Start from a saved model, or from safetensors of matching names");
  app.add_option("--freeze", settings.freeze,
                 "Leave these layers, such as conv2d,conv2d_1, as they are")
      ->type_name("LAYER")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  add_number(app, "--shift", settings.augmentation.shift, 0,
             with_default("Move training images by up to N pixels", "0"));
  add_choice(app, "--flip", settings.augmentation.flip,
             with_default("Mirror training images at random", "none"));

  app.option_defaults()->group("Training");
  add_number(app, "--epochs", settings.epochs, 1,
             with_default("Passes over the training set", "5"));
  CLI::Option* seconds =
      add_number(app, "--seconds", settings.seconds, above_zero,
                 "Repeat 'one epoch, then evaluate on the training set' for this long");
  add_number(app, "--batch-size", settings.batch_size, 1, with_default("Images in a step", "64"));
  add_choice(app, "--optimizer", settings.optimizer,
             with_default("sgd has Nesterov momentum 0.9", "adam"));
  add_number(app, "--learning-rate", settings.learning_rate, above_zero,
             with_default("The highest that the schedule reaches", "0.001; sgd 0.01"));
  add_number(app, "--weight-decay", settings.weight_decay, 0.0,
             with_default("As AdamW's, for any optimizer", "0; adamw 0.004"));
  add_choice(app, "--schedule", settings.schedule,
             with_default("How the learning rate changes", "constant"));
  add_share(app, "--label-smoothing", settings.label_smoothing,
            "Spread this share of each label over all classes [0]");
  app.add_flag("--balance-classes", settings.balance_classes, "Make rare classes count as much");
  add_share(app, "--validation-split", settings.validation_split,
            "Hold this share of each class out of training [0; 0.1 with --early-stopping]");
  add_number(app, "--early-stopping", settings.early_stopping, 1,
             "Stop after N epochs with no lower validation loss, and keep the best")
      ->excludes(seconds);
  add_number(app, "--seed", flags.options.seed, std::uint64_t{0},
             "For everything that is random [0]");
  app.add_flag("--no-shuffle", flags.no_shuffle, "Keep the images in their order");
}

void add_training_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Data");
  const bool mnist_by_default = flags.settings.defaults == Defaults::reference;
  add_training_data(app, flags, mnist_by_default ? " [mnist]" : "")->required(!mnist_by_default);
  add_number(app, "--test-limit", flags.reading.test_limit, std::size_t{1},
             "Use the first N test images");
  add_recipe_flags(app, flags);

  app.option_defaults()->group("Output");
  add_text(app, "--save", flags.save, "FILE", "Write the trained model");
  add_text(app, "--checkpoint", flags.checkpoint, "FILE",
           "Keep the run here, and resume it if the file exists [beside --save, until it is done]");
  add_number(app, "--checkpoint-every", flags.checkpoint_every, std::int64_t{1},
             "Also write the checkpoint every N steps");
  add_text(app, "--json", flags.json, "FILE", "Write a record of the run");
  add_text(app, "--report", flags.report, "FILE", "Write a web page of curves and mistakes");
  app.add_flag("--distributed", flags.distributed, "Share the training among mpirun's processes");
  app.add_flag("--explain", flags.explain, "Print how the backend runs each layer");
  add_device_flags(app, flags);
}

// After the other training flags, to some of which these give a meaning, or leave none.
void add_pretrained_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Network");
  const auto read_name = [&flags](const std::string& name) { flags.pretrained = name; };
  CLI::Option* pretrained = app.add_option_function<std::string>(
                                   "--pretrained", read_name,
                                   fmt::format("Fit a new head on {}, or timm's file of one [{}]",
                                               listed(pretrained_names()), default_pretrained))
                                ->type_name("[NAME]")
                                ->type_size(0, 1);
  const auto read_layers = [&flags](const std::string& word) {
    if (!word.empty() && word != "later" && word != "all") {
      throw InvalidArgument(fmt::format("--fine-tune got '{}'; give later, all or nothing", word));
    }
    flags.settings.fine_tune =
        word == "all" ? classifier::FineTune::all : classifier::FineTune::later;
  };
  app.add_option_function<std::string>(
         "--fine-tune", read_layers,
         "Then train its layers too, and keep that if it beats the head [later]")
      ->type_name("[later|all]")
      ->type_size(0, 1)
      ->needs(pretrained);
}

void check_pretrained_flags(const CLI::App& app, const Flags& flags) {
  if (!flags.pretrained) return;
  for (const char* flag : {"--model", "--freeze", "--shift", "--seconds", "--no-shuffle"}) {
    if (app.count(flag) == 0) continue;
    throw InvalidArgument(fmt::format("{} has no use with --pretrained; leave one out", flag));
  }
  for (const char* flag : {"--epochs", "--batch-size", "--optimizer", "--learning-rate",
                           "--weight-decay", "--schedule", "--label-smoothing",
                           "--validation-split", "--early-stopping", "--flip", "--checkpoint"}) {
    if (flags.settings.fine_tune || app.count(flag) == 0) continue;
    throw InvalidArgument(fmt::format(
        "--pretrained alone fits a head exactly, with no epochs; add --fine-tune, or leave out {}",
        flag));
  }
  if (flags.settings.validation_split == 0.0) {
    throw InvalidArgument(
        "--fine-tune is judged on validation images; give --validation-split a share above 0, or "
        "leave it out");
  }
}

void add_evaluate_flags(CLI::App& app, Flags& flags) {
  add_model_file(app, flags);
  add_data_path(app, flags, "")->required();
  add_number(app, "--limit,--test-limit", flags.reading.test_limit, std::size_t{1},
             "Use the first N images");
  add_invert(app, flags.invert);
  add_json_target(app, flags);
  add_text(app, "--report", flags.report, "FILE", "Write a web page of the mistakes");
  add_device_flags(app, flags);
}

void add_predict_flags(CLI::App& app, Flags& flags) {
  add_model_file(app, flags);
  app.add_option("FILES", flags.inputs, "Images, folders of them, tables or arrays")
      ->type_name("")
      ->required()
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  add_text(app, "--label-column", flags.reading.label_column, "NAME",
           "A table's column to ignore, by name or by number from 1");
  add_reading_flags(app, flags.reading);
  add_number(app, "--limit", flags.reading.limit, std::size_t{1}, "Use the first N images");
  add_invert(app, flags.invert);
  const auto read_threshold = [&flags](const std::string& text) {
    flags.min_confidence = read_confidence("--min-confidence", text);
  };
  app.add_option_function<std::string>("--min-confidence", read_threshold,
                                       "Answer \"unknown\" below this confidence, from 0 to 1 [0]")
      ->type_name("X");
  CLI::Option* json =
      app.add_flag("--json", flags.json_on_stdout, "Print JSON, with the five likeliest classes");
  app.add_flag("--csv", flags.csv, "Print CSV")->excludes(json);
  add_device_flags(app, flags);
}

void add_import_flags(CLI::App& app, Flags& flags) {
  app.add_option("NAME", flags.network,
                 listed(pretrained_names()) + ", or timm's file or folder of one")
      ->type_name("")
      ->required();
  const auto read_out = [&flags](const std::string& file) { flags.save = file; };  // Even "".
  app.add_option_function<std::string>("OUT", read_out, "The model file to write")
      ->type_name("")
      ->required();
  add_text(app, "--weights", flags.settings.weights, "PATH",
           "Take NAME's weights from this file or folder [the published ones]");
}

void add_bench_flags(CLI::App& app, Flags& flags) {
  const auto read_sizes = [&flags](const std::string& list) {
    flags.batch_sizes.clear();
    for (const std::string& size : split(list, ',')) {
      flags.batch_sizes.push_back(read_number("--batch-sizes", size, 1));
    }
  };
  app.add_option_function<std::string>("--batch-sizes", read_sizes,
                                       "[1,16,64,256,1024; for a pretrained network 1,16,32]")
      ->type_name("N,N,...");
  add_number(app, "--seconds", flags.settings.seconds, above_zero,
             "Time to spend on each figure [2]");
  add_text(app, "--model", flags.settings.model, "NAME|FILE",
           listed(pretrained_names()) + ", " + network_help("reference"));
  add_training_data(app, flags, " [mnist]");
  add_kernel_flags(app, flags.options);
  add_json_target(app, flags);
}

void add_example(CLI::App& app, const std::string& example) {
  app.footer(fmt::format(
      "Example:\n  {}\n\n"
      "Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 no GPU works, 130 interrupted.",
      example));
}

void prepare(CLI::App& app, const std::string& example) {
  app.set_version_flag("--version", fmt::format("Convoy {}", version()));
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  add_example(app, example);
}

// Empty unless the parser met a flag or a command that it does not know. That may be the cause of
// whatever else it complains of, such as a required flag that is missing.
std::string unknown_word(const CLI::App& app) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  std::vector<std::string> commands;
  for (const CLI::App* part : app.get_subcommands({})) commands.push_back(part->get_name());
  for (const std::string& whole : app.remaining()) {
    const bool is_flag = whole.starts_with('-');
    if (!is_flag && commands.empty()) continue;
    const std::string word = whole.substr(0, whole.find('='));
    const std::string nearest = nearest_word(word, is_flag ? flags : commands);
    return fmt::format("'{}' is not a {} of {}{}", word, is_flag ? "flag" : "command",
                       app.get_name(), nearest.empty() ? "" : "; the nearest is " + nearest);
  }
  return {};
}

// False if only the help or the version was wanted.
bool parse(CLI::App& app, std::vector<std::string> words) {
  words.erase(words.begin());
  const bool asks_for_help = !words.empty() && words[0] == "help";
  if (asks_for_help) {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::reverse(words.begin(), words.end());  // As the parser takes them.
  std::string problem;
  try {
    app.parse(words);
    return true;
  } catch (const CLI::Success& request) {
    if (!asks_for_help || unknown_word(app).empty()) {
      app.exit(request);
      return false;
    }
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }
  std::string command = app.get_name();
  std::string unknown = unknown_word(app);
  for (const CLI::App* part : app.get_subcommands()) {
    command += ' ' + part->get_name();
    if (unknown.empty()) unknown = unknown_word(*part);
  }
  throw InvalidArgument(
      fmt::format("{}; see {} --help", unknown.empty() ? problem : unknown, command));
}

}  // namespace

int mnist_train_main(int argc, char** argv) {
  CLI::App app("Trains a small convolutional network on MNIST.", "mnist_train");
  prepare(app, "mnist_train --device gpu --epochs 2 --save digits.safetensors");
  Flags flags;
  flags.command_line.assign(argv, argv + argc);
  flags.settings = {.defaults = Defaults::reference, .spell = as_flag};
  add_training_flags(app, flags);
  return parse(app, flags.command_line) ? run_train(flags) : exit_done;
}

int convoy_main(int argc, char** argv) {
  CLI::App app("Convoy's tools.", "convoy");
  prepare(app, "convoy train --data pets --save pets.safetensors\n  convoy help train");
  app.require_subcommand(0, 1);
  Flags flags;
  flags.command_line.assign(argv, argv + argc);
  flags.settings.spell = as_flag;
  int (*chosen)(const Flags&) = nullptr;
  const auto command = [&](const char* name, auto* run, const char* help,
                           const char* example) -> CLI::App& {
    CLI::App& part = *app.add_subcommand(name, help)->callback([&chosen, run] { chosen = run; });
    add_example(part, fmt::format("convoy {} {}", name, example));
    return part;
  };

  CLI::App& train =
      command("train", run_train, "Train a classifier, with settings that suit the data",
              "--data pets --pretrained --save pets.safetensors --report pets.html");
  add_training_flags(train, flags);
  add_pretrained_flags(train, flags);
  add_evaluate_flags(command("evaluate", run_evaluate, "Score a model on labelled data",
                             "pets.safetensors --data more-pets"),
                     flags);
  add_predict_flags(command("predict", run_predict, "Give each image's class and confidence",
                            "pets.safetensors new --csv > new.csv"),
                    flags);

  CLI::App& summary = command("summary", run_summary, "List a model's layers and classes",
                              "pets.safetensors --json > network.json");
  add_model_file(summary, flags);
  summary.add_flag("--json", flags.json_on_stdout, "Print the architecture, as --model takes it");

  CLI::App& to_onnx =
      command("export", run_export, "Write a model as ONNX", "pets.safetensors pets.onnx");
  add_model_file(to_onnx, flags);
  const auto read_out = [&flags](const std::string& file) { flags.onnx = file; };  // Even "".
  to_onnx.add_option_function<std::string>("OUT", read_out, "The .onnx file to write")
      ->type_name("")
      ->required();

  CLI::App& doctor =
      command("doctor", run_doctor, "Say whether a GPU works, or why none does", "--verbose");
  doctor.add_flag("--json", flags.json_on_stdout, "Print the diagnosis as JSON");
  doctor.add_flag("--verbose", flags.verbose,
                  "Add every place searched, and why each candidate lost");
  add_gpu_kernels_flag(doctor, flags.options.gpu_kernels);

  add_bench_flags(command("bench", run_bench, "Time training on this machine's GPU and CPU",
                          "--model resnet --batch-sizes 64,256"),
                  flags);
  command("fetch", run_fetch, "Find or download a data set or a network; print where it is",
          "fashion-mnist")
      .add_option("name", flags.data, listed(named_data_sets()) + ", " + listed(pretrained_names()))
      ->required();
  add_import_flags(command("import", run_import, "Write a pretrained network as a model file",
                           "resnet18 resnet18.safetensors"),
                   flags);

  if (!parse(app, flags.command_line)) return exit_done;
  if (chosen == nullptr) {
    throw InvalidArgument("name a command, such as train or doctor; see convoy --help");
  }
  check_pretrained_flags(train, flags);
  return chosen(flags);
}

}  // namespace convoy::tools
