// How the library treats the process that hosts it.

#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <fstream>
#include <limits>
#include <thread>

#include "tests/models/bars.h"
#include "tests/support/cpu_kernels.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

// From /proc/self/status, or /proc/self/task/ID/status.
std::string status_field(const std::string& name,
                         const std::filesystem::path& task = "/proc/self") {
  std::ifstream status(task / "status");
  std::string word;
  while (status >> word && word != name + ":") continue;
  status >> word;
  return word;
}

// A joined thread can stay listed for a moment, and an idle one takes a moment to sleep.
template <class Condition>
bool soon(const Condition& holds) {
  for (int attempt = 0; attempt < 2000 && !holds(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return holds();
}

long thread_count() {
  return std::stol(status_field("Threads"));
}

TEST(Manners, MemoryAndThreadsStayFlatOverAThousandModels) {
  const Bars data(16);
  const auto cycle = [&](int times) {
    for (int count = 0; count < times; ++count) bars_model().fit(data.samples());
  };
  const auto heap_bytes = [] {
    return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd);
  };
  cycle(20);
  const long threads = thread_count();
  const double bytes = heap_bytes();
  [[maybe_unused]] const long resident_kib = std::stol(status_field("VmRSS"));
  cycle(1000);
  EXPECT_TRUE(soon([&] { return thread_count() <= threads; }));
  EXPECT_LT(heap_bytes() - bytes, 32'000);
#if !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)  // They hold on to freed memory.
  EXPECT_LT(std::stol(status_field("VmRSS")) - resident_kib, 2048);
#endif
}

TEST(Manners, OneThreadStartsNoWorkersAndIdleWorkersSleep) {
  std::thread([] {}).join();  // ThreadSanitizer starts one of its own beside the first.
  const Bars data(64);
  const long before = thread_count();
  Model alone = bars_model({.device = "cpu", .threads = 1});
  alone.fit(data.samples());
  EXPECT_LE(thread_count(), before);

  Model team = bars_model({.device = "cpu", .threads = 4});
  team.fit(data.samples());
  EXPECT_GE(thread_count(), 4);
  EXPECT_LE(thread_count(), before + 3);
  EXPECT_TRUE(soon([] {
    int running = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      running += status_field("State", task.path()) == "R" ? 1 : 0;
    }
    return running <= 1;
  }));
}

#ifndef __SANITIZE_THREAD__  // It allows no new thread after a fork.
TEST(Manners, AfterAForkTheChildCanUseAndDestroyAModel) {
  const Bars data(64);
  std::optional<Model> used = bars_model();
  std::optional<Model> idle = bars_model();
  for (auto* model : {&used, &idle}) (*model)->fit(data.samples());
  Model expected = used->clone();
  expected.fit(data.samples());
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Until the workers sleep.
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    used->fit(data.samples());
    const bool same = used->weights() == expected.weights();
    used.reset();
    idle.reset();
    _exit(same ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

// Deep products, in a dense layer and in the convolution that oneDNN unrolls for few channels.
TEST(Manners, AStormOfSignalsChangesNoBit) {
  const Bars data(256);
  const auto train = [&] {
    Model model({8, 8, 1},
                {Conv2D{.filters = 7, .kernel = 1}, Conv2D{60, 8, {1, 2}, Padding::same}, Flatten{},
                 Dense{.units = 256}, Dense{.units = 2}},
                {.device = "cpu", .threads = 1, .cpu_kernels = all_cpu_kernels().back()});
    model.fit(data.samples(), {.epochs = 4});
    return model.weights();
  };
  const Weights calm = train();
  const auto handler = std::signal(SIGALRM, [](int) {});
  itimerval timer{{0, 500}, {0, 500}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  const Weights stormy = train();
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
  std::signal(SIGALRM, handler);
  EXPECT_EQ(stormy, calm);
}

TEST(Manners, TheCpuLoadsNoNvidiaLibraryAndWritesNothing) {
  const TemporaryFolder home;
  const ScopedVariable home_variable("HOME", home.path());
  const ScopedVariable cache("XDG_CACHE_HOME", home.path());
  testing::internal::CaptureStdout();
  Model model = bars_model();
  model.fit(Bars(8).samples());
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_TRUE(model.diagnosis().findings.empty());
  EXPECT_EQ(read_file("/proc/self/maps").find("/libcud"), std::string::npos);
  EXPECT_TRUE(std::filesystem::is_empty(home.path()));
}

TEST(Manners, TheFloatingPointModeIsRestored) {
  Model model = bars_model();
  std::fesetround(FE_UPWARD);
  model.fit(Bars(40).samples());
  volatile float one = 1;
  volatile float smallest = std::numeric_limits<float>::min();
  const float rounded = one + 1e-10F;
  volatile float denormal = smallest / 4;
  EXPECT_GT(rounded, 1);
  EXPECT_EQ(denormal * 4, smallest);
  std::fesetround(FE_TONEAREST);
}

TEST(Manners, TwoModelsInTwoThreadsTrainAsEachWouldAlone) {
  const Bars data(200);
  const auto train = [&](std::uint64_t seed) {
    Model model = bars_model({.device = "cpu", .threads = 2, .seed = seed});
    model.fit(data.samples(), {.epochs = 3});
    return model.weights();
  };
  Weights other;
  std::thread thread([&] { other = train(2); });
  const Weights mine = train(1);
  thread.join();
  EXPECT_EQ(mine, train(1));
  EXPECT_EQ(other, train(2));
}

TEST(Manners, OverlappingCallsOnOneModelTakeTurns) {
  const Bars data(64);
  Model shared = bars_model();
  Model alone = shared.clone();
  const auto work = [&] {
    for (int round = 0; round < 5; ++round) {
      shared.fit(data.samples());
      EXPECT_EQ(shared.predict(data.pixels).size(), 128);
    }
  };
  std::thread thread(work);
  work();
  thread.join();
  alone.fit(data.samples(), {.epochs = 10});
  EXPECT_EQ(shared.weights(), alone.weights());
}

}  // namespace
}  // namespace convoy::test
