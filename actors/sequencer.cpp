#include "actors/sequencer.hpp"

#include <optional>

#include "actors/log.hpp"
#include "actors/shard_group.hpp"
#include "runtime/storage/compaction.hpp"

namespace shoal {
namespace {

class Sequencer {
 public:
  Sequencer(caf::actor_system& system, SequencerSetup setup)
      : system_(system), setup_(std::move(setup)) {}
  Sequencer(const Sequencer&) = delete;
  Sequencer& operator=(const Sequencer&) = delete;
  ~Sequencer() { abandon_compaction(); }

  std::uint64_t open() {
    const SnapshotPtr stored = store().latest();
    shards_.emplace(system_, stored->partitioner().count(), setup_.cores);
    return publish(stored);
  }

  std::uint64_t write(WriteContext context, const SequencerActor& self) {
    const auto control = context.control;
    const auto write = context.write;
    control->checkpoint();
    store().require_writable();
    SnapshotPtr current = setup_.board->latest();
    PreparedWrite prepared(*current, *write, *control);
    const bool logged = write->bytes <= logged_write_bytes_max && !write->is_load;
    if (compaction_ && (!logged || !prepared.only_appends(current->schema()) ||
                        store().backlog().pressure(*current) >= 2)) {
      finish_compaction(*control);
      current = setup_.board->latest();
    }

    const auto staging =
        std::make_shared<Staging>(Staging{std::move(context), std::move(prepared)});
    if (compaction_) staging->frozen = compaction_->source;
    if (!logged) {
      staging->retired = segments_to_retire(*current);
      staging->writer = store().begin_segment();
    }
    const SnapshotPtr next = stage(current->version() + 1, staging);
    control->begin_commit();
    if (logged) {
      store().append(next->version(), *write);
    } else {
      staging->writer->finish();
      store().commit(next);
    }
    publish(next);
    compact_if_due(self);
    return next->version();
  }

  std::uint64_t compact_now(Control& control) {
    store().require_writable();
    if (compaction_) finish_compaction(control);
    const SnapshotPtr current = setup_.board->latest();
    if (store().backlog().empty()) return current->version();
    const SnapshotPtr compacted = compact(*current, segments_to_retire(*current),
                                          *store().begin_segment(), *setup_.cores, control);
    store().commit(compacted);
    return publish(compacted);
  }

  void on_compaction_ended(const SequencerActor& self) {
    if (!compaction_ || !*compaction_->ended) return;
    Control uncancelled;
    finish_compaction(uncancelled);
    compact_if_due(self);
  }

  std::uint64_t close() {
    abandon_compaction();
    const SnapshotPtr last = setup_.board->latest();
    setup_.board->post(nullptr);
    setup_.store.reset();
    shards_.reset();
    return last ? last->version() : 0;
  }

 private:
  struct Compaction {
    SnapshotPtr source;
    std::shared_ptr<Control> control = std::make_shared<Control>();
    std::shared_ptr<std::atomic<bool>> ended = std::make_shared<std::atomic<bool>>();
    std::future<SnapshotPtr> result = {};
  };

  [[nodiscard]] Store& store() const {
    if (!setup_.store) fail(Errc::closed, "The graph is closed.");
    return *setup_.store;
  }

  [[nodiscard]] SnapshotPtr stage(std::uint64_t version,
                                  const std::shared_ptr<Staging>& staging) const {
    // A small write takes one turn for all shards; a turn each would put each behind a batch.
    std::unique_lock core(*setup_.cores, std::defer_lock);
    if (!staging->writer) core.lock();
    const bool at_once = !staging->writer && setup_.threads > 1;
    return std::make_shared<Snapshot>(
        version, staging->prepared.schema(),
        shards().stage(version, staging, at_once ? partitions_max : setup_.threads));
  }

  [[nodiscard]] const ShardGroup& shards() const {
    if (!shards_) fail(Errc::closed, "The graph is closed.");
    return *shards_;
  }

