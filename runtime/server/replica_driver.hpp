#pragma once

#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "runtime/replication/replica.hpp"
#include "runtime/server/server_context.hpp"
#include "runtime/server/version_builder.hpp"

namespace shoal {

struct DriverSetup {
  std::shared_ptr<ServerContext> server;
  std::shared_ptr<Store> store;
  std::shared_ptr<const Shards> shards;
  std::shared_ptr<CoreBudget> cores;

  // Called from other threads, to have the matching call made on the driver's own.
  std::function<void(std::uint32_t, Outcome)> on_poll_ended;
  std::function<void()> on_work_ended;
};

/// A Replica, wired to one server's disk, shards and peers. After a failure that it cannot go on
/// from, it does nothing more and asks the server to stop. One thread uses it at a time.
class ReplicaDriver final : private ReplicaHost {
 public:
  explicit ReplicaDriver(DriverSetup setup);
  ReplicaDriver(const ReplicaDriver&) = delete;
  ReplicaDriver& operator=(const ReplicaDriver&) = delete;
  ~ReplicaDriver() override;

  void tick();
  /// For a server with no peers, in place of ticks: applies its log, and throws if it cannot serve.
  void start_alone();

  /// A poll, a prepare or a compact.
  void handle(const Request& request, const Respond& respond, Control& control);
  void on_poll_ended(std::uint32_t peer, const Outcome& outcome);
  /// A compaction or a copy may have ended.
  void on_work_ended();
  /// Posts the writes that wait.
  void flush(Control& control) { builder_.flush(control); }

  // For the Sequencer. See Replica.
  [[nodiscard]] Replica::Admission admit(std::uint64_t id, std::uint64_t after,
                                         std::uint64_t attempt);
  /// Builds the admitted write here: a small one in memory, and a bulk one in a segment.
  void stage(const EntryHeader& entry, const Write& write, Control& control);
  void propose(const Entry& entry);
  void abandon();
  [[nodiscard]] std::uint64_t applied() const { return replica_.applied(); }
  [[nodiscard]] bool has_log() const { return setup_.store->has_log(); }

 private:
  /// Returns the event's error, if it had one.
  std::optional<Error> run(const std::function<void()>& event);
  void require_running() const;
  void cut_if_embedded();
  void report();
  /// Logs news of a peer, or of this server, unless it is the same as the last.
  void note(std::uint32_t about, LogLevel level, const std::string& news);
  void take_poll(wire::Poll::Reader poll, const Respond& respond);
  void prepare(wire::Prepare::Reader request, Control& control);
  void collect_copy();

  void save(const Membership& membership) override;
  void append(std::span<const Entry> entries) override;
  std::vector<Entry> read(std::uint64_t first, std::uint64_t last) override;
  void cut_through(std::uint64_t version) override;
  [[nodiscard]] std::uint64_t checkpoint() const override {
    return setup_.store->checkpoint()->version();
  }
  void apply(const EntryHeader& entry, bool is_old) override;
  void drop_prepared() override;
  void copy(std::uint64_t version) override;
  void install_copy() override;
  void poll(std::uint32_t peer, const Poll& poll) override;
  void answer(std::uint64_t ticket, const PollReply& reply) override;
  std::uint64_t random_id() override { return fresh_id(); }

  DriverSetup setup_;
  ServerContext& server_;
  ClusterLayout layout_;
  VersionBuilder builder_;
  std::optional<Entry> newest_;  // Nearly every read of the log is for this one.
  std::deque<Entry> unapplied_;  // Committed, and read ahead.
  std::map<std::uint64_t, Respond> polls_;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t ticks_ = 0;
  std::vector<std::string> news_;
  std::optional<ServerState> reported_;
  bool has_failed_ = false;
  Control copy_control_;
  std::future<SnapshotPtr> copying_;
  std::jthread copier_;
  SnapshotPtr copied_;
  Replica replica_;
};

}  // namespace shoal
