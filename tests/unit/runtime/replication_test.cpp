#include <catch2/catch.hpp>
#include <cstdlib>

#include "tests/unit/runtime/simulation/etcd_cluster.hpp"
#include "tests/unit/runtime/simulation/fixed_cluster.hpp"

namespace shoal {
namespace {

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

template <class Cluster>
void simulate(std::initializer_list<const char*> hard_cases) {
  const std::uint64_t first = setting("SHOAL_FIRST_SEED", 0);
  const std::uint64_t runs = setting("SHOAL_SIMULATIONS", 300);
  testing::Coverage seen;
  for (std::uint64_t seed = first; seed < first + runs; ++seed) {
    INFO("SHOAL_FIRST_SEED=" << seed << " replays this run");
    REQUIRE_NOTHROW(Cluster(seed, seen).run());
  }
  for (const auto& [what, count] : seen) fmt::print("{} {}\n", count, what);
  for (const char* what : hard_cases) {
    INFO(what);
    CHECK(seen[what] >= runs / 20);
  }
  CHECK(seen["runs beyond tolerance"] <= runs / 50);
}

TEST_CASE("Replication keeps its promises under lost, late and reordered messages and crashes",
          "[simulation]") {
  simulate<testing::FixedCluster>(
      {"loads", "restores", "retries recognised", "wipes", "wipes of rank 0", "copies"});
}

TEST_CASE("On etcd, histories stay linearizable through elections, resizing and clock jumps",
          "[simulation]") {
  simulate<testing::EtcdCluster>({"loads", "restores", "retries recognised", "wipes", "copies",
                                  "takeovers", "truncations", "joins", "drains", "moves", "reads",
                                  "losses of etcd"});
}

}  // namespace
}  // namespace shoal
