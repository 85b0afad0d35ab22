#pragma once

#include "actors/client.hpp"
#include "actors/engine.hpp"

namespace shoal {

/// What a Client shares with its loaders: the server, and how to wait for it.
struct Session {
  std::shared_ptr<Engine> engine;
  ClientOptions options;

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

  /// Runs a query on a reader, at the newest version.
  template <class Result>
  Result read(const auto& query) const {
    const auto control = engine->new_control();
    auto [reader, request] = engine->readers().address(query, {engine->snapshot(), control});
    return await(ask<Answer<Result>>(reader, std::move(request)), *control).cargo;
  }
};

}  // namespace shoal
