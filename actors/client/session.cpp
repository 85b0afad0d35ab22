#include "actors/client/session.hpp"

#include <ranges>

#include "runtime/core/stall.hpp"
#include "runtime/storage/maintenance.hpp"

namespace shoal {

ViewPtr Pin::view() const {
  const std::scoped_lock lock(mutex_);
  if (!view_) fail(Errc::closed, "The snapshot is closed.");
  return view_;
}

void Pin::release() {
  const std::scoped_lock lock(mutex_);
  view_.reset();
}

ViewPtr Session::view(bool lasting) const {
  engine->require_open();
  if (pin) return pin->view();
  ViewPtr newest = engine->view(*this, lasting);
  if (lasting) engine->held_views().add(newest);
  return newest;
}

ViewPtr Session::shared_view(const EpochJoin& trainer) const {
  engine->require_open();
  if (pin) return pin->view();
  ViewPtr shared = engine->shared_view(*this, trainer);
  engine->held_views().add(shared);
  return shared;
}

ViewPtr Session::view_at(std::uint64_t version) const {
  ViewPtr newest = view(true);
  if (newest->version() == version) return newest;
  if (ViewPtr held = pin ? nullptr : engine->held_views().find(version)) return held;
  if (!pin && std::ranges::count(std::views::values(engine->tags(*this)), version) > 0)
    return engine->tagged_view(*this, version);
  fail(Errc::version_expired,
       "The epoch read version {} of the graph, which is gone: it is now at version {}. Open a "
       "backup of that version, or go on with the newest by loading the state with strict=False. A "
       "tag would have kept it.",
       version, newest->version());
}

void Session::wait(const std::function<bool(std::chrono::milliseconds)>& is_ready,
                   Control& control) const {
  constexpr auto slice = round<std::chrono::milliseconds>(wait_slice);
  try {
    for (StallTimer stall(options.timeout); !is_ready(slice);) {
      options.observer.poll();
      if (!stall.has_expired_after(slice, control.progress())) continue;
      if (!control.cancel()) {
        fail(Errc::outcome_unknown,
             "The write stalled for {} s while committing, so it may or may not take effect. Check "
             "the disk, then the graph's version.",
             options.timeout.count());
      }
      fail(Errc::timeout,
           "The call made no progress for {} s, and was cancelled. Check the disk and the memory, "
           "or raise the timeout.",
           options.timeout.count());
    }
  } catch (...) {
    control.cancel();
    throw;
  }
}

std::uint64_t Session::write(const WriteJob& job) const {
  engine->require_open();
  if (pin) fail(Errc::read_only, "A snapshot cannot be written. Write to its graph.");
  return engine->write(*this, job);
}

void Session::backup(const View& version, const std::filesystem::path& target) const {
  on_this_thread([&](Control& control) {
    const auto partition = [&](std::uint32_t number) { return version.partition(number, control); };
    shoal::backup({version.version(), version.schema(), version.layout().partitions, partition},
                  target, observer());
  });
}

void fail_read_only() {
  fail(Errc::read_only, "The graph was opened read-only. Open it for writing to change it.");
}

}  // namespace shoal
