#include "runtime/storage/writer_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

WriterLock::WriterLock(const std::filesystem::path& path) : file_(path, O_RDWR | O_CREAT) {
  if (flock(file_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_with_errno("lock", path);
    const std::string holder = file_.read_all();
    fail(Errc::locked, "{} is open for writing by {}. Close it there, or open it read-only.",
         printable(path.parent_path().string()),
         holder.empty() ? "another process" : printable(holder));
  }
  utsname system{};
  uname(&system);
  file_.truncate();
  file_.write(fmt::format("process {} ({}) on {}", getpid(), program_invocation_short_name,
                          std::string_view(system.nodename)));
}

// Closing is not enough: a forked child shares the open file, and would keep the lock.
WriterLock::~WriterLock() { flock(file_.descriptor(), LOCK_UN); }

}  // namespace shoal
