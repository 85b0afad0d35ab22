#include "runtime/matrix/piece_store.hpp"

#include <algorithm>
#include <utility>

#include "runtime/core/file.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t small_piece_bytes = 1024;
constexpr std::uint64_t buffer_bytes_max = std::uint64_t{256} << 10;

constexpr auto later_tile = [](const auto& a, const auto& b) { return a.head.tile > b.head.tile; };

template <class T>
T pop_lowest(std::vector<T>& heap) {
  std::ranges::pop_heap(heap, later_tile);
  T lowest = std::move(heap.back());
  heap.pop_back();
  return lowest;
}

}  // namespace

void PieceStore::add(Piece piece) {
  held_bytes_ += piece.memory_bytes();
  held_.push_back(std::move(piece));
  std::ranges::push_heap(held_, later_tile);
  if (held_bytes_ > policy_.memory_bytes) spill();
}

void PieceStore::spill() {
  if (!file_) file_ = File::temporary(policy_.directory);
  std::ranges::sort(held_, {}, [](const Piece& piece) { return piece.head.tile; });
  Run run{staged_bytes_};
  std::string pending;
  for (const Piece& piece : held_) {
    pending.append(reinterpret_cast<const char*>(&piece.head), sizeof piece.head);
    const bool fits = pending.size() + piece.head.bytes < buffer_bytes_max;
    if (fits) {
      pending += piece.bytes.chars();
    } else {
      file_->write(pending);
      file_->write(piece.bytes.chars());
      pending.clear();
    }
    staged_bytes_ += sizeof piece.head + piece.head.bytes;
  }
  file_->write(pending);
  held_.clear();
  held_bytes_ = 0;
  run.end = staged_bytes_;
  // Past the buffer, so that a run takes no memory until its turn.
  file_->read_at(run.next, {reinterpret_cast<char*>(&run.head), sizeof run.head});
  run.next += sizeof run.head;
  enter(std::move(run));
}

void PieceStore::enter(Run run) {
  runs_.push_back(std::move(run));
  std::ranges::push_heap(runs_, later_tile);
}

void PieceStore::read(Run& run, std::span<char> into) const {
  if (run.next + into.size() > run.buffered_from + run.buffered.size()) {
    const std::uint64_t share =
        run.head.bytes > small_piece_bytes ? 0 : policy_.memory_bytes / 4 / (runs_.size() + 1);
    run.buffered.resize(std::max<std::uint64_t>(
        into.size(), std::min({share, buffer_bytes_max, run.end - run.next})));
    run.buffered_from = run.next;
    file_->read_at(run.next, run.buffered);
  }
  run.buffered.copy(into.data(), into.size(), run.next - run.buffered_from);
  run.next += into.size();
}

std::optional<std::uint64_t> PieceStore::next_tile() const {
  if (runs_.empty()) return held_.empty() ? std::nullopt : std::optional(held_[0].head.tile);
  return held_.empty() ? runs_[0].head.tile : std::min(held_[0].head.tile, runs_[0].head.tile);
}

std::vector<Piece> PieceStore::take(std::uint64_t tile) {
  std::vector<Piece> pieces;
  while (!held_.empty() && held_[0].head.tile == tile) {
    held_bytes_ -= pieces.emplace_back(pop_lowest(held_)).memory_bytes();
  }
  while (!runs_.empty() && runs_[0].head.tile == tile) {
    Run run = pop_lowest(runs_);
    Piece& piece = pieces.emplace_back(Piece{run.head});
    if (run.head.bytes <= small_piece_bytes) {
      piece.bytes = memory_.take(run.head.bytes);
      read(run, piece.bytes.as<char>());
    } else {
      piece.staged_at = std::exchange(run.next, run.next + run.head.bytes);
    }
    if (run.next == run.end) continue;
    read(run, {reinterpret_cast<char*>(&run.head), sizeof run.head});
    enter(std::move(run));
  }
  return pieces;
}

Buffer PieceStore::bytes_of(const Piece& piece, BufferPool& pool) const {
  if (!piece.staged_at) return piece.bytes;
  Buffer bytes = pool.take(piece.head.bytes);
  file_->read_at(*piece.staged_at, bytes.as<char>());
  return bytes;
}

}  // namespace shoal
