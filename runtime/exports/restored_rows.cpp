#include "runtime/exports/restored_rows.hpp"

#include <utility>

#include "runtime/graph/narrow_values.hpp"

namespace shoal {
namespace {

const std::vector<Feature>& features_of(const Schema& schema, RestoredRows::Kind kind,
                                        std::size_t type) {
  return kind == RestoredRows::Kind::nodes ? schema.node_types[type].features.items
                                           : schema.edge_types[type].features.items;
}

}  // namespace

RestoredRows::RestoredRows(WriteBuilder& write, Kind kind, std::size_t type)
    : write_(write),
      kind_(kind),
      type_(type),
      values_(features_of(write.schema(), kind, type).size()) {}

void RestoredRows::count(std::size_t bytes) {
  bytes_ += bytes;
  if (keys_.size() == run_rows_max || bytes_ >= 16 * mebibyte) flush();
}

void RestoredRows::add_node(Key key) {
  keys_.push_back(key);
  count(sizeof key);
}

void RestoredRows::add_edge(const EdgeRow& edge) {
  const EdgeType& type = write_.schema().edge_types[type_];
  keys_.push_back(edge.id);
  sources_.push_back(edge.source);
  destinations_.push_back(edge.destination);
  if (type.weighted) weights_.push_back(edge.weight);
  if (type.timed) times_.push_back(edge.time);
  count(sizeof edge);
}

void RestoredRows::add_value(std::size_t feature, Key key, std::string_view bytes) {
  values_[feature].keys.push_back(key);
  values_[feature].rows.push_back(bytes);
  count(2 * sizeof key + bytes.size());
}

void RestoredRows::flush() {
  if (kind_ == Kind::nodes) {
    write_.add_nodes(type_, keys_);
  } else {
    write_.add_edges(type_, {sources_, destinations_, weights_, times_, keys_});
  }
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (values_[i].keys.empty()) continue;
    const auto [keys, rows] = std::exchange(values_[i], {});
    const Feature& feature = features_of(write_.schema(), kind_, type_)[i];
    const ArrayView view(exported_type(feature), keys.size(), rows.bytes().data(),
                         rows.offsets().data());
    if (kind_ == Kind::nodes) {
      write_.set_node_feature(type_, feature.name, keys, view);
    } else {
      write_.set_edge_feature(type_, feature.name, keys, view);
    }
  }
  for (auto* column : {&keys_, &sources_, &destinations_}) column->clear();
  weights_.clear();
  times_.clear();
  bytes_ = 0;
}

}  // namespace shoal
