#include "models/serving/per_thread.h"

#include <atomic>

#include "engine/support/system.h"

namespace convoy::models {
namespace {

std::atomic<std::uint64_t> next_owner_id = 0;

}  // namespace

// A thread and an owner both hold it, and either may end first.
struct PerThread::Slot {
  // The value dies under the lock, so an owner that is ending waits for a thread that is ending.
  void clear() {
    const std::lock_guard lock(mutex);
    value.reset();
  }
  static bool is_clear(const std::shared_ptr<Slot>& slot) {
    const std::lock_guard lock(slot->mutex);
    return !slot->value;
  }

  std::uint64_t owner = 0;
  std::mutex mutex;
  std::shared_ptr<void> value;
};

struct PerThread::ThreadSlots {
  ~ThreadSlots() {
    for (const std::shared_ptr<Slot>& slot : slots) slot->clear();
  }

  std::vector<std::shared_ptr<Slot>> slots;
};

PerThread::PerThread() : id_(next_owner_id++) {}

PerThread::~PerThread() {
  for (const std::shared_ptr<Slot>& slot : slots_) slot->clear();
}

void* PerThread::find() const {
  const auto* own = static_cast<const ThreadSlots*>(thread_pointer().get());
  if (own == nullptr) return nullptr;
  for (const std::shared_ptr<Slot>& slot : own->slots) {
    // Neither this thread nor this owner is ending, so nothing can clear the value.
    if (slot->owner == id_) return slot->value.get();
  }
  return nullptr;
}

void* PerThread::add(std::shared_ptr<void> value) {
  std::shared_ptr<void>& pointer = thread_pointer();
  if (!pointer) pointer = std::make_shared<ThreadSlots>();
  const auto slot = std::make_shared<Slot>();
  slot->owner = id_;
  slot->value = std::move(value);
  const auto keep_in = [&](std::vector<std::shared_ptr<Slot>>& slots) {
    std::erase_if(slots, Slot::is_clear);
    slots.push_back(slot);
  };
  const std::lock_guard lock(mutex_);
  keep_in(slots_);
  keep_in(static_cast<ThreadSlots*>(pointer.get())->slots);
  return slot->value.get();
}

}  // namespace convoy::models
