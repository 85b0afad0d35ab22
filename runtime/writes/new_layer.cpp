#include "runtime/writes/new_layer.hpp"

#include <absl/container/flat_hash_set.h>

#include "runtime/writes/adjacency_builder.hpp"

namespace shoal {
namespace {

class LayerBuilder {
 public:
  LayerBuilder(const Schema& schema, const Partition& below, std::uint32_t number,
               KeyIndexer& indexer, Control& control)
      : schema_(schema),
        below_(below.layers()),
        number_(number),
        indexer_(indexer),
        control_(control),
        named_(schema.node_types.size()) {
    layer_.fit(schema);
  }

  void add(const NodeChanges& changes, const WritePlan::Target& target) {
    NodeTables& tables = layer_.nodes[target.type];
    name(target.type, records(changes.created).keys);
    const FeatureRecords ids = new_string_ids(target.type, records(changes.string_ids));
    tables.string_ids = build_features(ids, {DType::string}, indexer_);
    name(target.type, ids.keys);
    for (std::size_t i = 0; i < changes.features.size(); ++i) {
      FeatureRecords values = records(changes.features[i]);
      drop_unset(values, changes.features[i]);
      const ValueType& type =
          schema_.node_types[target.type].features.items[target.features[i]].type;
      tables.features[target.features[i]] = build_features(values, type, indexer_);
      name(target.type, values.keys);
    }
  }

  void add(const EdgeChanges& changes, const WritePlan::Target& target) {
    const EdgeType& type = schema_.edge_types[target.type];
    EdgeTables& tables = layer_.edges[target.type];
    control_.checkpoint();
    tables.in = build_adjacency({changes.in, number_, target.first_edge_id}, type, indexer_);
    name(type.destination, tables.in.index.sorted_keys(indexer_.partitioner()));
    control_.checkpoint();
    tables.out = build_adjacency({changes.out, number_, target.first_edge_id}, type, indexer_);
    name(type.source, tables.out.index.sorted_keys(indexer_.partitioner()));
    for (std::size_t i = 0; i < changes.features.size(); ++i) {
      tables.features[target.features[i]] =
          build_features(records(changes.features[i], target.first_edge_id),
                         type.features.items[target.features[i]].type, indexer_);
    }
  }

  Layer finish() && {
    const Partitioner& partitioner = indexer_.partitioner();
    for (std::size_t type = 0; type < named_.size(); ++type) {
      for (const Layer* layer : below_) {
        const KeyIndexView known(layer->nodes[type].index, partitioner);
        std::erase_if(named_[type], [&](Key key) {
          return known.find(key, partitioner.place(key).quotient) != no_row;
        });
      }
      layer_.nodes[type].index = indexer_.extend({}, named_[type], 0);
    }
    return std::move(layer_);
  }

 private:
  void name(std::size_t type, const std::vector<Key>& keys) {
    named_[type].insert(named_[type].end(), keys.begin(), keys.end());
  }

  /// This partition's rows, once `key_offset` is added to every key. Adding it rotates partitions.
  [[nodiscard]] FeatureRecords records(const RowRuns& runs, Key key_offset = 0) const {
    const Partitioner& partitioner = indexer_.partitioner();
    const std::uint32_t share =
        (number_ + partitioner.count() - partitioner.place(key_offset).partition) %
        partitioner.count();
    FeatureRecords found;
    for (const RowRun& run : runs) {
      control_.checkpoint();
      if (run.unsets) continue;
      const ArrayView values = run.values.view();
      for (std::size_t i = run.starts[share]; i < run.starts[share + 1]; ++i) {
        found.keys.push_back(run.keys.as<Key>()[i] + key_offset);
        if (values.rows() > 0) found.values.push_back(values[i]);
      }
    }
    return found;
  }

  /// Drops the values that a later run unsets.
  void drop_unset(FeatureRecords& values, const RowRuns& runs) const {
    if (std::ranges::none_of(runs, &RowRun::unsets)) return;
    absl::flat_hash_set<Key> unset;
    std::size_t next = values.keys.size();
    std::size_t kept = next;
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
      for (std::size_t i = run->starts[number_ + 1]; i-- > run->starts[number_];) {
        if (run->unsets) {
          unset.insert(run->keys.as<Key>()[i]);
        } else if (!unset.contains(values.keys[--next])) {
          values.keys[--kept] = values.keys[next];
          values.values[kept] = values.values[next];
        }
      }
    }
    const auto dropped = static_cast<std::ptrdiff_t>(kept);
    values.keys.erase(values.keys.begin(), values.keys.begin() + dropped);
    values.values.erase(values.values.begin(), values.values.begin() + dropped);
  }

  [[nodiscard]] FeatureRecords new_string_ids(std::size_t type, FeatureRecords ids) const {
    for (const Layer* layer : below_) {
      if (ids.keys.empty()) break;
      const FeatureTable& known = layer->nodes[type].string_ids;
      const auto rows = indexer_.rows_of(known.index, ids.keys);
      const ArrayView known_ids = known.rows({DType::string});
      FeatureRecords unknown;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (rows[i] == no_row) {
          unknown.keys.push_back(ids.keys[i]);
          unknown.values.push_back(ids.values[i]);
        } else if (known_ids[rows[i]] != ids.values[i]) {
          fail_id_collision(known_ids[rows[i]], ids.values[i]);
        }
      }
      ids = std::move(unknown);
    }
    return ids;
  }

  const Schema& schema_;
  std::vector<const Layer*> below_;
  std::uint32_t number_;
  KeyIndexer& indexer_;
  Control& control_;
  std::vector<std::vector<Key>> named_;  // For each node type; repeats and old nodes included.
  Layer layer_;
};

}  // namespace

Layer build_layer(const Write& write, const WritePlan& plan, const Partition& below,
                  std::uint32_t number, KeyIndexer& indexer, Control& control) {
  LayerBuilder builder(plan.schema, below, number, indexer, control);
  for (std::size_t i = 0; i < write.nodes.size(); ++i) builder.add(write.nodes[i], plan.nodes[i]);
  for (std::size_t i = 0; i < write.edges.size(); ++i) builder.add(write.edges[i], plan.edges[i]);
  return std::move(builder).finish();
}

}  // namespace shoal