  /// To go on without a version that is stored would lose later writes, so failure ends the
  /// process.
  std::uint64_t publish(const SnapshotPtr& snapshot) noexcept {
    shards().publish(*snapshot);
    setup_.board->post(snapshot);
    logger().debug("Published version {}", snapshot->version());
    return snapshot->version();
  }

  /// Never throws: the write before it has committed.
  void compact_if_due(const SequencerActor& self) try {
    const SnapshotPtr current = setup_.board->latest();
    if (compaction_ || current->version() < retry_at_version_ ||
        store().backlog().pressure(*current) < 1)
      return;
    logger().debug("Compacting version {}", current->version());
    Compaction started{current};
    started.result = std::async(
        std::launch::async,
        [current, cores = setup_.cores, control = started.control, ended = started.ended,
         writer = std::shared_ptr(store().begin_segment()), address = self.address()] {
          const auto report = [&](const void*) {
            *ended = true;
            if (const auto sequencer = caf::actor_cast<SequencerActor>(address)) {
              tell(sequencer,
                   Envelope<wire::CompactionEnded>{empty_message<wire::CompactionEnded>()});
            }
          };
          const std::unique_ptr<const void, decltype(report)> at_exit(ended.get(), report);
          return compact(*current, segments_to_retire(*current), *writer, *cores, *control);
        });
    compaction_ = std::move(started);
  } catch (...) {
    note_failed_compaction();
  }

  /// Waits for the compaction and adopts its result. Its progress counts as the waiter's.
  void finish_compaction(Control& waiter) {
    if (!compaction_) return;
    std::uint64_t seen = 0;
    while (compaction_->result.wait_for(std::chrono::milliseconds(10)) !=
           std::future_status::ready) {
      const std::uint64_t progress = compaction_->control->progress();
      if (std::exchange(seen, progress) != progress) waiter.checkpoint();
    }
    Compaction done = std::move(*compaction_);
    compaction_.reset();
    try {
      const SnapshotPtr compacted = done.result.get();
      const SnapshotPtr rebased = rebase(*setup_.board->latest(), *done.source, *compacted);
      store().commit(compacted);
      publish(rebased);
    } catch (...) {
      note_failed_compaction();
    }
  }

  void note_failed_compaction() {
    constexpr std::uint64_t writes_between_tries = 100;
    retry_at_version_ = setup_.board->latest()->version() + writes_between_tries;
    logger().warn("Compaction failed, and the writes stay in the log: {}",
                  current_error().describe());
  }

  void abandon_compaction() {
    if (compaction_) compaction_->control->cancel();
    compaction_.reset();  // The future waits for its thread.
  }

  caf::actor_system& system_;
  SequencerSetup setup_;
  std::optional<ShardGroup> shards_;
  std::optional<Compaction> compaction_;
  std::uint64_t retry_at_version_ = 0;
};

SequencerActor::behavior_type sequencer_actor(SequencerActor::pointer self,
                                              const std::shared_ptr<Sequencer>& sequencer) {
  return {
      [sequencer](const Envelope<wire::OpenRequest>&) {
        return guarded([&] { return answer(sequencer->open()); });
      },
      [sequencer, self](Envelope<wire::WriteRequest, WriteContext>& request) {
        return guarded([&] { return answer(sequencer->write(std::move(request.cargo), self)); });
      },
      [sequencer](const Envelope<wire::CompactRequest, std::shared_ptr<Control>>& request) {
        return guarded([&] { return answer(sequencer->compact_now(*request.cargo)); });
      },
      [sequencer, self](const Envelope<wire::CompactionEnded>&) {
        sequencer->on_compaction_ended(self);
      },
      [sequencer](const Envelope<wire::CloseRequest>&) { return answer(sequencer->close()); }};
}

}  // namespace

SequencerActor spawn_sequencer(caf::actor_system& system, SequencerSetup setup) {
  return system.spawn<caf::detached>(sequencer_actor,
                                     std::make_shared<Sequencer>(system, std::move(setup)));
}

}  // namespace shoal
