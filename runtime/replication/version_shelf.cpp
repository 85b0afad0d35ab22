#include "runtime/replication/version_shelf.hpp"

#include <set>
#include <vector>

#include "runtime/core/error.hpp"

namespace shoal {

void VersionShelf::post(const SnapshotPtr& snapshot, Time now) {
  {
    const std::scoped_lock lock(mutex_);
    if (!versions_.empty()) versions_.rbegin()->second.until = now + grace_time;
    versions_[snapshot->version()] = {snapshot};
  }
  posted_.notify_all();
  expire(now);
}

void VersionShelf::pin(std::uint64_t lease, std::uint64_t version, Time now) {
  renew(lease, version, now);
}

std::uint64_t VersionShelf::join(const EpochJoin& trainer, std::uint64_t version, Time now) {
  return *epochs_.join(trainer, renew(trainer.attempt, version, now));
}

std::shared_ptr<const std::uint64_t> VersionShelf::renew(std::uint64_t lease, std::uint64_t version,
                                                         Time now) {
  const std::scoped_lock lock(mutex_);
  if (leases_.size() >= leases_max && !leases_.contains(lease)) {
    fail(Errc::limit_exceeded, "A server holds at most {} leases. Close some snapshots.",
         leases_max);
  }
  Lease& held = leases_[lease];
  if (!held.version || *held.version != version)
    held.version = std::make_shared<std::uint64_t>(version);
  held.until = now + lease_time;
  return held.version;
}

void VersionShelf::release(std::uint64_t lease) {
  const std::scoped_lock lock(mutex_);
  leases_.erase(lease);
}

bool VersionShelf::is_leased(std::uint64_t version) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(leases_,
                             [&](const auto& lease) { return *lease.second.version == version; });
}

void VersionShelf::expire(Time now) {
  std::vector<SnapshotPtr> dropped;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  std::erase_if(leases_, [&](const auto& lease) { return lease.second.until <= now; });
  std::set<std::uint64_t> leased;
  for (const auto& [id, lease] : leases_) leased.insert(*lease.version);
  std::size_t graced = 0;
  std::size_t held = 0;
  for (auto each = versions_.rbegin(); each != versions_.rend(); ++each) {
    const bool stays = leased.contains(each->first)
                           ? held++ < leased_versions_max
                           : each->second.until > now && graced++ <= graced_versions_max;
    if (!stays) dropped.push_back(each->second.snapshot);
  }
  for (const SnapshotPtr& snapshot : dropped) versions_.erase(snapshot->version());
}

void VersionShelf::clear() {
  const std::scoped_lock lock(mutex_);
  versions_.clear();
}

SnapshotPtr VersionShelf::latest() const {
  const std::scoped_lock lock(mutex_);
  if (versions_.empty()) fail(Errc::not_ready, "It is starting or stopping.");
  return versions_.rbegin()->second.snapshot;
}

SnapshotPtr VersionShelf::at(std::uint64_t version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = versions_.lower_bound(version);
  if (found == versions_.end()) fail(Errc::not_ready, "It has not reached version {}.", version);
  if (found->first != version) {
    fail(Errc::version_expired,
         "It no longer has version {}: its lease ran out, or the server has restarted since. Start "
         "a new epoch, or take a new snapshot.",
         version);
  }
  return found->second.snapshot;
}

bool VersionShelf::await(std::uint64_t version, std::chrono::milliseconds patience) const {
  std::unique_lock lock(mutex_);
  return posted_.wait_for(lock, patience,
                          [&] { return versions_.lower_bound(version) != versions_.end(); });
}

}  // namespace shoal
