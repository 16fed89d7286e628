#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace convoy::models {

/// A value for each thread, as `thread_local` gives, but as a member of an object. Each value is
/// destroyed when its thread ends or this does, whichever comes first.
class PerThread {
 public:
  PerThread();
  PerThread(const PerThread&) = delete;
  PerThread& operator=(const PerThread&) = delete;
  ~PerThread();

  /// The calling thread's value, or null. It takes no lock.
  void* find() const;
  /// Gives the calling thread, which has none, this value. Returns it.
  void* add(std::shared_ptr<void> value);

 private:
  struct Slot;
  struct ThreadSlots;

  const std::uint64_t id_;  ///< Unlike an address, it is never used again.
  std::mutex mutex_;
  std::vector<std::shared_ptr<Slot>> slots_;
};

}  // namespace convoy::models
