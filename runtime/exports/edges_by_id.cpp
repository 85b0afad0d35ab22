#include "runtime/exports/edges_by_id.hpp"

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <memory>

#include "runtime/core/spill_file.hpp"
#include "runtime/graph/merge.hpp"

namespace shoal {
namespace {

/// The bytes that each field of an edge needs while it waits.
struct EdgeWidths {
  std::size_t source;
  std::size_t destination;
  std::size_t time;
  std::size_t weight;

  EdgeWidths(const EdgeType& type, const Totals& totals)
      : source(IntegerColumn::needs_width(totals.nodes[type.source].max_key) ? 8 : 4),
        destination(IntegerColumn::needs_width(totals.nodes[type.destination].max_key) ? 8 : 4),
        time(type.timed ? 8 : 0),
        weight(type.weighted ? 4 : 0) {}

  /// Of the id, only the low half is kept.
  void for_each_field(EdgeRow& edge, const auto& visit) const {
    visit(&edge.id, 4);
    visit(&edge.source, source);
    visit(&edge.destination, destination);
    visit(&edge.time, time);
    visit(&edge.weight, weight);
  }
};

class EdgeSorter {
 public:
  EdgeSorter(const EdgeWidths& widths, const SpillPolicy& spill)
      : widths_(widths),
        spill_(spill),
        window_bits_(std::clamp<unsigned>(
            static_cast<unsigned>(std::bit_width(spill.memory_bytes / 8 / sizeof(EdgeRow))), 12,
            22)) {}

  void add(EdgeRow edge) {
    std::array<char, sizeof edge> record;
    std::size_t size = 0;
    widths_.for_each_field(edge, [&](const void* field, std::size_t bytes) {
      std::memcpy(&record[size], field, bytes);
      size += bytes;
    });
    windows_[edge.id >> window_bits_].held.append(record.data(), size);
    held_bytes_ += size;
    // A string may have twice the room that it uses.
    if (held_bytes_ >= spill_.memory_bytes / 4) spill();
  }

  void visit_all(const std::function<void(const EdgeRow&)>& visit) && {
    std::vector<std::uint64_t> numbers;
    for (const auto& [number, window] : windows_) numbers.push_back(number);
    std::ranges::sort(numbers);
    for (const std::uint64_t number : numbers) {
      for (const EdgeRow& edge : sorted(number, std::move(windows_[number]))) visit(edge);
    }
  }

 private:
  struct Window {
    std::string held;
    std::vector<SpillFile::Chunk> spilled;
  };

  void spill() {
    if (!file_) file_ = std::make_unique<SpillFile>(spill_.directory);
    for (auto& [number, window] : windows_) {
      if (!window.held.empty()) window.spilled.push_back(file_->append(window.held));
      std::string().swap(window.held);
    }
    file_->end_batch();
    held_bytes_ = 0;
  }

  std::span<const EdgeRow> sorted(std::uint64_t number, Window window) {
    constexpr std::uint64_t no_edge = ~std::uint64_t{0};
    std::string& bytes = window.held;
    for (const SpillFile::Chunk& chunk : window.spilled) {
      bytes.resize(bytes.size() + chunk.bytes);
      file_->read(chunk, std::span(bytes).last(chunk.bytes));
      file_->release(chunk);
    }
    const std::uint64_t size = std::uint64_t{1} << window_bits_;
    const bool is_sparse = bytes.size() < size;
    rows_.assign(is_sparse ? 0 : size, {no_edge, 0, 0, 0, 0});
    for (std::size_t at = 0; at < bytes.size();) {
      EdgeRow edge{0, 0, 0, 0, 1};
      widths_.for_each_field(edge, [&](void* field, std::size_t width) {
        std::memcpy(field, &bytes[at], width);
        at += width;
      });
      edge.id |= number << window_bits_;
      (is_sparse ? rows_.emplace_back() : rows_[edge.id & (size - 1)]) = edge;
    }
    std::erase_if(rows_, [](const EdgeRow& edge) { return edge.id == no_edge; });
    if (is_sparse) std::ranges::sort(rows_, {}, &EdgeRow::id);
    return rows_;
  }

  EdgeWidths widths_;
  const SpillPolicy& spill_;
  unsigned window_bits_;
  absl::flat_hash_map<std::uint64_t, Window> windows_;
  std::uint64_t held_bytes_ = 0;
  std::unique_ptr<SpillFile> file_;
  std::vector<EdgeRow> rows_;
};

void add_lists(const Layer& lists, const Partitioner& partitioner, const Observer& observer,
               EdgeSorter& sorter) {
  const auto keys = lists.index.sorted_keys(partitioner);
  const auto rows = lists.index.sorted_rows(keys, partitioner);
  const auto offsets = lists.offsets.all<std::uint64_t>();
  const auto times = lists.times.all<std::int64_t>();
  const auto weights = lists.weights.all<float>();
  std::ignore = lists.neighbors.column.all<char>();
  std::ignore = lists.edge_ids.column.all<char>();
  const IntegerView neighbors(lists.neighbors);
  const PackedView ids(lists.edge_ids);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    for (std::uint64_t at = offsets[rows[i]]; at < offsets[rows[i] + 1]; ++at) {
      if (at % 65'536 == 0) observer.poll();
      sorter.add({ids[at], neighbors[at], keys[i], times.empty() ? 0 : times[at],
                  weights.empty() ? 1 : weights[at]});
    }
  }
}

}  // namespace

void for_each_edge(const Snapshot& snapshot, std::size_t type, const SpillPolicy& spill,
                   const Observer& observer, const std::function<void(const EdgeRow&)>& visit) {
  const EdgeType& edges = snapshot.schema().edge_types[type];
  const TableId id = TableId::lists(type, Direction::in);
  const std::string name = edges.name.to_string();
  EdgeSorter sorter({edges, snapshot.totals()}, spill);
  KeyIndexer indexer(snapshot.partitioner());
  for (std::uint64_t done = 0; const auto& partition : snapshot.partitions()) {
    observer.progress("Sorting " + name, done++, snapshot.partitions().size());
    LayerStack table = (*partition)[id];
    merge_layers(table, 0, id, snapshot.schema(), indexer);
    if (!table.empty()) add_lists(*unverified(table[0]), snapshot.partitioner(), observer, sorter);
  }
  std::uint64_t done = 0;
  std::move(sorter).visit_all([&](const EdgeRow& edge) {
    if (done++ % 16'384 == 0) {
      observer.poll();
      observer.progress("Copying " + name, done - 1, snapshot.totals().edges[type].count);
    }
    visit(edge);
  });
}

}  // namespace shoal
