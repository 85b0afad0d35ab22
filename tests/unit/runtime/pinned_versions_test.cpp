#include <catch2/catch.hpp>

#include "runtime/server/pinned_versions.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

TEST_CASE("A version is kept for a short grace, or while its lease is renewed") {
  using namespace std::chrono_literals;
  PinnedVersions versions;
  const PinnedVersions::Time start;
  const auto post = [&](std::uint64_t version) {
    versions.post(std::make_shared<Snapshot>(version, Schema{}, Snapshot::empty(1)->partitions()),
                  start);
  };
  const auto error_at = [&](std::uint64_t version) {
    return testing::error_of([&] { return versions.at(version); });
  };
  versions.pin(7, 2, start);
  for (std::uint64_t version = 1; version <= 100; ++version) post(version);
  CHECK(error_at(1) == "version_expired");
  CHECK(error_at(101) == "not_ready");
  CHECK(versions.at(99)->version() == 99);

  versions.pin(7, 2, start + 50s);
  versions.expire(start + 100s);
  CHECK(error_at(99) == "version_expired");
  CHECK(versions.at(2)->version() == 2);
  versions.expire(start + 111s);
  CHECK(error_at(2) == "version_expired");
  CHECK(versions.latest()->version() == 100);

  for (std::uint64_t version = 101; version <= 101 + PinnedVersions::pinned_versions_max;
       ++version) {
    versions.pin(version, version, start);
    post(version);
  }
  CHECK(error_at(101) == "version_expired");
  CHECK(versions.at(102)->version() == 102);
}

}  // namespace
}  // namespace shoal
