#include "runtime/loading/node_table.hpp"

#include <absl/container/flat_hash_set.h>

#include <map>

#include "runtime/loading/table_features.hpp"
#include "runtime/tables/edge_roles.hpp"
#include "runtime/tables/id_column.hpp"

namespace shoal {

std::size_t claim_id(Table& table, Destination& to) {
  MaybeColumn id = table.claim_chosen(table.options().id, "--id");
  if (!id) id = table.claim_named(Role::id, "--id");
  if (id) return *id;
  const Layout& layout = table.layout();
  if (layout.header.size() > 1 && names_role(layout.header[0], Role::row_number) &&
      !layout.sample.empty() && !layout.sample[0].cells[0].empty()) {
    fail(Errc::ambiguous_input,
         "{}: the first column may hold ids or row numbers. Pass --id 1 if it has the ids, or name "
         "the column that does.",
         table.name());
  }
  id = table.claim_first(layout.width);
  if (!id) fail(Errc::bad_format, "{} has no column of ids.", table.name());

  if (layout.width > 1 && distinct_in_sample(table, *id) < layout.sample.size()) {
    to.warn(fmt::format(
        "{}: column {} was taken for the ids, but its values repeat, and the last row of each "
        "wins. If another column holds the ids, pass --id.",
        table.name(), *id + 1));
  }
  return *id;
}

namespace {

void keep_last_rows(std::vector<Key>& keys, std::vector<std::uint64_t>& rows) {
  if (std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end()) return;
  absl::flat_hash_set<Key> seen(keys.size());
  std::size_t first = keys.size();
  for (std::size_t i = keys.size(); i-- > 0;) {
    if (!seen.insert(keys[i]).second) continue;
    keys[--first] = keys[i];
    rows[first] = rows[i];
  }
  keys.erase(keys.begin(), keys.begin() + static_cast<std::ptrdiff_t>(first));
  rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(first));
}

class NodeTableReader {
 public:
  NodeTableReader(Table& table, Destination& to)
      : table_(table),
        to_(to),
        label_(table.claim_chosen(table.options().label, "--label")),
        id_(claim_id(table, to)),
        only_(claim_types()),
        features_(table, only_ ? &to.write.schema().node_types[only_->type].features : nullptr,
                  TimeColumn::Use::node_feature, to) {
    if (!features_.empty() && !table.has_header() && !table.options().header) {
      fail(Errc::ambiguous_input,
           "{} seems to have no header to name its features. Add one, pass --header if the first "
           "row is one, or pass --no-header to call them column2, column3 and so on.",
           table.name());
    }
  }

  void read() {
    std::uint64_t count = 0;
    for (; table_.next(); ++count) {
      Rows& rows = only_ != nullptr ? *only_ : rows_of_label();
      rows.keys.push_back(read_id(table_, id_, rows.type, to_.write));
      rows.places.push_back(features_.add());
      if (only_ == nullptr) keep_other_labels(rows);
      if (features_.is_full()) hand_over();
    }
    features_.settle();
    hand_over();
    table_.note_use(
        id_, only_ != nullptr ? describe_ids(to_.write.schema().node_types[only_->type]) : "ids");
    if (label_)
      table_.note_use(*label_, "label, which gives " + counted(types_.size(), "node type"));
    to_.report.summaries.push_back(table_.summary(count));
  }

 private:
  struct Rows {
    std::size_t type;
    std::vector<Key> keys = {};
    std::vector<std::uint64_t> places = {};  // Among the features' rows.
    std::vector<Key> labelled = {};          // Those with several labels.
    StringList labels = {};
  };

  Rows& declare(const std::string& type) {
    return types_.emplace(type, Rows{declare_ids(table_, {&id_, 1}, type, to_.write)})
        .first->second;
  }

