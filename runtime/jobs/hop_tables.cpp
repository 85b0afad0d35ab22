#include "runtime/jobs/hop_tables.hpp"

#include <utility>

#include "runtime/jobs/job_codec.hpp"

namespace shoal {

void HopTables::take(wire::TablePiece::Reader piece, const Columns& columns, Seconds now) {
  std::unique_lock lock(mutex_);
  if (piece.getDrop()) return void(entries_.erase(piece.getId()));
  if (!entries_.contains(piece.getId())) {
    if (columns.empty()) return;
    if (entries_.size() == tables_max)
      fail(Errc::not_ready, "It runs {} propagations already.", tables_max);
    entries_[piece.getId()] = std::make_shared<Entry>();
  }
  const std::shared_ptr<Entry> entry = entries_.at(piece.getId());
  entry->renewed_at = now;
  lock.unlock();
  const auto whole = columns.empty() ? std::nullopt : fill(*entry, piece, columns);
  if (!whole) return;
  RowOrder order(whole->at(0));
  auto table =
      std::make_shared<const HopTable>(HopTable{std::move(order), whole->at(1), whole->at(2)});
  lock.lock();
  entry->table = std::move(table);
}

std::optional<Columns> HopTables::fill(Entry& entry, wire::TablePiece::Reader piece,
                                       const Columns& columns) const {
  expect_of_request(columns.size() == 3 && columns[0].size() % sizeof(Key) == 0, "columns");
  const std::scoped_lock lock(entry.filling);
  // A repeat, or a piece for a server that has restarted, whose tasks will then say so.
  if (piece.getFirst() != entry.rows) return std::nullopt;
  entry.rows += columns[0].as<Key>().size();
  if (shares_ && piece.getFirst() == 0 && entry.rows == piece.getRows()) return columns;
  while (entry.files.size() < columns.size()) entry.files.push_back(File::temporary(directory_));
  for (std::size_t i = 0; i < columns.size(); ++i) entry.files[i]->write(columns[i].chars());
  if (entry.rows != piece.getRows()) return std::nullopt;
  Columns whole;
  for (const auto& file : std::exchange(entry.files, {}))
    whole.push_back(file->map(0, file->size()));
  return whole;
}

void HopTables::expire(Seconds now) {
  constexpr Seconds lifetime(60);
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_,
                [&](const auto& entry) { return now - entry.second->renewed_at > lifetime; });
}

std::shared_ptr<const HopTable> HopTables::find(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || !found->second->table)
    fail(Errc::not_found, "A server has lost a hop's input, and may have restarted.");
  return found->second->table;
}

}  // namespace shoal
