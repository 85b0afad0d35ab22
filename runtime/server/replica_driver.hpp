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
#include "runtime/server/partition_mover.hpp"
#include "runtime/server/server_context.hpp"
#include "runtime/server/version_builder.hpp"

namespace shoal {

/// What a server on etcd is told when it starts.
struct MemberSettings {
  std::string address = {};
  std::uint64_t move_bytes_per_second = ~std::uint64_t{0};
  bool stays_when_drained = false;
};

struct DriverSetup {
  std::shared_ptr<ServerContext> server;
  std::shared_ptr<Store> store;
  std::shared_ptr<const Shards> shards;
  std::shared_ptr<CoreBudget> cores;
  MemberSettings member;

  // Called from other threads, to have the matching call made on the driver's own.
  std::function<void(ServerId, Outcome)> on_poll_ended;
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

  /// A poll, a prepare, or a request to compact, erase the log, tag or untag. Long work is answered
  /// later. An embedded graph pins no version, so its client gives the one to be `tagged`.
  void handle(const Request& request, const Respond& respond,
              const std::shared_ptr<Control>& control, const SnapshotPtr& tagged);
  void on_poll_ended(ServerId peer, const Outcome& outcome);
  /// A load, a compaction or a copy may have ended, or there may be news from etcd.
  void on_work_ended();
  /// Posts the writes that wait.
  void flush(Control& control) { builder_.flush(control); }

  // For the Sequencer. See Replica.
  [[nodiscard]] Replica::Admission admit(std::uint64_t id, std::uint64_t after,
                                         std::uint64_t attempt);
  /// Whether nothing can refuse the write, so that it may be logged together with others.
  [[nodiscard]] bool can_wait(const Write& write) const { return builder_.can_wait(write); }

  /// Does all that can refuse an admitted small write. Unless it `may_wait`, it is built too.
  void stage(std::shared_ptr<const Write> write, bool may_wait, Control& control);

  /// Builds an admitted bulk write in the background, and stores it.
  void prepare(const EntryHeader& entry, std::function<std::shared_ptr<const Write>()> write,
               std::shared_ptr<Control> control,
               std::function<void(const std::optional<Error>&)> on_ended);

  void propose(std::span<const Entry> group);
  void abandon();
  [[nodiscard]] std::uint64_t applied() const { return replica_.applied(); }
  [[nodiscard]] const RosterPtr& roster() const { return replica_.roster(); }
  /// The term in which it leads, or 0. Once that changes, what it had admitted is void.
  [[nodiscard]] std::uint64_t leading_term() const {
    return replica_.role() == ReplicaRole::leader ? replica_.position().term : 0;
  }
  [[nodiscard]] bool has_log() const { return setup_.store->has_log(); }

 private:
  /// Returns the event's error, if it had one.
  std::optional<Error> run(const std::function<void()>& event);
  void require_running() const;
  void cut_if_embedded();
  void report();
  /// Logs news of a peer, or of this server, unless it is the same as the last.
  void note(ServerId about, LogLevel level, const std::string& news);
  void take_poll(wire::Poll::Reader poll, const Respond& respond);
  void prepare(wire::Prepare::Reader request, BuilderTask task);
  void tag(wire::Tag::Reader request, const SnapshotPtr& tagged, BuilderTask task);
  void erase_log(std::uint64_t version);
  void apply_small(std::uint64_t version, bool is_old);
  void collect_copy();
  [[nodiscard]] std::string name_of_peer(ServerId peer) const;
  void require_share(std::uint64_t write);

  // In etcd_news.cpp.
  void take_news();
  void take_roster(const RosterPtr& roster);
  void report_to_etcd();
  void leave_if_drained();

  void save(const Membership& membership) override;
  void append(std::span<const Entry> entries) override;
  std::vector<Entry> read(std::uint64_t first, std::uint64_t last) override;
  void cut_through(std::uint64_t version) override;
  void truncate_after(std::uint64_t version) override;
  void step_down() override { builder_.drop_staged(); }
  [[nodiscard]] std::uint64_t checkpoint() const override {
    return setup_.store->checkpoint()->version();
  }
  void apply(const EntryHeader& entry, bool is_old) override;
  void drop_prepared() override;
  void copy(std::uint64_t version) override;
  void install_copy() override;
  void poll(ServerId peer, const Poll& poll) override;
  void answer(std::uint64_t ticket, const PollReply& reply) override;
  std::uint64_t random_id() override { return fresh_id(); }

  DriverSetup setup_;
  ServerContext& server_;
  VersionBuilder builder_;
  std::optional<Entry> newest_;  // Nearly every read of the log is for this one.
  std::deque<Entry> unapplied_;  // Committed, and read ahead.
  std::map<std::uint64_t, Respond> polls_;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t ticks_ = 0;
  std::map<ServerId, std::string> news_;
  std::optional<ServerState> reported_;
  ReplicaRole reported_role_ = ReplicaRole::follower;
  bool has_failed_ = false;
  std::optional<std::uint64_t> drained_at_;  // The tick at which it saw that it had left.
  BackgroundWork copier_;
  SnapshotPtr copied_;
  Replica replica_;
  PartitionMover mover_;
};

}  // namespace shoal
