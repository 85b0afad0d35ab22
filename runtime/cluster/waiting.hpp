#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/cluster/calls.hpp"
#include "runtime/core/control.hpp"
#include "runtime/core/stall.hpp"

namespace shoal {

/// Where outcomes gather for the thread that sent their requests.
class Inbox {
 public:
  struct Item {
    std::uint64_t tag;
    Outcome outcome;
  };

  /// What to hand to a Transport. It may outlive the inbox.
  [[nodiscard]] std::function<void(Outcome)> slot(std::uint64_t tag) const;

  /// Whatever has come, after waiting at most `patience` for the first.
  [[nodiscard]] std::vector<Item> take(Seconds patience) const;

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable filled;
    std::vector<Item> items;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

/// Paces the tries of something that keeps failing, and says when to give up: soon if a server is
/// not there at all, and after most of the timeout if it is there but not ready.
class Retry {
 public:
  explicit Retry(Seconds timeout) : timeout_(timeout) {}

  /// The pause before the next try, or nothing if it is time to give up.
  [[nodiscard]] std::optional<Seconds> after(const Error& error);

  /// Sleeps for that pause. False if it is time to give up.
  [[nodiscard]] bool pause(const Error& error, Control& control);

  /// Sleeps for that pause. Throws the error if it is time to give up, or if it will not pass.
  void pause_or_throw(const Error& error, Control& control) {
    if (!may_pass(error) || !pause(error, control)) throw Error(error);
  }

 private:
  Seconds timeout_;
  Seconds pause_{0};
  std::optional<std::chrono::steady_clock::time_point> since_;
};

/// A wait for servers gives up at this share of the timeout, so that its error, which names the
/// server, comes before the caller's.
inline constexpr double timeout_share = 0.8;

}  // namespace shoal
