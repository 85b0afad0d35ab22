#include "runtime/storage/writer_lock.hpp"

#include "tests/unit/support.hpp"

namespace shoal {
namespace {

TEST_CASE("A shared file system's locks are trusted only where it is mounted to share them") {
  const auto hides = [](const std::string& end) {
    return may_hide_locks("36 35 0:52 / /mnt/a\\040-\\040b rw,relatime shared:1 - " + end);
  };
  CHECK_FALSE(hides("ext4 /dev/sda1 rw,discard"));
  CHECK_FALSE(hides("nfs4 files:/home rw,vers=4.2,hard,local_lock=none"));
  CHECK_FALSE(hides("lustre 10.0.0.1@tcp:/scratch rw,flock,lazystatfs"));
  CHECK(hides("nfs files:/home rw,vers=3,nolock,local_lock=all"));
  CHECK(hides("nfs4 files:/home rw,vers=4.1,local_lock=flock"));
  CHECK(hides("lustre 10.0.0.1@tcp:/scratch rw,localflock"));
  CHECK(hides("fuse.sshfs files: rw,user_id=0"));
  CHECK(hides("gpfs scratch rw"));
  CHECK_FALSE(may_hide_locks(""));
}

}  // namespace
}  // namespace shoal
