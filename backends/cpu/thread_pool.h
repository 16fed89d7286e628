#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/cpu/buffer.h"

namespace convoy::cpu {

/// The only threads that the CPU backend has. They start when first needed and sleep when idle.
class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Runs every part, part 0 on the calling thread, and rethrows the first failure. Tasks run with
  /// denormals flushed, and must not care which thread runs them.
  template <class Task>
  void run(std::size_t parts, const Task& task) {
    run_task(parts, std::cref(task));  // A reference needs no allocation.
  }

 private:
  /// A number that one thread can wait on: spinning, then yielding, then asleep.
  class alignas(64) Signal {
   public:
    template <class Condition>
    void wait_until(const Condition& holds);
    void wake();

    std::atomic<int> value{0};

   private:
    std::atomic<bool> asleep_{false};
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  enum Order : int { idle, work, quit };
  struct Thread {
    Signal order;
    std::thread thread;
  };

  void run_task(std::size_t parts, const std::function<void(Part)>& task);
  void forget_threads_lost_in_fork();
  void start_thread();
  void run_unless_taken(Thread& helper, std::size_t index);
  void run_part(std::size_t index) noexcept;

  std::vector<std::unique_ptr<Thread>> threads_;  // Thread 0 has part 1.
  int forks_ = 0;  // How many this process had been through when they started.
  const std::function<void(Part)>* task_ = nullptr;
  std::vector<std::exception_ptr> failures_;  // One for each part.
  Signal unfinished_;
};

}  // namespace convoy::cpu
