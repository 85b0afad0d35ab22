#include "runtime/writes/additions.hpp"

#include <absl/container/flat_hash_set.h>

#include <ranges>

#include "runtime/writes/adjacency_builder.hpp"
#include "runtime/writes/shares.hpp"

namespace shoal {
namespace {

/// The share of a run that goes to a partition once `offset` is added to its keys, which rotates
/// the partitions.
std::uint32_t share_for(std::uint32_t partition, Key offset, const Partitioner& partitioner) {
  return (partition + partitioner.count() - partitioner.place(offset).partition) %
         partitioner.count();
}

void keep_if(FeatureRecords& records, const auto& keeps) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < records.keys.size(); ++i) {
    if (!keeps(i)) continue;
    records.keys[kept] = records.keys[i];
    records.values[kept++] = records.values[i];
  }
  records.keys.resize(kept);
  records.values.resize(kept);
}

class Adder {
 public:
  Adder(std::uint32_t number, LayerBuilder& layers, Control& control)
      : number_(number),
        layers_(layers),
        partitioner_(layers.indexer().partitioner()),
        control_(control) {}

  void add(const NodeChanges& changes, const WritePlan::Target& target) {
    if (!changes.only_updates) {
      ShareReader shares;
      name(target.type, records(shares, changes.created).keys);
      add_string_ids(target.type, records(shares, changes.string_ids));
    }
    for (std::size_t i = 0; i < changes.features.size(); ++i) {
      const TableId id = TableId::node_feature(target.type, target.features[i]);
      ShareReader shares;
      FeatureRecords values = records(shares, changes.features[i]);
      unset(id, shares, changes.features[i], values);
      if (values.keys.empty()) continue;
      if (changes.only_updates) {
        const RowReader nodes(layers_.table(TableId::nodes(target.type)), partitioner_);
        keep_if(values, [&](std::size_t row) { return nodes.has(values.keys[row]); });
      }
      layers_.set_rows(id, values);
      name(target.type, values.keys);
    }
  }

  void add(const EdgeChanges& changes, const WritePlan::Target& target) {
    const EdgeType& type = layers_.schema().edge_types[target.type];
    for (const Direction direction : {Direction::in, Direction::out}) {
      const bool is_in = direction == Direction::in;
      control_.checkpoint();
      Layer lists =
          build_adjacency({is_in ? changes.in : changes.out, number_, target.first_edge_id}, type,
                          layers_.indexer(), control_);
      if (lists.edges() == 0) continue;
      name(is_in ? type.destination : type.source, lists.index.sorted_keys(partitioner_));
      layers_.lists(TableId::lists(target.type, direction)).add(std::move(lists));
    }
    for (std::size_t i = 0; i < changes.features.size(); ++i) {
      ShareReader shares;
      layers_.set_rows(TableId::edge_feature(target.type, target.features[i]),
                       records(shares, changes.features[i], target.first_edge_id));
    }
  }

  void finish() && {
    for (auto& [type, keys] : named_) layers_.add_nodes(type, std::move(keys));
  }

 private:
  void name(std::size_t type, const std::vector<Key>& keys) {
    if (!keys.empty()) named_[type].insert(named_[type].end(), keys.begin(), keys.end());
  }

  /// This partition's rows, once `first_edge_id` is added to every key.
  [[nodiscard]] FeatureRecords records(ShareReader& shares, const RowRuns& runs,
                                       Key first_edge_id = 0) const {
    FeatureRecords found;
    for (const RowRun& run : runs) {
      control_.checkpoint();
      if (run.unsets) continue;
      const Key offset = run.key_offset(first_edge_id);
      const RowShare share = shares.read(run, share_for(number_, offset, partitioner_));
      for (std::size_t i = 0; i < share.keys.size(); ++i) {
        found.keys.push_back(share.keys[i] + offset);
        if (run.values.rows > 0) found.values.push_back(share.value(i));
      }
    }
    return found;
  }

  /// Takes the values that the runs unset out of the table, and out of `values` if they came first.
  void unset(const TableId& id, ShareReader& shares, const RowRuns& runs, FeatureRecords& values) {
    if (std::ranges::none_of(runs, &RowRun::unsets)) return;
    absl::flat_hash_set<Key> keys;
    std::vector<bool> stays(values.keys.size());
    std::size_t next = stays.size();
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
      for (const Key key : std::views::reverse(shares.read(*run, number_).keys)) {
        if (run->unsets) {
          keys.insert(key);
        } else {
          stays[--next] = !keys.contains(key);
        }
      }
    }
    keep_if(values, [&](std::size_t row) { return stays[row]; });
    layers_.remove_rows(id, {keys.begin(), keys.end()});
  }

  void add_string_ids(std::size_t type, FeatureRecords ids) {
    if (ids.keys.empty()) return;
    const ValueType strings{DType::string};
    const RowReader known(layers_.table(TableId::string_ids(type)), partitioner_);
    keep_if(ids, [&](std::size_t i) {
      const auto old = known.value(ids.keys[i], strings);
      if (old && *old != ids.values[i]) fail_id_collision(*old, ids.values[i]);
      return !old;
    });
    layers_.set_rows(TableId::string_ids(type), ids);
    name(type, ids.keys);
  }

  std::uint32_t number_;
  LayerBuilder& layers_;
  Partitioner partitioner_;
  Control& control_;
  std::map<std::size_t, std::vector<Key>> named_;  // By type; repeats and old nodes included.
};

}  // namespace

std::vector<bool> partitions_added_to(const Write& write, const WritePlan& plan,
                                      const Partitioner& partitioner) {
  std::vector<bool> touched(partitioner.count());
  const auto mark = [&](const RunStarts& starts, Key offset) {
    const std::uint32_t shift = partitioner.place(offset).partition;
    for (std::uint32_t share = 0; share < partitioner.count(); ++share) {
      if (starts[share] != starts[share + 1]) touched[(share + shift) % partitioner.count()] = true;
    }
  };
  const auto mark_rows = [&](const RowRuns& runs, Key offset = 0) {
    for (const RowRun& run : runs) mark(run.starts, run.key_offset(offset));
  };
  for (const NodeChanges& changes : write.nodes) {
    mark_rows(changes.created);
    mark_rows(changes.string_ids);
    std::ranges::for_each(changes.features, mark_rows);
  }
  for (std::size_t i = 0; i < write.edges.size(); ++i) {
    for (const EdgeRun& run : write.edges[i].in) mark(run.starts, 0);
    for (const EdgeRun& run : write.edges[i].out) mark(run.starts, 0);
    for (const RowRuns& runs : write.edges[i].features)
      mark_rows(runs, plan.edges[i].first_edge_id);
  }
  return touched;
}

void apply_additions(const Write& write, const WritePlan& plan, std::uint32_t number,
                     LayerBuilder& layers, Control& control) {
  Adder adder(number, layers, control);
  for (std::size_t i = 0; i < write.nodes.size(); ++i) adder.add(write.nodes[i], plan.nodes[i]);
  for (std::size_t i = 0; i < write.edges.size(); ++i) adder.add(write.edges[i], plan.edges[i]);
  std::move(adder).finish();
}

}  // namespace shoal
