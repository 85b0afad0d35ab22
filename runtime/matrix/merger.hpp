#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "runtime/matrix/combine.hpp"
#include "runtime/matrix/piece_store.hpp"
#include "runtime/matrix/sink.hpp"

namespace shoal {

struct MergeStep {
  std::vector<Piece> pieces;
  std::uint64_t until = 0;  ///< No more pieces will come for the tiles below this.
};

struct MergedTile {
  std::uint64_t number = 0;
  std::uint64_t nonzeros = 0;
  Buffer bytes;  ///< As the sink encodes it.
};

struct MergedTiles {
  std::vector<MergedTile> tiles;
  std::uint64_t reached = 0;  ///< It has now given all its tiles below this that are not empty.
  std::uint64_t staged_bytes = 0;
};

/// Owns some of a result's tiles: it keeps their pieces, then combines and encodes them.
class Merger {
 public:
  /// What it refers to must last as long as any step.
  Merger(const MergeRules& rules, const MatrixSink& sink, SpillPolicy spill, BufferPool pool,
         Control& control)
      : rules_(rules),
        sink_(sink),
        store_(std::move(spill)),
        pool_(std::move(pool)),
        control_(control) {}

  /// Takes the pieces, and finishes about a megabyte of tiles.
  [[nodiscard]] MergedTiles step(MergeStep step);

 private:
  const MergeRules& rules_;
  const MatrixSink& sink_;
  PieceStore store_;
  BufferPool pool_;
  Control& control_;
};

/// Runs one merger's steps, on a thread of its own or not. Ask for one at a time.
using MergerPort = std::function<std::future<MergedTiles>(MergeStep)>;
using StartMerger = std::function<MergerPort(std::shared_ptr<Merger>)>;

[[nodiscard]] MergerPort run_merger_inline(std::shared_ptr<Merger> merger);

}  // namespace shoal
