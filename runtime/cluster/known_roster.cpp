#include "runtime/cluster/known_roster.hpp"

#include <map>

#include "runtime/cluster/status_codec.hpp"

namespace shoal {

Routes::Routes(RosterPtr of) : roster(std::move(of)) {
  std::map<Ranks, std::uint16_t> places;
  for (std::uint32_t number = 0; const Placement& placement : roster->partitions) {
    const auto [place, is_new] = places.try_emplace(placement.holders, groups.size());
    if (is_new) groups.push_back({placement.holders});
    groups[group_of.emplace_back(place->second)].partitions.push_back(number++);
  }
}

std::shared_ptr<const Routes> KnownRoster::routes() const {
  const std::scoped_lock lock(mutex_);
  return routes_;
}

void KnownRoster::offer(const RosterPtr& roster, bool corrects) {
  const std::scoped_lock lock(mutex_);
  const Roster& known = *routes_->roster;
  if (roster &&
      (roster->revision > known.revision || (corrects && roster->revision == known.revision)) &&
      roster->partitions.size() == known.partitions.size()) {
    routes_ = std::make_shared<Routes>(roster);
  }
}

std::uint32_t KnownRoster::leader() const {
  const RosterPtr roster = routes()->roster;
  const std::uint32_t rank = leader_;
  return roster->members.empty() || roster->at_rank(rank) ? rank : roster->members[0].rank;
}

void KnownRoster::refresh(Transport& transport, const Request& request,
                          const std::vector<std::string>& seeds) {
  std::vector<std::string> addresses;
  const RosterPtr roster = routes()->roster;
  if (const Member* first = roster->at_rank(leader())) addresses.push_back(first->address);
  for (const Member& member : roster->members) addresses.push_back(member.address);
  addresses.insert(addresses.end(), seeds.begin(), seeds.end());
  if (addresses.empty() || is_asking_.exchange(true)) return;
  transport.send(addresses[misses_++ % addresses.size()], request,
                 [self = shared_from_this()](const Outcome& outcome) {
                   self->is_asking_ = false;
                   if (outcome.error) return;
                   try {
                     const ServerStatus status = decode_status(outcome.reply);
                     self->offer(status.roster);
                     if (!status.is_leader) return;
                     self->set_leader(status.rank);
                     self->misses_ = 0;
                   } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another may answer.
                   }
                 });
}

}  // namespace shoal
