#include "runtime/loading/ogb.hpp"

#include <map>
#include <set>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/loading/feature_matrix.hpp"
#include "runtime/tables/number_file.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t batch_rows = 16384;

/// Where each graph's nodes or edges start, and then where the last one's end.
using Starts = std::vector<std::uint64_t>;
using Columns = std::vector<ArrayColumn>;
using FeatureFiles = std::map<std::string, std::shared_ptr<NumberFile>>;

std::optional<fs::path> csv_in(const fs::path& directory, const std::string& stem) {
  for (const char* ending : {".csv.gz", ".csv"}) {
    if (exists(directory / (stem + ending))) return directory / (stem + ending);
  }
  return std::nullopt;
}

ArrayColumn integer_column(std::string name, std::size_t rows, const auto& value_at) {
  ArrayColumn column{std::move(name), {}};
  column.values.type = {DType::int64};
  column.values.rows = rows;
  column.values.bytes = Buffer::of<std::uint64_t>(rows);
  for (std::size_t i = 0; i < rows; ++i) column.values.bytes.as<std::uint64_t>()[i] = value_at(i);
  return column;
}

std::size_t graph_of(const Starts& starts, std::uint64_t row) {
  return static_cast<std::size_t>(std::ranges::upper_bound(starts, row) - starts.begin() - 1);
}

/// The id in one column of a batch, checked against the nodes of its graph.
std::uint64_t node_at(const NumberFile& file, const ArrayColumn& ids, std::size_t cell,
                      const Starts& nodes, std::size_t graph) {
  const std::uint64_t id = ids.values.bytes.as<std::uint64_t>()[cell];
  if (id >= nodes[graph + 1] - nodes[graph]) {
    fail(Errc::bad_id, "{} names node {}, but its graph has {}. Fetch the set again.", file.name(),
         static_cast<std::int64_t>(id), counted(nodes[graph + 1] - nodes[graph], "node"));
  }
  return nodes[graph] + id;
}

void expect_ids(const NumberFile& file, const ArrayColumn& ids, std::uint64_t width) {
  if (ids.values.rows == 0 ||
      (ids.values.type == ValueType{DType::int64, {width}} && ids.missing.size() == 0)) {
    return;
  }
  fail(Errc::bad_format, "{} does not have {} in each row. Fetch the set again.", file.name(),
       counted(width, "integer"));
}

/// Rows up to `count`: the columns that `lead` gives for each batch, and then one for each file.
auto batches(std::uint64_t count, FeatureFiles files,
             std::function<Columns(std::uint64_t first, std::size_t rows, bool is_last)> lead) {
  return [count, files = std::move(files), lead = std::move(lead),
          done = std::make_shared<std::optional<std::uint64_t>>()]() -> Columns {
    if (*done == count) return {};
    const std::uint64_t first = done->value_or(0);
    const std::size_t rows = std::min<std::uint64_t>(batch_rows, count - first);
    *done = first + rows;
    Columns columns = lead(first, rows, *done == count);
    for (const auto& [name, file] : files) {
      ArrayColumn& column = columns.emplace_back(file->take_exactly(rows, *done == count));
      column.name = name;
      const bool is_vector = name == "x" || name == "edge_attr";
      if (!is_vector && column.values.type.shape[0] == 1) column.values.type.shape.clear();
    }
    return columns;
  };
}

class OgbReader {
 public:
  OgbReader(fs::path raw, bool reverse, const Observer& observer)
      : raw_(std::move(raw)), reverse_(reverse), observer_(observer) {}

  OgbSet read() && {
    if (csv_in(raw_, "num-node-dict")) {
      read_typed();
    } else {
      const Starts nodes = read_counts(need(raw_, "num-node-list"), false).begin()->second;
      add_nodes("", nodes, raw_, raw_);
      add_edges("", raw_, nodes, nodes);
    }
    std::vector<std::string> unread;
    for (const auto& entry : fs::recursive_directory_iterator(raw_)) {
      if (entry.is_regular_file() && !used_.contains(entry.path()))
        unread.push_back(entry.path().lexically_relative(raw_));
    }
    std::ranges::sort(unread);
    set_.summary = fmt::format(
        "{}: a set of OGB with {}. If it is undirected, it has each edge once, and --undirected "
        "adds the other way.{}",
        printable(raw_.string()), counted(graphs_, "graph"),
        unread.empty() ? "" : " Left out: " + quote_list(unread) + ".");
    return std::move(set_);
  }

