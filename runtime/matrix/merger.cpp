#include "runtime/matrix/merger.hpp"

#include <algorithm>

namespace shoal {

MergedTiles Merger::step(MergeStep step) {
  constexpr std::size_t batch_bytes = std::size_t{1} << 20;
  constexpr std::size_t tile_overhead_bytes = 256;
  for (Piece& piece : step.pieces) store_.add(std::move(piece));

  const CombineTools tools{[&](const Piece& piece) { return store_.bytes_of(piece, pool_); }, pool_,
                           control_};
  MergedTiles merged{{}, 0, store_.staged_bytes()};
  for (std::size_t bytes = 0;; bytes += tile_overhead_bytes) {
    const std::uint64_t number = merged.reached =
        std::min(store_.next_tile().value_or(step.until), step.until);
    if (number == step.until || bytes >= batch_bytes) return merged;
    const Area area = sink_.tiling().area(number);
    const MatrixBlock block = combine(area, store_.take(number), rules_, tools);
    const std::uint64_t nonzeros = block.count_nonzeros();
    if (nonzeros == 0) continue;
    Buffer encoded = sink_.encode(area, block, nonzeros, pool_);
    bytes += encoded.size();
    merged.tiles.push_back({number, nonzeros, std::move(encoded)});
  }
}

MergerPort run_merger_inline(std::shared_ptr<Merger> merger) {
  return [merger = std::move(merger)](MergeStep step) {
    std::promise<MergedTiles> result;
    result.set_value(merger->step(std::move(step)));
    return result.get_future();
  };
}

}  // namespace shoal
