#include "runtime/server/staged_writes.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/storage/write_codec.hpp"
#include "runtime/writes/write_batch.hpp"

namespace shoal {

void StagedWrites::add(std::uint64_t write, std::uint32_t number, std::string_view piece,
                       Time now) {
  std::unique_lock lock(mutex_);
  if (!writes_.contains(write)) {
    if (writes_.size() == writes_max) {
      fail(Errc::limit_exceeded, "A cluster takes at most {} loads at once. Wait for one to end.",
           writes_max);
    }
    writes_[write] =
        std::make_shared<Staged>(SpillPolicy{default_budget(memory_bytes), directory_});
  }
  const auto staged = writes_[write];
  staged->until = now + pin_time;
  lock.unlock();
  const std::scoped_lock own(staged->mutex);
  staged->pieces[number] = decode_write(piece, &staged->area);
}

void StagedWrites::renew(std::uint64_t write, Time now) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = writes_.find(write); found != writes_.end()) {
    found->second->until = now + pin_time;
  }
}

void StagedWrites::discard(std::uint64_t write) {
  const std::scoped_lock lock(mutex_);
  writes_.erase(write);
}

void StagedWrites::expire(Time now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(writes_, [&](const auto& write) { return write.second->until <= now; });
}

Write StagedWrites::join(std::uint64_t write, std::uint32_t pieces) const {
  std::unique_lock lock(mutex_);
  const auto staged =
      writes_.contains(write) ? writes_.at(write) : std::make_shared<Staged>(SpillPolicy{});
  lock.unlock();
  const std::scoped_lock own(staged->mutex);
  if (pieces == 0 || staged->pieces.size() != pieces) {
    fail(Errc::unavailable, "It has lost the rows that were sent to it, probably in a restart.");
  }
  Write whole;
  whole.schema = staged->pieces.rbegin()->second.schema;
  whole.nodes.resize(whole.schema.node_types.size());
  whole.edges.resize(whole.schema.edge_types.size());
  for (const auto& [number, piece] : staged->pieces) {
    if (!piece.can_be_split() || piece.nodes.size() > whole.nodes.size() ||
        piece.edges.size() > whole.edges.size()) {
      fail(Errc::bad_format, "Piece {} does not belong to its write.", number);
    }
    append_piece(whole, piece);
  }
  return whole;
}

}  // namespace shoal