 private:
  fs::path need(const fs::path& directory, const std::string& stem) {
    const auto path = csv_in(directory, stem);
    if (!path) {
      fail(Errc::not_found, "{} is missing from a set of OGB. Fetch the set again.",
           printable((directory / (stem + ".csv.gz")).string()));
    }
    return *used_.insert(*path).first;
  }

  /// A row for each graph, and a column for each name of the header, if there is one.
  std::map<std::string, Starts> read_counts(const fs::path& path, bool has_header) {
    Input input(path, observer_);
    RecordReader reader(input, {',', ""});
    std::vector<std::string> names{""};
    if (has_header && reader.next()) names.assign(reader.cells().begin(), reader.cells().end());
    std::vector<Starts> columns(names.size(), Starts{0});
    while (reader.next()) {
      for (std::size_t i = 0; i < names.size(); ++i) {
        const auto count = reader.cells().size() == names.size()
                               ? parse_integer<std::uint64_t>(reader.cells()[i])
                               : std::nullopt;
        if (!count || *count >= (std::uint64_t{1} << 62) - columns[i].back())
          fail(Errc::bad_number, "{}: this is not a row of counts. Fetch the set again.",
               reader.place());
        columns[i].push_back(columns[i].back() + *count);
      }
    }
    if (graphs_ == 0) graphs_ = columns[0].size() - 1;
    if (graphs_ == 0 || graphs_ != columns[0].size() - 1) {
      fail(Errc::bad_format, "{} has {}, but needs one for each graph. Fetch the set again.",
           input.name(), counted(columns[0].size() - 1, "row"));
    }
    std::map<std::string, Starts> counts;
    for (std::size_t i = 0; i < names.size(); ++i) counts[names[i]] = std::move(columns[i]);
    return counts;
  }

  /// Files such as node_year.csv.gz, and those of `usual` under the names that PyG gives them.
  void find_features(const fs::path& directory, const std::string& prefix,
                     const std::map<std::string, std::string>& usual, FeatureFiles& files) {
    if (!is_directory(directory)) return;
    for (const auto& entry : fs::directory_iterator(directory)) {
      const std::string file = entry.path().filename();
      const std::string stem = file.substr(0, file.find(".csv"));
      if (stem == file || !(usual.contains(stem) || stem.starts_with(prefix))) continue;
      files[usual.contains(stem) ? usual.at(stem) : stem.substr(prefix.size())] =
          std::make_shared<NumberFile>(need(directory, stem), observer_);
    }
  }

  void add_nodes(const std::string& type, const Starts& nodes, const fs::path& features,
                 const fs::path& labels) {
    const std::string name = raw_.string() + (type.empty() ? ", nodes" : ", nodes of " + type);
    FeatureFiles files;
    for (const fs::path& directory : std::set{features, labels})
      find_features(directory, "node_", {{"node-feat", "x"}, {"node-label", "y"}}, files);
    require_room_for_nodes(printable(name), nodes.back());
    const auto lead = [nodes](std::uint64_t first, std::size_t rows, bool /*is_last*/) {
      Columns columns{integer_column("id", rows, [&](std::size_t i) { return first + i; })};
      const auto graph_at = [&](std::size_t i) { return graph_of(nodes, first + i); };
      if (nodes.size() > 2) columns.push_back(integer_column("graph", rows, graph_at));
      return columns;
    };
    set_.nodes.push_back({name, batches(nodes.back(), std::move(files), lead), type});
    if (graphs_ == 1) add_splits(type, nodes);
  }

