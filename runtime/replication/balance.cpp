#include "runtime/replication/balance.hpp"

#include <map>
#include <tuple>
#include <utility>

namespace shoal {
namespace {

class Balancer {
 public:
  Balancer(const Roster& roster, const Ranks& staying, const Ranks& up)
      : roster_(roster), loads_(roster.addresses().size()) {
    std::ranges::copy_if(staying, back_inserter(receivers_),
                         [&](std::uint32_t rank) { return contains(up, rank); });
    for (const Placement& placement : roster.partitions) {
      Ranks& ranks = wanted_.emplace_back();
      for (const Ranks* candidates : {&placement.targets, &placement.holders}) {
        for (const std::uint32_t rank : *candidates) {
          if (contains(staying, rank)) add(ranks, rank);
        }
      }
    }
    for (std::size_t number = 0; number < wanted_.size(); ++number) fill(number);
    while (move_one()) {
    }
  }

  [[nodiscard]] const Ranks& wanted(std::size_t number) const { return wanted_[number]; }

 private:
  [[nodiscard]] auto by_load() const {
    return [this](std::uint32_t rank) { return loads_[rank]; };
  }

  void add(Ranks& ranks, std::uint32_t rank) {
    if (ranks.size() == roster_.replicas || contains(ranks, rank)) return;
    ranks.push_back(rank);
    ++loads_[rank];
  }

  void fill(std::size_t number) {
    if (wanted_[number].size() == roster_.replicas) return;
    Ranks candidates = receivers_;
    std::ranges::stable_sort(candidates, {}, by_load());
    // With too few servers to take it, it stays where it is.
    std::ranges::copy(roster_.partitions[number].holders, back_inserter(candidates));
    for (const std::uint32_t rank : candidates) add(wanted_[number], rank);
  }

  bool move_one() {
    if (receivers_.empty()) return false;
    const std::uint32_t from = std::ranges::max(receivers_, {}, by_load());
    const std::uint32_t to = std::ranges::min(receivers_, {}, by_load());
    if (loads_[from] <= loads_[to] + 1) return false;
    // Best is a partition that is there already, and then one that has yet to be copied anyway.
    const auto merit = [&](const Ranks& ranks) {
      const Ranks& holders = roster_.partitions[&ranks - wanted_.data()].holders;
      return std::tuple(contains(ranks, from) && !contains(ranks, to), contains(holders, to),
                        !contains(holders, from));
    };
    std::ranges::replace(*std::ranges::max_element(wanted_, {}, merit), from, to);
    --loads_[from];
    ++loads_[to];
    return true;
  }

  const Roster& roster_;
  Ranks receivers_;
  std::vector<std::size_t> loads_;  // By rank.
  std::vector<Ranks> wanted_;       // By partition.
};

}  // namespace

void choose_targets(Roster& roster, const Ranks& staying, const Ranks& up) {
  const Balancer balancer(roster, staying, up);
  for (std::size_t number = 0; Placement & placement : roster.partitions) {
    const Ranks& wanted = balancer.wanted(number++);
    placement.targets = std::ranges::is_permutation(wanted, placement.holders) ? Ranks() : wanted;
  }
}

void choose_homes(Roster& roster) {
  std::map<Ranks, std::vector<Ranks*>> by_holders;
  for (Placement& placement : roster.partitions) {
    std::ranges::sort(placement.holders);
    by_holders[placement.holders].push_back(&placement.holders);
  }
  std::vector<std::size_t> loads(roster.addresses().size());
  const auto make_home_of_idlest = [&](Ranks& holders) {
    std::ranges::rotate(holders,
                        std::ranges::min_element(holders, {}, [&](auto r) { return loads[r]; }));
  };
  for (const auto& [holders, alike] : by_holders) {
    for (Ranks* each : alike) make_home_of_idlest(*each);
    loads[alike[0]->front()] += alike.size();
  }
  const std::size_t slack = 1 + roster.partitions.size() / roster.members.size() / 8;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const auto& [holders, alike] : by_holders) {
      for (Ranks* each : alike) {
        const std::uint32_t home = each->front();
        if (std::ranges::all_of(holders, [&](auto r) { return loads[r] + slack >= loads[home]; }))
          continue;
        make_home_of_idlest(*each);
        --loads[home];
        ++loads[each->front()];
        has_changed = true;
      }
    }
  }
}

}  // namespace shoal
