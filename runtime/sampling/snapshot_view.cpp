#include "runtime/sampling/snapshot_view.hpp"

#include <algorithm>
#include <map>

#include <span>
#include <vector>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/listed_keys.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/metrics/meters.hpp"
#include "runtime/sampling/gather.hpp"

namespace shoal {
namespace {

class SnapshotSource final : public Source {
 public:
  SnapshotSource(const View& view, const Snapshot& snapshot, Workspace& work, Control& control)
      : Source(view, work, control), snapshot_(snapshot) {}

  void require_nodes(std::size_t type, std::span<const Key> keys) override {
    guard_mapped_reads([&] { shoal::require_nodes(snapshot_, type, keys, control()); });
  }

  Picks pick(const Hop& hop) override {
    const bool counts = control().meters() && SegmentFile::exceed_memory();
    const std::uint64_t before = counts ? thread_disk_bytes() : 0;
    const Picks picks = guard_mapped_reads([&] { return pick_edges(hop); });
    if (counts)
      Meters::Call(control().meters(), stage::paged_lists).deliver(thread_disk_bytes() - before);
    return picks;
  }

  std::uint64_t count_picks(const Hop& hop) override {
    return guard_mapped_reads([&] {
      return work().picker.count(*lists_of(hop.edge_type, hop.direction, hop.keys),
                                 {hop.keys, {}, hop.rule, hop.edges_max, hop.limits, hop.since},
                                 control());
    });
  }

  Buffer degrees(const Hop& hop) override {
    Buffer degrees = Buffer::of<std::uint64_t>(hop.keys.size());
    guard_mapped_reads([&] {
      std::ranges::transform(
          work().picker.find(*lists_of(hop.edge_type, hop.direction, hop.keys),
                             {hop.keys, {}, {}, 0, hop.limits, hop.since}, control()),
          degrees.as<std::uint64_t>().begin(), &NeighborList::degree);
    });
    return degrees;
  }

  Buffer connected(const Pairs& pairs) override {
    return guard_mapped_reads([&] { return find_pairs(pairs); });
  }

  Array rows(const ValueTable& table, std::span<const Key> keys, const Fill& fill) override {
    return guard_mapped_reads([&] { return gather(table, keys, fill); });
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
  std::span<const Draws> draws_of(const Hop& hop) {
    const auto draws = work().draws.reset(hop.keys.size());
    const auto keys = hop.true_keys.empty() ? hop.keys : hop.true_keys;
    if (hop.inputs.empty()) {
      std::ranges::transform(keys, draws.begin(),
                             [of = hop.draws](Key key) { return of.with(key); });
    } else {
      std::ranges::transform(
          hop.inputs, keys, draws.begin(),
          [of = hop.draws](std::uint64_t input, Key key) { return of.with(input).with(key); });
    }
    return draws;
  }

  Picks pick_edges(const Hop& hop) {
    const auto lists = lists_of(hop.edge_type, hop.direction, hop.keys);
    const EdgeReader& reader = *lists;
    EdgePicker& picker = work().picker;
    const EdgePicker::Request request{
        hop.keys, [&] { return draws_of(hop); }, hop.rule, hop.edges_max, hop.limits, hop.since};
    hop.keep ? picker.pick_some(reader, request, hop.keep, control())
             : picker.pick(reader, request, control());
    const auto ids = work().edge_ids.reset(hop.edge_ids ? picker.edges().size() : 0);
    const auto weights = work().weights.reset(hop.weights ? picker.edges().size() : 0);
    const auto times = work().times.reset(hop.times ? picker.edges().size() : 0);
    if (hop.edge_ids) reader.fetch_edge_ids(picker.edges(), ids.data());
    if (hop.weights) reader.fetch_weights(picker.edges(), weights.data());
    if (hop.times) reader.fetch_times(picker.edges(), times.data());
    return {picker.ends(), picker.neighbors(), ids, weights, times};
  }

  Buffer find_pairs(const Pairs& pairs) {
    const auto lists = lists_of(pairs.edge_type, pairs.direction, pairs.keys);
    const EdgeReader& reader = *lists;
    Buffer answers = Buffer::of<bool>(pairs.keys.size());
    EdgePicker finder;  // The workspace's may hold picks that are still in use.
    for (std::size_t first = 0; first < pairs.keys.size(); first += block_keys) {
      const auto part = [&](auto times) { return times.empty() ? times : block_at(times, first); };
      const auto windows = finder.find(
          reader, {block_at(pairs.keys, first), {}, {}, 0, part(pairs.limits), part(pairs.since)},
          control());
      for (std::size_t i = 0; i < windows.size(); ++i) {
        if (windows[i].degree > block_keys) control().checkpoint();
        const std::uint64_t from = finder.found().lists.data()[i].degree - windows[i].degree;
        answers.as<bool>()[first + i] =
            reader.has_neighbor(finder.found(), i, from, pairs.others[first + i]);
      }
    }
    return answers;
  }

  Array gather(const ValueTable& table, std::span<const Key> keys, const Fill& fill) {
    const Gatherer gatherer(snapshot_, work(), control(), table.as_stored);
    if (table.kind == ValueTable::Kind::string_ids) return gatherer.string_ids(table.type, keys);
    return table.kind == ValueTable::Kind::node_feature
               ? gatherer.node_feature(table.type, table.feature, keys, fill)
               : gatherer.edge_feature(table.type, table.feature, keys, fill);
  }

  Buffer each(std::span<const Key> keys, const auto& answer) {
    Buffer answers = Buffer::of<std::uint64_t>(keys.size());
    guard_mapped_reads([&] {
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (i % block_keys == 0) control().checkpoint();
        answers.as<std::uint64_t>()[i] = answer(keys[i]);
      }
    });
    return answers;
  }

  std::shared_ptr<const EdgeReader> lists_of(std::size_t type, Direction direction,
                                             std::span<const Key> keys) const {
    return reader_of<EdgeReader>(
        snapshot_, TableId::lists(type, direction), keys, [&](const auto& pieces) {
          return EdgeReader(snapshot_, pieces, snapshot_.schema().edge_types[type].weighted);
        });
  }

  const ListedKeys& keys_of(const Listed& listed, std::size_t partition) {
    auto& known = listed_[listed];
    known.resize(snapshot_.partitions().size());
    const ListedKeys*& keys = known.at(partition);
    if (keys == nullptr) keys = &snapshot_.listings().of(snapshot_, listed, partition);
    return *keys;
  }

  const Snapshot& snapshot_;
  std::map<Listed, std::vector<const ListedKeys*>> listed_;
};

}  // namespace

std::unique_ptr<Source> open_snapshot(const View& view, const Snapshot& snapshot, Workspace& work,
                                      Control& control) {
  return std::make_unique<SnapshotSource>(view, snapshot, work, control);
}

std::unique_ptr<Source> SnapshotView::open(Workspace& work, Control& control) const {
  return open_snapshot(*this, *snapshot_, work, control);
}

Partition SnapshotView::partition(std::uint32_t number, Control& control) const {
  control.checkpoint();
  return flatten(*snapshot_->partitions().at(number), schema(), snapshot_->partitioner());
}

}  // namespace shoal
