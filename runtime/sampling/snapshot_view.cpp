#include "runtime/sampling/snapshot_view.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "runtime/graph/merge.hpp"
#include "runtime/sampling/gather.hpp"

namespace shoal {
namespace {

/// One partition's listed keys, by place.
class ListedKeys {
 public:
  ListedKeys(const Snapshot& snapshot, const Listed& listed, std::size_t partition)
      : partitioner_(snapshot.partitioner()),
        index_(united_index(*snapshot.partitions().at(partition), partitioner_,
                            [&](const Layer& layer) -> auto& {
                              return listed.of_edges ? layer.edges.at(listed.type).out.index
                                                     : layer.nodes.at(listed.type).index;
                            })) {}

  [[nodiscard]] std::uint64_t size() const { return index_.count; }

  Key at(std::uint64_t place) {
    if (place >= size()) fail(Errc::invalid_argument, "The partition has no place {}.", place);
    if (!index_.keys.empty()) return index_.keys.view<Key>()[place];
    if (index_.present.empty()) return index_.min_key + place * partitioner_.count();
    if (unpacked_.empty()) unpacked_ = index_.sorted_keys(partitioner_);
    return unpacked_[place];
  }

 private:
  Partitioner partitioner_;
  KeyIndex index_;
  std::vector<Key> unpacked_;  // Of a dense index with unused rows, when first needed.
};

class SnapshotSource final : public Source {
 public:
  SnapshotSource(const SnapshotView& view, Workspace& work, Control& control)
      : Source(view, work, control), snapshot_(*view.snapshot()) {}

  void require_nodes(std::size_t type, std::span<const Key> keys) override {
    shoal::require_nodes(snapshot_, type, keys, control());
  }

  Picks pick(const Hop& hop) override {
    const EdgeReader& reader =
        readers_
            .try_emplace({hop.edge_type, hop.direction}, snapshot_, hop.edge_type, hop.direction)
            .first->second;
    const auto draws = work().draws.reset(hop.keys.size());
    if (hop.inputs.empty()) {
      std::ranges::transform(hop.keys, draws.begin(),
                             [of = hop.draws](Key key) { return of.with(key); });
    } else {
      std::ranges::transform(
          hop.inputs, hop.keys, draws.begin(),
          [of = hop.draws](std::uint64_t input, Key key) { return of.with(input).with(key); });
    }
    EdgePicker& picker = work().picker;
    picker.pick(reader, {hop.keys, draws, hop.rule, hop.edges_max}, control());
    const auto ids = work().edge_ids.reset(hop.edge_ids ? picker.edges().size() : 0);
    const auto weights = work().weights.reset(hop.weights ? picker.edges().size() : 0);
    if (hop.edge_ids) reader.fetch_edge_ids(picker.edges(), ids.data());
    if (hop.weights) reader.fetch_weights(picker.edges(), weights.data());
    return {picker.ends(), picker.neighbors(), ids, weights};
  }

  Array rows(const ValueTable& table, std::span<const Key> keys, const Fill& fill) override {
    const Gatherer gatherer(snapshot_, pool(), control());
    if (table.kind == ValueTable::Kind::string_ids) return gatherer.string_ids(table.type, keys);
    return table.kind == ValueTable::Kind::node_feature
               ? gatherer.node_feature(table.type, table.feature, keys, fill)
               : gatherer.edge_feature(table.type, table.feature, keys, fill);
  }

  Buffer count(const Listed& listed, std::span<const Key> partitions) override {
    return each(partitions, [&](Key partition) { return keys_of(listed, partition).size(); });
  }

  Buffer keys_at(const Listed& listed, std::span<const Key> places) override {
    return each(places, [&](Key place) {
      const auto [quotient, partition] = snapshot_.partitioner().place(place);
      return keys_of(listed, partition).at(quotient);
    });
  }

 private:
  Buffer each(std::span<const Key> keys, const auto& answer) {
    Buffer answers = Buffer::of<std::uint64_t>(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i % block_keys == 0) control().checkpoint();
      answers.as<std::uint64_t>()[i] = answer(keys[i]);
    }
    return answers;
  }

  ListedKeys& keys_of(const Listed& listed, std::size_t partition) {
    auto& known = listed_[{listed.of_edges, listed.type}];
    known.resize(snapshot_.partitions().size());
    auto& keys = known.at(partition);
    return keys ? *keys : keys.emplace(snapshot_, listed, partition);
  }

  const Snapshot& snapshot_;
  std::map<std::pair<std::size_t, Direction>, EdgeReader> readers_;
  std::map<std::pair<bool, std::size_t>, std::vector<std::optional<ListedKeys>>> listed_;
};

}  // namespace

std::unique_ptr<Source> SnapshotView::open(Workspace& work, Control& control) const {
  return std::make_unique<SnapshotSource>(*this, work, control);
}

Partition SnapshotView::partition(std::uint32_t number, Control& control) const {
  control.checkpoint();
  return flatten(*snapshot_->partitions().at(number), schema(), snapshot_->partitioner());
}

}  // namespace shoal
