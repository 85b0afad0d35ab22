#pragma once

#include "actors/client.hpp"
#include "actors/engine.hpp"

namespace shoal {

/// What a Client shares with its loaders: the server, and how to wait for it.
struct Session {
  std::shared_ptr<Engine> engine;
  ClientOptions options;
  std::shared_ptr<SnapshotBoard> pin = {};  ///< Set if the client reads one version only.

  /// The version to read: the pinned one, or else the newest.
  [[nodiscard]] SnapshotPtr snapshot() const;

  /// The client's observer, for work on the caller's thread. It also notices the server closing.
  [[nodiscard]] Observer observer() const {
    const auto poll = [this] {
      options.observer.poll();
      engine->require_open();
    };
    return {poll, options.observer.on_progress};
  }

  /// Waits until `is_ready`, which is given how long it may block. Cancels the work and throws if
  /// the observer does, or if `control` shows no progress for the timeout.
  void wait(const std::function<bool(std::chrono::milliseconds)>& is_ready, Control& control) const;

  template <class Reply>
  Reply await(std::future<Reply> future, Control& control,
              const std::function<void()>& while_waiting = {}) const {
    wait(
        [&](std::chrono::milliseconds slice) {
          if (future.wait_for(slice) == std::future_status::ready) return true;
          if (while_waiting) while_waiting();
          return false;
        },
        control);
    try {
      return future.get();
    } catch (const Error& error) {
      if (error.code() == Errc::cancelled) engine->require_open();
      throw;
    }
  }

  /// Runs a query on a reader.
  template <class Result>
  Result read(const auto& query) const {
    const auto control = engine->new_control();
    auto [reader, request] = engine->readers().address(query, {snapshot(), control});
    return await(ask<Answer<Result>>(reader, std::move(request)), *control).cargo;
  }
};

}  // namespace shoal
