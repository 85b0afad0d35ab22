#include "runtime/matrix/matrix_merge.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <utility>

namespace shoal {

MatrixMerge::MatrixMerge(MatrixSink& sink, MergeRules rules, MergeSettings settings)
    : sink_(sink), rules_(std::move(rules)), settings_(std::move(settings)) {
  constexpr std::uint64_t tiles_at_work = 4;
  const Tiling& tiling = sink.tiling();
  const std::uint64_t tile_bytes =
      sizeof(double) * std::max<std::uint64_t>(tiling.count() == 0 ? 0 : tiling.area(0).cells(), 1);
  SpillPolicy share = settings_.spill;
  share.memory_bytes /= 2;
  const auto mergers = std::max<std::uint64_t>(
      std::min<std::uint64_t>(
          {share.memory_bytes / (tiles_at_work * tile_bytes), settings_.threads, tiling.count()}),
      1);
  share.memory_bytes /= mergers;
  while (lanes_.size() < mergers) {
    lanes_.emplace_back().port =
        settings_.start_merger(std::make_shared<Merger>(rules_, sink_, share, pool_, control_));
  }
}

MatrixMerge::~MatrixMerge() {
  control_.cancel();
  for (const Lane& lane : lanes_) {
    for (const auto& step : lane.asked) step.wait();
  }
}

Cutter MatrixMerge::source(std::uint64_t number) {
  return {sink_.tiling(), number, std::bind_front(&MatrixMerge::add, this)};
}

void MatrixMerge::add(Piece piece) {
  constexpr std::uint64_t step_bytes = std::uint64_t{1} << 20;
  Lane& lane = lanes_[piece.head.tile % lanes_.size()];
  piece.head.sequence = pieces_++;
  lane.outbox_bytes += piece.memory_bytes();
  lane.outbox.push_back(std::move(piece));
  if (lane.outbox_bytes < step_bytes) return;
  if (!lane.asked.empty()) collect(lane);
  send(lane, 0);
}

void MatrixMerge::send(Lane& lane, std::uint64_t until) {
  lane.outbox_bytes = 0;
  lane.asked.push_back(lane.port({std::exchange(lane.outbox, {}), until}));
}

void MatrixMerge::collect(Lane& lane) const {
  do {
    settings_.observer.poll();
  } while (lane.asked.front().wait_for(std::chrono::milliseconds(20)) != std::future_status::ready);
  std::future<MergedTiles> step = std::move(lane.asked.front());
  lane.asked.pop_front();
  MergedTiles merged = step.get();
  std::ranges::move(merged.tiles, back_inserter(lane.ready));
  lane.reached = std::max(lane.reached, merged.reached);
  lane.staged_bytes = merged.staged_bytes;
}

bool MatrixMerge::write_next(std::uint64_t until) {
  if (written_ >= until) return false;
  const auto keep_busy = [&](Lane& lane) {
    if (lane.reached < until && lane.asked.empty()) send(lane, until);
  };
  std::ranges::for_each(lanes_, keep_busy);
  Lane* first = nullptr;
  for (Lane& lane : lanes_) {
    for (; lane.ready.empty() && lane.reached < until; keep_busy(lane)) collect(lane);
    if (!lane.ready.empty() && (first == nullptr || lane.ready[0].number < first->ready[0].number))
      first = &lane;
  }
  if (sink_.takes_empty_tiles() && (first == nullptr || first->ready[0].number > written_)) {
    settings_.observer.poll();
    const Area area = sink_.tiling().area(written_);
    sink_.write(written_++, sink_.encode(area, {area.rows, area.columns}, 0, pool_));
  } else if (first == nullptr) {
    written_ = until;
  } else {
    const MergedTile& tile = first->ready[0];
    sink_.write(tile.number, tile.bytes);
    nonzeros_ += tile.nonzeros;
    written_ = tile.number + 1;
    first->ready.pop_front();
  }
  return true;
}

void MatrixMerge::complete_rows(std::uint64_t end_row) {
  const Tiling& tiling = sink_.tiling();
  const std::uint64_t until =
      end_row >= tiling.rows() ? tiling.count() : tiling.tile_of(end_row, 0);
  while (write_next(until)) {
  }
}

MergeSummary MatrixMerge::finish() {
  const Tiling& tiling = sink_.tiling();
  while (write_next()) settings_.observer.progress("Merging", written_, tiling.count());
  settings_.observer.poll();
  if (rules_.verify) rules_.verify();
  sink_.finish(nonzeros_);
  MergeSummary summary{tiling.rows(), tiling.columns(), nonzeros_};
  for (const Lane& lane : lanes_) summary.staged_bytes += lane.staged_bytes;
  return summary;
}

}  // namespace shoal
