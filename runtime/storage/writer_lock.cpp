#include "runtime/storage/writer_lock.hpp"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <optional>
#include <set>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

/// Its line of /proc/self/mountinfo.
std::string mount_of(const File& file) {
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) fail_with_errno("examine", file.path());
  const std::string device = fmt::format(" {}:{} ", major(status.st_dev), minor(status.st_dev));
  std::ifstream mounts("/proc/self/mountinfo");
  std::string line;
  while (std::getline(mounts, line) && line.find(device) == std::string::npos) {
  }
  return line;
}

/// Where flock does not reach other hosts, making a directory still does. This one exists while a
/// host reads the holder's name and writes its own, so that two cannot both find none.
class LockTurn {
 public:
  explicit LockTurn(const std::filesystem::path& lock) : path_(lock.string() + ".turn") {
    if (mkdir(path_.c_str(), 0777) == 0) return;
    if (errno != EEXIST) fail_with_errno("create", path_);
    fail(Errc::locked,
         "{} is being opened for writing on another host. If no process is doing so, delete {}.",
         printable(lock.parent_path().string()), printable(path_.string()));
  }
  LockTurn(const LockTurn&) = delete;
  LockTurn& operator=(const LockTurn&) = delete;
  ~LockTurn() { rmdir(path_.c_str()); }

 private:
  std::filesystem::path path_;
};

}  // namespace

bool may_hide_locks(std::string_view mount) {
  const std::size_t last_part = mount.rfind(" - ");
  if (last_part == std::string_view::npos) return false;
  const std::vector<std::string> fields =
      absl::StrSplit(std::string(mount.substr(last_part + 3)), ' ');
  const std::string_view type = fields.front();
  const std::set<std::string> options = absl::StrSplit(fields.back(), ',');
  if (type == "nfs" || type == "nfs4") {
    return options.contains("nolock") || options.contains("local_lock=flock") ||
           options.contains("local_lock=all");
  }
  if (type == "lustre") return !options.contains("flock");
  const std::set<std::string_view> shared{"9p",   "afs",  "beegfs", "cifs",
                                          "fuse", "gpfs", "smb3",   "virtiofs"};
  return shared.contains(type.substr(0, type.find('.')));
}

WriterLock::WriterLock(const std::filesystem::path& path) : file_(path, O_RDWR | O_CREAT) {
  const std::string directory = printable(path.parent_path().string());
  const bool is_ours = flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0;
  if (!is_ours && errno != EWOULDBLOCK) fail_with_errno("lock", path);
  const bool is_hidden = may_hide_locks(mount_of(file_));
  std::optional<LockTurn> turn;
  if (is_ours && is_hidden) turn.emplace(path);
  // NFS shows another host's writes only to a file that is opened after them.
  const std::string holder = File(path, O_RDONLY).read_from(0);
  if (!is_ours) {
    fail(Errc::locked, "{} is open for writing by {}. Close it there, or open it read-only.",
         directory, holder.empty() ? "another process" : printable(holder));
  }
  utsname system{};
  uname(&system);
  const std::string host = fmt::format(" on {}", std::string_view(system.nodename));
  if (is_hidden && !holder.empty() && !holder.ends_with(host)) {
    fail(Errc::locked,
         "{} was opened for writing by {}, and its file system may not show that host's locks. "
         "Close it there; or if that process has ended, delete {}.",
         directory, printable(holder), printable(path.string()));
  }
  file_.truncate();
  file_.write(fmt::format("process {} ({}){}", getpid(), program_invocation_short_name, host));
  if (is_hidden) file_.sync();  // So that other hosts see it.
}

// Closing is not enough: a forked child shares the open file, and would keep the lock.
WriterLock::~WriterLock() {
  std::ignore = ftruncate(file_.descriptor(), 0);
  flock(file_.descriptor(), LOCK_UN);
}

}  // namespace shoal
