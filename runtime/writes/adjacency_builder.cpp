#include "runtime/writes/adjacency_builder.hpp"

#include <absl/container/flat_hash_map.h>

#include <numeric>

#include "runtime/graph/edge_columns.hpp"
#include "runtime/writes/shares.hpp"

namespace shoal {
namespace {

/// A share is too short for the processor's own prefetching to get going.
void prefetch_share(std::string_view bytes) {
  prefetch_lines(bytes.data(), std::min<std::size_t>(bytes.size(), 4096));
}

/// The new edges' owners, numbered so that plain arrays can count and place their edges.
struct Owners {
  Scratch<std::uint32_t> of_edge;
  std::vector<Key> keys;              // By number. Dense numbering may leave some unused.
  std::vector<std::uint64_t> counts;  // By number.

  Owners(std::span<const EdgeShare> shares, const Partitioner& partitioner) {
    const auto for_each_share = [&](auto use) {
      for (std::size_t number = 0; number < shares.size(); ++number) {
        prefetch_share(shares[std::min(number + 2, shares.size() - 1)].owners);
        shares[number].visit(shares[number].owners, use);
      }
    };
    std::size_t edges = 0;
    Key min_key = ~Key{0};
    Key max_key = 0;
    for_each_share([&](auto share) {
      edges += share.size();
      auto least = share[0];
      auto most = share[0];
      for (const auto key : share) {
        least = std::min(least, key);
        most = std::max(most, key);
      }
      min_key = std::min<Key>(min_key, least);
      max_key = std::max<Key>(max_key, most);
    });
    std::uint32_t* next = of_edge.reset(edges).data();
    const auto number_all = [&](auto number_of) {
      for_each_share(
          [&](auto share) { next = std::ranges::transform(share, next, number_of).out; });
    };

    const std::uint64_t last = (max_key - min_key) / partitioner.count();
    if (last < std::min<std::uint64_t>(2 * edges, no_row)) {
      for (Key i = 0; i <= last; ++i) keys.push_back(min_key + i * partitioner.count());
      number_all([=](Key key) {
        return static_cast<std::uint32_t>(partitioner.place(key - min_key).quotient);
      });
    } else {
      absl::flat_hash_map<Key, std::uint32_t> numbers(std::min<std::size_t>(edges, 4096));
      number_all([&](Key key) {
        const auto [entry, is_new] = numbers.try_emplace(key, keys.size());
        if (is_new) keys.push_back(key);
        return entry->second;
      });
    }
    counts.resize(keys.size());
    for (const std::uint32_t number : of_edge.span()) ++counts[number];
  }

  [[nodiscard]] std::vector<Key> used_keys() const {
    std::vector<Key> used;
    used.reserve(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (counts[i] > 0) used.push_back(keys[i]);
    }
    return used;
  }
};

EdgeColumns::Layout layout_of(std::span<const EdgeShare> shares, const EdgeType& type) {
  const auto is_wide = [](const EdgeShare& share) { return share.is_wide(share.neighbors); };
  return {.wide_neighbors = std::ranges::any_of(shares, is_wide),
          .wide_edge_ids = IntegerColumn::needs_width(type.next_edge_id),
          .weighted = type.weighted,
          .timed = type.timed};
}

/// Writes each new edge at its owner's cursor, and advances that.
void place_new_edges(std::span<const EdgeShare> shares, std::uint64_t first_edge_id,
                     const Owners& owners, std::vector<std::uint64_t>& cursors,
                     EdgeColumns& columns) {
  const std::uint32_t* owner = owners.of_edge.data();
  Scratch<std::uint64_t> scratch;
  for (std::size_t number = 0; number < shares.size(); ++number) {
    const EdgeShare& share = shares[number];
    if (number + 1 < shares.size()) {
      prefetch_share(chars_of(shares[number + 1].arrivals));
      prefetch_share(shares[number + 1].neighbors);
    }
    const auto positions = scratch.reset(share.arrivals.size());
    for (std::uint64_t& position : positions) position = cursors[*owner++]++;
    const auto scatter = [&]<class T>(std::span<T> column, auto values, T offset = 0) {
      for (const std::uint64_t position : positions) prefetch_line(&column[position]);
      for (std::size_t i = 0; i < values.size(); ++i) {
        column[positions[i]] = static_cast<T>(values[i] + offset);
      }
    };
    columns.neighbors.visit([&](auto column) {
      share.visit(share.neighbors, [&](auto own) { scatter(column, own); });
    });
    columns.edge_ids.visit([&]<class T>(std::span<T> column) {
      scatter(column, share.arrivals, static_cast<T>(first_edge_id + share.first_edge));
    });
    if (!share.weights.empty()) scatter(columns.weights.as<float>(), share.weights);
    if (!share.times.empty()) scatter(columns.times.as<std::int64_t>(), share.times);
  }
}

}  // namespace

Layer build_adjacency(const NewEdges& added, const EdgeType& type, KeyIndexer& indexer,
                      Control& control) {
  ShareReader reader;
  std::vector<EdgeShare> shares;
  for (const EdgeRun& run : added.runs) {
    if (run.starts[added.partition] == run.starts[added.partition + 1]) continue;
    if (run.spilled.batch) control.checkpoint();
    shares.push_back(reader.read(run, added.partition));
  }
  if (shares.empty()) return {};
  const Owners owners(shares, indexer.partitioner());
  const KeyIndex index = indexer.index_of(owners.used_keys(), sizeof(std::uint64_t));
  const auto rows = indexer.rows_of(index, owners.keys);
  std::vector<std::uint64_t> offsets(std::size_t{index.rows} + 1);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (owners.counts[i] > 0) offsets[rows[i] + 1] = owners.counts[i];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<std::uint64_t> cursors(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (owners.counts[i] > 0) cursors[i] = offsets[rows[i]];
  }
  EdgeColumns columns(offsets.back(), layout_of(shares, type));
  place_new_edges(shares, added.first_edge_id, owners, cursors, columns);
  if (type.timed) columns.sort_by_time(offsets);
  return std::move(columns).finish(index, std::move(offsets));
}

}  // namespace shoal
