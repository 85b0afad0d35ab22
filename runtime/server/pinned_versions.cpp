#include "runtime/server/pinned_versions.hpp"

#include <ranges>
#include <vector>

#include "runtime/core/error.hpp"

namespace shoal {

void PinnedVersions::post(const SnapshotPtr& snapshot, Time now) {
  {
    const std::scoped_lock lock(mutex_);
    if (!versions_.empty()) versions_.rbegin()->second.until = now + grace_;
    versions_[snapshot->version()] = {snapshot};
  }
  expire(now);
}

void PinnedVersions::pin(std::uint64_t pin, std::uint64_t version, Time now) {
  renew(pin, version, now);
}

std::uint64_t PinnedVersions::join(const EpochJoin& trainer, std::uint64_t version, Time now) {
  return *epochs_.join(trainer, renew(trainer.attempt, version, now));
}

std::shared_ptr<const std::uint64_t> PinnedVersions::renew(std::uint64_t pin, std::uint64_t version,
                                                           Time now) {
  const std::scoped_lock lock(mutex_);
  if (pins_.size() >= pins_max && !pins_.contains(pin)) {
    fail(Errc::limit_exceeded, "A server holds at most {} pins. Close some snapshots.", pins_max);
  }
  Pin& held = pins_[pin];
  if (!held.version || *held.version != version)
    held.version = std::make_shared<std::uint64_t>(version);
  held.until = now + pin_time;
  return held.version;
}

void PinnedVersions::release(std::uint64_t pin) {
  const std::scoped_lock lock(mutex_);
  pins_.erase(pin);
}

bool PinnedVersions::is_pinned(std::uint64_t version) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(pins_,
                             [&](const auto& pin) { return *pin.second.version == version; });
}

std::map<std::uint64_t, std::uint64_t> PinnedVersions::pins() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::uint64_t, std::uint64_t> versions;
  for (const auto& [id, pin] : pins_) versions[id] = *pin.version;
  return versions;
}

std::set<std::uint64_t> PinnedVersions::kept() const {
  const std::scoped_lock lock(mutex_);
  const auto versions = std::views::keys(versions_);
  return {versions.begin(), versions.end()};
}

void PinnedVersions::add_partitions(const SnapshotPtr& more) {
  const std::scoped_lock lock(mutex_);
  if (versions_.empty() || more->version() >= versions_.rbegin()->first) return;
  // With no pin, it goes at the next expiry.
  Kept& kept = versions_.try_emplace(more->version(), Kept{more, Time()}).first->second;
  kept.snapshot = combine(kept.snapshot, *more);
  for (const auto& [name, tagged] : tags_) {
    if (tagged->version() == more->version()) kept.snapshot = combine(kept.snapshot, *tagged);
  }
}

void PinnedVersions::set_tags(std::map<std::string, SnapshotPtr> tags) {
  const std::scoped_lock lock(mutex_);
  // Whoever is reading a tag that goes has pinned its version.
  for (const auto& [name, snapshot] : tags_) {
    if (!versions_.empty() && snapshot->version() < versions_.rbegin()->first)
      versions_.try_emplace(snapshot->version(), Kept{snapshot, Time()});
  }
  tags_.swap(tags);
}

std::map<std::string, std::uint64_t> PinnedVersions::tags() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, std::uint64_t> versions;
  for (const auto& [name, snapshot] : tags_) versions[name] = snapshot->version();
  return versions;
}

void PinnedVersions::expire(Time now) {
  std::vector<SnapshotPtr> dropped;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  std::erase_if(pins_, [&](const auto& pin) { return pin.second.until <= now; });
  std::set<std::uint64_t> pinned;
  for (const auto& [id, pin] : pins_) pinned.insert(*pin.version);
  std::size_t graced = 0;
  std::size_t held = 0;
  for (auto each = versions_.rbegin(); each != versions_.rend(); ++each) {
    const bool stays = pinned.contains(each->first)
                           ? held++ < pinned_versions_max
                           : each->second.until > now && graced++ <= graced_versions_max;
    if (!stays) dropped.push_back(each->second.snapshot);
  }
  for (const SnapshotPtr& snapshot : dropped) versions_.erase(snapshot->version());
}

void PinnedVersions::clear() {
  const std::scoped_lock lock(mutex_);
  versions_.clear();
  tags_.clear();
}

SnapshotPtr PinnedVersions::latest() const {
  const std::scoped_lock lock(mutex_);
  if (versions_.empty()) fail(Errc::not_ready, "It is starting or stopping.");
  return versions_.rbegin()->second.snapshot;
}

SnapshotPtr PinnedVersions::at(std::uint64_t version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = versions_.lower_bound(version);
  if (found != versions_.end() && found->first == version) return found->second.snapshot;
  for (const auto& [name, snapshot] : tags_) {
    if (snapshot->version() == version) return snapshot;
  }
  if (found == versions_.end()) fail(Errc::not_ready, "It has not reached version {}.", version);
  fail(Errc::version_expired,
       "It no longer has version {}: its pin ran out, or the server has restarted since. Start "
       "a new epoch, or take a new snapshot.",
       version);
}

SnapshotPtr PinnedVersions::find(std::uint64_t version, std::uint32_t partition) const try {
  const SnapshotPtr snapshot = at(version);
  return snapshot->holds(partition) ? snapshot : nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace shoal
