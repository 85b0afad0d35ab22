#include "runtime/server/version_builder.hpp"

#include "runtime/core/log.hpp"

namespace shoal {

VersionBuilder::VersionBuilder(BuilderSetup setup) : setup_(std::move(setup)) {
  publish(store().checkpoint());
}

void VersionBuilder::stage(const Write& write, bool may_wait, Control& control) {
  control.checkpoint();
  store().require_writable();
  const bool waits = may_wait && WriteBatch::accepts(current_->schema(), write);
  if (!waits || waiting_.full()) flush(control);
  if (pressure_ >= 2) finish_compaction(control);
  staged_ = Staged{waits ? nullptr : overlay(write, version() + 1, control), write};
}

void VersionBuilder::apply_staged() {
  Staged staged = std::exchange(staged_, {}).value_or(Staged{});
  backlog_.add(version() + 1, staged.write.bytes);
  if (!staged.next) return waiting_.add(staged.write);
  publish(staged.next);
  compact_if_due();
}

void VersionBuilder::flush(Control& control) {
  if (waiting_.writes() == 0) return;
  const SnapshotPtr next = overlay(waiting_.joined(), version(), control);
  waiting_ = {};
  publish(next);
  compact_if_due();
}

SnapshotPtr VersionBuilder::overlay(const Write& write, std::uint64_t version, Control& control) {
  const PreparedWrite prepared(*current_, write, control);
  if (!prepared.only_appends(current_->schema())) finish_compaction(control);
  return std::make_shared<Snapshot>(
      version, prepared.schema(),
      setup_.shards->overlay(version, prepared, compactor_.source(), control));
}

SnapshotPtr VersionBuilder::build(const Write& write, Control& control) {
  control.checkpoint();
  store().require_writable();
  flush(control);
  if (write.restored_version != 0) require_unwritten(version());
  const std::uint64_t made = std::max(version() + 1, write.restored_version);
  const PreparedWrite prepared(*current_, write, control);
  finish_compaction(control);
  const auto writer = store().begin_segment();
  auto next = std::make_shared<Snapshot>(
      made, prepared.schema(),
      setup_.shards->build(made, prepared, {*writer, segments_to_retire(*current_)}, control));
  control.checkpoint();
  writer->finish();
  return next;
}

void VersionBuilder::adopt(const SnapshotPtr& next) {
  compactor_.abandon();
  commit(next);
  waiting_ = {};
  pressure_ = 0;
  publish(next);
}

void VersionBuilder::compact_now(Control& control) {
  store().require_writable();
  flush(control);
  finish_compaction(control);
  if (backlog_.empty()) return;
  adopt(compact(*current_, *store().begin_segment(), *setup_.cores, control));
}

void VersionBuilder::collect_compaction() {
  if (!compactor_.ended()) return;
  Control uncancelled;
  finish_compaction(uncancelled);
  compact_if_due();
}

void VersionBuilder::commit(const SnapshotPtr& snapshot) {
  store().commit(snapshot);
  backlog_.cut_through(snapshot->version());
}

// To go on without a version that is stored would lose later writes, so failure ends the process.
void VersionBuilder::publish(const SnapshotPtr& snapshot) noexcept {
  current_ = snapshot;
  staged_.reset();
  setup_.shards->publish(*snapshot);
  setup_.post(snapshot);
}

// Never throws: the write before it has committed.
void VersionBuilder::compact_if_due() try {
  pressure_ = backlog_.pressure(*current_);
  if (compactor_.source() || version() < retry_at_version_ || pressure_ < 1) return;
  compactor_.start(current_, store().begin_segment(), *setup_.cores, setup_.on_compaction_ended);
} catch (...) {
  note_failed_compaction();
}

void VersionBuilder::finish_compaction(Control& waiter) {
  const SnapshotPtr source = compactor_.source();
  if (!source) return;
  compactor_.wait(waiter);
  try {
    const SnapshotPtr compacted = compactor_.take();
    const SnapshotPtr rebased = rebase(*current_, *source, *compacted);
    commit(compacted);
    publish(rebased);
  } catch (...) {
    note_failed_compaction();
  }
}

void VersionBuilder::note_failed_compaction() {
  constexpr std::uint64_t writes_between_tries = 100;
  retry_at_version_ = version() + writes_between_tries;
  shoal::log(LogLevel::warning,
             "Compaction failed, and the writes stay in the log: " + current_error().describe());
}

}  // namespace shoal
