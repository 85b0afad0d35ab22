#include "runtime/metrics/meters.hpp"

#include <algorithm>
#include <utility>

namespace shoal {

std::uint64_t Meters::record(CallEvent event) {
  constexpr std::size_t batch_events = 256;
  const std::scoped_lock lock(mutex_);
  // A server that joins after a loader was made has no meter in it.
  if (!deliver_ || event.meter >= sequences_.size()) return 0;
  event.stamp = {sequences_[event.meter]++, clock_()};
  events_.push_back(event);
  if (events_.size() == batch_events) deliver_(std::exchange(events_, {}));
  return event.stamp.sequence;
}

std::vector<Stamp> Meters::stamp_reads() {
  const std::scoped_lock lock(mutex_);
  if (deliver_ && !events_.empty()) deliver_(std::exchange(events_, {}));
  std::vector<Stamp> stamps(sequences_.size());
  std::ranges::transform(sequences_, stamps.begin(),
                         [now = clock_()](std::uint64_t& next) { return Stamp{next++, now}; });
  return stamps;
}

void Meters::close() {
  const std::scoped_lock lock(mutex_);
  deliver_ = {};
}

}  // namespace shoal
