#pragma once

#include <pthread.h>
#include <unistd.h>
#include <memory>
#include <mutex>

namespace shoal {

/// One mutex for each `Tag`, which a forked child never inherits locked.
template <class Tag>
[[nodiscard]] std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

/// Like std::make_shared, but a forked child leaks the object. The child has none of the parent's
/// threads, so stopping one there would wait for ever.
template <class T, class... Args>
[[nodiscard]] std::shared_ptr<T> make_fork_safe(Args&&... args) {
  return {new T(std::forward<Args>(args)...), [process = getpid()](T* object) {
            if (getpid() == process) delete object;
          }};
}

}  // namespace shoal
