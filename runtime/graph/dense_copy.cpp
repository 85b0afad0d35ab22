#include "runtime/graph/dense_copy.hpp"

#include <numeric>
#include <utility>

#include "runtime/core/machine.hpp"
#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/graph/rows.hpp"

namespace shoal {
namespace {

[[noreturn]] void fail_no_node(Key key) {
  fail(Errc::damaged, "An edge has the key {}, which is no node.", key);
}

/// It needs lists with no overlays, and must fit its budget.
bool is_worth_copying(const Snapshot& snapshot) {
  constexpr std::uint64_t index_bytes = 32;  // For each node.
  bool is_scattered = false;
  std::uint64_t bytes = 0;
  for (const auto& partition : snapshot.partitions()) {
    for (const auto& [id, table] : partition->tables()) {
      if (id.kind == TableId::Kind::nodes) {
        is_scattered = is_scattered || !table->front()->index.keys.empty();
        bytes += totals_of(*table).count * (sizeof(Key) + (is_flat(*table) ? 0 : index_bytes));
      } else if (id.kind == TableId::Kind::in) {
        if (!is_flat(*table)) return false;
        const std::size_t owners = snapshot.schema().edge_types[id.type].destination;
        bytes += 4 * table->front()->edges() +
                 12 * totals_of((*partition)[TableId::nodes(owners)]).count;
      }
    }
  }
  // Each trainer of a machine makes its own, so the budget is a small one.
  return is_scattered && bytes <= default_budget(4096 * mebibyte) / 4;
}

}  // namespace

void DenseCopy::index_nodes(const Partition& partition) {
  KeyIndexer indexer(original_.partitioner());
  for (std::size_t type = 0; type < nodes_.size(); ++type) {
    const LayerStack& table = partition[TableId::nodes(type)];
    nodes_[type].push_back(is_flat(table) ? table[0]->index
                                          : merge_rows(table, nullptr, indexer).index);
  }
}

void DenseCopy::allocate() {
  for (std::size_t type = 0; type < nodes_.size(); ++type) {
    const std::uint64_t numbers =
        std::ranges::max(nodes_[type], {}, &KeyIndex::rows).rows * nodes_[type].size();
    if (numbers > 4 * original_.totals().nodes[type].count + (1U << 16) || numbers >= no_row)
      fail(Errc::limit_exceeded, "The keys are spread too unevenly over the partitions.");
    auto& offsets = key_offsets_.emplace_back();
    if (std::ranges::all_of(nodes_[type], &Column::empty, &KeyIndex::keys)) {
      for (const KeyIndex& index : nodes_[type]) offsets.push_back(index.min_key - offsets.size());
    }
    keys_.push_back(Buffer::of<Key>(offsets.empty() ? numbers : 0));
    auto& views = views_.emplace_back();
    for (const KeyIndex& index : nodes_[type]) views.emplace_back(index, original_.partitioner());
  }
  std::size_t bytes = 0;
  for (std::uint32_t number = 0; number < indexed_; ++number) {
    for (const auto& [id, table] : original_.partitions()[number]->tables()) {
      if (id.kind != TableId::Kind::in) continue;
      const std::size_t rows =
          nodes_[original_.schema().edge_types[id.type].destination][number].rows;
      bytes += 4 * table->front()->edges() + 8 * (rows + 1) + 2 * cache_line_bytes;
    }
  }
  unused_memory_ = Buffer::allocate(bytes);
}

Buffer DenseCopy::take_memory(std::size_t bytes) {
  const std::size_t padded = round_up(bytes, cache_line_bytes);
  return std::exchange(unused_memory_, unused_memory_.slice(padded, unused_memory_.size() - padded))
      .slice(0, bytes);
}

void DenseCopy::to_numbers(std::size_t type, std::span<const Key> keys,
                           std::uint32_t* numbers) const {
  constexpr std::size_t keys_ahead = 32;
  const Partitioner partitioner = original_.partitioner();
  const KeyIndexView* const views = views_[type].data();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Key ahead = keys[std::min(i + keys_ahead, keys.size() - 1)];
    views[partitioner.place(ahead).partition].prefetch(ahead);
    const auto [quotient, partition] = partitioner.place(keys[i]);
    const std::uint32_t row = views[partition].find(keys[i], quotient);
    if (row == no_row) fail_no_node(keys[i]);
    numbers[i] = row * partitioner.count() + partition;
  }
}

void DenseCopy::to_keys(std::size_t type, std::span<const Key> numbers, Key* keys) const {
  if (const std::vector<Key>& offsets = key_offsets_[type]; !offsets.empty()) {
    std::ranges::transform(
        numbers, keys, [partitioner = original_.partitioner(), all = offsets.data()](Key number) {
          return number + all[partitioner.place(number).partition];
        });
    return;
  }
  constexpr std::size_t keys_ahead = 96;
  const Key* const all = keys_[type].as<Key>().data();
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    prefetch_near(all + numbers[std::min(i + keys_ahead, numbers.size() - 1)]);
    keys[i] = all[numbers[i]];
  }
}

KeyIndex DenseCopy::index_for(std::size_t type, std::uint32_t partition) const {
  const std::uint32_t rows = nodes_[type][partition].rows;
  return {rows, rows, partition, Key{rows - 1} * original_.partitioner().count() + partition,
          {},   {},   {}};
}

