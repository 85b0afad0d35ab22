#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/core/observer.hpp"
#include "runtime/graph/write.hpp"

namespace shoal {

/// Edges as parallel arrays. `weights` and `times` may be empty.
struct EdgeArrays {
  std::span<const Key> sources;
  std::span<const Key> destinations;
  std::span<const float> weights = {};
  std::span<const std::int64_t> times = {};
};

/// Collects a Write on the caller's thread. It copies what it is given, and touches no graph:
/// dropping it, after an error or otherwise, changes nothing.
class WriteBuilder {
 public:
  /// Input is grouped by partition in chunks of this many rows.
  static constexpr std::size_t run_rows_max = std::size_t{1} << 20;

  WriteBuilder(Schema base, Partitioner partitioner, Observer observer = {});
  WriteBuilder(WriteBuilder&&) noexcept;
  WriteBuilder& operator=(WriteBuilder&&) noexcept;
  ~WriteBuilder();

  /// The graph's schema with this write's additions so far.
  [[nodiscard]] const Schema& schema() const { return write_.schema; }
  [[nodiscard]] const Observer& observer() const { return observer_; }

  /// These declare a type if need be, and return the index that the calls below take.
  std::size_t node_type(const std::string& name, IdKind id_kind);
  std::size_t edge_type(const EdgeTypeName& name);

  /// Creates the node with a string id, and returns its key. Every key that is passed for a type
  /// with string ids must come from here.
  Key intern(std::size_t node_type, std::string_view id);

  void add_nodes(std::size_t node_type, std::span<const Key> keys);

  /// Creates unknown nodes. A feature's first values fix its type.
  void set_node_feature(std::size_t node_type, const std::string& name, std::span<const Key> keys,
                        const ArrayView& values);

  /// Creates unknown nodes. Returns how many edges of the type this write held before.
  std::uint64_t add_edges(std::size_t edge_type, const EdgeArrays& edges);

  /// `edges` are places among this write's edges of the type, counted from 0.
  void set_edge_feature(std::size_t edge_type, const std::string& name,
                        std::span<const std::uint64_t> edges, const ArrayView& values);

  [[nodiscard]] Write finish() &&;

 private:
  struct StringIds;

  void route_rows(std::span<const Key> keys, const ArrayView* values, RowRuns& runs) const;
  void set_feature(FeatureList& features, std::vector<RowRuns>& runs, const std::string& name,
                   std::span<const Key> keys, const ArrayView& values) const;

  Write write_;
  Partitioner partitioner_;
  Observer observer_;
  std::vector<StringIds> string_ids_;
};

/// Refuses two different string ids with one key.
[[noreturn]] void fail_id_collision(std::string_view first, std::string_view second);

}  // namespace shoal
