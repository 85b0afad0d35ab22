#include "runtime/server/partition_mover.hpp"

#include <utility>

#include "runtime/storage/read_graph.hpp"

namespace shoal {

PartitionMover::PartitionMover(ServerContext& server, Store& store, VersionBuilder& builder,
                               Replica& replica, std::uint64_t bytes_per_second,
                               std::function<void()> on_work_ended)
    : server_(server),
      store_(store),
      builder_(builder),
      replica_(replica),
      bytes_per_second_(bytes_per_second),
      work_(std::move(on_work_ended)) {}

std::vector<std::uint32_t> PartitionMover::assigned() const {
  const Member* self = replica_.roster()->find(server_.id);
  return self != nullptr ? replica_.roster()->assigned_to(self->rank) : Ranks();
}

std::vector<std::uint32_t> PartitionMover::ready() const {
  std::vector<std::uint32_t> numbers = assigned();
  std::erase_if(numbers, [&](std::uint32_t number) {
    // One that it holds already has been in full.
    const bool is_held = contains(replica_.roster()->partitions[number].holders,
                                  replica_.roster()->find(server_.id)->rank);
    const bool is_complete = complete_.contains(number) && tags_under_way_ == 0;
    return !replica_.has_settled_in() || !(is_held || is_complete) || !builder_.has_stored(number);
  });
  return numbers;
}

void PartitionMover::on_tag_begun(const std::string& name) {
  untagged_.erase(name);
  ++tags_under_way_;
}

void PartitionMover::on_tag_ended() {
  --tags_under_way_;
  was_tagged_ = true;
  if (!replica_.roster()->is_fixed()) complete_.clear();
}

void PartitionMover::on_untag(const std::string& name) {
  constexpr std::chrono::minutes memory(10);
  const auto now = SteadyClock::now();
  std::erase_if(untagged_, [&](const auto& each) { return each.second + memory < now; });
  untagged_[name] = now;
}

void PartitionMover::advance() try {
  if (replica_.roster()->members.empty()) return;
  drop_unassigned();
  if (work_.has_ended()) {
    std::ignore = work_.take();
    if (std::exchange(is_fetching_, false)) take_fetched();
  }
  if (!work_.is_started() && !fetched_.newest.empty()) catch_up();
  if (!work_.is_started() && fetched_.newest.empty()) start_fetch();
} catch (const Error& error) {
  if (error.code() == Errc::outcome_unknown || error.code() == Errc::cancelled) throw;
  give_up(error);
} catch (const std::bad_alloc&) {
  give_up(current_error());
}

void PartitionMover::give_up(const Error& error) {
  constexpr std::chrono::seconds pause(1);
  fetch_at_ = SteadyClock::now() + pause;
  if (std::exchange(last_failure_, error.describe()) != error.describe()) {
    server_.log(replica_.roster()->moving() > 0 ? LogLevel::warning : LogLevel::debug,
                "Cannot copy partitions yet. " + error.describe());
  }
  if (work_.is_started()) return;
  is_fetching_ = false;
  fetched_ = {};
  replayed_.clear();
  replica_.keep_log(false);
}

void PartitionMover::drop_unassigned() {
  const RosterPtr& roster = replica_.roster();
  // With fixed peers that held everything, a removal's record did not list the others' edges.
  const bool may_drop = replica_.has_settled_in() || !roster->find(server_.id);
  if (roster->is_fixed() || !may_drop || builder_.has_load()) return;
  const std::vector<std::uint32_t> kept = assigned();
  std::erase_if(complete_, [&](std::uint32_t number) {
    return !std::ranges::binary_search(kept, number) || !builder_.current()->holds(number);
  });
  if (const auto held = builder_.current()->held(); !std::ranges::includes(kept, held)) {
    builder_.flush(*server_.work);
    builder_.replace_partitions(keep_only(builder_.current(), kept));
  }
  if (dropped_by_ == roster) return;
  for (const auto& [name, tagged] : store_.tags()) {
    const SnapshotPtr share = keep_only(tagged, kept);
    // The others may remove a tag while it is not a member.
    if (!roster->find(server_.id)) {
      store_.untag(name);
    } else if (share != tagged) {
      store_.tag(name, share);
    }
  }
  server_.versions.set_tags(store_.tags());
  dropped_by_ = roster;
}

void PartitionMover::start_fetch() {
  const RosterPtr& roster = replica_.roster();
  const bool is_current =
      roster->is_fixed() ? replica_.state() == ServerState::serving : replica_.has_settled_in();
  if (!is_current || SteadyClock::now() < fetch_at_ || builder_.has_load() || tags_under_way_ > 0)
    return;
  std::vector<std::uint32_t> numbers = assigned();
  std::erase_if(numbers, [&](std::uint32_t number) { return complete_.contains(number); });
  if (numbers.empty()) {
    for (const std::string& name : std::exchange(partial_tags_, {})) {
      server_.log(LogLevel::info,
                  fmt::format("Copied the tag {} from the other replicas", quote(name)));
    }
    return lost_.clear();
  }
  builder_.flush(*server_.work);
  FetchPlan plan{roster,           roster->find(server_.id)->rank,
                 numbers,          builder_.current(),
                 store_.tags(),    lost_,
                 bytes_per_second_};
  for (const auto& [name, since] : untagged_) plan.untagged.insert(name);
  replica_.keep_log(true);
  was_tagged_ = false;
  work_.start(
      [this, plan, writer = std::shared_ptr(store_.begin_segment())](Control& control) {
        fetched_ = fetch_lacking(plan, server_, *writer, control);
        return SnapshotPtr();
      },
      // Its progress is no sign that a call which waits for this server will end.
      nullptr);
  is_fetching_ = true;
}

void PartitionMover::take_fetched() {
  const bool has_fetched = !fetched_.newest.empty() || !fetched_.kept.empty();
  if (!was_tagged_) complete_.insert(fetched_.complete.begin(), fetched_.complete.end());
  keep_tags();
  lost_.merge(fetched_.lost);
  if (!fetched_.newest.empty()) return;
  for (const auto& [version, snapshot] : fetched_.kept) server_.versions.add_partitions(snapshot);
  if (fetched_.failure && !has_fetched) throw Error(*fetched_.failure);
  fetched_ = {};
  replica_.keep_log(false);
}

void PartitionMover::keep_tags() {
  const Tags own = store_.tags();
  for (const auto& [name, version] : fetched_.tags) {
    if (!fetched_.kept.contains(version) || untagged_.contains(name)) continue;
    const SnapshotPtr& more = fetched_.kept[version];
    if (own.contains(name) && own.at(name)->version() != version) continue;
    store_.tag(name, own.contains(name) ? combine(own.at(name), *more) : more);
    partial_tags_.insert(name);
    dropped_by_ = nullptr;
  }
  server_.versions.set_tags(store_.tags());
}

void PartitionMover::catch_up() {
  constexpr std::size_t entries_at_once = 256;
  constexpr std::uint64_t bytes_max = 64 * mebibyte;
  if (builder_.has_load() || builder_.version() < fetched_.newest.rbegin()->first) return;
  builder_.flush(*server_.work);
  const std::uint64_t last = builder_.version();
  std::uint64_t version = fetched_.newest.begin()->first;
  LogRows rows;
  std::uint64_t bytes = 0;
  while (version < last && bytes < bytes_max) {
    const std::vector<Entry> entries = store_.read(version + 1, last);
    if (entries.empty() || entries[0].version != version + 1 ||
        std::ranges::any_of(entries, &Entry::prepared)) {
      fail(Errc::not_ready, "A load or a compaction came between, so it starts again.");
    }
    for (const Entry& entry : entries) bytes += (rows[entry.version] = entry.record.chars()).size();
    version = entries.back().version;
  }
  if (version == last && rows.size() <= entries_at_once && bytes <= 4 * mebibyte) {
    replay_log(rows, server_.versions.kept());
    return add_caught_up();
  }
  work_.start(
      [this, rows = std::move(rows), kept = server_.versions.kept()](Control& /*control*/) {
        replay_log(rows, kept);
        return SnapshotPtr();
      },
      nullptr);
}

// It stops at each version that a reader may yet ask for, and at each that more partitions are at.
void PartitionMover::replay_log(const LogRows& rows, const std::set<std::uint64_t>& kept) {
  PartialVersions& newest = fetched_.newest;
  LogRows run;
  for (const auto& [version, record] : rows) {
    run[version] = record;
    if (!kept.contains(version) && !newest.contains(version) && version != rows.rbegin()->first)
      continue;
    const SnapshotPtr before = newest.extract(newest.begin()).mapped();
    if (kept.contains(before->version())) add_version(replayed_, before);
    add_version(newest, replay(before, std::exchange(run, {}), true, {}));
  }
}

void PartitionMover::add_caught_up() {
  const SnapshotPtr more = keep_only(fetched_.newest.begin()->second, assigned());
  for (const SegmentUse& use : segment_use(*more)) {
    if (!exists(use.segment->path))
      fail(Errc::not_ready, "A tag that shared its file was removed, so it starts again.");
  }
  for (const PartialVersions* versions : {&fetched_.kept, &replayed_}) {
    for (const auto& [version, snapshot] : *versions) server_.versions.add_partitions(snapshot);
  }
  builder_.replace_partitions(combine(builder_.current(), *more));
  if (const std::size_t count = more->held().size(); count > 0)
    server_.log(LogLevel::info, "Received " + counted(count, "partition"));
  last_failure_.clear();
  fetched_ = {};
  replayed_.clear();
  replica_.keep_log(false);
}

}  // namespace shoal
