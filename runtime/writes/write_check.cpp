#include "runtime/writes/write_check.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/writes/router.hpp"

namespace shoal {
namespace {

void expect(bool holds, std::string_view what) {
  if (!holds) fail(Errc::bad_format, "The write's message is malformed: see its {}.", what);
}

/// Returns the number of rows.
template <class T>
std::size_t check_keys(const RunStarts& starts, std::span<T> keys, const Partitioner& partitioner) {
  expect(starts.size() == partitioner.count() + 1 && starts.front() == 0 &&
             std::ranges::is_sorted(starts) && starts.back() == keys.size() &&
             keys.size() <= run_rows_max,
         "starts");
  bool misplaced = false;
  for (std::uint32_t partition = 0; partition < partitioner.count(); ++partition) {
    for (std::size_t i = starts[partition]; i < starts[partition + 1]; ++i) {
      misplaced |= partitioner.place(keys[i]).partition != partition;
    }
  }
  expect(!misplaced, "keys");
  return keys.size();
}

void check_rows(const RowRuns& runs, const ValueType* type, const Partitioner& partitioner) {
  for (const RowRun& run : runs) {
    const std::size_t rows = check_keys(run.starts, run.keys.as<Key>(), partitioner);
    if (type == nullptr || run.unsets) continue;
    const std::size_t bytes = run.values.bytes.size();
    expect(run.values.type == *type && run.values.rows == rows, "values");
    if (!type->is_string()) {
      expect(type->row_bytes() <= feature_row_bytes_max && bytes == rows * type->row_bytes(),
             "values");
      continue;
    }
    const auto offsets = run.values.offsets.as<std::uint64_t>();
    expect(offsets.size() == rows + 1 && std::ranges::is_sorted(offsets) && offsets.back() <= bytes,
           "offsets");
    const ArrayView strings = run.values.view();
    for (std::size_t i = 0; i < rows; ++i)
      expect(strings[i].size() <= feature_row_bytes_max && is_utf8(strings[i]), "strings");
  }
}

void check_features(const std::vector<RowRuns>& runs, const FeatureList& features,
                    const Partitioner& partitioner) {
  expect(runs.size() <= features.items.size(), "features");
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const ValueType type = features.items[i].stored_type();
    check_rows(runs[i], &type, partitioner);
  }
}

void check_nodes(const NodeChanges& changes, const NodeType& type, const Partitioner& partitioner) {
  const ValueType strings{DType::string};
  check_rows(changes.created, nullptr, partitioner);
  check_rows(changes.string_ids, &strings, partitioner);
  for (const RowRun& run : changes.string_ids) {
    expect(!run.unsets, "string ids");
    const ArrayView ids = run.values.view();
    for (std::size_t i = 0; i < ids.rows(); ++i) {
      expect(!ids[i].empty() && key_of(ids[i]) == run.keys.as<Key>()[i], "string ids");
    }
  }
  check_features(changes.features, type.features, partitioner);
}

void check_edges(const EdgeRun& run, std::uint64_t count, const EdgeType& type,
                 const Partitioner& partitioner) {
  std::size_t edges = 0;
  run.owners.visit([&](auto owners) { edges = check_keys(run.starts, owners, partitioner); });
  const auto arrivals = run.arrivals.as<std::uint16_t>();
  expect(arrivals.size() == edges && run.neighbors.size() == edges, "edges");
  if (edges == 0) return;
  expect(run.first_edge < count && std::ranges::max(arrivals) < count - run.first_edge, "count");
  const auto weights = run.weights.as<float>();
  expect(run.weights.size() == 0 || (type.weighted && weights.size() == edges), "weights");
  expect(std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); }),
         "weights");
  expect(run.times.size() == (type.timed ? edges * sizeof(std::int64_t) : 0), "times");
}

bool is_start_of(const FeatureList& some, const FeatureList& all) {
  return some.items.size() <= all.items.size() &&
         std::ranges::equal(some.items, std::span(all.items).first(some.items.size()), {},
                            &Feature::stored_type, &Feature::stored_type);
}

}  // namespace

void check_piece(const Write& write, const Partitioner& partitioner) {
  expect(write.nodes.size() == write.schema.node_types.size() &&
             write.edges.size() == write.schema.edge_types.size(),
         "types");
  for (std::size_t type = 0; type < write.nodes.size(); ++type) {
    check_nodes(write.nodes[type], write.schema.node_types[type], partitioner);
  }
  for (std::size_t type = 0; type < write.edges.size(); ++type) {
    const EdgeChanges& changes = write.edges[type];
    const EdgeType& edges = write.schema.edge_types[type];
    for (const RowRuns& runs : changes.features)
      expect(std::ranges::none_of(runs, &RowRun::unsets), "features");
    for (const auto* runs : {&changes.in, &changes.out}) {
      for (const EdgeRun& run : *runs) check_edges(run, changes.count, edges, partitioner);
    }
    check_features(changes.features, edges.features, partitioner);
  }
}

void check_counts(const Write& write) {
  for (const EdgeChanges& changes : write.edges) {
    expect(changes.count <= changes.in.size() * run_rows_max ||
               (write.restored_version != 0 && changes.count <= edge_ids_max),
           "count");
  }
}

bool is_piece_of(const Write& piece, const Write& last) {
  bool fits = piece.can_be_split() && piece.nodes.size() <= last.nodes.size() &&
              piece.edges.size() <= last.edges.size();
  for (std::size_t type = 0; fits && type < piece.nodes.size(); ++type)
    fits =
        is_start_of(piece.schema.node_types[type].features, last.schema.node_types[type].features);
  for (std::size_t type = 0; fits && type < piece.edges.size(); ++type) {
    const EdgeType& own = piece.schema.edge_types[type];
    const EdgeType& known = last.schema.edge_types[type];
    const EdgeChanges& changes = piece.edges[type];
    fits = is_start_of(own.features, known.features) && changes.count <= last.edges[type].count &&
           ((changes.in.empty() && changes.out.empty()) ||
            (own.timed == known.timed && (known.weighted || !own.weighted)));
  }
  return fits;
}

}  // namespace shoal
