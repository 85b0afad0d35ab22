#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/graph/layer.hpp"

namespace shoal {

/// Which edges of a node: those that end at it, or those that start at it.
enum class Direction : std::uint8_t { in, out };

/// Names a table by places in a Schema.
struct TableId {
  /// Manifests store their numbers. Edge features are keyed, and so partitioned, by edge id.
  enum class Kind : std::uint8_t { nodes, string_ids, node_feature, in, out, edge_feature };

  Kind kind = Kind::nodes;
  std::size_t type = 0;
  std::size_t feature = 0;

  [[nodiscard]] static TableId nodes(std::size_t type) { return {Kind::nodes, type}; }
  [[nodiscard]] static TableId string_ids(std::size_t type) { return {Kind::string_ids, type}; }
  [[nodiscard]] static TableId node_feature(std::size_t type, std::size_t feature) {
    return {Kind::node_feature, type, feature};
  }
  [[nodiscard]] static TableId lists(std::size_t type, Direction direction) {
    return {direction == Direction::in ? Kind::in : Kind::out, type};
  }
  [[nodiscard]] static TableId edge_feature(std::size_t type, std::size_t feature) {
    return {Kind::edge_feature, type, feature};
  }

  [[nodiscard]] bool has_lists() const { return kind == Kind::in || kind == Kind::out; }
  [[nodiscard]] bool is_of_edges() const { return kind >= Kind::in; }

  auto operator<=>(const TableId&) const = default;
};

/// The size of some layers, in bytes.
struct Footprint {
  std::uint64_t stored = 0;
  std::uint64_t unstored = 0;
  std::uint64_t dead = 0;  ///< An estimate of how much of those two has been removed.

  [[nodiscard]] static Footprint of(const LayerStack& table);
  void add(const Footprint& more);
};

/// One shard's share of one version of the graph: its tables that are not empty. Immutable once
/// published. A copy shares them.
class Partition {
 public:
  struct Entry {
    TableId id;
    std::shared_ptr<const LayerStack> table;
  };

  /// Stands for a partition that other servers hold. Writes pass it by.
  [[nodiscard]] static const std::shared_ptr<const Partition>& absent();
  [[nodiscard]] bool is_absent() const { return is_absent_; }

  /// In order of id.
  [[nodiscard]] const std::vector<Entry>& tables() const { return tables_; }
  [[nodiscard]] const LayerStack& operator[](const TableId& id) const;

  /// The base of a table, or an empty layer.
  [[nodiscard]] const Layer& base(const TableId& id) const;

  [[nodiscard]] const Footprint& footprint() const { return footprint_; }

  void set(const TableId& id, LayerStack table);

  /// Gives each table the id that `new_id` returns, in the same order, or drops it if there is
  /// none.
  void renumber(const std::function<std::optional<TableId>(const TableId&)>& new_id);

 private:
  std::vector<Entry> tables_;
  Footprint footprint_;
  bool is_absent_ = false;
};

/// Visits every column that is not empty; a shared one, once for each use.
void for_each_column(const Partition& partition, const std::function<void(const Column&)>& visit);

/// The partition with each column as `replace` leaves it. Its layers then count as stored.
[[nodiscard]] Partition with_columns(const Partition& partition,
                                     const std::function<void(const TableId&, Column&)>& replace);

}  // namespace shoal
