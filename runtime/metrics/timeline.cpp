#include "runtime/metrics/timeline.hpp"

namespace shoal {

void Timeline::record(const std::vector<CallEvent>& events) {
  if (spans_max_ == 0) return;
  const std::scoped_lock lock(mutex_);
  for (const CallEvent& event : events) {
    if (event.kind == CallEvent::Kind::start) {
      start_times_.emplace(std::pair(event.meter, event.stamp.sequence), event.stamp.time_us);
    } else if (const auto start = start_times_.extract({event.meter, event.call})) {
      if (spans_.size() == spans_max_) {
        spans_.pop_front();
        ++dropped_;
      }
      spans_.push_back({start.mapped(), event.stamp.time_us - start.mapped(), event.bytes,
                        event.meter, event.kind == CallEvent::Kind::abandon});
    }
  }
}

Timeline::Reading Timeline::read() const {
  const std::scoped_lock lock(mutex_);
  return {{spans_.begin(), spans_.end()}, dropped_};
}

}  // namespace shoal
