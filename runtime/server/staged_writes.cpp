#include "runtime/server/staged_writes.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/storage/write_codec.hpp"
#include "runtime/writes/write_batch.hpp"
#include "runtime/writes/write_check.hpp"

namespace shoal {

void StagedWrites::open(std::uint64_t write, Share share, const Presence& caller, Time now) {
  const std::scoped_lock lock(mutex_);
  if (!writes_.contains(write)) {
    if (writes_.size() == writes_max)
      std::erase_if(writes_, [](const auto& each) { return each.second->caller.has_left(); });
    if (writes_.size() == writes_max) {
      fail(Errc::limit_exceeded, "A cluster takes at most {} loads at once. Wait for one to end.",
           writes_max);
    }
    writes_[write] =
        std::make_shared<Staged>(SpillPolicy{default_budget(memory_bytes), directory_});
  }
  const auto staged = writes_[write];
  staged->until = now + pin_time;
  staged->caller = caller;
  staged->share = std::move(share);
}

void StagedWrites::add(std::uint64_t write, std::uint32_t number, std::string_view bytes,
                       const Partitioner& partitioner) {
  Write piece = decode_write(bytes);
  check_piece(piece, partitioner);
  std::unique_lock lock(mutex_);
  if (!writes_.contains(write)) return;  // Its client has discarded it since.
  const auto staged = writes_[write];
  lock.unlock();
  const std::scoped_lock own(staged->mutex);
  staged->pieces[number] = std::move(piece);
  if (!staged->budget.add(bytes.size())) return;
  std::vector<Write*> pieces;
  for (auto& [place, each] : staged->pieces) pieces.push_back(&each);
  staged->budget.spill(pieces, {});
}

void StagedWrites::renew(std::uint64_t write, const Presence& caller, Time now) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = writes_.find(write); found != writes_.end()) {
    found->second->until = now + pin_time;
    found->second->caller = caller;
  }
}

void StagedWrites::discard(std::uint64_t write) {
  const std::scoped_lock lock(mutex_);
  writes_.erase(write);
}

void StagedWrites::expire(Time now) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, staged] : writes_) {
    if (staged->caller.has_left()) staged->until = std::min(staged->until, now + reconnect_time);
  }
  std::erase_if(writes_, [&](const auto& write) { return write.second->until <= now; });
}

bool StagedWrites::empty() const {
  const std::scoped_lock lock(mutex_);
  return writes_.empty();
}

StagedWrites::Share StagedWrites::share(std::uint64_t write) const {
  const std::scoped_lock lock(mutex_);
  return writes_.contains(write) ? writes_.at(write)->share : Share();
}

Write StagedWrites::join(std::uint64_t write, std::uint32_t pieces) const {
  std::unique_lock lock(mutex_);
  const auto staged =
      writes_.contains(write) ? writes_.at(write) : std::make_shared<Staged>(SpillPolicy{});
  lock.unlock();
  const std::scoped_lock own(staged->mutex);
  if (pieces == 0 || staged->pieces.size() != pieces) {
    fail(Errc::unavailable,
         "It lacks the rows of this write, because it has just restarted or joined. Write them "
         "again.");
  }
  const Write& last = staged->pieces.rbegin()->second;
  Write whole;
  whole.schema = last.schema;
  whole.nodes.resize(whole.schema.node_types.size());
  whole.edges.resize(whole.schema.edge_types.size());
  for (const auto& [number, piece] : staged->pieces) {
    if (!is_piece_of(piece, last))
      fail(Errc::bad_format, "Piece {} does not belong to its write.", number);
    append_piece(whole, piece);
  }
  whole.build_bytes_max = memory_limit_bytes() / 4;
  return whole;
}

}  // namespace shoal
