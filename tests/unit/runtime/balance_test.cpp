#include <catch2/catch.hpp>
#include <random>

#include "runtime/replication/balance.hpp"

namespace shoal {
namespace {

/// Finishes the moves, and returns how many copies they took.
std::size_t move_to(Roster& roster, const Ranks& staying) {
  choose_targets(roster, staying, roster.ranks());
  std::size_t copies = 0;
  for (Placement& placement : roster.partitions) {
    for (const std::uint32_t rank : placement.targets)
      copies += contains(placement.holders, rank) ? 0 : 1;
    if (!placement.targets.empty()) placement.holders = std::exchange(placement.targets, {});
  }
  choose_homes(roster);
  roster.check();
  return copies;
}

TEST_CASE("Any change of servers ends in even shares, and copies little more than it must") {
  std::mt19937 random(GENERATE(range(0U, 40U)));
  const std::uint32_t replicas = 1 + random() % 3;
  Roster roster = Roster::fixed({replicas, replicas, 127});
  for (std::uint32_t rank = replicas; rank < 12; ++rank) roster.members.push_back({rank + 1, rank});
  for (int change = 0; change < 10; ++change) {
    Ranks staying = roster.ranks();
    std::ranges::shuffle(staying, random);
    staying.resize(replicas + random() % (staying.size() - replicas + 1));
    const std::size_t share = std::size_t{127} * replicas / staying.size();
    std::size_t needed = 0;  // A server must get what it lacks of a share that is rounded up.
    for (const std::uint32_t rank : staying)
      needed += share + 1 - std::min(share + 1, roster.held_by(rank).size());
    CHECK(move_to(roster, staying) <= needed + needed / 4);
    for (const std::uint32_t rank : staying) CHECK(roster.held_by(rank).size() - share <= 1);
    CHECK(move_to(roster, staying) == 0);

    std::vector<std::size_t> homes(12);
    for (const Placement& placement : roster.partitions) ++homes[placement.holders[0]];
    CHECK(std::ranges::max(homes) <= 127 / staying.size() * 3 / 2 + 2);
  }
}

TEST_CASE("Nothing moves to a server that is down, and a move is called off if its cause ends") {
  Roster roster = Roster::fixed({4, 2, 127});
  const Roster before = roster;
  choose_targets(roster, {0, 1, 2}, {0, 1});
  CHECK(roster.assigned_to(2) == before.held_by(2));
  CHECK(roster.moving() == before.held_by(3).size());
  choose_targets(roster, roster.ranks(), roster.ranks());
  CHECK(roster.moving() <= 4);
}

}  // namespace
}  // namespace shoal
