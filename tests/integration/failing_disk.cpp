// Preloaded into a test's process, to make one later call fail or end the process, or to watch each
// sync.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace {

std::atomic<long> fsyncs_left{0};
std::atomic<long> writes_left{0};
std::atomic<long> calls_left{0};
std::atomic<long> fsyncs_to_live{0};
std::atomic<void (*)(int)> sync_watcher{nullptr};

int failure(int cause) {
  errno = cause;
  return -1;
}

/// Makes a system call, unless it is the one to fail.
template <class... Arguments>
int attempt(int cause, long number, Arguments... arguments) {
  return --calls_left == 0 ? failure(cause) : static_cast<int>(syscall(number, arguments...));
}

}  // namespace

extern "C" {

void fail_fsync(int nth) { fsyncs_left = nth; }
void fail_write(int nth) { writes_left = nth; }
void die_at_fsync(int nth) { fsyncs_to_live = nth; }
void before_each_sync(void (*watcher)(int)) { sync_watcher = watcher; }

/// Of any of the kinds below. It returns how many calls the last countdown had left.
long fail_call(int nth) { return calls_left.exchange(nth); }

int fsync(int file) {
  if (--fsyncs_to_live == 0) _exit(1);
  if (const auto watcher = sync_watcher.load()) watcher(file);
  return --fsyncs_left == 0 ? failure(EIO) : attempt(EIO, SYS_fsync, file);
}

int fdatasync(int file) { return fsync(file); }

ssize_t write(int file, const void* bytes, size_t count) {
  if (file > STDERR_FILENO && (--writes_left == 0 || --calls_left == 0)) {
    syscall(SYS_write, file, bytes, count / 2);  // A full disk takes what fits.
    return failure(ENOSPC);
  }
  return syscall(SYS_write, file, bytes, count);
}

ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  const bool fails = --writes_left == 0 || --calls_left == 0;
  const ssize_t written = syscall(SYS_pwrite64, file, bytes, fails ? count / 2 : count, offset);
  return fails ? failure(ENOSPC) : written;
}

int ftruncate(int file, off_t bytes) { return attempt(EIO, SYS_ftruncate, file, bytes); }
int unlink(const char* path) { return attempt(EIO, SYS_unlinkat, AT_FDCWD, path, 0); }

int rename(const char* from, const char* to) {
  return attempt(ENOSPC, SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}
}
