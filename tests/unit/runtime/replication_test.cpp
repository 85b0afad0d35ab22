#include <catch2/catch.hpp>
#include <cstdlib>

#include "runtime/server/pinned_versions.hpp"
#include "tests/unit/runtime/replication_simulation.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

TEST_CASE("Replication keeps its promises under lost, late and reordered messages and crashes") {
  const std::uint64_t first = setting("SHOAL_FIRST_SEED", 0);
  const std::uint64_t runs = setting("SHOAL_SIMULATIONS", 200);
  testing::Coverage seen;
  for (std::uint64_t seed = first; seed < first + runs; ++seed) {
    INFO("SHOAL_FIRST_SEED=" << seed << " replays this run");
    REQUIRE_NOTHROW(testing::Simulation(seed, seen).run());
  }
  fmt::print(
      "{} writes, {} loads, {} retries recognised, {} crashes, {} + {} wipes, {} copies, {} runs "
      "beyond tolerance\n",
      seen.writes, seen.loads, seen.retries_recognised, seen.crashes, seen.wipes,
      seen.sequencer_wipes, seen.copies, seen.beyond_tolerance);
  CHECK(std::min({seen.loads, seen.restores, seen.retries_recognised, seen.wipes,
                  seen.sequencer_wipes, seen.copies}) >= runs / 10);
  CHECK(seen.beyond_tolerance <= runs / 50);
}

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
