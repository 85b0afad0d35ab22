#include "actors/session.hpp"

namespace shoal {

SnapshotPtr Session::snapshot() const {
  if (!pin) {
    const std::uint64_t version = engine->version();
    const auto is_posted = [&] { return engine->snapshot()->version() >= version; };
    if (is_posted()) return engine->snapshot();
    const auto control = engine->new_control();
    auto flushed =
        ask<Answer<>>(engine->sequencer(), Envelope{empty_message<wire::FlushRequest>(), control});
    // A long write that is ahead in the queue posts these first, so the answer need not be awaited.
    wait(
        [&](std::chrono::milliseconds slice) {
          return flushed.wait_for(slice) == std::future_status::ready || is_posted();
        },
        *control);
    if (!is_posted()) flushed.get();
    return engine->snapshot();
  }
  engine->require_open();
  SnapshotPtr pinned = pin->latest();
  if (!pinned) fail(Errc::closed, "The snapshot is closed.");
  return pinned;
}

void Session::wait(const std::function<bool(std::chrono::milliseconds)>& is_ready,
                   Control& control) const {
  constexpr std::chrono::milliseconds slice(20);
  std::uint64_t progress = control.progress();
  // Counted in slices, not by the clock, so that a process that was suspended does not time out.
  std::chrono::milliseconds stalled(0);
  try {
    while (!is_ready(slice)) {
      options.observer.poll();
      const std::uint64_t before = std::exchange(progress, control.progress());
      stalled = progress == before ? stalled + slice : std::chrono::milliseconds(0);
      if (stalled < options.timeout) continue;
      if (!control.cancel()) {
        fail(Errc::outcome_unknown,
             "The write stalled for {} s while committing, so it may or may not take effect. Check "
             "the disk, then the graph's version.",
             options.timeout.count());
      }
      fail(Errc::timeout,
           "The call made no progress for {} s, and was cancelled. Check the disk and the memory, "
           "or "
           "raise the timeout.",
           options.timeout.count());
    }
  } catch (...) {
    control.cancel();
    throw;
  }
}

}  // namespace shoal
