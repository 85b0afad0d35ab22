#pragma once

#include <absl/container/flat_hash_set.h>
#include <list>
#include <set>
#include <span>
#include <string>

#include "runtime/core/observer.hpp"
#include "runtime/writes/router.hpp"
#include "runtime/writes/used_types.hpp"
#include "runtime/writes/write_budget.hpp"

namespace shoal {

class StringIds;

struct WriteSettings {
  Observer observer = {};
  std::size_t threads = 1;
  SpillPolicy spill = {};
  /// If set, it takes the runs so far, every few megabytes, and finish() gives only the rest.
  std::function<void(const Write&)> drain = {};
};

/// Collects a Write on the caller's thread. It copies what it is given, and touches no graph:
/// dropping it, after an error or otherwise, changes nothing.
class WriteBuilder {
 public:
  WriteBuilder(Schema base, Partitioner partitioner, WriteSettings settings = {});
  WriteBuilder(const WriteBuilder&) = delete;
  WriteBuilder& operator=(const WriteBuilder&) = delete;
  ~WriteBuilder();

  /// The graph's schema with this write's additions so far.
  [[nodiscard]] const Schema& schema() const { return write_.schema; }
  [[nodiscard]] const Observer& observer() const { return settings_.observer; }
  [[nodiscard]] const SpillPolicy& spill() const { return settings_.spill; }

  /// These declare a type if need be, and return the index that the calls below take.
  std::size_t node_type(const std::string& name, IdKind id_kind);
  std::size_t edge_type(const EdgeTypeName& name);

  /// Says more of a feature than its values can, such as that they are dates. Call it before them.
  void declare_node_feature(std::size_t node_type, const Feature& feature);
  void declare_edge_feature(std::size_t edge_type, const Feature& feature);

  /// A feature of this name that the write creates, in any type, is stored as int8.
  void store_as_int8(const std::string& name) { int8_names_.insert(name); }

  /// Fixes the unit of the graph's dates, or checks it. See TimeUnit.
  void declare_time_unit(int digits, bool edges_are_dates);
  /// Shows it one of the numbers that edges will have as times, before a date needs a unit.
  void expect_time(std::int64_t number) { write_.schema.time_unit.add_number(number); }

  /// Creates the node with a string id, and returns its key. Every key that is passed for a type
  /// with string ids must come from here. An id that is not valid may fail a later call, or
  /// finish().
  Key intern(std::size_t node_type, std::string_view id);

  void add_nodes(std::size_t node_type, std::span<const Key> keys);

  /// Creates unknown nodes. A feature's first values fix its type.
  void set_node_feature(std::size_t node_type, const std::string& name, std::span<const Key> keys,
                        const ArrayView& values);

  /// Takes their values from nodes that exist, or that this write creates. Of this and
  /// set_node_feature, the later call for a node wins.
  void unset_node_feature(std::size_t node_type, std::size_t feature, std::span<const Key> keys);

  /// From now on the write creates no node of the type, and drops the values of unknown ones.
  void only_update(std::size_t node_type) { use_nodes(node_type).only_updates = true; }

  /// Creates unknown nodes. Returns how many edges of the type this write held before. Except in a
  /// load, an undirected type also gets their reverses, and those get their features.
  std::uint64_t add_edges(std::size_t edge_type, const EdgeArrays& edges);

  /// `places` are among this write's edges of the type, counted from 0.
  void set_edge_feature(std::size_t edge_type, const std::string& name,
                        std::span<const std::uint64_t> places, const ArrayView& values);

  /// For edges that the graph has already. It cannot tell whether one has been removed.
  void update_edge_feature(std::size_t edge_type, const std::string& name,
                           std::span<const std::uint64_t> edge_ids, const ArrayView& values);

  /// Removes the nodes, their features, and the edges at both their ends. Unknown keys are ignored.
  void remove_nodes(std::size_t node_type, std::span<const Key> keys);

