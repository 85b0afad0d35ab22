#include "runtime/exports/export_reader.hpp"

#include <numeric>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/exports/export_cell.hpp"
#include "runtime/exports/restored_rows.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/formats/records.hpp"
#include "runtime/graph/narrow_values.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view remedy =
    "Copy the export again, or read a changed file with `shoal load`.";

void require_rows(const Input& input, std::uint64_t rows, std::uint64_t expected) {
  if (rows == expected) return;
  fail(Errc::bad_format, "{} has {}, but {} were exported. {}", input.name(), counted(rows, "row"),
       with_commas(expected), remedy);
}

/// One of an export's tables. The cells of each row are taken from left to right.
class ExportedTable {
 public:
  ExportedTable(const fs::path& path, const std::vector<std::string>& header, WriteBuilder& write)
      : input_(path, write.observer()),
        // A row is as long as its values make it.
        records_(input_, {.comments = "",
                          .cells_max = header.size() + 1,
                          .row_bytes_max = header.size() * 8 * feature_row_bytes_max}),
        write_(write),
        width_(header.size()) {
    input_.skip_byte_order_mark();
    if (!next()) fail(Errc::bad_format, "{} is empty. {}", input_.name(), remedy);
    for (const std::string& name : header) {
      if (take({DType::string}) != name) refuse("the heading " + quote(name));
    }
  }

  bool next() {
    column_ = 0;
    if (!records_.next()) return false;
    if (records_.cells().size() != width_) {
      fail(Errc::bad_format, "{}: the row has {} between commas, but {} were exported. {}",
           records_.place(), counted(records_.cells().size(), "cell"), width_, remedy);
    }
    return true;
  }

  template <class Integer>
  Integer take_integer(std::string_view what) {
    const auto number = parse_integer<Integer>(records_.cells()[column_++]);
    if (!number) refuse(what);
    return *number;
  }

  std::string_view take(const ValueType& type) {
    if (!parse_export_cell(records_.cells()[column_++], type, bytes_))
      refuse("a value of " + type.to_string());
    return bytes_;
  }

  Key take_id(std::size_t type) {
    const IdKind kind = write_.schema().node_types[type].id_kind;
    if (kind == IdKind::string) return write_.intern(type, take({DType::string}));
    return kind == IdKind::uint64 ? take_integer<Key>("an id")
                                  : static_cast<Key>(take_integer<std::int64_t>("an id"));
  }

  void take_value(const FeatureList& features, std::size_t feature, Key key, RestoredRows& rows) {
    if (records_.cells()[column_].empty()) {
      ++column_;
    } else {
      rows.add_value(feature, key, take(exported_type(features.items[feature])));
    }
  }

  /// For the cell that was taken last.
  [[noreturn]] void refuse(std::string_view expected) const {
    fail(Errc::bad_format, "{}, column {}: {} is not {}. {}", records_.place(), column_,
         quote(records_.cells()[column_ - 1]), expected, remedy);
  }

  [[nodiscard]] const Input& input() const { return input_; }

 private:
  Input input_;
  RecordReader records_;
  WriteBuilder& write_;
  std::size_t width_;
  std::size_t column_ = 0;
  std::string bytes_;
};

void read_matrix(const fs::path& path, std::size_t type, const Feature& feature,
                 std::uint64_t expected, WriteBuilder& write) {
  Input input(path, write.observer());
  NpyReader matrix(input);
  require_rows(input, matrix.rows(), expected);
  std::vector<Key> keys;
  matrix.for_each_chunk([&](std::uint64_t first, const ArrayView& values) {
    keys.resize(values.rows());
    std::iota(keys.begin(), keys.end(), first);
    write.set_node_feature(type, feature.name, keys, values);
  });
}

void read_nodes(const fs::path& directory, const ExportIndex& index, std::size_t type,
                WriteBuilder& write) {
  const FeatureList& features = index.schema.node_types[type].features;
  const auto& [expected, in_matrix] = index.nodes[type];
  ExportedTable table(directory / index.nodes_file(type), index.nodes_header(type), write);
  RestoredRows rows(write, RestoredRows::Kind::nodes, type);
  std::uint64_t count = 0;
  for (; table.next(); ++count) {
    const Key key = table.take_id(type);
    rows.add_node(key);
    for (std::size_t i = 0; i < in_matrix.size(); ++i) {
      if (!in_matrix[i]) table.take_value(features, i, key, rows);
    }
  }
  require_rows(table.input(), count, expected);
  rows.flush();
  for (std::size_t i = 0; i < in_matrix.size(); ++i) {
    if (in_matrix[i])
      read_matrix(directory / index.matrix_file(type, i), type, features.items[i], expected, write);
  }
}

void read_edges(const fs::path& directory, const ExportIndex& index, std::size_t type,
                WriteBuilder& write) {
  const EdgeType& edges = index.schema.edge_types[type];
  const auto [expected, has_ids] = index.edges[type];
  ExportedTable table(directory / index.edges_file(type), index.edges_header(type), write);
  RestoredRows rows(write, RestoredRows::Kind::edges, type);
  std::uint64_t count = 0;
  for (std::uint64_t least = 0; table.next(); ++count) {
    if (count >= expected) continue;
    EdgeRow edge{count, table.take_id(edges.source), table.take_id(edges.destination), 0, 1};
    if (edges.weighted)
      std::memcpy(&edge.weight, table.take({DType::float32}).data(), sizeof edge.weight);
    if (edges.timed) edge.time = table.take_integer<std::int64_t>("a time");
    if (has_ids) edge.id = table.take_integer<std::uint64_t>("an edge's id");
    if (edge.id < least || edge.id >= edges.next_edge_id)
      table.refuse(fmt::format("an id from {} and below {}", least, edges.next_edge_id));
    least = edge.id + 1;
    rows.add_edge(edge);
    for (std::size_t i = 0; i < edges.features.items.size(); ++i)
      table.take_value(edges.features, i, edge.id, rows);
  }
  require_rows(table.input(), count, expected);
  rows.flush();
}

}  // namespace

void read_export(const fs::path& directory, const ExportIndex& index, WriteBuilder& write) {
  for (std::size_t type = 0; type < index.nodes.size(); ++type)
    read_nodes(directory, index, type, write);
  for (std::size_t type = 0; type < index.edges.size(); ++type)
    read_edges(directory, index, type, write);
}

}  // namespace shoal
