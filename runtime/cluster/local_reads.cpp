#include "runtime/cluster/local_reads.hpp"

#include <set>

#include "runtime/core/log.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/graph/merge.hpp"

namespace shoal {

std::shared_ptr<const MappedPartitions> LocalReads::partitions(std::uint64_t step_bytes,
                                                               Control& control) {
  constexpr std::uint64_t round_trip_bytes = 16384;
  read_bytes_ += step_bytes + round_trip_bytes;
  if (expects_many_.exchange(false) && data_->early_maps.take()) read_bytes_ += 8 * setup_bytes;
  if (read_bytes_ >= map_at_bytes_) {
    std::unique_lock lock(mapping_, std::defer_lock);
    while (!lock.try_lock_for(wait_slice)) control.idle();
    if (read_bytes_ >= map_at_bytes_) map(control);
  }
  const std::scoped_lock lock(mutex_);
  return mapped_;
}

Ranks LocalReads::ranks_to_map(const Roster& roster) const {
  std::set<std::uint32_t> ranks;
  const std::scoped_lock lock(mutex_);
  for (std::uint32_t number = 0; data_->maps_files && number < roster.partitions.size(); ++number) {
    if (mapped_ && mapped_->snapshot->holds(number)) continue;
    for (const std::uint32_t rank : roster.partitions[number].holders) {
      if (data_->remote[rank] != roster.at_rank(rank)->id) ranks.insert(rank);
    }
  }
  return {ranks.begin(), ranks.end()};
}

void LocalReads::map(Control& control) {
  // The recent writes are copied, which must not cost much more than the reads so far.
  const Request request = link_->request([&](wire::Request::Builder root) {
    auto out = root.initMap();
    out.setVersion(head_.version);
    out.setBootId(boot_id());
    out.setBytesMax(4 * read_bytes_);
  });
  const RosterPtr roster = link_->roster();
  Ranks ranks = ranks_to_map(*roster);
  // A server hears of a write a moment after the client that made it.
  for (Retry retry(Seconds(0.25)); !ranks.empty();) {
    const std::vector<Outcome> outcomes = link_->call(ranks, request, control);
    std::vector<std::uint32_t> behind;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const auto& error = outcomes[i].error;
      if (!error) take_share(*roster->at_rank(ranks[i]), outcomes[i].reply);
      if (error && error->code() == Errc::not_ready) behind.push_back(ranks[i]);
    }
    ranks = ranks_to_map(*roster);
    std::erase_if(ranks, [&](auto rank) { return std::ranges::count(behind, rank) == 0; });
    if (!ranks.empty() && !retry.pause({Errc::not_ready, ""}, control)) break;
  }
  if (map_at_bytes_ != never)
    map_at_bytes_ = ranks_to_map(*roster).empty() ? never : 4 * read_bytes_;
}

void LocalReads::take_share(const Member& server, const Reply& reply) try {
  const bool is_here = reply.message.read([](auto in) { return in.isMap(); });
  if (is_here && reply.columns.empty()) return;
  const SnapshotPtr share = is_here ? data_->segments.open(reply) : nullptr;
  if (!share) {
    data_->remote[server.rank] = server.id;
    return;
  }
  expect_of_reply(share->version() == head_.version &&
                  share->partitions().size() == link_->layout().partitions);
  const std::scoped_lock lock(mutex_);
  mapped_ = std::make_shared<MappedPartitions>(
      MappedPartitions{mapped_ ? combine(mapped_->snapshot, *share) : share});
} catch (const Error& error) {
  // As when a compaction has removed a file of an older version. The server still has it mapped.
  log(LogLevel::debug,
      link_->name(server.rank) + " is read through its socket. " + error.describe());
}

void LocalReads::unmap() {
  map_at_bytes_ = never;
  const std::scoped_lock lock(mutex_);
  mapped_ = nullptr;
}

LocalReads::Cached LocalReads::rows(const TableId& table,
                                    const std::function<RowChanges()>& fetch) {
  constexpr std::size_t row_bytes_min = 32;  // The cache would spend more than this on each.
  const Feature& feature = feature_of(table, *head_.schema);
  const std::size_t row_bytes = feature.stored_type().row_bytes();
  if (!data_->rows.is_on() || row_bytes < row_bytes_min) return {};
  std::unique_lock lock(mutex_);
  const bool was_fetched = changes_.contains(table);
  std::shared_ptr<const RowChanges> changes = was_fetched ? changes_[table] : nullptr;
  lock.unlock();
  if (!changes) {
    if ((was_fetched || read_bytes_ < setup_bytes) && !data_->early_changes.take()) return {};
    try {
      changes = std::make_shared<RowChanges>(fetch());
    } catch (const Error& error) {
      if (!may_pass(error) && error.code() != Errc::damaged &&
          error.code() != Errc::version_expired)
        throw;
    }
    const std::scoped_lock again(mutex_);
    changes_[table] = changes;
  }
  if (!changes) return {};
  const ClusterMap map = link_->map();
  const std::string name = fmt::format("{} {}\n{}\n{}", map.cluster,
                                       map.roster->is_fixed() ? map.roster->members[0].address : "",
                                       head_.schema->node_types[table.type].name, feature.name);
  return {data_->rows.of(name, changes->nodes(), row_bytes), changes};
}

}  // namespace shoal
