#pragma once

#include <list>
#include <span>
#include <string>

#include "runtime/core/observer.hpp"
#include "runtime/writes/router.hpp"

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

  /// These declare a type if need be, and return the index that the calls below take.
  std::size_t node_type(const std::string& name, IdKind id_kind);
  std::size_t edge_type(const EdgeTypeName& name);

  /// Says more of a feature than its values can, such as that they are dates. Call it before them.
  void declare_node_feature(std::size_t node_type, const Feature& feature);
  void declare_edge_feature(std::size_t edge_type, const Feature& feature);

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

  /// Creates unknown nodes. Returns how many edges of the type this write held before.
  std::uint64_t add_edges(std::size_t edge_type, const EdgeArrays& edges);

  /// `edges` are places among this write's edges of the type, counted from 0.
  void set_edge_feature(std::size_t edge_type, const std::string& name,
                        std::span<const std::uint64_t> edges, const ArrayView& values);

  /// Removes the nodes, their features, and the edges at both their ends. Unknown keys are ignored.
  void remove_nodes(std::size_t node_type, std::span<const Key> keys);

  /// Removes all edges from each source to its destination. Their nodes stay.
  void remove_edges(std::size_t edge_type, std::span<const Key> sources,
                    std::span<const Key> destinations);

  /// Removes every node of a node type, or every edge of an edge type. The type and its features
  /// stay declared, and edge ids are not used again.
  void clear(const std::string& type);

  void mark_as_load() { write_.is_load = true; }

  /// Makes this the first write of a graph, which gives it that schema and version. Edges then come
  /// with their ids as `places`.
  void restore(const Schema& schema, std::uint64_t version);

  [[nodiscard]] Write finish() &&;

 private:
  struct RoutingTask;

  void route_edges(std::size_t edge_type, const EdgeArrays& chunk);
  void add_restored_edges(std::size_t edge_type, const EdgeArrays& edges);
  void finish_task();
  void note_staged(std::uint64_t bytes);

  void route_rows(std::span<const Key> keys, const ArrayView* values, RowRuns& runs,
                  bool unsets = false);
  void set_feature(FeatureList& features, std::vector<RowRuns>& runs, const std::string& name,
                   std::span<const Key> keys, const ArrayView& values);

  Write write_;
  Router router_;
  Router helper_router_;
  WriteSettings settings_;
  std::vector<StringIds> string_ids_;
  std::list<RoutingTask> tasks_;
  std::uint64_t undrained_bytes_ = 0;
};

}  // namespace shoal
