#include "runtime/core/buffer_pool.hpp"

#include <unistd.h>

#include <list>
#include <mutex>

#include "runtime/core/machine.hpp"

namespace shoal {
namespace {

// The allocator reuses smaller blocks well by itself.
constexpr std::size_t pooled_bytes_min = std::size_t{128} << 10;

}  // namespace

struct BufferPool::Shelf {
  std::mutex mutex;
  std::list<Buffer> idle;  // Most recently returned first.
  std::size_t idle_bytes = 0;
  pid_t process = getpid();

  Buffer take_fitting(std::size_t bytes) {
    const std::scoped_lock lock(mutex);
    const auto found = std::ranges::find_if(idle, [bytes](const Buffer& buffer) {
      return buffer.size() >= bytes && buffer.size() <= 2 * bytes;
    });
    if (found == idle.end()) return {};
    Buffer buffer = std::move(*found);
    idle.erase(found);
    idle_bytes -= buffer.size();
    return buffer;
  }

  void put_back(const Buffer& buffer) {
    if (getpid() != process) return;  // A forked child may have inherited the mutex locked.
    std::list<Buffer> evicted;        // Freed after the lock is released.
    const std::scoped_lock lock(mutex);
    idle.push_front(buffer);
    idle_bytes += buffer.size();
    const std::size_t largest = std::ranges::max(idle, {}, &Buffer::size).size();
    while (idle_bytes > std::max(default_budget(idle_bytes_max), 4 * largest)) {
      idle_bytes -= idle.back().size();
      evicted.splice(evicted.end(), idle, std::prev(idle.end()));
    }
  }
};

BufferPool::BufferPool() : shelf_(std::make_shared<Shelf>()) {}

Buffer BufferPool::take(std::size_t bytes) {
  if (bytes < pooled_bytes_min) return Buffer::allocate(bytes);
  Buffer whole = shelf_->take_fitting(bytes);
  // Headroom lets the next batch, which is a little larger, fit too.
  if (whole.size() == 0) whole = Buffer::allocate(bytes + bytes / 8);
  return {{whole.data(),
           [whole, home = std::weak_ptr(shelf_)](std::byte*) {
             if (const auto shelf = home.lock()) shelf->put_back(whole);
           }},
          bytes};
}

std::size_t BufferPool::idle_bytes() const {
  const std::scoped_lock lock(shelf_->mutex);
  return shelf_->idle_bytes;
}

void BufferPool::clear() {
  const std::scoped_lock lock(shelf_->mutex);
  shelf_->idle.clear();
  shelf_->idle_bytes = 0;
}

}  // namespace shoal