  /// Only a set for predicting nodes' labels has these.
  void add_splits(const std::string& type, const Starts& nodes) {
    const fs::path splits = raw_ / ".." / "split";
    if (!is_directory(splits)) return;
    const std::vector<fs::path> ways(fs::directory_iterator(splits), {});
    for (const char* part : {"train", "valid", "test"}) {
      const auto path = ways.size() == 1 ? csv_in(ways[0] / type, part) : std::nullopt;
      if (!path) continue;
      const auto file = std::make_shared<NumberFile>(path->lexically_normal(), observer_);
      const auto next = [file, nodes, part, has_begun = std::make_shared<bool>()]() -> Columns {
        const ArrayColumn ids = file->take(batch_rows);
        const std::size_t rows = ids.values.rows;
        if (std::exchange(*has_begun, true) && rows == 0) return {};
        expect_ids(*file, ids, 1);
        Columns columns{integer_column(
            "id", rows, [&](std::size_t i) { return node_at(*file, ids, i, nodes, 0); })};
        const auto name_at = [&](std::size_t /*row*/) { return std::string_view(part); };
        columns.push_back({"split", Array::collect({DType::string}, rows, name_at)});
        return columns;
      };
      set_.nodes.push_back({path->lexically_normal(), next, type});
    }
  }

  void add_edges(const std::string& type, const fs::path& directory, const Starts& sources,
                 const Starts& destinations) {
    const Starts edges = read_counts(need(directory, "num-edge-list"), false).begin()->second;
    FeatureFiles files;
    find_features(directory, "edge_", {{"edge-feat", "edge_attr"}}, files);
    const fs::path path = need(directory, "edge");
    const auto lead = [file = std::make_shared<NumberFile>(path, observer_), edges, sources,
                       destinations](std::uint64_t first, std::size_t rows, bool is_last) {
      const ArrayColumn ids = file->take_exactly(rows, is_last);
      expect_ids(*file, ids, 2);
      const auto end = [&](const char* name, std::size_t column, const Starts& nodes) {
        return integer_column(name, rows, [&](std::size_t i) {
          return node_at(*file, ids, 2 * i + column, nodes, graph_of(edges, first + i));
        });
      };
      Columns columns{end("src", 0, sources)};
      columns.push_back(end("dst", 1, destinations));
      return columns;
    };
    set_.edges.push_back({path, batches(edges.back(), std::move(files), lead), type});
  }

  void read_typed() {
    const auto nodes = read_counts(need(raw_, "num-node-dict"), true);
    for (const auto& [type, starts] : nodes)
      add_nodes(type, starts, raw_ / "node-feat" / type, raw_ / "node-label" / type);
    Input input(need(raw_, "triplet-type-list"), observer_);
    for (RecordReader reader(input, {',', ""}); reader.next();) {
      const std::vector<std::string> names(reader.cells().begin(), reader.cells().end());
      if (names.size() != 3 || !nodes.contains(names[0]) || !nodes.contains(names[2])) {
        fail(Errc::bad_format, "{}: this is not a relation between two of the set's node types.",
             reader.place());
      }
      add_edges(fmt::format("{}:{}:{}", names[reverse_ ? 2 : 0], names[1], names[reverse_ ? 0 : 2]),
                raw_ / "relations" / fmt::format("{}___{}___{}", names[0], names[1], names[2]),
                nodes.at(names[0]), nodes.at(names[2]));
    }
  }

  fs::path raw_;
  bool reverse_;
  const Observer& observer_;
  std::set<fs::path> used_;
  std::uint64_t graphs_ = 0;
  OgbSet set_;
};

}  // namespace

std::optional<OgbSet> OgbSet::open(const fs::path& directory, bool reverse,
                                   const Observer& observer) {
  if (!is_directory(directory)) return std::nullopt;
  for (const fs::path& raw : {directory, directory / "raw"}) {
    if (csv_in(raw, "num-node-list") || csv_in(raw, "num-node-dict"))
      return OgbReader(raw, reverse, observer).read();
    if (exists(raw / "data.npz") || exists(raw / "edge_index_dict.npz")) {
      fail(Errc::unsupported,
           "{} is a set of OGB in its binary form. Read it with numpy.load, and pass its arrays to "
           "add_edges and set_features in Python.",
           printable(raw.string()));
    }
  }
  return std::nullopt;
}

}  // namespace shoal
