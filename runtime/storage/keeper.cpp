#include "runtime/storage/keeper.hpp"

#include <mutex>
#include "runtime/core/log.hpp"

namespace shoal {

Keeper::Keeper(KeeperSetup setup) : setup_(std::move(setup)) { reload(); }

void Keeper::write(const Write& write, Control& control) {
  if (write.fits_log()) {
    log(write, true, control);
    return;
  }
  const SnapshotPtr next = build(write, control);
  control.begin_commit();
  adopt(next);
}

void Keeper::log(const Write& write, bool may_wait, Control& control) {
  control.checkpoint();
  store().require_writable();
  const bool waits = may_wait && WriteBatch::accepts(current_->schema(), write);
  if (!waits || waiting_.full()) flush(control);
  if (pressure_ >= 2) finish_compaction(control);
  const SnapshotPtr next = waits ? nullptr : overlay(write, version() + 1, control);
  WriteBatch batch = waits ? waiting_ : WriteBatch();  // A copy, so that nothing can fail later.
  if (waits) batch.add(write);
  control.begin_commit();
  store().append(version() + 1, write);
  waiting_ = std::move(batch);
  if (waits) return;
  publish(next);
  compact_if_due();
}

void Keeper::flush(Control& control) {
  if (waiting_.writes() == 0) return;
  const SnapshotPtr next = overlay(waiting_.joined(), version(), control);
  waiting_ = {};
  publish(next);
  compact_if_due();
}

SnapshotPtr Keeper::overlay(const Write& write, std::uint64_t version, Control& control) {
  const PreparedWrite prepared(*current_, write, control);
  if (!prepared.only_appends(current_->schema())) finish_compaction(control);
  // One turn for all shards: a turn each would put each behind a batch.
  const std::scoped_lock core(*setup_.cores);
  return std::make_shared<Snapshot>(
      version, prepared.schema(),
      setup_.shards->stage(version, {prepared, control, compactor_.source()},
                           setup_.threads > 1 ? partitions_max : 1));
}

SnapshotPtr Keeper::build(const Write& write, Control& control) {
  control.checkpoint();
  store().require_writable();
  flush(control);
  if (write.restored_version != 0) require_unwritten(version());
  const std::uint64_t made = std::max(version() + 1, write.restored_version);
  const PreparedWrite prepared(*current_, write, control);
  finish_compaction(control);
  const auto writer = store().begin_segment();
  const Staging staging{prepared, control, nullptr, segments_to_retire(*current_), writer.get()};
  auto next = std::make_shared<Snapshot>(made, prepared.schema(),
                                         setup_.shards->stage(made, staging, setup_.threads));
  control.checkpoint();
  writer->finish();
  return next;
}

void Keeper::adopt(const SnapshotPtr& next) {
  compactor_.abandon();
  store().commit(next);
  waiting_ = {};
  pressure_ = 0;
  publish(next);
}

void Keeper::compact_now(Control& control) {
  store().require_writable();
  flush(control);
  finish_compaction(control);
  if (store().backlog().empty()) return;
  adopt(compact(*current_, segments_to_retire(*current_), *store().begin_segment(), *setup_.cores,
                control));
}

void Keeper::collect_compaction() {
  if (!compactor_.ended()) return;
  Control uncancelled;
  finish_compaction(uncancelled);
  compact_if_due();
}

// To go on without a version that is stored would lose later writes, so failure ends the process.
void Keeper::publish(const SnapshotPtr& snapshot) noexcept {
  current_ = snapshot;
  setup_.shards->publish(*snapshot);
  setup_.post(snapshot);
}

// Never throws: the write before it has committed.
void Keeper::compact_if_due() try {
  pressure_ = store().backlog().pressure(*current_);
  if (compactor_.source() || version() < retry_at_version_ || pressure_ < 1) return;
  compactor_.start(current_, store().begin_segment(), *setup_.cores, setup_.on_compaction_ended);
} catch (...) {
  note_failed_compaction();
}

void Keeper::finish_compaction(Control& waiter) {
  const SnapshotPtr source = compactor_.source();
  if (!source) return;
  compactor_.wait(waiter);
  try {
    const SnapshotPtr compacted = compactor_.take();
    const SnapshotPtr rebased = rebase(*current_, *source, *compacted);
    store().commit(compacted);
    publish(rebased);
  } catch (...) {
    note_failed_compaction();
  }
}

void Keeper::note_failed_compaction() {
  constexpr std::uint64_t writes_between_tries = 100;
  retry_at_version_ = version() + writes_between_tries;
  shoal::log(LogLevel::warning,
             "Compaction failed, and the writes stay in the log: " + current_error().describe());
}

}  // namespace shoal
