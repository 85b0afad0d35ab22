#include "runtime/replication/roster.hpp"

#include "runtime/core/error.hpp"

namespace shoal {

Roster Roster::fixed(const ClusterLayout& layout, const std::vector<std::string>& peers) {
  Roster roster{.replicas = layout.replicas};
  for (std::uint32_t rank = 0; rank < layout.servers; ++rank)
    roster.members.push_back({rank + 1, rank, peers.empty() ? "" : peers.at(rank)});
  for (std::uint32_t number = 0; number < layout.partitions; ++number) {
    Ranks& holders = roster.partitions.emplace_back().holders;
    const std::uint32_t home = number * layout.servers / layout.partitions;
    for (std::uint32_t i = 0; i < layout.replicas; ++i)
      holders.push_back((home + i) % layout.servers);
  }
  return roster;
}

ClusterLayout Roster::layout() const {
  return {static_cast<std::uint32_t>(members.size()), replicas,
          static_cast<std::uint32_t>(partitions.size())};
}

Ranks Roster::ranks() const {
  Ranks all(members.size());
  std::ranges::transform(members, all.begin(), &Member::rank);
  return all;
}

std::vector<std::string> Roster::addresses() const {
  std::vector<std::string> all(members.empty() ? 0 : members.back().rank + 1);
  for (const Member& member : members) all[member.rank] = member.address;
  return all;
}

const Member* Roster::find(ServerId id) const {
  const auto found = std::ranges::find(members, id, &Member::id);
  return found == members.end() ? nullptr : &*found;
}

const Member* Roster::at_rank(std::uint32_t rank) const {
  const auto found = std::ranges::lower_bound(members, rank, {}, &Member::rank);
  return found == members.end() || found->rank != rank ? nullptr : &*found;
}

std::vector<std::uint32_t> Roster::held_by(std::uint32_t rank) const {
  std::vector<std::uint32_t> numbers = assigned_to(rank);
  std::erase_if(numbers, [&](auto number) { return !contains(partitions[number].holders, rank); });
  return numbers;
}

std::vector<std::uint32_t> Roster::assigned_to(std::uint32_t rank) const {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 0; const Placement& placement : partitions) {
    if (contains(placement.holders, rank) || contains(placement.targets, rank))
      numbers.push_back(number);
    ++number;
  }
  return numbers;
}

std::size_t Roster::moving() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(partitions, [](const auto& each) { return !each.targets.empty(); }));
}

std::size_t Roster::missing_replicas(const Ranks& up) const {
  std::size_t missing = 0;
  for (const Placement& placement : partitions) {
    for (const std::uint32_t rank : placement.holders) missing += contains(up, rank) ? 0 : 1;
  }
  return missing;
}

void Roster::check() const {
  const auto are_replicas = [&](const Ranks& ranks) {
    return ranks.size() == replicas && std::ranges::all_of(ranks, [&](std::uint32_t rank) {
             return at_rank(rank) != nullptr && std::ranges::count(ranks, rank) == 1;
           });
  };
  const bool has_members =
      !members.empty() && members.back().rank < servers_max &&
      std::ranges::adjacent_find(members, std::greater_equal(), &Member::rank) == members.end();
  if (!has_members || replicas == 0 || partitions.empty() || partitions.size() > partitions_max ||
      !std::ranges::all_of(partitions, [&](const Placement& each) {
        return are_replicas(each.holders) && (each.targets.empty() || are_replicas(each.targets));
      })) {
    fail(Errc::bad_format, "The cluster's list of servers and partitions does not fit together.");
  }
}

}  // namespace shoal
