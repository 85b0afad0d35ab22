// How a Link finds the newest version, and the leader.

#include <set>
#include <thread>
#include <utility>

#include "runtime/cluster/link.hpp"
#include "runtime/replication/newest_version.hpp"

namespace shoal {

struct Link::Answers {
  RosterPtr roster;
  std::vector<ServerStatus> statuses = {};
  std::vector<VersionReport> reports = {};  // Of the same servers.
  NewestVersion newest = {};
  std::optional<Error> failure = {};

  void add(ServerStatus status) {
    const auto earlier = std::ranges::find(reports, status.id, &VersionReport::id);
    if (earlier != reports.end()) {
      if (earlier->term == status.term) status.last = earlier->last;
      statuses.erase(statuses.begin() + (earlier - reports.begin()));
      reports.erase(earlier);
    }
    reports.push_back({status.id, status.is_leader, status.is_serving(), status.term,
                       status.version, status.commit, status.last});
    statuses.push_back(std::move(status));
    newest = newest_version(*roster, reports);
  }

  [[nodiscard]] const ServerStatus* best(bool needs_leader) const {
    const auto& place = needs_leader ? newest.leader : newest.report;
    return place ? &statuses[*place] : nullptr;
  }

  [[nodiscard]] Error lack_of_leader() const {
    std::string cause = failure ? failure->what() : "";
    for (const ServerStatus& status : statuses) {
      if (!status.etcd_problem.empty()) cause = status.etcd_problem;
    }
    return {Errc::not_ready,
            fmt::format("The cluster has no leader. Electing one takes etcd, and {} of the {} "
                        "servers. {}",
                        std::max(roster->members.size() + 1 - roster->replicas,
                                 std::size_t{roster->replicas}),
                        roster->members.size(), cause)};
  }
};

bool Link::note_restart(const ServerStatus& status) {
  const std::uint64_t before = std::exchange(runs_[status.id], status.run);
  if (before == 0 || before == status.run) return false;
  ++restarts_;
  known_ = {};
  return true;
}

Link::Answers Link::ask_for_versions(const Head& known, bool needs_leader, Control& control) {
  Answers answers{roster()};
  const Roster& all = *answers.roster;
  const Request request = status_request(known);
  const Inbox inbox;
  std::set<std::uint32_t> asked;
  std::size_t awaited = 0;
  const auto ask = [&](std::uint32_t rank) {
    asked.insert(rank);
    ++awaited;
    send(rank, request, inbox.slot(rank));
  };
  const auto ask_until = [&](std::size_t count, const Ranks& ranks) {
    for (const std::uint32_t rank : ranks) {
      if (asked.size() < count && !asked.contains(rank) && all.at_rank(rank)) ask(rank);
    }
  };
  ask(leader());
  if (!all.is_fixed()) {
    std::unique_lock lock(mutex_);
    const Ranks witnesses = witnesses_;
    lock.unlock();
    ask_until(all.replicas, witnesses);
    ask_until(all.replicas, all.ranks());
  }
  const auto start = SteadyClock::now();
  const auto hedge_at = start + reply_times_->hedge_after();
  for (StallTimer stall(timeout_ * timeout_share); awaited > 0; control.idle()) {
    for (auto& [tag, outcome] : inbox.take(wait_slice)) {
      --awaited;
      const auto rank = static_cast<std::uint32_t>(tag);
      if (!outcome.error) {
        answers.add(decode_status(outcome.reply));
        const ServerStatus& status = answers.statuses.back();
        offer(status.roster);
        if (status.is_serving()) continue;
        outcome.error = {Errc::not_ready,
                         fmt::format("{} is {}, and may be waiting for another server. `shoal "
                                     "info` shows them all.",
                                     name(rank), status.state)};
      }
      if (!answers.failure) answers.failure = outcome.error;
    }
    if (needs_leader ? answers.newest.is_leader_confirmed : answers.newest.is_certain) break;
    const bool is_late = SteadyClock::now() > hedge_at;
    if (answers.newest.is_leader_confirmed && awaited == 0 && !is_late) {
      // It has a write under way, which takes about as long as a sync.
      std::this_thread::sleep_for((SteadyClock::now() - start) / 2);
      ask(answers.best(true)->rank);
    } else if ((awaited == 0 || is_late) && !(needs_leader && all.is_fixed())) {
      ask_until(all.members.size(), all.ranks());
    }
    if (stall.has_expired()) {
      fail(Errc::timeout, "{} is up, but does not answer. Check its memory, or raise the timeout.",
           name(leader()));
    }
  }
  return answers;
}

Head Link::find_head(bool needs_leader, Control& control) {
  // Servers that have lost their leader need a moment to compare their logs.
  constexpr Seconds doubt_patience(0.25);
  std::optional<SteadyClock::time_point> in_doubt_since;
  for (Retry retry(timeout_);;) {
    std::unique_lock lock(mutex_);
    const Head known = known_;
    lock.unlock();
    const std::uint64_t least = seen_;
    const Answers answers = ask_for_versions(known, needs_leader, control);
    const Roster& all = *answers.roster;
    if (roster()->members != all.members) continue;
    const ServerStatus* best = answers.best(needs_leader);
    const bool may_settle = best != nullptr && !best->is_leader && !answers.newest.is_certain &&
                            !all.is_fixed() &&
                            answers.reports.size() + all.replicas > all.members.size();
    if (may_settle && !in_doubt_since) in_doubt_since = SteadyClock::now();
    if (may_settle && SteadyClock::now() - *in_doubt_since < doubt_patience &&
        retry.pause({Errc::not_ready, ""}, control)) {
      continue;
    }
    if (best != nullptr && best->version >= least) {
      if (best->is_leader) known_roster_->set_leader(best->rank);
      lock.lock();
      witnesses_.clear();
      for (const ServerStatus& status : answers.statuses) witnesses_.push_back(status.rank);
      if (note_restart(*best) && !best->schema) continue;
      if (cluster_ == 0) join(best->cluster);
      saw(best->version);
      return known_ = {best->version, best->schema ? best->schema : known.schema};
    }
    const Error behind(
        Errc::not_ready,
        fmt::format("No server has reached version {}, which this handle has seen.", least));
    const bool lacks_leader = needs_leader && !all.is_fixed() && !answers.reports.empty() &&
                              std::ranges::none_of(answers.reports, &VersionReport::is_leader);
    if (answers.reports.empty()) refresh_roster();
    retry.pause_or_throw(lacks_leader ? answers.lack_of_leader() : answers.failure.value_or(behind),
                         control);
  }
}

}  // namespace shoal
