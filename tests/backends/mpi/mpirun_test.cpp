// Jobs as a user starts them.

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/emulator/control.h"
#include "tests/models/networks/timm_files.h"

namespace convoy::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

class UnderMpirun : public testing::Test {
 protected:
  void SetUp() override {
    if (std::string_view(MPIRUN).empty())
      GTEST_SKIP() << "needs Open MPI: libopenmpi-dev and openmpi-bin";
    std::mt19937 bits(1);
    for (const std::string split : {"data/train", "data/t10k"}) {
      std::string images{0, 0, 8, 3, 0, 0, 0, 40, 0, 0, 0, 4, 0, 0, 0, 4};
      std::string labels{0, 0, 8, 1, 0, 0, 0, 40};
      for (int pixel = 0; pixel < 40 * 16; ++pixel) images += static_cast<char>(bits());
      for (int label = 0; label < 40; ++label) labels += static_cast<char>(label % 10);
      write_file(folder_ / (split + "-images-idx3-ubyte"), images);
      write_file(folder_ / (split + "-labels-idx1-ubyte"), labels);
    }
    write_file(folder_ / "network.json", R"({"input_shape": [4, 4, 1], "layers": [
        {"kind": "Conv2D", "filters": 2, "kernel": 3}, {"kind": "Dropout"}, {"kind": "Flatten"},
        {"kind": "Dense", "units": 10}]})");
  }

  // Loopback and shared memory alone. Open MPI frees little at exit, so leaks are not sought.
  Words mpirun(int ranks) const {
    return {MPIRUN,
            "--allow-run-as-root",
            "--oversubscribe",
            "--bind-to",
            "none",
            "--mca",
            "pml",
            "ob1",
            "--mca",
            "btl",
            "self,vader",
            "--mca",
            "oob_tcp_if_include",
            "lo",
            "--mca",
            "mpi_yield_when_idle",
            "1",
            "--mca",
            "orte_tmpdir_base",
            folder_.path(),
            "-x",
            "ASAN_OPTIONS=detect_leaks=0",
            "-n",
            std::to_string(ranks)};
  }

  Words train(const Words& flags) const {
    return Words{MNIST_TRAIN,
                 "--data",
                 folder_ / "data",
                 "--model",
                 folder_ / "network.json",
                 "--batch-size",
                 "16",
                 "--device",
                 "cpu",
                 "--epochs",
                 "1",
                 "--json",
                 folder_ / "run.json"} +
           flags;
  }

  nlohmann::json record() const { return nlohmann::json::parse(read_file(folder_ / "run.json")); }

  const TemporaryFolder folder_;
};

TEST_F(UnderMpirun, TwoThreeAndFourRanksFollowOneProcess) {
  for (const int ranks : {2, 3, 4}) {
    const Outcome outcome =
        run(mpirun(ranks) + Words{IN_EACH_RANK, "--gtest_color=no", "--gtest_brief=1"});
    EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, testing::ContainsRegex("PASSED  . [1-9]"));
  }
}

