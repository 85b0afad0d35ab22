// Preloaded into a test's process, to make one later fsync fail or end the process, or one write
// find the disk full.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace {

std::atomic<long> fsyncs_left{0};
std::atomic<long> writes_left{0};
std::atomic<long> fsyncs_to_live{0};

int failure(int cause) {
  errno = cause;
  return -1;
}

}  // namespace

extern "C" {

void fail_fsync(int nth) { fsyncs_left = nth; }
void fail_write(int nth) { writes_left = nth; }
void die_at_fsync(int nth) { fsyncs_to_live = nth; }

int fsync(int file) {
  if (--fsyncs_to_live == 0) _exit(1);
  return --fsyncs_left == 0 ? failure(EIO) : static_cast<int>(syscall(SYS_fsync, file));
}

int fdatasync(int file) { return fsync(file); }

ssize_t pwrite64(int file, const void* bytes, size_t count, off64_t offset) {
  return --writes_left == 0 ? failure(ENOSPC) : syscall(SYS_pwrite64, file, bytes, count, offset);
}

ssize_t write(int file, const void* bytes, size_t count) {
  if (file > STDERR_FILENO && --writes_left == 0) return failure(ENOSPC);
  return syscall(SYS_write, file, bytes, count);
}
}