Layer DenseCopy::copy_lists(const Layer& lists, std::size_t edge_type, std::uint32_t partition) {
  const EdgeType& type = original_.schema().edge_types[edge_type];
  const Partitioner& partitioner = original_.partitioner();
  Layer copy = lists;
  copy.index = index_for(type.destination, partition);

  const std::vector<Key> owners = lists.index.sorted_keys(partitioner);
  const std::vector<std::uint32_t> rows = lists.index.sorted_rows(owners, partitioner);
  const auto offsets = lists.offsets.all<std::uint64_t>();
  const auto max_weights = lists.max_weights.all<float>();
  const KeyIndexView nodes(nodes_[type.destination][partition], partitioner);
  std::vector<std::uint64_t> own_offsets(std::size_t{copy.index.rows} + 1);
  std::vector<float> own_max_weights(max_weights.empty() ? 0 : copy.index.rows);
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const std::uint64_t degree = offsets[rows[i] + 1] - offsets[rows[i]];
    if (degree == 0) continue;
    const std::uint32_t row = nodes.find(owners[i], partitioner.place(owners[i]).quotient);
    if (row == no_row) fail_no_node(owners[i]);
    own_offsets[std::size_t{row} + 1] = degree;
    if (!max_weights.empty()) own_max_weights[row] = max_weights[rows[i]];
  }
  copy.offsets = {};
  if (std::cmp_not_equal(std::ranges::count(own_offsets, 1), copy.index.rows)) {
    const Buffer sums = take_memory(own_offsets.size() * sizeof(std::uint64_t));
    std::partial_sum(own_offsets.begin(), own_offsets.end(), sums.as<std::uint64_t>().begin());
    copy.offsets = Column(sums);
  }
  copy.max_weights = Column(std::move(own_max_weights));

  const Buffer numbers = take_memory(lists.edges() * sizeof(std::uint32_t));
  lists.neighbors.visit([&](auto neighbors) {
    constexpr std::size_t keys_at_once = 65536;
    for (std::size_t first = 0; first < neighbors.size(); first += keys_at_once) {
      const auto some = neighbors.subspan(first, std::min(keys_at_once, neighbors.size() - first));
      to_numbers(type.source, std::vector<Key>(some.begin(), some.end()),
                 &numbers.as<std::uint32_t>()[first]);
    }
  });
  copy.neighbors = {Column(numbers), false};
  return copy;
}

Partition DenseCopy::copy_partition(std::uint32_t number) {
  const Partition& partition = *original_.partitions()[number];
  const Partitioner& partitioner = original_.partitioner();
  const Schema& schema = original_.schema();
  Partition copy;
  const auto add = [&](const TableId& id, Layer layer) {
    copy.set(id, {std::make_shared<Layer>(std::move(layer))});
  };
  for (std::size_t type = 0; type < schema.node_types.size(); ++type) {
    const KeyIndex& nodes = nodes_[type][number];
    if (nodes.count == 0) continue;
    const std::vector<Key> keys = nodes.sorted_keys(partitioner);
    const std::vector<std::uint32_t> rows = nodes.sorted_rows(keys, partitioner);
    for (std::size_t i = 0; i < keys.size() && key_offsets_[type].empty(); ++i)
      keys_[type].as<Key>()[std::size_t{rows[i]} * partitioner.count() + number] = keys[i];
    const KeyIndex index = index_for(type, number);
    add(TableId::nodes(type),
        {.index = index, .totals = {index.count, index.min_key, index.max_key}});
    const auto add_values = [&](const TableId& id) {
      Layer values = partition.base(id);
      if (!is_flat(partition[id]) || values.index.count != nodes.count ||
          values.index.rows != nodes.rows) {
        left_out_.insert(id);
        return;
      }
      values.index = index;
      add(id, std::move(values));
    };
    add_values(TableId::string_ids(type));
    for (std::size_t i = 0; i < schema.node_types[type].features.items.size(); ++i)
      add_values(TableId::node_feature(type, i));
  }
  for (const auto& [id, table] : partition.tables()) {
    if (id.kind == TableId::Kind::in && table->front()->edges() > 0)
      add(id, copy_lists(*table->front(), id.type, number));
  }
  return copy;
}

bool DenseCopy::copy_more() {
  const Snapshot::Partitions& partitions = original_.partitions();
  if (indexed_ < partitions.size()) {
    index_nodes(*partitions[indexed_++]);
    if (indexed_ == partitions.size()) allocate();
    return false;
  }
  copied_.push_back(
      std::make_shared<Partition>(copy_partition(static_cast<std::uint32_t>(copied_.size()))));
  if (copied_.size() < partitions.size()) return false;
  snapshot_ =
      std::make_shared<Snapshot>(original_.version(), original_.schema(), std::move(copied_));
  return true;
}

void DenseCopier::count_sampled(const Snapshot& snapshot, std::uint64_t edges, Control& control) {
  constexpr std::uint64_t never = ~std::uint64_t{0};
  sampled_ += edges;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  if (step_cost_ == 0) {
    // In sampled edges. Copying an edge takes about as long as sampling one.
    constexpr std::uint64_t table_cost = 64;
    const std::uint64_t partitions = snapshot.partitions().size();
    std::uint64_t cost = 0;
    for (const NodeTotals& each : snapshot.totals().nodes)
      cost += each.count + table_cost * partitions;
    for (const EdgeTotals& each : snapshot.totals().edges)
      cost += each.count + table_cost * partitions;
    next_step_at_ = cost / 2;
    step_cost_ = cost / 4 / partitions + 1;
  }
  while (sampled_ >= next_step_at_) {
    control.checkpoint();
    try {
      if (!copy_ && is_worth_copying(snapshot)) copy_ = std::make_unique<DenseCopy>(snapshot);
      is_whole_ = copy_ && guard_mapped_reads([&] { return copy_->copy_more(); });
    } catch (const std::exception&) {
      copy_ = nullptr;  // Samples go on without it, and report any damage that they meet.
    }
    next_step_at_ = copy_ && !is_whole_ ? next_step_at_ + step_cost_ : never;
  }
}

}  // namespace shoal
