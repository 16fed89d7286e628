#include <gmock/gmock.h>

#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

TEST(Manual, TheReadmesCodeIsTheQuickStarts) {
  const auto without_spaces = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  const std::string readme = read_file(SOURCE_FOLDER "/README.md");
  const std::size_t first = readme.find("```cpp\n") + 7;
  EXPECT_THAT(
      without_spaces(read_file(SOURCE_FOLDER "/docs/examples/quick_start.cpp")),
      testing::HasSubstr(without_spaces(readme.substr(first, readme.find("```", first) - first))));
}

TEST(Manual, TheQuickStartLearns) {
  if (!shared_data("mnist")) GTEST_SKIP() << "needs mnist/ in CONVOY_DATA";
  const Outcome outcome = run({EXAMPLES_FOLDER "/docs_quick_start"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_GT(std::stod(outcome.out), 0.88);
}

TEST(Manual, TheResidualNetworkLearns) {
  const Outcome outcome = run({EXAMPLES_FOLDER "/docs_residual"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "1\n");
}

TEST(Manual, SignalsAreLearntFromAMemoryMap) {
  const TemporaryFolder folder;
  const Outcome outcome = run({EXAMPLES_FOLDER "/docs_signals", folder / "signals"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "1\n");
}

TEST(Manual, TheCallbackStopsTraining) {
  const Outcome outcome = run({EXAMPLES_FOLDER "/docs_callbacks"});
  EXPECT_EQ(outcome.exit_code, 0) << outcome.out << outcome.err;
}

}  // namespace
}  // namespace convoy::test
