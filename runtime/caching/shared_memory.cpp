#include "runtime/caching/shared_memory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <chrono>
#include <thread>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/log.hpp"

// System V segments, because Linux lets one be attached after it is marked for removal. A file in
// /dev/shm would outlast a killed process, and Docker gives that folder only 64 MiB.

namespace shoal {
namespace {

/// A line of the file that lists a user's segments. Each segment starts with its `name` too.
struct Listing {
  std::uint64_t name;
  std::int64_t id;
};

/// 0 unless the segment exists, and is for this user alone.
std::size_t own_segment_bytes(const Listing& listing) {
  shmid_ds status{};
  const bool is_own = shmctl(static_cast<int>(listing.id), IPC_STAT, &status) == 0 &&
                      status.shm_perm.cuid == geteuid() && (status.shm_perm.mode & 0777) == 0600;
  return is_own ? status.shm_segsz : 0;
}

Buffer attach(int id, std::size_t bytes) {
  void* const start = shmat(id, nullptr, 0);
  if (reinterpret_cast<std::intptr_t>(start) == -1) return {};
  madvise(start, bytes, MADV_HUGEPAGE);
  return {{static_cast<std::byte*>(start), shmdt}, bytes};
}

Buffer find_or_create(const File& list, std::uint64_t name, std::size_t bytes) {
  std::vector<Listing> listings(list.size() / sizeof(Listing));
  list.read_at(0, {reinterpret_cast<char*>(listings.data()), listings.size() * sizeof(Listing)});
  std::erase_if(listings, [](const Listing& each) { return own_segment_bytes(each) == 0; });
  for (const Listing& each : listings) {
    if (each.name != name || own_segment_bytes(each) != bytes) continue;
    Buffer memory = attach(static_cast<int>(each.id), bytes);
    if (memory.size() > 0 && memory.as<std::uint64_t>()[0] == name) return memory;
  }
  const int id = shmget(IPC_PRIVATE, bytes, 0600 | SHM_NORESERVE);
  if (id < 0) fail_with_errno("create", "shared memory");
  Buffer memory = attach(id, bytes);
  shmctl(id, IPC_RMID, nullptr);
  if (memory.size() == 0) fail_with_errno("attach", "shared memory");
  memory.as<std::uint64_t>()[0] = name;
  listings.push_back({name, id});
  list.write_at(0, chars_of(std::span(listings)));
  list.truncate(listings.size() * sizeof(Listing));
  return memory;
}

Buffer join(std::uint64_t name, std::size_t bytes) {
  const File list(fmt::format("/dev/shm/shoal-{}.caches", geteuid()), O_RDWR | O_CREAT | O_NOFOLLOW,
                  0600);
  struct stat status{};
  if (fstat(list.descriptor(), &status) != 0 || status.st_uid != geteuid() || status.st_nlink != 1)
    fail(Errc::access_denied, "{} is not this user's own.", list.path().string());
  // A process may have been stopped while it held the lock.
  for (int tries = 0; flock(list.descriptor(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (tries == 1000) fail_with_errno("lock", list.path());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  // Closing is not enough if another thread has forked meanwhile.
  const std::shared_ptr<void> unlock(nullptr, [&](void*) { flock(list.descriptor(), LOCK_UN); });
  return find_or_create(list, name, bytes);
}

}  // namespace

Buffer shared_memory(std::string_view name, std::size_t bytes) try {
  return join(XXH3_64bits(name.data(), name.size()), cache_line_bytes + bytes)
      .slice(cache_line_bytes, bytes);
} catch (const Error& error) {
  log(LogLevel::info,
      "The cache of features is not shared with other processes. " + error.describe());
  // This much comes straight from the system, and so is zeros.
  return Buffer::allocate(std::max(bytes, huge_page_bytes)).slice(0, bytes);
}

}  // namespace shoal
