#include "runtime/graph/apply_write.hpp"

#include "runtime/graph/adjacency_builder.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {
namespace {

template <class T, class Values>
void append(std::vector<T>& to, const Values& values) {
  to.insert(to.end(), values.begin(), values.end());
}

class PartitionUpdate {
 public:
  PartitionUpdate(Partition base, std::uint32_t number, const Partitioner& partitioner,
                  const Schema& schema, Control& control)
      : partition_(std::move(base)),
        number_(number),
        schema_(schema),
        indexer_(partitioner),
        created_(schema.node_types.size()),
        control_(control) {
    partition_.nodes.resize(schema.node_types.size());
    partition_.edges.resize(schema.edge_types.size());
  }

  void apply(const Removal& removal) { removal.apply(partition_, number_, schema_, indexer_); }

  void apply(const NodeChanges& changes, const WritePlan::Target& target) {
    NodeTables& tables = partition_.nodes[target.type];
    std::vector<Key>& created = created_[target.type];
    append(created, records(changes.created).keys);

    const FeatureRecords ids = records(changes.string_ids);
    if (adds_string_ids(tables.string_ids, ids)) {
      tables.string_ids = update_features(tables.string_ids, {DType::string}, ids, indexer_);
      append(created, ids.keys);
    }

    const auto& features = schema_.node_types[target.type].features.items;
    tables.features.resize(features.size());
    for (std::size_t i = 0; i < changes.features.size(); ++i) {
      const FeatureRecords updates = records(changes.features[i]);
      FeatureTable& table = tables.features[target.features[i]];
      table = update_features(table, features[target.features[i]].type, updates, indexer_);
      append(created, updates.keys);
    }
  }

  void apply(const EdgeChanges& changes, const WritePlan::Target& target) {
    const EdgeType& type = schema_.edge_types[target.type];
    EdgeTables& tables = partition_.edges[target.type];
    add_edges(tables.in, changes.in, type, target.first_edge_id, created_[type.destination]);
    add_edges(tables.out, changes.out, type, target.first_edge_id, created_[type.source]);

    tables.features.resize(type.features.items.size());
    for (std::size_t i = 0; i < changes.features.size(); ++i) {
      FeatureTable& table = tables.features[target.features[i]];
      table = update_features(table, type.features.items[target.features[i]].type,
                              records(changes.features[i], target.first_edge_id), indexer_);
    }
  }

  Partition finish() && {
    for (std::size_t type = 0; type < created_.size(); ++type) {
      KeyIndex& index = partition_.nodes[type].index;
      index = indexer_.extend(index, created_[type], 0);
    }
    return std::move(partition_);
  }

 private:
  /// This partition's rows, once `key_offset` is added to every key. Adding it rotates partitions.
  [[nodiscard]] FeatureRecords records(const RowRuns& runs, Key key_offset = 0) const {
    control_.checkpoint();
    const Partitioner& partitioner = indexer_.partitioner();
    const std::uint32_t share =
        (number_ + partitioner.count() - partitioner.place(key_offset).partition) %
        partitioner.count();
    FeatureRecords found;
    for (const RowRun& run : runs) {
      const ArrayView values = run.values.view();
      for (std::size_t i = run.starts[share]; i < run.starts[share + 1]; ++i) {
        found.keys.push_back(run.keys.as<Key>()[i] + key_offset);
        if (values.rows() > 0) found.values.push_back(values[i]);
      }
    }
    return found;
  }

  [[nodiscard]] bool adds_string_ids(const FeatureTable& known, const FeatureRecords& ids) const {
    if (ids.keys.empty()) return false;
    const auto rows = indexer_.rows_of(known.index, ids.keys);
    const ArrayView known_ids = known.rows({DType::string});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] != no_row && known_ids[rows[i]] != ids.values[i]) {
        fail_id_collision(known_ids[rows[i]], ids.values[i]);
      }
    }
    return std::ranges::find(rows, no_row) != rows.end();
  }

  void add_edges(Adjacency& lists, const std::vector<EdgeRun>& runs, const EdgeType& type,
                 std::uint64_t first_edge_id, std::vector<Key>& created) {
    control_.checkpoint();
    const std::uint64_t before = lists.edges();
    lists = extend_adjacency(lists, {runs, number_, first_edge_id}, type, indexer_);
    if (lists.edges() == before) return;
    append(created, lists.index.sorted_keys(indexer_.partitioner()));
  }

  Partition partition_;
  std::uint32_t number_;
  const Schema& schema_;
  KeyIndexer indexer_;
  std::vector<std::vector<Key>> created_;  // For each node type; repeats and old nodes included.
  Control& control_;
};

}  // namespace

Partition PreparedWrite::apply(const Partition& base, std::uint32_t number,
                               Control& control) const {
  PartitionUpdate update(base, number, partitioner_, plan_.schema, control);
  update.apply(removal_);
  for (std::size_t i = 0; i < write_.nodes.size(); ++i)
    update.apply(write_.nodes[i], plan_.nodes[i]);
  for (std::size_t i = 0; i < write_.edges.size(); ++i)
    update.apply(write_.edges[i], plan_.edges[i]);
  return std::move(update).finish();
}

}  // namespace shoal
