#include "runtime/core/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

void fail_with_errno(std::string_view action, const std::filesystem::path& path) {
  const int cause = errno;
  fail(cause == ENOENT ? Errc::not_found : Errc::io_error, "Cannot {} {}: {}.", action,
       printable(path.string()), std::generic_category().message(cause));
}

void fail_damaged(const std::filesystem::path& path, std::string_view cause) {
  fail(Errc::damaged,
       "{} is damaged: {}. Restore the directory from a backup, or load the graph again.",
       printable(path.string()), cause);
}

File::File(std::filesystem::path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail_with_errno("open", path_);
}

File::File(StandardInput /*tag*/)
    : path_("standard input"), descriptor_(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) {
  if (descriptor_ < 0) fail_with_errno("open", path_);
}

File File::stream(const std::filesystem::path& path) {
  return path == "-" ? File(StandardInput{}) : File(path, O_RDONLY | O_NONBLOCK);
}

File::~File() { ::close(descriptor_); }

std::shared_ptr<File> File::temporary(const std::filesystem::path& directory) {
  // Not O_TMPFILE, which network file systems lack. Whoever opened it while it has a name could
  // read all that it later holds, so nobody else may.
  auto file = std::make_shared<File>(directory / fmt::format("{}-{}.spill", getpid(), gettid()),
                                     O_RDWR | O_CREAT | O_EXCL, 0600);
  ::unlink(file->path().c_str());
  return file;
}

std::uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_with_errno("examine", path_);
  return static_cast<std::uint64_t>(status.st_size);
}

std::size_t File::read(std::span<char> into) const {
  const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, into.data(), into.size()));
  if (count < 0) fail_with_errno("read", path_);
  return static_cast<std::size_t>(count);
}

std::string File::read_all() const {
  std::string bytes(size(), '\0');
  std::size_t filled = 0;
  while (const std::size_t count = read(std::span(bytes).subspan(filled))) filled += count;
  bytes.resize(filled);
  return bytes;
}

std::string File::read_from(std::uint64_t offset) const {
  std::string bytes(std::max(size(), offset) - offset, '\0');
  std::size_t filled = 0;
  while (filled < bytes.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(
        descriptor_, &bytes[filled], bytes.size() - filled, static_cast<off_t>(offset + filled)));
    if (count < 0) fail_with_errno("read", path_);
    if (count == 0) break;
    filled += static_cast<std::size_t>(count);
  }
  bytes.resize(filled);
  return bytes;
}

void File::read_at(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset)));
    if (count < 0) fail_with_errno("read", path_);
    if (count == 0) fail(Errc::io_error, "{} shrank while it was read.", printable(path_.string()));
    into = into.subspan(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) fail_with_errno("write", path_);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void File::write_at(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count < 0) fail_with_errno("write", path_);
    bytes.remove_prefix(static_cast<std::size_t>(count));
    offset += static_cast<std::uint64_t>(count);
  }
}

void File::truncate(std::uint64_t bytes) const {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_with_errno("truncate", path_);
}

void File::start_sync() const {
  if (sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) !=
      0) {
    fail_with_errno("sync", path_);
  }
}

void File::sync() const {
  if (fsync(descriptor_) != 0) fail_with_errno("sync", path_);
}

void File::sync_data() const {
  if (fdatasync(descriptor_) != 0) fail_with_errno("sync", path_);
}

Buffer File::map(std::uint64_t offset, std::uint64_t bytes, Access access) const {
  if (bytes == 0) return {};
  void* region =
      mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor_, static_cast<off_t>(offset));
  if (region == MAP_FAILED && errno == ENOMEM) {
    fail(Errc::out_of_memory,
         "Cannot map {} of {}: this process has no address space left. Raise `ulimit -v`.",
         format_bytes(bytes), printable(path_.string()));
  }
  if (region == MAP_FAILED) fail_with_errno("map", path_);
  madvise(region, bytes, access == Access::random ? MADV_RANDOM : MADV_HUGEPAGE);
  return {{static_cast<std::byte*>(region), [region, bytes](std::byte*) { munmap(region, bytes); }},
          bytes};
}

void rename_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail_with_errno("rename", from);
}

void remove_file(const std::filesystem::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) fail_with_errno("remove", path);
}

void sync_directory(const std::filesystem::path& directory) {
  File(directory, O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace shoal
