#pragma once

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/cluster/partition_copy.hpp"
#include "runtime/core/log.hpp"
#include "runtime/replication/protocol.hpp"
#include "runtime/sampling/evaluator.hpp"
#include "runtime/server/member_state.hpp"
#include "runtime/server/pinned_versions.hpp"
#include "runtime/server/staged_writes.hpp"

namespace shoal {

/// What one server's threads share, and the requests that need nothing else. Thread-safe.
class ServerContext {
 public:
  ServerContext(std::shared_ptr<Link> to_peers, ServerId own_id,
                const std::filesystem::path& directory, const std::shared_ptr<Control>& all_calls);
  /// For an embedded graph: a server with no peers and no socket, whose clients hold snapshots.
  ServerContext(std::uint32_t partitions, const std::shared_ptr<Control>& all_calls);

  /// Answers a step of a read, a whole read, a MapRequest, a piece of a write, a check, or the
  /// question of its size on disk.
  [[nodiscard]] Reply answer(const Request& request, const Presence& caller, Evaluator& evaluator);
  [[nodiscard]] ServerStatus status(std::uint64_t known_version) const;
  [[nodiscard]] Reply status(wire::StatusRequest::Reader in) const;
  [[nodiscard]] Reply join_epoch(wire::JoinEpoch::Reader in);

  [[nodiscard]] Reply pins() const;

  void report(ServerState state, const LogPosition& position, bool is_leader);
  /// Its status shows this for a few seconds, or until it is reported as over.
  void report_log_failure(const std::optional<Error>& error);
  /// Empty unless it has just failed to write its log.
  [[nodiscard]] std::string problem() const;
  [[nodiscard]] Membership membership() const;

  /// Logs a line that names this server.
  void log(LogLevel level, std::string_view text) const;

  /// Asks the owner to close the server: as it was told to, or for a failure.
  void request_stop(std::optional<Error> failure = {});
  /// Whether that has happened, within `patience`.
  [[nodiscard]] bool await_stop(std::chrono::milliseconds patience) const;
  [[nodiscard]] std::optional<Error> failure() const;

  const bool is_embedded = false;
  const std::shared_ptr<Link> link;
  const ServerId id;
  PinnedVersions versions;
  std::atomic<bool> was_read = false;  ///< Of an embedded graph: since its last write.
  StagedWrites staged;
  PartitionLender lender;
  MemberState member;
  std::atomic<std::uint64_t> moved_bytes = 0;
  /// The parents of this server's own long work, and of its waits for others'.
  const std::shared_ptr<Control> work;
  const std::shared_ptr<Control> relayed;

 private:
  [[nodiscard]] Reply take_piece(wire::Piece::Reader piece, const Columns& columns,
                                 const Presence& caller);
  [[nodiscard]] Reply check() const;
  [[nodiscard]] Reply lend_versions(wire::PartRequest::Copy::Reader request,
                                    const Columns& columns);
  [[nodiscard]] ViewPtr view_at(std::uint64_t version, Control& control);

  std::filesystem::path directory_;
  std::uint64_t run_ = fresh_id() | 1;  // Caches keep its low half.
  std::shared_ptr<Control> all_calls_;
  mutable std::mutex mutex_;
  mutable std::condition_variable stopping_;
  ServerState state_ = ServerState::catching_up;
  LogPosition position_;
  bool is_leader_ = false;
  std::string problem_;
  SteadyClock::time_point problem_until_;
  ViewPtr last_view_;
  bool stop_requested_ = false;
  std::optional<Error> failure_;
};

}  // namespace shoal
