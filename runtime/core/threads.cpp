#include "runtime/core/threads.hpp"

#include <malloc.h>
#include <pthread.h>

#include <mutex>
#include <vector>

#include "runtime/core/buffer.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"

namespace shoal {

void require_room_for_threads(std::size_t count) {
  // glibc would reserve 64 MiB of addresses for each thread's heap, and leave none for stacks.
  if (free_address_bytes() / count < 256 * mebibyte) mallopt(M_ARENA_MAX, 1);
  std::mutex gate;
  const auto wait = [](void* mutex) -> void* {
    const std::scoped_lock passed(*static_cast<std::mutex*>(mutex));
    return nullptr;
  };
  std::vector<pthread_t> threads(count);
  std::size_t started = 0;
  gate.lock();
  while (started < count && pthread_create(&threads[started], nullptr, wait, &gate) == 0) ++started;
  gate.unlock();
  for (std::size_t i = 0; i < started; ++i) pthread_join(threads[i], nullptr);
  if (started < count) throw no_room_for_threads();
}

}  // namespace shoal
