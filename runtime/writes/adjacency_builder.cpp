#include "runtime/writes/adjacency_builder.hpp"

#include <absl/container/flat_hash_map.h>

#include <bit>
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
  bool is_dense = false;              // If so, the numbers are in order of key.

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
    is_dense = last < std::min<std::uint64_t>(2 * edges, no_row);
    if (is_dense) {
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
    const auto numbers = of_edge.span();
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      prefetch_near(&counts[numbers[std::min(i + 32, numbers.size() - 1)]]);
      ++counts[numbers[i]];
    }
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

/// Writes each new edge at the cursor of its owner's number shifted right by `shift`, and advances
/// that. With a shift, `low_bits` gets the rest of the number at the same place.
void place_new_edges(std::span<const EdgeShare> shares, std::uint64_t first_edge_id,
                     const Owners& owners, std::vector<std::uint64_t>& cursors,
                     EdgeColumns& columns, unsigned shift = 0,
                     std::span<std::uint16_t> low_bits = {}) {
  const std::uint32_t* owner = owners.of_edge.data();
  Scratch<std::uint64_t> scratch;
  for (std::size_t number = 0; number < shares.size(); ++number) {
    const EdgeShare& share = shares[number];
    if (number + 1 < shares.size()) {
      prefetch_share(chars_of(shares[number + 1].arrivals));
      prefetch_share(shares[number + 1].neighbors);
    }
    const auto positions = scratch.reset(share.arrivals.size());
    for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = cursors[owner[i] >> shift]++;
    for (std::size_t i = 0; shift > 0 && i < positions.size(); ++i)
      low_bits[positions[i]] = static_cast<std::uint16_t>(owner[i] & ((1U << shift) - 1));
    owner += positions.size();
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

/// For columns that are far larger than the cache, where each edge would be a miss in each. It
/// sorts the edges into a few hundred ranges of owners, and then each range within the cache.
void place_in_two_steps(std::span<const EdgeShare> shares, std::uint64_t first_edge_id,
                        const Owners& owners, EdgeColumns& columns) {
  const auto shift = std::min(static_cast<unsigned>(std::bit_width(owners.keys.size() / 256)), 16U);
  const std::size_t width = std::size_t{1} << shift;
  std::vector<std::uint64_t> starts(owners.counts.size() + 1);
  std::partial_sum(owners.counts.begin(), owners.counts.end(), starts.begin() + 1);
  std::vector<std::uint64_t> cursors;
  for (std::size_t first = 0; first < owners.keys.size(); first += width)
    cursors.push_back(starts[first]);
  Scratch<std::uint16_t> low_bits;
  place_new_edges(shares, first_edge_id, owners, cursors, columns, shift,
                  low_bits.reset(starts.back()));

  Scratch<std::uint64_t> positions;
  Scratch<std::byte> scratch;
  for (std::size_t range = 0; range < cursors.size(); ++range) {
    std::uint64_t* const own = &starts[range * width];
    const std::uint64_t begin = own[0];
    const auto places = positions.reset(cursors[range] - begin);
    for (std::size_t i = 0; i < places.size(); ++i) places[i] = own[low_bits.data()[begin + i]]++;
    const auto reorder = [&]<class T>(std::span<T> column) {
      if (column.empty() || places.empty()) return;
      auto* const copy = reinterpret_cast<T*>(scratch.reset(places.size() * sizeof(T)).data());
      std::copy_n(&column[begin], places.size(), copy);
      for (std::size_t i = 0; i < places.size(); ++i) column[places[i]] = copy[i];
    };
    columns.for_each(reorder);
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
  EdgeColumns columns(offsets.back(), layout_of(shares, type));
  if (owners.is_dense && owners.keys.size() >= 100'000 && offsets.back() >= 1'000'000) {
    place_in_two_steps(shares, added.first_edge_id, owners, columns);
  } else {
    std::vector<std::uint64_t> cursors(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (owners.counts[i] > 0) cursors[i] = offsets[rows[i]];
    }
    place_new_edges(shares, added.first_edge_id, owners, cursors, columns);
  }
  if (type.timed) columns.sort_by_time(offsets);
  return std::move(columns).finish(index, std::move(offsets));
}

}  // namespace shoal
