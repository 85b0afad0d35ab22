// How a ReplicaDriver takes what etcd says, and tells it how the server stands.

#include "runtime/server/replica_driver.hpp"

namespace shoal {

void ReplicaDriver::take_news() {
  const std::optional<EtcdState> news = server_.member.take_news();
  if (!news || !news->roster || drained_at_) return;
  if (news->roster->revision > roster()->revision) take_roster(news->roster);
  // Servers that have all come back at other addresses must find each other to elect a leader.
  Roster found = *roster();
  for (Member& member : found.members) {
    const auto registered = news->servers.find(member.id);
    if (registered != news->servers.end()) member.address = registered->second.address;
  }
  if (found.revision == server_.link->roster()->revision && found != *server_.link->roster())
    server_.link->correct(std::make_shared<Roster>(std::move(found)));
  // A claim from its last life is for a term that it may have led already.
  if (const auto& claim = news->claim; claim && (news->owns_claim || claim->id != server_.id))
    replica_.on_elected(claim->id, claim->term);
}

void ReplicaDriver::take_roster(const RosterPtr& next) {
  const RosterPtr before = roster();
  try {
    setup_.store->save(next);
  } catch (const Error& error) {
    if (error.code() != Errc::io_error) throw;
    note(server_.id, LogLevel::error, error.describe());
    return server_.report_log_failure(error);
  }
  server_.link->offer(next);
  replica_.on_roster(next);
  const Member* was = before->find(server_.id);
  if (was != nullptr && was->is_draining && !next->find(server_.id)) drained_at_ = ticks_;
  if (replica_.role() != ReplicaRole::leader) return;
  for (const Member& member : next->members) {
    if (!before->find(member.id))
      server_.log(LogLevel::info, name_of_peer(member.id) + " has joined");
  }
  for (const Member& member : before->members) {
    if (next->find(member.id)) continue;
    news_.erase(member.id);
    server_.log(LogLevel::info,
                fmt::format("Server {} ({}) has left", member.rank, printable(member.address)));
  }
}

void ReplicaDriver::report_to_etcd() {
  if (roster()->is_fixed() || has_failed_) return;
  const LogPosition position = replica_.position();
  const Registration own{server_.id,
                         setup_.member.address,
                         roster()->members.empty() ? position.cluster : roster()->cluster,
                         position.term,
                         setup_.store->identity().layout,
                         roster()->revision,
                         mover_.ready()};
  server_.member.set_report({own,
                             roster(),
                             replica_.role(),
                             drained_at_ ? ServerState::drained : replica_.state(),
                             server_.problem().empty(),
                             replica_.is_cut_off(),
                             replica_.may_remove_members(),
                             false,
                             {},
                             replica_.follows_leader()});
}

void ReplicaDriver::leave_if_drained() {
  // Until then, it tells the clients that know no other server where the rest are.
  constexpr std::uint64_t linger_ticks = 2 * Replica::ticks_per_second;
  if (drained_at_ && ticks_ >= *drained_at_ + linger_ticks && !setup_.member.stays_when_drained &&
      setup_.store->checkpoint()->held().empty()) {
    server_.request_stop();
  }
}

}  // namespace shoal