  /// Removes all edges from each source to its destination, and in an undirected type their
  /// reverses. Their nodes stay.
  void remove_edges(std::size_t edge_type, std::span<const Key> sources,
                    std::span<const Key> destinations);

  /// Removes every node of a node type, or every edge of an edge type. The type and its features
  /// stay declared, and edge ids are not used again.
  void clear(const std::string& type);

  /// Removes the edges that are earlier than `before`, and the nodes whose `time_feature` is, of
  /// one type or of all that have times. Throws if there is no such type.
  void expire(std::int64_t before, const std::string& type, const std::string& time_feature);

  /// With no type, it is the only one that has the feature.
  void drop_feature(const std::string& name, const std::string& type);

  /// A write that renames anything does nothing else. For a feature, the type may be left out as
  /// above.
  void rename(Rename rename);

  /// Only a load of tables calls these, and it may then write what table_rules.hpp keeps from
  /// others. The write is refused if another has changed one of these tables since `base`.
  void read_table(std::size_t node_type);
  void change_table(std::size_t node_type, const TableSpec& table);
  std::size_t link_type(const EdgeTypeName& name);

  /// No row may have these codes in `base`. The write is refused as a load of tables is.
  void erase_categories(std::size_t node_type, std::size_t feature,
                        std::span<const std::size_t> codes);

  void mark_as_undirected(std::size_t edge_type);
  void mark_as_load() { write_.is_load = true; }

  /// Makes this the first write of a graph, which gives it that schema and version. Edges then come
  /// with their ids as `places`, and values in their exported_type().
  void restore(const Schema& schema, std::uint64_t version);

  [[nodiscard]] Write finish() &&;

 private:
  struct RoutingTask;

  void route_edges(std::size_t edge_type, const EdgeArrays& chunk);
  void add_restored_edges(std::size_t edge_type, const EdgeArrays& edges);
  std::uint64_t add_directed_edges(std::size_t edge_type, const EdgeArrays& edges);
  void add_reverses(std::size_t edge_type, const EdgeArrays& edges, std::uint64_t first);
  void finish_task();
  void note_staged(std::uint64_t bytes);
  void spill_runs(bool is_last);

  void route_rows(std::span<const Key> keys, const ArrayView* values, RowRuns& runs,
                  bool unsets = false);
  void route_narrow_rows(const Feature& feature, std::span<const Key> keys, const ArrayView& values,
                         RowRuns& runs);
  /// Unless `feature` asks for int8, it is stored as the known one of its name is.
  std::size_t declare(FeatureList& features, Feature feature) const;
  std::size_t set_feature(FeatureList& features, std::vector<RowRuns>& runs,
                          const std::string& name, std::span<const Key> keys,
                          const ArrayView& values);

  [[nodiscard]] bool may_write_tables() const {
    return loads_tables_ || write_.restored_version != 0;
  }

  void note_codes(std::size_t node_type, std::size_t feature);

  /// These count the type as used.
  NodeChanges& use_nodes(std::size_t type);
  EdgeChanges& use_edges(std::size_t type);

  Write write_;
  Router router_;
  Router helper_router_;
  WriteSettings settings_;
  WriteBudget budget_;
  std::optional<BufferPool> slabs_;  // While it spills.
  std::vector<StringIds> string_ids_;
  std::list<RoutingTask> tasks_;
  std::uint64_t undrained_bytes_ = 0;
  bool is_whole_ = true;  // Nothing was drained, so its layout may still change.
  bool loads_tables_ = false;
  bool routes_edge_ids_ = false;
  UsedTypes used_;
  std::set<std::string> int8_names_;
  absl::flat_hash_set<Key> categories_set_;  // By key_of. A load of tables does not note its own.
  /// For each undirected type: by an edge's place, that of its reverse, or its own for a self-loop.
  std::map<std::size_t, std::vector<std::uint64_t>> reverse_places_;
};

}  // namespace shoal
