#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/array.hpp"
#include "runtime/graph/key.hpp"
#include "runtime/graph/table_spec.hpp"
#include "runtime/graph/time_unit.hpp"

namespace shoal {

inline constexpr std::size_t types_max = 4096;
inline constexpr std::size_t features_per_type_max = 4096;
inline constexpr std::size_t name_bytes_max = 255;
inline constexpr std::size_t feature_row_bytes_max = std::size_t{16} << 20;
inline constexpr std::size_t feature_dimensions_max = 8;
inline constexpr std::uint64_t edge_ids_max = std::uint64_t{1} << 62;

/// Throws unless it can name a `what`, such as "feature".
void check_name(std::string_view name, std::string_view what);

struct Feature {
  std::string name;
  ValueType type;
  bool is_date = false;     ///< One int64, in the graph's TimeUnit.
  bool is_rounded = false;  ///< Some date lost a fraction of that unit.
  /// It came with dates in any form, and nobody said that they are not its type's times.
  bool may_be_time = false;
  bool is_int8 = false;  ///< Its floats are stored as in int8_rows.hpp.
  ColumnKind kind = ColumnKind::none;
  Categories categories = {};

  static constexpr std::string_view int8_suffix = " as int8";

  [[nodiscard]] static Feature date(std::string name) {
    return {.name = std::move(name), .type = {DType::int64}, .is_date = true, .may_be_time = true};
  }

  /// As it is declared: "date", or such as "float32[3]" or "float32[3] as int8".
  [[nodiscard]] std::string type_name() const;

  /// Whether its strings are stored as their codes among the categories.
  [[nodiscard]] bool is_coded() const {
    return kind == ColumnKind::categorical && type.is_string();
  }

  /// Of its rows in writes, in layers and on the network.
  [[nodiscard]] ValueType stored_type() const;

  bool operator==(const Feature&) const = default;
};

/// The features of one node or edge type, in order of creation.
struct FeatureList {
  std::vector<Feature> items;

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> names() const;

  /// Adds the feature, or checks that it has this type already. Returns its index.
  /// A feature of dates also takes int64, as counts of the graph's unit. Categories are merged.
  std::size_t declare(const Feature& feature);

  bool operator==(const FeatureList&) const = default;
};

struct NodeType {
  std::string name;
  IdKind id_kind = IdKind::int64;
  FeatureList features = {};
  std::optional<TableSpec> table = {};
  /// Counts the writes that may have changed a table's rows, their times, links or categories.
  std::uint64_t revision = 0;

  /// The index of a feature to read. Throws Errc::unknown_feature, listing those there are.
  [[nodiscard]] std::size_t feature(const std::string& wanted) const;

  /// The indexes of its columns of one kind, in order of name.
  [[nodiscard]] std::vector<std::size_t> columns(ColumnKind kind) const;

  [[nodiscard]] bool is_timed_table() const { return table && table->is_timed(); }

  bool operator==(const NodeType&) const = default;
};

struct EdgeTypeName {
  std::string source;
  std::string relation;
  std::string destination;

  /// Whether the name of a type is that of an edge type.
  [[nodiscard]] static bool is_spelled(std::string_view text) {
    return text.find(':') != std::string_view::npos;
  }

  /// From "user:rates:movie". The relation may hold colons; node types cannot.
  [[nodiscard]] static EdgeTypeName parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
  bool operator==(const EdgeTypeName&) const = default;
  bool operator==(std::string_view text) const;
};

struct EdgeType {
  EdgeTypeName name;
  std::size_t source = 0;  ///< Index of a node type, as is `destination`.
  std::size_t destination = 0;
  bool weighted = false;  ///< Some edge came with a weight. The others weigh 1.
  bool timed = false;     ///< Every edge has a time.
  std::uint64_t next_edge_id = 0;
  FeatureList features = {};
  /// It was loaded with the reverse of each edge, and later writes keep it so. The reverses are in
  /// the type itself, or between two node types in the one that Schema::reverse_of gives.
  bool undirected = false;
  /// It is one direction of a foreign key, and only a load of tables writes it. If its sources'
  /// table is timed, each edge has the time of its source.
  bool is_link = false;

  /// Accounts for `count` new edges and returns the id of the first.
  std::uint64_t admit(std::uint64_t count, bool with_weights, bool with_times);

  /// As NodeType::feature.
  [[nodiscard]] std::size_t feature(const std::string& wanted) const;
  /// Throws for an id that it has never given out.
  void require_ids(std::span<const std::uint64_t> ids) const;

  [[nodiscard]] bool leads_back(const EdgeType& forward) const {
    return source == forward.destination && destination == forward.source;
  }
};

/// The names of the features of some node types, or of some edge types.
[[nodiscard]] std::vector<std::string> feature_names(const auto&... lists_of_types) {
  std::vector<std::string> names;
  const auto add = [&](const auto& types) {
    for (const auto& type : types) std::ranges::move(type.features.names(), back_inserter(names));
  };
  (add(lists_of_types), ...);
  return names;
}

/// A graph's types. They are only ever appended, so a type's index holds in every later version.
/// A feature's index does not, because one before it may be dropped.
/// Throughout, an empty type name stands for the only type that fits.
struct Schema {
  std::vector<NodeType> node_types;
  std::vector<EdgeType> edge_types;
  TimeUnit time_unit = {};

  /// The index of a type to read. Throws Errc::unknown_type, listing the types there are.
  [[nodiscard]] std::size_t node_type(std::string_view name) const;
  [[nodiscard]] std::size_t edge_type(std::string_view name) const;

  [[nodiscard]] std::optional<std::size_t> find_node_type(std::string_view name) const;
  [[nodiscard]] std::optional<std::size_t> find_edge_type(const EdgeTypeName& name) const;

  /// The edge type that holds this one's edges turned round, by PyG's conventions: the one whose
  /// relation differs by "rev_", or else itself within one node type, or else the only one back.
  [[nodiscard]] std::optional<std::size_t> reverse_of(std::size_t edge_type) const;

  /// The type that must get the reverse of each edge that this one gets, if it is undirected.
  [[nodiscard]] std::optional<std::size_t> mirror_of(std::size_t edge_type) const;

  /// The type that a write to `name` goes to. It need not exist yet. For edges, the name of a
  /// node type N stands for N:to:N.
  [[nodiscard]] std::string node_type_to_write(std::string_view name) const;
  [[nodiscard]] EdgeTypeName edge_type_to_write(std::string_view name) const;

  /// Add the type, or check that it agrees with the one there is. Return its index.
  std::size_t declare_node_type(const std::string& name, IdKind id_kind);
  std::size_t declare_edge_type(const EdgeTypeName& name);
};

}  // namespace shoal
