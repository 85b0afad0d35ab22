#include "runtime/graph/list_reader.hpp"

namespace shoal {

ListReader::ListReader(const LayerStack& table, const Partitioner& partitioner)
    : partitioner_(partitioner) {
  layers_.reserve(table.size());
  parts_.reserve(table.size());
  for (const LayerPtr& layer : table) {
    layers_.push_back({{layer->index, partitioner},
                       layer->offsets.view<std::uint64_t>(),
                       ListEditsView(layer->edits),
                       IntegerView(layer->neighbors),
                       PackedView(layer->edge_ids),
                       layer->times.view<std::int64_t>(),
                       layer->weights.view<float>(),
                       layer->max_weights.view<float>()});
  }
}

void ListReader::find(Key key) {
  const std::uint64_t quotient = partitioner_.place(key).quotient;
  parts_.clear();
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    const Columns& columns = layers_[layer];
    if (!columns.index.may_hold(key, quotient)) continue;
    const std::uint32_t row = columns.index.find(key, quotient);
    if (row == no_row) continue;
    const ListEdit edit = columns.edits[row];
    const std::uint64_t* bounds = columns.offsets.range(row, 2);
    const std::uint64_t start = edit.degree_from(degree());
    const std::uint64_t end = start + bounds[1] - bounds[0] - edit.inserts.size();
    parts_.push_back({layer, row, bounds[0], start, end, edit});
  }
}

std::uint64_t ListReader::degree_below(std::size_t layer) const {
  const auto above = std::ranges::lower_bound(parts_, layer, {}, &Part::layer);
  return above == parts_.begin() ? 0 : above[-1].end;
}

float ListReader::max_weight() const {
  float most = 0;
  for (const Part& part : parts_) {
    const float own = max_weight_of(layers_[part.layer].max_weights, part.row, part.end);
    most = part.edit.holes.empty() ? std::max(most, own) : own;
  }
  return most;
}

ListReader::Stretch ListReader::at(std::uint64_t position) const {
  for (const Part* part = &parts_.back();; --part) {
    if (position >= part->start) return {part->layer, part->appended_at(position), 1};
    const ListEdit::Source source = part->edit.source_of(position);
    if (source.is_own) return {part->layer, part->first + source.position, 1};
    position = source.position;
  }
}

std::uint64_t ListReader::id_at(std::uint64_t position) const {
  const Stretch edge = at(position);
  return layers_[edge.layer].edge_ids[edge.first];
}

std::int64_t ListReader::time_at(std::uint64_t position) const {
  const Stretch edge = at(position);
  return layers_[edge.layer].times[edge.first];
}

}  // namespace shoal
