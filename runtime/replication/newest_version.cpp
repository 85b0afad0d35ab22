#include "runtime/replication/newest_version.hpp"

#include <tuple>

namespace shoal {

NewestVersion newest_version(const Roster& roster, std::span<const VersionReport> reports) {
  if (reports.empty()) return {};
  const std::uint64_t term = std::ranges::max(reports, {}, &VersionReport::term).term;
  const auto leads = [&](const VersionReport& report) {
    return report.is_leader && (roster.is_fixed() || report.term == term);
  };
  const auto best = std::ranges::max_element(reports, {}, [&](const VersionReport& report) {
    return std::tuple(report.is_serving, leads(report), report.version);
  });
  if (!best->is_serving) return {};
  const auto place = static_cast<std::size_t>(best - reports.begin());
  std::size_t active = 0;
  std::size_t level = 0;
  bool is_behind = false;
  for (const VersionReport& report : reports) {
    // The leader acknowledges a write only once it can read it.
    is_behind = is_behind || (!leads(report) && report.commit > best->version);
    const Member* member = roster.find(report.id);
    if (member == nullptr) continue;
    active += member->is_active() ? 1 : 0;
    level += report.is_serving && report.commit == best->version && report.last == report.commit;
  }
  NewestVersion newest;
  if (leads(*best)) newest.leader = place;
  newest.is_leader_confirmed = leads(*best) && (roster.is_fixed() || active >= roster.replicas);
  if (is_behind) return newest;
  newest.report = place;
  // A follower may have shown the write that the leader has under way.
  newest.is_certain =
      (newest.is_leader_confirmed && (roster.is_fixed() || best->last <= best->version)) ||
      level + roster.replicas > roster.members.size();
  return newest;
}

}  // namespace shoal
