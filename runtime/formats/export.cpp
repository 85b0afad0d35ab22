#include "runtime/formats/export.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "runtime/formats/feature_text.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/formats/output.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/sampling/locator.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

std::string shell_word(const std::string& text) {
  return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

/// The number keeps apart names that differ only in what a file name should not hold.
std::string file_stem(std::size_t number, std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return !absl::ascii_isalnum(c); }, '_');
  return fmt::format("{}-{}", number, name.substr(0, 60));
}

/// One feature's values, key by key.
class Values {
 public:
  template <class TableOf>
  Values(const Snapshot& snapshot, Feature feature, TableOf table_of)
      : feature_(std::move(feature)), locator_(snapshot, pieces_of(snapshot, table_of)) {
    for (const auto& partition : snapshot.partitions()) {
      rows_.push_back(table_of(*partition).rows(feature_.type));
      count_ += table_of(*partition).index.count;
    }
  }

  [[nodiscard]] const Feature& feature() const { return feature_; }
  [[nodiscard]] std::uint64_t count() const { return count_; }

  /// Empty if unset.
  [[nodiscard]] std::string_view bytes(Key key) const {
    const auto [partition, row] = locator_.locate(key);
    return row == no_row ? "" : rows_[partition][row];
  }

  [[nodiscard]] std::string cell(Key key) const {
    return csv_cell(format_feature_text(bytes(key), feature_.type));
  }

 private:
  Feature feature_;
  Locator locator_;
  std::vector<ArrayView> rows_;
  std::uint64_t count_ = 0;
};

/// Takes a snapshot with no overlays.
class Exporter {
 public:
  Exporter(const Snapshot& snapshot, fs::path directory, const Observer& observer)
      : snapshot_(snapshot),
        schema_(snapshot.schema()),
        directory_(std::move(directory)),
        observer_(observer) {
    for (std::size_t type = 0; type < schema_.node_types.size(); ++type) {
      string_ids_.emplace_back(snapshot, Feature{"id", {DType::string}},
                               [&](const Layer& p) -> auto& { return p.nodes[type].string_ids; });
    }
  }

  void run() {
    Output script(directory_ / "load.sh");
    script << "#!/bin/sh\n# Loads these files into a graph: sh load.sh GRAPH\nset -eu\n"
           << "here=$(dirname \"$0\")\n";
    const auto add_command = [&](const std::string& flags) {
      script << "\"${SHOAL:-shoal}\" load \"$1\" --header --separator , --comments ''" << flags
             << "\n";
    };
    for (std::size_t type = 0; type < schema_.node_types.size(); ++type)
      add_command(write_nodes(type));
    for (std::size_t type = 0; type < schema_.edge_types.size(); ++type)
      add_command(write_edges(type));
    script.finish();
  }

 private:
  [[nodiscard]] std::string id_cell(std::size_t type, Key key) const {
    const IdKind kind = schema_.node_types[type].id_kind;
    return kind == IdKind::string ? string_ids_[type].cell(key) : format_key(key, kind);
  }

  /// Ends the header with the features' names, and returns the flags that declare them.
  static std::string name_features(const std::vector<Values>& features, Output& table) {
    std::string flags;
    for (const Values& values : features) {
      table << "," << csv_cell(values.feature().name);
      flags += " --declare=" +
               shell_word(values.feature().name + "=" + values.feature().type.to_string());
    }
    table << "\n";
    return flags;
  }

  static void end_row(const std::vector<Values>& features, Key key, Output& table) {
    for (const Values& values : features) table << "," << values.cell(key);
    table << "\n";
  }

  void write_matrix(const std::string& file, const Values& values) const {
    Output matrix(directory_ / file);
    matrix << npy_header(values.feature().type, values.count());
    for (Key key = 0; key < values.count(); ++key) {
      if (key % block_keys == 0) observer_.poll();
      matrix << values.bytes(key);
    }
    matrix.finish();
  }

  /// These two return the flags that load what they wrote.
  std::string write_nodes(std::size_t type) const {
    const NodeType& nodes = schema_.node_types[type];
    const NodeTotals& totals = snapshot_.totals().nodes[type];
    const std::string stem = "nodes-" + file_stem(type, nodes.name);
    std::string flags = fmt::format(" --type={} --ids {} --id 1 --nodes \"$here\"/{}.csv",
                                    shell_word(nodes.name), name_of(nodes.id_kind), stem);
    const bool numbered = nodes.id_kind != IdKind::string && totals.max_key + 1 == totals.count;
    std::vector<Values> columns;
    for (std::size_t i = 0; i < nodes.features.items.size(); ++i) {
      const Feature& feature = nodes.features.items[i];
      Values values(snapshot_, feature,
                    [&](const Layer& p) -> auto& { return p.nodes[type].features[i]; });
      if (numbered && values.count() == totals.count && !feature.type.shape.empty() &&
          feature.name.find('=') == std::string::npos) {
        const std::string file = fmt::format("{}-{}.npy", stem, file_stem(i, feature.name));
        write_matrix(file, values);
        flags += fmt::format(" --feature={}=\"$here\"/{}", shell_word(feature.name), file);
      } else {
        columns.push_back(std::move(values));
      }
    }

    Output table(directory_ / (stem + ".csv"));
    flags += name_features(columns, table << "id");
    for (const auto& partition : snapshot_.partitions()) {
      observer_.poll();
      for (const Key key : partition->nodes[type].index.sorted_keys(snapshot_.partitioner())) {
        end_row(columns, key, table << id_cell(type, key));
      }
    }
    table.finish();
    return flags;
  }