  /// The rows of the table's one node type, or null if a column gives each row's.
  Rows* claim_types() {
    const LoadOptions& options = table_.options();
    const std::string& type = options.type.empty() ? table_.heading(id_).node_type : options.type;
    if (options.label.empty() && type.empty()) label_ = table_.claim_named(Role::label, "--label");
    if (!label_) return &declare(node_type_for(type, to_.types));
    if (to_.types.find_node_type("node")) {
      to_.warn(fmt::format(
          "{}: its labels make node types, which stay apart from the graph's type \"node\". If "
          "that came from these nodes' edges, start again and load the nodes first.",
          table_.name()));
    }
    return nullptr;
  }

  /// A bulk-load file separates a node's labels with semicolons. The first is its type.
  Rows& rows_of_label() {
    const std::string_view labels = table_.cell(label_.value_or(0));
    const std::string_view first = labels.substr(0, labels.find(';'));
    if (const auto found = types_.find(first); found != types_.end()) return found->second;
    try {
      return declare(std::string(first));
    } catch (const Error& error) {
      table_.refuse(
          label_.value_or(0), error.code(),
          fmt::format("is read as a node type. {} Mend it, or pass --label none.", error.what()));
    }
  }

  void keep_other_labels(Rows& rows) const {
    const std::string_view labels = table_.cell(label_.value_or(0));
    if (labels.find(';') == std::string_view::npos) return;
    if (!is_utf8(labels)) table_.refuse(label_.value_or(0), Errc::bad_format, not_utf8_advice);
    rows.labelled.push_back(rows.keys.back());
    rows.labels.push_back(labels);
  }

  /// An id's last row wins, also where it is empty.
  void unset_empty_cells(Rows& rows) {
    if (std::ranges::none_of(features_.columns(), &FeatureColumn::has_unset)) return;
    keep_last_rows(rows.keys, rows.places);
    const FeatureList& known = to_.write.schema().node_types[rows.type].features;
    std::vector<Key> keys;
    for (const FeatureColumn& column : features_.columns()) {
      const auto feature = column.has_unset() ? known.find(column.name()) : std::nullopt;
      if (!feature) continue;
      keys.clear();
      for (std::size_t i = 0; i < rows.keys.size(); ++i) {
        if (!column.is_set(rows.places[i])) keys.push_back(rows.keys[i]);
      }
      to_.write.unset_node_feature(rows.type, *feature, keys);
    }
  }

  void hand_over() {
    for (auto& entry : types_) {
      Rows& rows = entry.second;
      const auto set = [&](const Feature& feature, auto keys, const ArrayView& values) {
        to_.write.declare_node_feature(rows.type, feature);
        to_.write.set_node_feature(rows.type, feature.name, keys, values);
      };
      if (!table_.options().skip_empty) unset_empty_cells(rows);
      to_.write.add_nodes(rows.type, rows.keys);
      to_.note_nodes(rows.type, rows.keys);
      to_.directory.add(rows.type, rows.keys);
      features_.hand_over(rows.keys, rows.places, set);
      if (!rows.labelled.empty())
        set({"labels", {DType::string}}, rows.labelled, ArrayView(rows.labels));
      rows = {rows.type};
    }
    features_.clear();
  }

  Table& table_;
  Destination& to_;
  std::map<std::string, Rows, std::less<>> types_;
  MaybeColumn label_;
  std::size_t id_;
  Rows* only_;
  TableFeatures features_;
};

}  // namespace

std::string node_type_for(const std::string& type, const Schema& schema) {
  if (!EdgeTypeName::is_spelled(type)) return schema.node_type_to_write(type);
  const auto edges = EdgeTypeName::parse(type);
  if (edges.source != edges.destination) {
    fail(Errc::invalid_argument,
         "--type {} names two node types, so it is unclear which the nodes or features belong to. "
         "Load them separately, with --type {} or --type {}.",
         printable(type), printable(edges.source), printable(edges.destination));
  }
  return edges.source;
}

void read_node_table(Table& table, Destination& to) { NodeTableReader(table, to).read(); }

}  // namespace shoal
