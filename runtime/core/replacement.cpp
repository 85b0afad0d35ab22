#include "runtime/core/replacement.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <atomic>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

namespace {

namespace fs = std::filesystem;

/// Absolute, through links, and with no slash at the end.
fs::path resolved(const fs::path& path) {
  return (fs::weakly_canonical(fs::absolute(path)) / "").parent_path();
}

/// A directory that replaces an empty one keeps the group and the mode that were chosen for that.
void inherit_access(const fs::path& old, const fs::path& directory) {
  struct stat status{};
  if (stat(old.c_str(), &status) != 0) return;
  // What was meant for one group must not go to another.
  if (chown(directory.c_str(), static_cast<uid_t>(-1), status.st_gid) != 0)
    status.st_mode &= ~mode_t{S_IRWXG};
  chmod(directory.c_str(), (status.st_mode & ALLPERMS) | S_IRWXU);
}

}  // namespace

Replacement::Replacement(const fs::path& target) : target_(resolved(target)) {
  if (target.empty() || (exists(target_) && !is_regular_file(target_) && !is_directory(target_))) {
    fail(Errc::invalid_argument, "{} is not a file that can be replaced. Name another.",
         quote(target.string()));
  }
  static std::atomic<std::uint64_t> count = 0;
  partial_ = directory() / fmt::format(".shoal-{}-{}.partial", getpid(), count++);
  try {
    file_ = std::make_unique<File>(directory(), O_WRONLY | O_TMPFILE);
  } catch (const Error& error) {
    if (error.code() == Errc::not_found) throw;
    // Network file systems have no files without names.
    file_ = std::make_unique<File>(partial_, O_WRONLY | O_CREAT | O_EXCL);
    has_name_ = true;
  }
}

Replacement::~Replacement() {
  std::error_code ignored;
  if (has_name_) fs::remove_all(partial_, ignored);
}

void Replacement::write(std::string_view bytes) {
  constexpr std::size_t buffered_max = std::size_t{256} << 10;
  if (buffered_.size() + bytes.size() < buffered_max) {
    buffered_ += bytes;
  } else {
    flush(bytes);
  }
}

void Replacement::flush(std::string_view bytes) {
  constexpr std::uint64_t unsynced_max = std::uint64_t{32} << 20;
  file_->write(buffered_);
  file_->write(bytes);
  unsynced_bytes_ += buffered_.size() + bytes.size();
  buffered_.clear();
  if (unsynced_bytes_ < unsynced_max) return;
  file_->start_sync();
  unsynced_bytes_ = 0;
}

void Replacement::prepare() {
  if (const fs::file_status old = status(target_); is_regular_file(old))
    fchmod(file_->descriptor(), static_cast<mode_t>(old.permissions()));
  flush({});
  file_->sync();
}

void Replacement::commit() {
  const std::string own_link = fmt::format("/proc/self/fd/{}", file_->descriptor());
  if (!has_name_ &&
      linkat(AT_FDCWD, own_link.c_str(), AT_FDCWD, partial_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_with_errno("create", target_);
  }
  has_name_ = true;
  const unsigned how = is_directory(target_) ? RENAME_EXCHANGE : 0;
  if (renameat2(AT_FDCWD, partial_.c_str(), AT_FDCWD, target_.c_str(), how) != 0)
    fail_with_errno("replace", target_);
  sync_directory(directory());
}

void create_directory_atomically(const fs::path& target,
                                 const std::function<void(const fs::path&)>& fill) {
  if (target.empty() ||
      (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target)))) {
    fail(Errc::invalid_argument, "{} exists already. Name a new or empty directory.",
         quote(target.string()));
  }
  const fs::path whole = resolved(target);
  const fs::path parent = whole.parent_path();
  const fs::path partial =
      parent / fmt::format(".{}.partial-{}", whole.filename().string(), gettid());
  try {
    fs::create_directories(partial);
    inherit_access(whole, partial);
    fill(partial);
    sync_directory(partial);
    fs::rename(partial, whole);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(partial, ignored);
    throw;
  }
  sync_directory(parent);
}

}  // namespace shoal
