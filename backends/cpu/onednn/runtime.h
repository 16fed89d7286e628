#pragma once

#include <functional>
#include <string>

namespace convoy::cpu {

/// Of the library that was loaded: "2.6.3".
std::string onednn_version();

/// For its lifetime, oneDNN calls from this thread use this thread alone.
class SingleThreadedOneDnn {
 public:
  SingleThreadedOneDnn();
  SingleThreadedOneDnn(const SingleThreadedOneDnn&) = delete;
  SingleThreadedOneDnn& operator=(const SingleThreadedOneDnn&) = delete;
  ~SingleThreadedOneDnn();

 private:
  int previous_threads_ = 1;
};

/// Runs `action` while this thread's signals wait. Before 3.11.2, oneDNN's matrix product points
/// the stack into the heap, which a signal handler's frame then overwrites.
void with_signals_held(const std::function<void()>& action);

}  // namespace convoy::cpu
