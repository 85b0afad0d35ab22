#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <mutex>

#include "actors/client/engine.hpp"

namespace shoal {

/// The one version that a pinned client reads, until it is released. Thread-safe.
class Pin {
 public:
  explicit Pin(ViewPtr view) : view_(std::move(view)) {}

  [[nodiscard]] ViewPtr view() const;
  void release();

 private:
  mutable std::mutex mutex_;
  ViewPtr view_;
};

/// What a Client shares with its loaders: the engine, and how to wait for it.
struct Session {
  std::shared_ptr<Engine> engine;
  ClientOptions options;
  std::shared_ptr<Pin> pin = {};  ///< Set if the client reads one version only.
  mutable std::shared_ptr<const Session> in_child = {};  ///< What takes its place after a fork.

  /// The version to read: the pinned one, or else the newest.
  [[nodiscard]] ViewPtr view(bool lasting) const;
  /// The pinned one, or else the one that the other trainers of an epoch read.
  [[nodiscard]] ViewPtr shared_view(const EpochJoin& trainer) const;
  /// The version to read, or an older one that is still held or tagged. Throws
  /// Errc::version_expired for any other.
  [[nodiscard]] ViewPtr view_at(std::uint64_t version) const;

  /// The client's observer, for work on the caller's thread. It also notices the engine closing.
  [[nodiscard]] Observer observer() const {
    const auto poll = [this] {
      options.observer.poll();
      engine->require_open();
    };
    return {poll, options.observer.on_progress};
  }

  /// A Control for one call on the engine's threads, which closing the engine cancels.
  [[nodiscard]] std::shared_ptr<Control> new_control() const {
    engine->require_open();
    return std::make_shared<Control>(engine->actors().all_calls());
  }

  /// Calls `work` with a Control whose waits poll the observer.
  auto on_this_thread(const auto& work) const {
    engine->require_open();
    Control control(nullptr, observer().on_poll);
    return work(control);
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

  /// Calls `use` with the version to read. Most reads are over before that could expire, so only a
  /// second try pays for a pin.
  auto with_view(const auto& use) const {
    for (int tries = 1;; ++tries) {
      try {
        return use(view(tries > 1));
      } catch (const Error& error) {
        if (error.code() != Errc::version_expired || pin || tries == 3) throw;
      }
    }
  }

  /// Runs a query on a reader.
  template <class Result>
  Result read(const auto& query) const {
    return with_view([&](ViewPtr version) {
      const auto control = new_control();
      auto [reader, request] = engine->actors().readers().address(
          query, {std::move(version), control, engine->forwards()});
      return await(ask<Answer<Result>>(reader, std::move(request)), *control).payload;
    });
  }

  std::uint64_t write(const WriteJob& job) const;
  void backup(const View& version, const std::filesystem::path& target) const;
};

[[noreturn]] void fail_read_only();

}  // namespace shoal
