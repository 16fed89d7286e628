// Stopping and resuming, and writing a file so that it is always whole.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/models/every_layer.h"
#include "tests/models/full_run.h"
#include "tests/support/expect_error.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

namespace fs = std::filesystem;

// Makes a write fail part of the way, as on a full disk.
class SmallDisk {
 public:
  explicit SmallDisk(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~SmallDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

// All but the seconds.
std::vector<double> figures_of(const History& history) {
  std::vector<double> figures{static_cast<double>(history.best_epoch), 1.0 * history.stopped_early};
  for (const auto& epochs : {history.earlier_epochs, history.epochs}) {
    for (const Epoch& epoch : epochs) {
      const Metrics validation = epoch.validation.value();
      figures.insert(
          figures.end(),
          {static_cast<double>(epoch.number), static_cast<double>(epoch.step),
           static_cast<double>(epoch.total_samples), static_cast<double>(validation.samples),
           epoch.training.loss, epoch.training.accuracy, validation.loss, validation.accuracy,
           epoch.learning_rate});
    }
  }
  return figures;
}

class Checkpoints : public testing::Test {
 protected:
  Model fresh() const { return Model(every_layer(), run_.options); }
  History train(std::int64_t last_step = -1) const {
    Model model = fresh();
    return run_.train(model, last_step);
  }

  void expect_ends_as_if_unbroken() const {
    FullRun unbroken = run_;
    unbroken.fit.checkpoint = {};
    Model expected = fresh();
    const History history = unbroken.train(expected);
    Model resumed = fresh();
    EXPECT_EQ(figures_of(run_.train(resumed)), figures_of(history));
    EXPECT_EQ(resumed.weights(), expected.weights());
    EXPECT_EQ(resumed.step(), expected.step());
  }

  std::ptrdiff_t file_count() const {
    return std::distance(fs::directory_iterator(folder_.path()), {});
  }

  const TemporaryFolder folder_;
  const std::string path_ = folder_ / "run.checkpoint";
  FullRun run_{path_};
};

TEST_F(Checkpoints, ARunStoppedAtEveryStepEndsAsIfUnbroken) {
  for (const char* device : {"reference", "cpu"}) {
    fs::remove(path_);
    run_.options.device = device;
    for (std::int64_t step = 1; step < 4 * FullRun::steps_per_epoch; ++step) {
      std::vector<std::int64_t> begun;
      run_.fit.callbacks = {{.on_epoch_begin = [&](const Epoch& it) { begun.push_back(it.step); }}};
      EXPECT_TRUE(train(step).stopped);
      EXPECT_EQ(begun, std::vector{step - 1});
    }
    run_.fit.callbacks = {};
    expect_ends_as_if_unbroken();
    const std::string finished = read_file(path_);
    expect_ends_as_if_unbroken();
    EXPECT_EQ(read_file(path_), finished);
  }
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Checkpoints, ACrashLosesOnlyTheStepsSinceTheLastSave) {
  run_.options.optimizer = SGD{.momentum = 0.9, .nesterov = true};
  run_.fit = {.epochs = 3, .batch_size = 4, .validation_split = 0.2, .checkpoint = {path_, 3}};
  // Epochs end at 4, 8 and 12.
  for (const auto& steps : {std::pair{2, 0}, {4, 3}, {6, 4}, {7, 6}, {12, 9}}) {
    const auto crash = [&](const Epoch& epoch) {
      if (epoch.step == steps.first) throw std::runtime_error("crash");
    };
    run_.fit.callbacks = {{.on_progress = crash, .every_steps = 1}};
    EXPECT_THROW(train(), std::runtime_error);
    FullRun look = run_;
    look.fit.epochs = 0;
    Model model = fresh();
    look.train(model);
    EXPECT_EQ(model.step(), steps.second);
  }
  run_.fit.callbacks = {};
  expect_ends_as_if_unbroken();
}

TEST_F(Checkpoints, AStopAtAnEpochsLastStepKeepsItsValidation) {
  run_.fit.early_stopping.reset();
  EXPECT_TRUE(train(FullRun::steps_per_epoch).stopped);
  expect_ends_as_if_unbroken();
}

TEST_F(Checkpoints, ALongRunOfShortEpochsSavesSeldomButEndsSaved) {
  Model model({1}, {Dense{.units = 2}}, {.device = "reference"});
  const std::vector<std::uint8_t> one{1};
  std::string last;
  int saves = 0;
  const Callback count{.on_epoch_begin = [&](const Epoch& epoch) {
    if (epoch.number > 1 && std::exchange(last, read_file(path_)) != last) ++saves;
  }};
  const FitOptions options{.epochs = 500, .callbacks = {count}, .checkpoint = {path_}};
  model.fit(one, one, options);
  EXPECT_THAT(saves, testing::AllOf(testing::Ge(100), testing::Lt(200)));
  EXPECT_EQ(model.fit(one, one, options).earlier_epochs.size(), 500U);
}

TEST_F(Checkpoints, ASecondFitIsRefusedWhileTheFirstHasTheFile) {
  FullRun first = run_;
  first.fit.callbacks = {{.on_epoch_begin = [&](const Epoch& /*epoch*/) {
    expect_error<FileError>([&] { train(); }, {path_, "in use by another run"});
  }}};
  Model model = fresh();
  EXPECT_TRUE(first.train(model, 2).stopped);
  expect_ends_as_if_unbroken();
}

TEST_F(Checkpoints, ASaveReplacesOnlyAModelAndNeverGoesThroughADescriptor) {
  train(1);
  const std::string notes = folder_ / "notes";
  write_file(notes, "my notes");
  for (const std::string& file : {path_, notes}) {
    const std::string before = read_file(file);
    expect_error<FileError>([&] { fresh().save(file); }, {file, "would overwrite"});
    expect_error<FileError>([&] { fresh().check_can_save(file); }, {file, "would overwrite"});
    expect_error<FileError>([&] { fresh().export_onnx(file); }, {file, "would overwrite"});
    EXPECT_EQ(read_file(file), before);
  }
  const int descriptor = open((folder_ / "empty").c_str(), O_WRONLY | O_CREAT, 0600);
  fs::create_symlink("/proc/self/fd/" + std::to_string(descriptor), folder_ / "link");
  for (const fs::path& name : {read_symlink(folder_ / "link"), folder_ / "link"}) {
    expect_error<FileError>([&] { fresh().save(name); }, {"it is a file descriptor"});
  }
  close(descriptor);
}

TEST_F(Checkpoints, DivergenceGoesBackToTheBestEpoch) {
  for (const bool stops_early : {false, true}) {
    Model model({2}, {Dense{.units = 2}},
                {.device = "reference", .optimizer = SGD{0.1}, .loss = MeanSquaredError{}});
    const std::vector<float> inputs{1, 1};
    const std::vector<float> targets{1, 1};
    std::vector<Weights> weights;
    const Callback spoil{.on_epoch_end = [&](const Epoch& epoch) {
      weights.push_back(model.weights());
      if (epoch.number == 3) model.set_learning_rate(1e4);
    }};
    FitOptions options{.epochs = 50, .validation = {inputs, targets}, .callbacks = {spoil}};
    if (stops_early) options.early_stopping = {.patience = 50};
    try {
      model.fit(inputs, targets, options);
      ADD_FAILURE() << "it did not diverge";
    } catch (const RolledBack& error) {
      EXPECT_EQ(error.best_epoch(), 3) << stops_early;
      EXPECT_EQ(model.weights(), weights.at(2));
    }
  }
}

TEST_F(Checkpoints, DivergenceGoesBackToWhereAFitBegan) {
  Model model({2}, {Dense{.units = 2}},
              {.device = "reference", .optimizer = SGD{0.1}, .loss = MeanSquaredError{}});
  const std::vector<float> inputs{1, 1};
  const std::vector<float> targets{1, 1};
  model.fit(inputs, targets, {.epochs = 3});
  const Weights trained = model.weights();
  model.set_learning_rate(1e4);
  expect_error<RolledBack>([&] { model.fit(inputs, targets, {.epochs = 50}); }, {"best epoch, 3"});
  EXPECT_EQ(model.weights(), trained);
}

TEST_F(Checkpoints, ARunThatStoppedEarlyStaysStopped) {
  run_.fit.early_stopping = {.patience = 2, .min_delta = 100};
  train(5);
  EXPECT_TRUE(train().stopped_early);
  EXPECT_THAT(train().epochs, testing::IsEmpty());
  expect_ends_as_if_unbroken();
}

TEST_F(Checkpoints, EpochsThreadsAndTheDeviceMayChange) {
  run_.fit.schedule = StepDecay{};
  run_.fit.epochs = 2;
  train();
  run_.fit.epochs = 4;
  expect_ends_as_if_unbroken();
  run_.fit.epochs = 5;
  run_.options.device = "cpu";
  run_.options.threads = 3;
  run_.fit.checkpoint.every_steps = 0;
  const History history = train();
  EXPECT_EQ(history.earlier_epochs.size() + history.epochs.size(), history.stopped_early ? 4 : 5);
}

TEST_F(Checkpoints, ARunMayBeginWithATrainedModelAndChangeItsRate) {
  const auto two_phases = [&](const std::string& checkpoint, std::int64_t last_step) {
    Model model = fresh();
    model.fit(run_.data.samples(), {.epochs = 2, .batch_size = 8});
    FullRun second(checkpoint);
    second.fit.callbacks = {{.on_epoch_end = [&](const Epoch&) {
      model.set_learning_rate(model.learning_rate() / 2);
    }}};
    const History history = second.train(model, last_step);
    return std::pair(figures_of(history), model.weights());
  };
  two_phases(path_, 10);
  EXPECT_EQ(two_phases(path_, -1), two_phases("", -1));
}

TEST_F(Checkpoints, OtherDataOrSettingsAreRefusedByName) {
  train(4);
  const std::string saved = read_file(path_);
  const auto refused = [&](const std::string& difference,
                           const std::function<void(FullRun&)>& change,
                           const Architecture& architecture = every_layer()) {
    FullRun other = run_;
    change(other);
    Model model(architecture, other.options);
    const Weights before = model.weights();
    expect_error<InvalidArgument>([&] { other.train(model); }, {path_, difference});
    EXPECT_EQ(model.weights(), before);
    EXPECT_EQ(read_file(path_), saved);
  };
  refused("training_data.samples was 20 and is now 21.", [](FullRun& it) { it.data = Bars(21); });
  refused("training_data.inputs_checksum", [](FullRun& it) { it.data.pixels.back() ^= 1; });
  refused("training_data.labels_checksum", [](FullRun& it) { it.data.labels[3] ^= 1; });
  refused("validation_data.labels_checksum", [](FullRun& it) { it.held_out.labels[0] ^= 1; });
  refused("validation_split was unset", [](FullRun& it) { it.fit.validation_split = 0.5; });
  refused("batch_size was 8 and is now 4", [](FullRun& it) { it.fit.batch_size = 4; });
  refused("shuffle was true", [](FullRun& it) { it.fit.shuffle = false; });
  refused("schedule.epochs was 4.0 and is now 5.0", [](FullRun& it) { it.fit.epochs = 5; });
  refused("CosineDecay and is now OneCycle.", [](FullRun& it) { it.fit.schedule = OneCycle{}; });
  refused("early_stopping.patience", [](FullRun& it) { it.fit.early_stopping->patience = 1; });
  refused("seed was 18364758544493064720", [](FullRun& it) { ++it.options.seed; });
  refused("optimizer.kind was Adam", [](FullRun& it) { it.options.optimizer = SGD{}; });
  refused("learning_rate was 0.05 and is now 0.001",
          [](FullRun& it) { it.options.optimizer = AdamW{}; });
  refused("input_scale", [](FullRun& it) { it.options.input_scale.reset(); });
  refused("loss.label_smoothing was 0.1", [](FullRun& it) { it.options.loss = {}; });
  refused("frozen", [](FullRun& it) { it.options.frozen.clear(); });
  refused("class_names", [](FullRun& it) { it.options.class_names[0] = "other"; });
  const auto nothing = [](FullRun&) {};
  refused("layer head.activation was softmax and is now linear", nothing,
          every_layer(2, Activation::linear));
  refused("the number of layers", nothing, every_layer().then({Dropout{}}));
}

TEST_F(Checkpoints, OtherFirstWeightsAreRefusedRatherThanDropped) {
  const auto from = [&](float bias, std::int64_t last_step) {
    Model model = fresh();
    model.set_weights({{"head.bias", Tensor({2}, {bias, 0})}});
    return run_.train(model, last_step);
  };
  from(1, 2);
  expect_error<InvalidArgument>([&] { from(2, 4); }, {"other weights"});
  EXPECT_TRUE(from(1, 4).stopped);
  EXPECT_TRUE(train(5).stopped);
  Model opened = Model::load(path_, run_.options);
  EXPECT_EQ(run_.train(opened).earlier_epochs.size(), 1U);
}

TEST_F(Checkpoints, AnotherFileOfThatNameIsNeverOverwritten) {
  fresh().save(path_);
  expect_error<FileError>([&] { train(); }, {"is a model, not a checkpoint"});
  write_file(path_, "my notes on this run");
  expect_error<FileError>([&] { train(); }, {"not a safetensors file"});
  EXPECT_EQ(read_file(path_), "my notes on this run");
  run_.fit.checkpoint = {.every_steps = 5};
  expect_error<InvalidArgument>([&] { train(); }, {"has no path"});
}

TEST_F(Checkpoints, DivergenceLeavesTheLastSoundOne) {
  Model model({2}, {Dense{.units = 2}},
              {.device = "reference", .optimizer = SGD{1}, .loss = MeanSquaredError{}});
  const std::vector<float> inputs{255, 255};
  model.fit(inputs, inputs, {.checkpoint = {path_}});
  const std::string sound = read_file(path_);
  const Callback spoil{.on_epoch_begin = [&](const Epoch&) { model.set_learning_rate(3e38); }};
  // The step's loss is finite, so only the save can tell.
  EXPECT_THROW(
      model.fit(inputs, inputs, {.epochs = 2, .callbacks = {spoil}, .checkpoint = {path_, 1}}),
      RolledBack);
  model.train_on_batch(inputs, inputs);  // Outside a fit, there is nothing to go back to.
  EXPECT_THROW(model.save(path_), Diverged);
  EXPECT_THROW(model.export_onnx(path_), Diverged);
  EXPECT_EQ(read_file(path_), sound);
}

TEST_F(Checkpoints, AFullDiskLeavesTheLastOneWhole) {
  std::optional<SmallDisk> disk;
  std::string last;
  const auto fill_disk = [&](const Epoch& /*epoch*/) {
    last = read_file(path_);
    disk.emplace(last.size() / 2);
  };
  run_.fit.callbacks = {{.on_progress = fill_disk, .every_steps = 5}};
  expect_error<FileError>([&] { train(); }, {path_, "cannot be written", "Make room"});
  disk.reset();
  EXPECT_EQ(read_file(path_), last);
  EXPECT_EQ(file_count(), 1);
  run_.fit.callbacks = {};
  expect_ends_as_if_unbroken();
}

TEST_F(Checkpoints, AnUnwritableTargetIsReportedBeforeTraining) {
  Model model = fresh();
  const auto refused = [&](const fs::path& path, const std::string& cause) {
    expect_error<FileError>([&] { model.check_can_save(path); }, {path, cause});
    expect_error<FileError>([&] { model.save(path); }, {path, cause});
    expect_error<FileError>([&] { FullRun(path).train(model); }, {path, cause});
    EXPECT_EQ(model.step(), 0);
  };
  refused(folder_ / "missing/run", "No such file");
  refused(folder_.path(), "it is a folder");
  refused(folder_ / std::string(300, 'n'), "too long");
  {
    const SmallDisk disk(1000);
    refused(path_, "Make room");
  }
  fs::create_directory(folder_ / ".run.checkpoint.saving");
  refused(path_, ".saving' is in the way");
  fs::remove(folder_ / ".run.checkpoint.saving");
  model.check_can_save(path_);
  EXPECT_EQ(file_count(), 0);

  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  refused(path_, "a device or a pipe");
  if (geteuid() == 0) return;  // Permissions do not bind root.
  fs::remove(path_);
  train(1);
  fs::permissions(path_, fs::perms::owner_read);
  expect_error<FileError>([&] { FullRun(path_).train(model); }, {path_, "Permission denied"});
  const fs::path saved = folder_ / "model";
  model.save(saved);
  fs::permissions(saved, fs::perms::owner_read);
  expect_error<FileError>([&] { model.check_can_save(saved); }, {saved, "Permission denied"});
  expect_error<FileError>([&] { model.save(saved); }, {saved, "Permission denied"});
}

}  // namespace
}  // namespace convoy::test
