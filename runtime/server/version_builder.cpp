#include "runtime/server/version_builder.hpp"

#include <utility>

#include "runtime/core/log.hpp"

namespace shoal {
namespace {

std::optional<Error> error_of(const auto& work) {
  try {
    work();
    return std::nullopt;
  } catch (...) {
    return current_error();
  }
}

}  // namespace

VersionBuilder::VersionBuilder(BuilderSetup setup)
    : setup_(std::move(setup)),
      segments_(segment_use(*store().checkpoint())),
      compactor_(setup_.on_work_ended),
      loader_(setup_.on_work_ended) {
  publish(store().checkpoint());
}

void VersionBuilder::stage(std::shared_ptr<const Write> write, bool waits, Control& control) {
  control.checkpoint();
  store().require_writable();
  abandon_load();
  if (!waits || waiting_.full()) flush(control);
  if (compactor_.is_started() && backlog_.is_full(current_->footprint())) {
    compactor_.wait(control);
    collect();
  }
  const SnapshotPtr next = waits ? nullptr : overlay(*write, version() + 1, control);
  staged_.push_back({std::move(write), next, current_, frozen_version()});
}

void VersionBuilder::apply_staged(Control& control) {
  Staged staged = std::move(staged_.front());
  staged_.pop_front();
  if (staged.next && (staged.base != current_ || staged.frozen_version != frozen_version()))
    staged.next = overlay(*staged.write, version() + 1, control);
  backlog_.add(version() + 1, staged.write->bytes);
  if (!staged.next) return waiting_.add(*staged.write);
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
  PreparedWrite prepared(*current_, write, control);
  auto partitions = setup_.shards->overlay(*current_, version, prepared, frozen_version(), control);
  return std::make_shared<Snapshot>(version, std::move(prepared).take_schema(),
                                    std::move(partitions), *current_);
}

void VersionBuilder::start_load(std::function<std::shared_ptr<const Write>()> write,
                                BuilderTask task) {
  task.control->checkpoint();
  store().require_writable();
  abandon_load();
  flush(*task.control);
  load_task_ = std::move(task);
  load_ = std::move(write);
  // The load stores all that a compaction would have, but a caller's must get to its end some time.
  if (compactor_.is_started() && compactions_.front().task.control) return;
  abandon_compaction();
  build_load();
}

void VersionBuilder::build_load() try {
  const std::shared_ptr<SegmentWriter> writer = store().begin_segment();
  const auto build = [write = std::exchange(load_, {}), current = current_, shards = setup_.shards,
                      writer](Control& control) -> SnapshotPtr {
    const auto rows = write();
    if (rows->restored_version != 0) require_unwritten(current->version());
    const std::uint64_t version = std::max(current->version() + 1, rows->restored_version);
    const PreparedWrite prepared(*current, *rows, control);
    auto partitions = shards->build(*current, version, prepared,
                                    {*writer, segments_to_retire(*current)}, control);
    control.checkpoint();
    writer->finish();
    return std::make_shared<Snapshot>(version, prepared.schema(), std::move(partitions));
  };
  loader_.start(build, load_task_.control);
} catch (...) {
  load_ = {};
  std::exchange(load_task_, {}).on_ended(current_error());
}

void VersionBuilder::abandon_load() {
  if (!load_task_.on_ended) return;
  load_ = {};
  loader_.abandon();
  std::exchange(load_task_, {}).on_ended(Error(Errc::not_ready, "A later write came first."));
}

void VersionBuilder::adopt(const SnapshotPtr& next) {
  abandon_load();
  abandon_compaction();
  commit(next);
  waiting_ = {};
  staged_.clear();
  publish(next);
  note_checkpoint();
  compact_if_due();
}

void VersionBuilder::note_checkpoint() {
  if (!needs_checkpoint_ || store().checkpoint()->held() != current_->held()) return;
  needs_checkpoint_ = false;
  store().retain(nullptr);
}

void VersionBuilder::replace_partitions(const SnapshotPtr& next) {
  // One that began before a partition left must not be taken for the same one's return.
  if (frozen_ && next->held().size() < current_->held().size()) abandon_compaction();
  store().retain(next);
  publish(next);
  needs_checkpoint_ = true;
  retry_checkpoint();
}

void VersionBuilder::retry_checkpoint() {
  if (!needs_checkpoint_) return;
  retry_at_version_ = 0;
  compact_if_due();
}

void VersionBuilder::compact(Compaction::Depth depth, SnapshotPtr earlier, BuilderTask task) {
  store().require_writable();
  if (!loader_.is_started()) flush(*task.control);
  // One that nobody asked for would only be done again.
  if (!compactions_.empty() && !compactions_.front().task.control && !earlier) abandon_compaction();
  compactions_.push_back({depth, std::move(earlier), std::move(task)});
  compact_if_due();
}

void VersionBuilder::collect() {
  if (loader_.has_ended()) {
    const BuilderTask task = std::exchange(load_task_, {});
    task.on_ended(error_of([&] { task.keep(loader_.take()); }));
  }
  if (compactor_.has_ended()) finish_compaction();
  if (load_ && !compactor_.is_started()) build_load();
  compact_if_due();
}

bool VersionBuilder::is_damaged() const {
  return std::ranges::any_of(segments_, [](const auto& use) { return use.segment->is_damaged(); });
}

void VersionBuilder::commit(const SnapshotPtr& snapshot) {
  auto segments = segment_use(*snapshot);
  store().commit(snapshot);
  segments_ = std::move(segments);
  backlog_.cut_through(snapshot->version());
}

// To go on without a version that is stored would lose later writes, so failure ends the process.
void VersionBuilder::publish(const SnapshotPtr& snapshot) noexcept {
  setup_.shards->publish(current_.get(), *snapshot);
  current_ = snapshot;
  setup_.post(snapshot);
}

void VersionBuilder::abandon_compaction() {
  if (!compactor_.is_started()) return;
  compactor_.abandon();
  frozen_ = nullptr;
  if (!compactions_.front().task.control) compactions_.pop_front();
}

// Never throws: the write before it has committed.
void VersionBuilder::compact_if_due() {
  // A load that commits would bring back the segments that it was built on.
  if (compactor_.is_started() || loader_.is_started() || store().prepared()) return;
  if (compactions_.empty() && version() >= retry_at_version_ &&
      (needs_checkpoint_ ||
       (current_->version() > store().checkpoint()->version() &&
        backlog_.is_due(current_->footprint(), store().checkpoint()->footprint())))) {
    const auto on_ended = [this](const std::optional<Error>& error) {
      constexpr std::uint64_t writes_between_tries = 100;
      if (!error) return;
      retry_at_version_ = version() + writes_between_tries;
      shoal::log(LogLevel::warning,
                 "Compaction failed, and the writes stay in the log: " + error->describe());
    };
    compactions_.push_back({Compaction::Depth::tiered, nullptr, {nullptr, {}, on_ended}});
  }
  while (!compactions_.empty()) {
    const auto error = error_of([&] { start_compaction(); });
    if (!error) return;
    compactions_.front().task.on_ended(error);
    compactions_.pop_front();
  }
}

void VersionBuilder::start_compaction() {
  const auto& [depth, earlier, task] = compactions_.front();
  const bool is_newest = !earlier || earlier->version() == current_->version();
  const auto compaction =
      std::make_shared<Compaction>(is_newest ? current_ : earlier, depth, store());
  compactor_.start([compaction, cores = setup_.cores](
                       Control& control) { return compaction->run(*cores, control); },
                   task.control);
  if (is_newest) frozen_ = current_;
}

void VersionBuilder::finish_compaction() {
  const BuilderTask task = std::move(compactions_.front().task);
  compactions_.pop_front();
  const SnapshotPtr source = std::exchange(frozen_, nullptr);
  task.on_ended(error_of([&] {
    const SnapshotPtr compacted = compactor_.take();
    if (source) {
      const SnapshotPtr rebased = rebase(*current_, *source, *compacted);
      commit(compacted);
      publish(rebased);
      note_checkpoint();
    }
    if (task.keep) task.keep(compacted);
  }));
}

}  // namespace shoal
