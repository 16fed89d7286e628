#include "backends/cpu/thread_pool.h"

#include <convoy/error.h>
#include <fmt/format.h>

#include <chrono>
#include <system_error>
#include <tuple>
#include <utility>

#include "backends/cpu/float_mode.h"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace convoy::cpu {
namespace {

// Goes up by one in the child of each fork.
int fork_count() {
  static std::atomic<int> count = 0;
#ifndef _WIN32
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
#endif
  return count;
}

}  // namespace

template <class Condition>
void ThreadPool::Signal::wait_until(const Condition& holds) {
  // Longer than the gaps within a step. Yielding lets another process have a shared core.
  constexpr std::chrono::microseconds patience{1000};
  constexpr int looks_between_yields = 200;
  const auto start = std::chrono::steady_clock::now();
  do {
    for (int look = 0; look < looks_between_yields; ++look) {
      if (holds(value.load())) return;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < patience);

  std::unique_lock lock(mutex_);
  asleep_ = true;
  changed_.wait(lock, [&] { return holds(value.load()); });
  asleep_ = false;
}

void ThreadPool::Signal::wake() {
  if (!asleep_) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_one();
}

// The child of a fork has none of the threads. Joining one, or destroying the condition variable
// that it slept on, would wait for ever, so their memory is left.
void ThreadPool::forget_threads_lost_in_fork() {
  if (std::exchange(forks_, fork_count()) == fork_count()) return;
  for (auto& helper : threads_) std::ignore = helper.release();
  threads_.clear();
}

ThreadPool::~ThreadPool() {
  if (!threads_.empty()) forget_threads_lost_in_fork();
  for (const auto& helper : threads_) {
    helper->order.value = quit;
    helper->order.wake();
  }
  for (const auto& helper : threads_) helper->thread.join();
}

void ThreadPool::start_thread() {
  const std::size_t index = threads_.size() + 1;
  threads_.reserve(index);
  auto helper = std::make_unique<Thread>();
  try {
    helper->thread = std::thread([this, index, &self = *helper] {
      const KernelFloatMode float_mode;
      while (self.order.value != quit) {
        self.order.wait_until([](int order) { return order != idle; });
        run_unless_taken(self, index);
      }
    });
  } catch (const std::system_error& error) {
    throw DeviceError(fmt::format("the system refused to start thread {} ({}); ask for fewer",
                                  index + 1, error.what()));
  }
  threads_.push_back(std::move(helper));
}

void ThreadPool::run_task(std::size_t parts, const std::function<void(Part)>& task) {
  if (parts > 1) forget_threads_lost_in_fork();
  while (threads_.size() + 1 < parts) start_thread();
  const KernelFloatMode float_mode;
  if (parts == 1) return task({0, 1});

  task_ = &task;
  failures_.assign(parts, nullptr);
  unfinished_.value = static_cast<int>(parts - 1);
  for (std::size_t index = 1; index < parts; ++index) {
    threads_[index - 1]->order.value = work;
    threads_[index - 1]->order.wake();
  }
  run_part(0);
  // A thread that has not started by now has no core, so the calling thread does its part.
  for (std::size_t index = 1; index < parts; ++index) run_unless_taken(*threads_[index - 1], index);
  unfinished_.wait_until([](int count) { return count == 0; });

  for (const std::exception_ptr& failure : failures_) {
    if (failure) std::rethrow_exception(failure);
  }
}

void ThreadPool::run_unless_taken(Thread& helper, std::size_t index) {
  int expected = work;
  if (!helper.order.value.compare_exchange_strong(expected, idle)) return;
  run_part(index);
  if (--unfinished_.value == 0) unfinished_.wake();
}

void ThreadPool::run_part(std::size_t index) noexcept {
  try {
    (*task_)({index, failures_.size()});
  } catch (...) {
    failures_[index] = std::current_exception();
  }
}

}  // namespace convoy::cpu
