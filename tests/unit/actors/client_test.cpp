#include "actors/client/client.hpp"

#include <thread>

#include "actors/client/session.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

using testing::error_of;
using Keys = std::vector<Key>;

std::uint64_t link(const Client& client, const Keys& sources, const Keys& destinations) {
  return client.write([&](auto& write) { testing::add_edges(write, sources, destinations); });
}

TEST_CASE("An epoch keeps its version, and the next one sees the write") {
  const Server server({.threads = 2});
  const Client client(server);
  link(client, {1, 2, 3}, {0, 0, 0});
  const Loader loader =
      client.loader({.sample = {.fanout = {-1}}, .seeds = Keys(9, 0), .batch_size = 1});
  const auto degrees = [](Epoch epoch) {
    Keys found;
    while (const auto next = epoch.next()) found.push_back(next->batch.edges[0].count);
    return found;
  };
  const Epoch earlier = loader.epoch(0);
  CHECK(link(client, {4}, {0}) == 2);
  CHECK(degrees(earlier) == Keys(9, 3));
  CHECK(degrees(loader.epoch(1)) == Keys(9, 4));
  CHECK(loader.stats().calls() == 18);
}

TEST_CASE("Writes from many threads each get a version and their own edge ids") {
  const Server server({.threads = 2, .partitions = 5});
  const Client client(server);
  Keys versions(8);
  {
    std::vector<std::jthread> writers;
    writers.reserve(versions.size());
    for (Key i = 0; i < versions.size(); ++i) {
      writers.emplace_back([&, i] { versions[i] = link(client, {i}, {100}); });
    }
  }
  const Neighbors found = client.neighbors({.keys = {100}});
  REQUIRE(testing::values_of<Key>(found.edge_ids) == Keys{0, 1, 2, 3, 4, 5, 6, 7});
  for (Key id = 0; id < 8; ++id) CHECK(versions[found.keys.as<Key>()[id]] == id + 1);
}

TEST_CASE("A write that conflicts with one that overtook it changes nothing") {
  const Server server({.threads = 1});
  const Client client(server);
  CHECK(error_of([&] {
          return client.write([&](WriteBuilder& slow) {
            slow.intern(slow.node_type("node", IdKind::string), "a");
            link(client, {1}, {2});
          });
        }) == "type_mismatch");
  CHECK(client.version() == 1);
}

TEST_CASE("Handles outlive their server, and say that it is closed") {
  auto server = std::make_unique<Server>();
  const Client client(*server);
  link(client, {1}, {0});
  const Loader loader =
      client.loader({.sample = {.fanout = {1}}, .seeds = Keys(50, 0), .batch_size = 1});
  Epoch epoch = loader.epoch(0);
  const auto first = epoch.next();
  server.reset();
  CHECK((first && testing::values_of<Key>(first->batch.nodes[0].keys) == Keys{0, 1}));
  CHECK(error_of([&] { return epoch.next(); }) == "closed");
  CHECK(error_of([&] { return client.nodes({}); }) == "closed");
  CHECK(error_of([&] { return link(client, {1}, {2}); }) == "closed");
  CHECK(loader.stats().calls() == 1);
}

TEST_CASE("The timeout counts time without progress") {
  const Session session{nullptr, {.timeout = std::chrono::seconds(1)}};
  Control control;
  std::chrono::milliseconds waited(0);
  const auto wait_an_hour = [&](bool progresses) {
    return error_of([&] {
      session.wait(
          [&](std::chrono::milliseconds slice) {
            if (progresses) control.checkpoint();
            return (waited += slice) > std::chrono::hours(1);
          },
          control);
    });
  };
  SECTION("Slow work is never cut short") { CHECK(wait_an_hour(true) == "none"); }
  SECTION("Stuck work is cancelled") {
    CHECK(wait_an_hour(false) == "timeout");
    CHECK(waited == std::chrono::seconds(1));
    CHECK(error_of([&] { control.checkpoint(); }) == "cancelled");
  }
  SECTION("A stuck commit has an unknown outcome") {
    control.begin_commit();
    CHECK(wait_an_hour(false) == "outcome_unknown");
  }
}

}  // namespace
}  // namespace shoal
