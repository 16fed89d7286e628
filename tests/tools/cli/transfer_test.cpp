#include <csignal>

#include "tests/models/networks/timm_files.h"
#include "tests/tools/cli/commands.h"

namespace convoy::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Three tints, and a network of random weights that takes small images.
class OnPretrained : public Commands {
 protected:
  OnPretrained() {
    write_small_timm_folder(network_);
    for (int number = 0; number < 75; ++number) {
      Picture picture{8, 8, 3, random_bytes(192, number + 1, 30)};
      for (std::size_t at = number % 3; at < 192; at += 3) picture.pixels[at] = '\xf0';
      write_file(photos_ / (number < 66 ? "train" : "test") /
                     Words{"red", "green", "blue"}[number % 3] / (std::to_string(number) + ".png"),
                 png(picture));
    }
  }

  Words transfer(const Words& flags = {}) const {
    return Words{"train", "--data",    photos_, "--save",       model_,  "--json",
                 record_, "--threads", "1",     "--pretrained", network_} +
           flags;
  }

  const fs::path network_ = home_ / "own";
  const fs::path photos_ = home_ / "photos";
};

TEST_F(OnPretrained, OneFlagGivesAnOrdinaryModelAndNamesAWrongLabel) {
  const std::string misplaced = photos_ / "train/blue/<b>.png";
  fs::rename(photos_ / "train/red/0.png", misplaced);
  EXPECT_THAT(output_of(transfer({"--report", page_})),
              AllOf(HasSubstr("66 training and 9 test images of 32x32x3"),
                    HasSubstr(misplaced + ": labelled blue, but looks like red"),
                    HasSubstr("accuracy 100.00%\nSaved")));
  ASSERT_EQ(record()["likely_wrong_labels"].size(), 1);
  EXPECT_EQ(record()["likely_wrong_labels"][0]["file"], misplaced);
  EXPECT_THAT(read_file(page_),
              AllOf(HasSubstr("Likely wrong labels"), HasSubstr("blue/&#60;b&#62;.png"),
                    Not(HasSubstr("<b>.png")), HasSubstr("the pretrained layers are unchanged")));
  EXPECT_THAT(output_of({"predict", model_, misplaced}), HasSubstr(": red ("));
  EXPECT_NEAR(json::parse(output_of({"evaluate", model_, "--data", photos_, "--json"}))["loss"],
              record()["test_loss"], 1e-3);
}

TEST_F(OnPretrained, FineTuningKeepsACheckpointAndSaysWhichModelWon) {
  const Words tuning = transfer({"--fine-tune", "--epochs", "500", "--schedule", "constant"});
  ChildProcess child(Words{CONVOY_PROGRAM} + tuning, variables_);
  ASSERT_TRUE(child.wait_for_output("Epoch 1/500  loss"));
  child.send(SIGINT);
  const Outcome stopped = child.finish();
  EXPECT_EQ(stopped.exit_code, 130);
  EXPECT_THAT(stopped.err, HasSubstr("This resumes it"));
  EXPECT_FALSE(fs::exists(model_));

  EXPECT_THAT(output_of(tuning + Words{"--checkpoint", model_ + ".checkpoint", "--epochs", "1"}),
              HasSubstr("validation images, the head alone has"));
  EXPECT_GE(record()["first_step"], 4);
  EXPECT_EQ(record()["settings"]["fine_tune"], "later");

  EXPECT_THAT(output_of(transfer({"--fine-tune", "all", "--optimizer", "sgd", "--learning-rate",
                                  "1e30", "--report", page_})),
              HasSubstr("Keeping the head alone, as training diverged"));
  EXPECT_EQ(record()["fine_tuning"]["kept"], false);
  EXPECT_EQ(record()["test_accuracy"], 1);
}

TEST_F(OnPretrained, FlagsThatWouldDoNothingAreRefused) {
  EXPECT_THAT(refusal_of(transfer({"--epochs", "3"})), HasSubstr("add --fine-tune"));
  EXPECT_THAT(refusal_of(transfer({"--fine-tune", "--shift", "2"})),
              HasSubstr("--shift has no use"));
  EXPECT_THAT(refusal_of(transfer({"--fine-tune", "some"})), HasSubstr("later, all"));
  EXPECT_THAT(refusal_of(training({"--fine-tune"})), HasSubstr("--pretrained"));
  EXPECT_THAT(refusal_of(transfer({"--save", network_ / "model.safetensors"})),
              HasSubstr("model.safetensors"));
  const ScopedVariable no_copy("HF_HUB_CACHE", home_ / "hub");
  EXPECT_THAT(refusal_of({"train", "--pretrained", "--data", photos_}),
              HasSubstr("timm/mobilenetv3_large"));
}

TEST_F(OnPretrained, ARunFromScratchMentionsTheFlagOnlyForColourFiles) {
  EXPECT_THAT(output_of(training({"--epochs", "1", "--data", photos_})), HasSubstr("--pretrained"));
  EXPECT_THAT(output_of(training({"--epochs", "1"})), Not(HasSubstr("--pretrained")));
}

TEST_F(OnPretrained, TheManualsExampleRuns) {
  const Outcome outcome = run({PHOTOGRAPHS_EXAMPLE, network_, photos_, model_}, variables_);
  EXPECT_THAT(outcome.out, testing::EndsWith(": 1\n")) << outcome.err;
  EXPECT_EQ(open(model_).class_names(), (Words{"blue", "green", "red"}));
}

}  // namespace
}  // namespace convoy::test
