#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/staging_area.hpp"
#include "runtime/matrix/piece.hpp"

namespace shoal {

/// Takes pieces in any order and gives them back tile by tile. Past its budget it writes them, as
/// a sorted run, to a file with no name, and later merges the runs.
class PieceStore {
 public:
  explicit PieceStore(SpillPolicy policy) : policy_(std::move(policy)) {}

  void add(Piece piece);

  /// The lowest tile that has pieces.
  [[nodiscard]] std::optional<std::uint64_t> next_tile() const;

  /// Removes that tile's pieces. The bytes of large ones may still be on disk.
  [[nodiscard]] std::vector<Piece> take(std::uint64_t tile);
  [[nodiscard]] Buffer bytes_of(const Piece& piece, BufferPool& pool) const;

  [[nodiscard]] std::uint64_t staged_bytes() const { return staged_bytes_; }

 private:
  struct Run {
    std::uint64_t next = 0;  // Where the bytes of `head` are.
    std::uint64_t end = 0;
    Piece::Head head = {};
    std::uint64_t buffered_from = 0;
    std::string buffered = {};
  };

  void spill();
  void read(Run& run, std::span<char> into) const;
  void enter(Run run);

  SpillPolicy policy_;
  std::vector<Piece> held_;  // Both are heaps, with the lowest tile on top.
  std::vector<Run> runs_;
  PieceMemory memory_;
  std::uint64_t held_bytes_ = 0;
  std::uint64_t staged_bytes_ = 0;
  std::shared_ptr<File> file_;
};

}  // namespace shoal