TEST_F(UnderMpirun, ThreeRanksFitTheSameHeadAndResumeAFineTuningOfOneProcess) {
  write_small_timm_folder(folder_ / "own");
  const Words command =
      Words{CONVOY_PROGRAM, "train", "--data", folder_ / "data", "--json", folder_ / "run.json"} +
      Words{"--pretrained", folder_ / "own", "--fine-tune", "--schedule", "constant"} +
      Words{"--device", "cpu", "--checkpoint", folder_ / "checkpoint", "--batch-size", "18"};
  ASSERT_EQ(run(command + Words{"--epochs", "1"}).exit_code, 0);
  const double head_loss = record()["fine_tuning"]["head_validation_loss"];
  const Outcome outcome = run(mpirun(3) + command + Words{"--epochs", "2", "--distributed"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_EQ(record()["ranks"], 3);
  EXPECT_GT(record()["first_step"], 0);
  EXPECT_EQ(record()["epochs"].size(), 1);
  EXPECT_NEAR(record()["fine_tuning"]["head_validation_loss"].get<double>(), head_loss, 1e-3);
}

TEST_F(UnderMpirun, EightRanksEachUseTheirOwnEmulatedGpu) {
  CONVOY_SKIP_WITHOUT_EMULATOR();
  ASSERT_EQ(run(train({})).exit_code, 0);
  const double expected = record()["epochs"][0]["loss"];
  Emulator emulator;
  emulator.set("DEVICES", "8");
  const Words counting{"sh", "-c", R"(CONVOY_EMULATOR_REPORT="$0$OMPI_COMM_WORLD_RANK" exec "$@")",
                       folder_ / "counters"};
  const Outcome outcome =
      run(mpirun(8) + counting + train({"--distributed", "--device", "gpu", "--require-gpu"}));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\n +7 +[^ ]+ +GPU 7, "));
  EXPECT_EQ(record()["ranks"], 8);
  EXPECT_NEAR(record()["epochs"][0]["loss"].get<double>(), expected, 1e-5);

  for (int rank = 0; rank < 8; ++rank) {
    // The last line is the rank's own; those before it are its helper's.
    const std::string lines = read_file(folder_ / ("counters" + std::to_string(rank)));
    EXPECT_EQ(nlohmann::json::parse(lines.substr(lines.rfind('{')))["devices_used"], 1 << rank);
  }
}

TEST_F(UnderMpirun, AKilledRankEndsTheJobAndOtherRanksResumeIt) {
  const std::filesystem::path checkpoint = folder_ / "checkpoint";
  const Words saving{"--distributed", "--checkpoint", checkpoint, "--checkpoint-every", "1"};
  const Words telling_id{"sh", "-c", R"(echo $$ >"$0$OMPI_COMM_WORLD_RANK" && exec "$@")",
                         folder_ / "id"};
  ChildProcess job(mpirun(3) + telling_id + train(saving + Words{"--epochs", "1000000"}));
  ASSERT_TRUE(job.wait_for_output("Epoch 3/"));
  kill(std::stoi(read_file(folder_ / "id1")), SIGKILL);
  const Outcome killed = job.finish();
  EXPECT_NE(killed.exit_code, 0);

  // mpirun gives the ranks a terminal, so a progress bar may come before an epoch's line.
  const std::size_t last_line = killed.out.rfind("Epoch ", killed.out.rfind("/1000000  loss"));
  const int printed = std::stoi(killed.out.substr(last_line + 6));
  const Words to_the_end{"--epochs", std::to_string(printed + 3)};
  const Outcome resumed = run(mpirun(2) + train(saving + to_the_end));
  ASSERT_EQ(resumed.exit_code, 0) << resumed.out << resumed.err;
  // An epoch's line is printed after its third step has been saved, until the run is a long one.
  EXPECT_GE(record()["first_step"], 3 * std::min(printed, 100));
  const double loss = record()["epochs"].back()["test_loss"];
  ASSERT_EQ(run(train(to_the_end)).exit_code, 0);
  EXPECT_NEAR(loss, record()["epochs"].back()["test_loss"].get<double>(), 1e-4);
}

TEST_F(UnderMpirun, RankZeroAloneSpeaksAndGivesEachReasonOnce) {
  const Outcome outcome =
      run(mpirun(2) + train({"--distributed", "--device", "auto"}), {{"CUDA_VISIBLE_DEVICES", ""}});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              testing::ContainsRegex("skipped .1.\n +1 .*skipped .1.\n.1. [^\n]*\n\n"));
  const std::string result = "Epoch 1/1  loss";  // A progress bar has the label too.
  EXPECT_THAT(outcome.out, HasSubstr(result));
  EXPECT_EQ(outcome.out.find(result), outcome.out.rfind(result));
}

TEST_F(UnderMpirun, RanksThatDifferAreRefused) {
  const Outcome outcome = run(mpirun(1) + train({"--distributed", ":", "-n", "1"}) +
                              train({"--distributed", "--limit", "30"}));
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("is 40 on rank 0 and 30 on rank 1"));
}

TEST_F(UnderMpirun, ALauncherOfAnotherMpiIsRefused) {
  const Outcome outcome =
      run(mpirun(1) + Words{"env", "OMPI_COMM_WORLD_SIZE=2"} + train({"--distributed"}));
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("MPI sees one"));
}

TEST_F(UnderMpirun, SrunsCopiesThatMpiDoesNotJoinAreRefused) {
  const Words as_srun{"env", "-u", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS=4"};
  const Outcome outcome = run(mpirun(1) + as_srun + train({"--distributed"}));
  EXPECT_EQ(outcome.exit_code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("started 4 processes, but MPI sees one"));
}

TEST_F(UnderMpirun, AJobSavesItsModelAndLeavesNoCheckpoint) {
  const Outcome outcome = run(mpirun(2) + train({"--distributed", "--save", folder_ / "model"}));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_TRUE(exists(folder_ / "model"));
  EXPECT_FALSE(exists(folder_ / "model.checkpoint"));
}

TEST_F(UnderMpirun, WithoutTheFlagThereIsAWarningAndNoMpi) {
  const Outcome outcome = run(mpirun(2) + Words{"env", "LD_DEBUG=files"} + train({}));
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("training separate copies"));
  EXPECT_THAT(outcome.err, HasSubstr("libhwy"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("libmpi")));
}

}  // namespace
}  // namespace convoy::test