  std::string write_edges(std::size_t type) const {
    const EdgeType& edges = schema_.edge_types[type];
    const std::string file = "edges-" + file_stem(type, edges.name.to_string()) + ".csv";
    std::vector<Values> columns;
    columns.reserve(edges.features.items.size());
    for (std::size_t i = 0; i < edges.features.items.size(); ++i) {
      columns.emplace_back(snapshot_, edges.features.items[i],
                           [&](const Layer& p) -> auto& { return p.edges[type].features[i]; });
    }
    Output table(directory_ / file);
    table << "src,dst" << (edges.weighted ? ",weight" : "") << (edges.timed ? ",time" : "");
    const std::string flags = name_features(columns, table);
    // In order of edge id, so that a load gives the same lists. A window at a time bounds memory.
    constexpr std::uint64_t window_edges = std::uint64_t{1} << 23;
    for (std::uint64_t first = 0; first < edges.next_edge_id; first += window_edges) {
      observer_.progress("Writing " + file, first, edges.next_edge_id);
      const auto rows =
          edge_window(type, first, std::min(window_edges, edges.next_edge_id - first));
      for (std::uint64_t i = 0; i < rows.size(); ++i) {
        if (i % block_keys == 0) observer_.poll();
        if (!rows[i].exists) continue;
        table << id_cell(edges.source, rows[i].source) << ","
              << id_cell(edges.destination, rows[i].destination);
        if (edges.weighted) table << fmt::format(",{}", rows[i].weight);
        if (edges.timed) table << fmt::format(",{}", rows[i].time);
        end_row(columns, first + i, table);
      }
    }
    table.finish();
    return fmt::format(" --type={} --src 1 --dst 2 --weight {} --time {} --edges \"$here\"/{}{}",
                       shell_word(edges.name.to_string()), edges.weighted ? "3" : "none",
                       !edges.timed     ? "none"
                       : edges.weighted ? "4"
                                        : "3",
                       file, flags);
  }

  struct EdgeRow {
    Key source;
    Key destination;
    std::int64_t time;
    float weight;
    bool exists;
  };

  [[nodiscard]] std::vector<EdgeRow> edge_window(std::size_t type, std::uint64_t first,
                                                 std::uint64_t count) const {
    std::vector<EdgeRow> rows(count);
    KeyIndexer indexer(snapshot_.partitioner());
    for (const auto& partition : snapshot_.partitions()) {
      observer_.poll();
      const Adjacency& lists = partition->edges[type].in;
      const auto keys = lists.index.sorted_keys(snapshot_.partitioner());
      const auto list_rows = indexer.rows_of(lists.index, keys);
      const auto offsets = lists.offsets.all<std::uint64_t>();
      const auto times = lists.times.all<std::int64_t>();
      const auto weights = lists.weights.all<float>();
      const IntegerView neighbors(lists.neighbors);
      const IntegerView ids(lists.edge_ids);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        for (std::uint64_t at = offsets[list_rows[i]]; at < offsets[list_rows[i] + 1]; ++at) {
          if (ids[at] - first >= count) continue;
          rows[ids[at] - first] = {neighbors[at], keys[i], times.empty() ? 0 : times[at],
                                   weights.empty() ? 1 : weights[at], true};
        }
      }
    }
    return rows;
  }

  const Snapshot& snapshot_;
  const Schema& schema_;
  fs::path directory_;
  const Observer& observer_;
  std::vector<Values> string_ids_;  // For each node type.
};

}  // namespace

std::string csv_cell(const std::string& text) {
  const bool plain = text.find_first_of(",\"\r\n") == std::string::npos &&
                     absl::StripAsciiWhitespace(text).size() == text.size();
  return plain ? text : "\"" + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + "\"";
}

void write_export(const Snapshot& snapshot, const fs::path& directory, const Observer& observer) {
  Snapshot::Partitions flat;
  for (const auto& partition : snapshot.partitions()) {
    observer.poll();
    flat.push_back(std::make_shared<Partition>(
        flatten(*partition, snapshot.schema(), snapshot.partitioner())));
  }
  const Snapshot whole(snapshot.version(), snapshot.schema(), std::move(flat));
  Exporter(whole, directory, observer).run();
}

}  // namespace shoal
