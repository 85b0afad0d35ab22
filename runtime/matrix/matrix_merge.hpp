#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <vector>

#include "runtime/core/observer.hpp"
#include "runtime/matrix/cutter.hpp"
#include "runtime/matrix/merger.hpp"

namespace shoal {

inline constexpr std::uint64_t default_merge_bytes = std::uint64_t{256} << 20;

struct MergeSettings {
  SpillPolicy spill = {};  ///< Half of its memory holds pieces, and half the tiles being combined.
  std::size_t threads = 1;
  StartMerger start_merger = run_merger_inline;
  Observer observer = {};
};

struct MergeSummary {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t nonzeros = 0;
  std::uint64_t staged_bytes = 0;
};

/// Merges workers' parts into a sink. Of N mergers each owns every Nth tile, so that all of them
/// work while the sink takes tiles in order. One thread uses it at a time.
class MatrixMerge {
 public:
  MatrixMerge(MatrixSink& sink, MergeRules rules, MergeSettings settings);
  MatrixMerge(const MatrixMerge&) = delete;
  MatrixMerge& operator=(const MatrixMerge&) = delete;
  ~MatrixMerge();

  /// The way in for one source's values.
  [[nodiscard]] Cutter source(std::uint64_t number);

  /// No more values will come for the rows above this one, so their tiles can go to the sink.
  void complete_rows(std::uint64_t end_row);

  /// Once no more values will come: writes one more tile, or returns false if none is left.
  bool write_next() { return write_next(sink_.tiling().count()); }

  /// Writes the rest, and finishes the sink.
  MergeSummary finish();

 private:
  struct Lane {
    MergerPort port;
    std::vector<Piece> outbox = {};
    std::uint64_t outbox_bytes = 0;
    std::deque<std::future<MergedTiles>> asked = {};
    std::deque<MergedTile> ready = {};
    std::uint64_t reached = 0;
    std::uint64_t staged_bytes = 0;
  };

  void add(Piece piece);
  static void send(Lane& lane, std::uint64_t until);
  void collect(Lane& lane) const;
  bool write_next(std::uint64_t until);

  MatrixSink& sink_;
  MergeRules rules_;
  MergeSettings settings_;
  BufferPool pool_;
  Control control_;
  std::deque<Lane> lanes_;
  std::uint64_t pieces_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t nonzeros_ = 0;
};

}  // namespace shoal
