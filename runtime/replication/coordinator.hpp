#pragma once

#include <map>
#include <optional>
#include <set>
#include <variant>

#include "runtime/core/time.hpp"
#include "runtime/replication/protocol.hpp"

namespace shoal {

/// What a server tells the others through etcd, for as long as it renews its lease.
struct Registration {
  ServerId id = 0;
  std::string address = {};
  std::uint64_t cluster = 0;
  std::uint64_t term = 0;
  /// `servers` is 0, unless its directory is still that of a server with so many fixed peers.
  ClusterLayout layout = {};
  Revision roster = {};  ///< The one on its disk.
  /// Of the partitions which that assigns to it, those that it has on its disk and can serve.
  std::vector<std::uint32_t> ready = {};

  bool operator==(const Registration&) const = default;
};

/// The leader's key. No two servers claim the same term.
struct Claim {
  ServerId id = 0;
  std::uint64_t term = 0;

  bool operator==(const Claim&) const = default;
};

/// One cluster's keys in etcd, at one moment.
struct EtcdState {
  RosterPtr roster = {};
  std::optional<Claim> claim = {};
  bool owns_claim = false;  ///< It is under the lease of whoever read this.
  std::uint64_t term = 0;   ///< That of the last claim, which it outlasts.
  std::map<ServerId, Registration> servers = {};

  [[nodiscard]] Ranks up(const Roster& of) const;
};

/// How a server's own replica stands.
struct ReplicaReport {
  Registration registration = {};
  RosterPtr roster = {};
  ReplicaRole role = ReplicaRole::follower;
  ServerState state = ServerState::joining;
  bool can_write = true;
  bool is_cut_off = false;
  bool may_remove_members = false;
  bool is_loading = false;  ///< A client is sending each server its share of a load.
  std::set<ServerId> to_drain = {};
  bool follows_leader = false;

  bool operator==(const ReplicaReport&) const = default;
};

/// Decides what one server writes to etcd: when it claims the lead or gives it up, and as the
/// leader, who joins and leaves and where partitions go. It does no I/O. Its clock bears only on
/// when things happen, and never on whether they are safe.
class Coordinator {
 public:
  /// Both need the roster to be as it was read. A Change also needs the claim to be its own.
  struct Found {
    Roster roster;
  };
  struct Change {
    Roster roster;
  };
  struct Resign {};
  /// A Claim needs there to be none, and none to have come and gone since the read.
  using Step = std::variant<std::monostate, Found, Change, Claim, Resign>;

  /// `new_cluster` is the id for a cluster that it founds.
  Coordinator(Seconds repair_delay, std::uint64_t new_cluster)
      : repair_delay_(repair_delay), new_cluster_(new_cluster) {}

  /// Call it a few times a second, with what has just been read.
  [[nodiscard]] Step next(const EtcdState& etcd, const ReplicaReport& own, Seconds now);

 private:
  [[nodiscard]] Step found(const EtcdState& etcd, const ReplicaReport& own, Seconds now);
  [[nodiscard]] Step campaign(const EtcdState& etcd, const ReplicaReport& own, Seconds now);
  [[nodiscard]] Step lead(const EtcdState& etcd, const ReplicaReport& own, Seconds now);
  [[nodiscard]] Roster plan(const EtcdState& etcd, const ReplicaReport& own, Seconds now) const;
  /// Whether it has been down for so long, or so plainly, that its partitions need new holders.
  [[nodiscard]] bool is_gone(const Member& member, const EtcdState& etcd, Seconds now) const;
  /// Starts the drains that were asked for, calls off those that would leave too few servers, and
  /// returns the members that stay.
  [[nodiscard]] Ranks choose_staying(Roster& roster, const EtcdState& etcd,
                                     const ReplicaReport& own, Seconds now) const;

  Seconds repair_delay_;
  std::uint64_t new_cluster_;
  std::uint64_t last_number_ = 0;  // Of a roster that it made.
  std::map<ServerId, Seconds> down_since_;
  std::optional<Seconds> waiting_since_;  // For more founders, or for a fitter server to claim.
  std::optional<Seconds> resigned_at_;
  std::optional<Seconds> last_look_;
};

}  // namespace shoal
