#include "runtime/etcd/etcd_member.hpp"

namespace shoal {
namespace {

constexpr Seconds calm_period(0.5);
constexpr Seconds busy_period(0.1);

}  // namespace

void require_layout(const ClusterServerOptions& options, const ClusterLayout& cluster) {
  const ClusterLayout usual;
  if ((options.replicas == cluster.replicas || options.replicas == usual.replicas) &&
      (options.partitions == cluster.partitions || options.partitions == usual.partitions)) {
    return;
  }
  fail(
      Errc::wrong_cluster,
      "The cluster has --replicas {} and --partitions {}, which cannot change. Leave those out, or "
      "back the graph up and restore it into a new cluster.",
      cluster.replicas, cluster.partitions);
}

EtcdMember::EtcdMember(EtcdKeys keys, ClusterServerOptions options,
                       std::shared_ptr<ServerContext> server, std::function<void()> wake)
    : keys_(std::move(keys)),
      options_(std::move(options)),
      server_(std::move(server)),
      wake_(std::move(wake)),
      coordinator_(Seconds(options_.repair_delay), fresh_id()),
      thread_(std::bind_front(&EtcdMember::run, this)) {}

void EtcdMember::run(const std::stop_token& stop) {
  // A drained server that stayed registered would be admitted again.
  while (!stop.stop_requested() && server_->member.report().state != ServerState::drained) {
    Seconds pause = busy_period;
    try {
      pause = take_round();
    } catch (...) {
      const Error error = current_error();
      if (error.code() == Errc::wrong_cluster) return server_->request_stop(error);
      set_health({fmt::format("Cannot use etcd. {}", error.what())});
      renew_at_ = {};
    }
    server_->member.await_report(pause, stop);
  }
  try {
    keys_.revoke_lease();
  } catch (...) {  // NOLINT(bugprone-empty-catch): it runs out by itself.
  }
}

void EtcdMember::set_health(const MemberState::Health& health) const {
  const std::string before = server_->member.health().etcd_problem;
  server_->member.set_health(health);
  // What follows the first sentence changes from try to try.
  const auto gist = [](const std::string& text) { return text.substr(0, text.find('.')); };
  if (gist(before) == gist(health.etcd_problem)) return;
  if (health.etcd_problem.empty()) return server_->log(LogLevel::info, "It can use etcd again");
  server_->log(LogLevel::warning, health.etcd_problem);
}

void EtcdMember::enroll(const Registration& own) {
  if (keys_.enroll(own)) return refused_since_.reset();
  // The key of its last life lasts as long as a lease.
  if (!refused_since_) refused_since_ = SteadyClock::now();
  if (SteadyClock::now() - *refused_since_ < 5 * keys_.lease_time()) return;
  fail(Errc::wrong_cluster,
       "Another server runs on a copy of {}, or on a directory with the same rank from --peers. "
       "Give each new server an empty directory.",
       printable(options_.directory.string()));
}

bool EtcdMember::accept(const Roster& roster, const ReplicaReport& own) const {
  const Registration& self = own.registration;
  const bool is_foreign = self.cluster != 0 && self.cluster != roster.cluster;
  if (!own.roster->members.empty()) return !is_foreign;
  // It would be admitted as an empty server, and drop its partitions.
  if (is_foreign || (self.layout.servers > 0 && roster.find(self.id) == nullptr)) {
    fail(Errc::wrong_cluster,
         "{} holds a graph, and is not one of the servers of the cluster {} on this etcd. Pass "
         "another --name, or an empty directory.",
         printable(options_.directory.string()), quote(options_.name));
  }
  require_layout(options_, roster.layout());
  if (self.layout.partitions != roster.partitions.size()) {
    fail(
        Errc::wrong_cluster,
        "The cluster has {} partitions, and the empty directory {} was made for {}. Delete it, and "
        "start the server again.",
        roster.partitions.size(), printable(options_.directory.string()), self.layout.partitions);
  }
  return true;
}

void EtcdMember::wait_for_leader(const Roster& roster) {
  if (!leaderless_since_) leaderless_since_ = SteadyClock::now();
  if (SteadyClock::now() - *leaderless_since_ < keys_.lease_time()) return;
  set_health({fmt::format(
      "etcd has a cluster {} of {}, with no leader to admit this one. Start them. If their "
      "directories are gone, pass another --name, or delete the keys under {}.",
      quote(options_.name), counted(roster.members.size(), "server"), keys_.prefix())});
}

Seconds EtcdMember::take_round() {
  if (SteadyClock::now() >= renew_at_) {
    renew_at_ = SteadyClock::now() + round<SteadyClock::duration>(calm_period - busy_period);
    keys_.renew_lease();
  }
  ReplicaReport own = server_->member.report();
  if (own.state == ServerState::drained) return {};
  enroll(own.registration);
  const EtcdState& etcd = keys_.read();
  if (etcd.roster && !accept(*etcd.roster, own)) {
    set_health({fmt::format("etcd has another cluster at {}. Stop that one, and delete its keys.",
                            keys_.prefix())});
    return calm_period;
  }
  // If it took that roster, it would put it back after the keys had been deleted.
  if (etcd.roster && !etcd.claim && own.roster->members.empty() &&
      etcd.roster->find(own.registration.id) == nullptr) {
    wait_for_leader(*etcd.roster);
    return busy_period;
  }
  leaderless_since_.reset();
  set_health({"", etcd.roster ? std::optional(etcd.roster->missing_replicas(etcd.up(*etcd.roster)))
                              : std::nullopt});
  server_->member.set_news(etcd);
  wake_();
  if (refused_since_) return busy_period;
  own.is_loading = !server_->staged.empty();
  const Coordinator::Step step =
      coordinator_.next(etcd, own, SteadyClock::now().time_since_epoch());
  keys_.take(step);
  if (step.index() != 0) return busy_period / 10;
  // A follower must be quick to see that the leader's key has gone.
  const bool is_calm =
      etcd.roster && etcd.claim &&
      (etcd.owns_claim ? etcd.roster->moving() == 0 && own.to_drain.empty() : own.follows_leader);
  return is_calm ? calm_period : busy_period;
}

}  // namespace shoal
