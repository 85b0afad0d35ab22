#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace shoal {

/// A caller's hooks into a long call. Both run on the caller's own thread, and either may be empty.
struct Observer {
  /// Called many times a second. What it throws, on Ctrl-C for example, ends the call.
  std::function<void()> on_poll = {};

  /// Called as a write advances. `total` is 0 when unknown.
  std::function<void(std::string_view stage, std::uint64_t done, std::uint64_t total)> on_progress =
      {};

  void poll() const {
    if (on_poll) on_poll();
  }

  void progress(std::string_view stage, std::uint64_t done, std::uint64_t total) const {
    if (on_progress) on_progress(stage, done, total);
  }
};

}  // namespace shoal
