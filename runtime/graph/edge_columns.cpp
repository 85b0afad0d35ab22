#include "runtime/graph/edge_columns.hpp"

#include <numeric>

namespace shoal {
namespace {

void summarise_weights(Layer& layer) {
  const auto offsets = layer.offsets.all<std::uint64_t>();
  const auto weights = layer.weights.all<float>();
  std::vector<float> max_weights(layer.index.rows);
  std::vector<double> sums(weights.size() / weight_block_edges);
  layer.totals.weight_sum = 0;
  for (std::size_t row = 0; row < max_weights.size(); ++row) {
    const auto list = weights.subspan(offsets[row], offsets[row + 1] - offsets[row]);
    std::size_t next_sum = offsets[row] / weight_block_edges;
    double sum = 0;
    for (std::size_t i = 0; i < list.size(); ++i) {
      sum += list[i];
      if ((i + 1) % weight_block_edges == 0) sums[next_sum++] = sum;
      max_weights[row] = std::max(max_weights[row], list[i]);
      if (list[i] < 0) ++layer.totals.negative_weights;
    }
    layer.totals.weight_sum += sum;
  }
  layer.max_weights = Column(std::move(max_weights));
  layer.weight_sums = Column(std::move(sums));
}

}  // namespace

EdgeColumns::EdgeColumns(std::uint64_t edges, const Layout& layout)
    : neighbors{Buffer::allocate(edges * (layout.wide_neighbors ? 8 : 4)), layout.wide_neighbors},
      edge_ids{Buffer::allocate(edges * (layout.wide_edge_ids ? 8 : 4)), layout.wide_edge_ids},
      weights(Buffer::of<float>(layout.weighted ? edges : 0)),
      times(Buffer::of<std::int64_t>(layout.timed ? edges : 0)),
      weighted(layout.weighted) {
  std::ranges::fill(weights.as<float>(), 1);
}

void EdgeColumns::copy_from(const Layer& source, std::span<const Stretch> stretches) const {
  const auto copy = [&]<class T>(ColumnView<T> all, auto column) {
    if (all.empty()) return;
    for (const auto [from, to, count] : stretches) {
      // Most stretches of an overlay are one edge, which is not worth a call.
      if (count == 1) {
        column[to] = all[from];
      } else {
        std::copy_n(all.range(from, count), count, column.data() + to);
      }
    }
  };
  const auto copy_integers = [&](const IntegerColumn& from, const Integers& to) {
    to.visit([&](auto column) {
      if (from.wide) {
        copy(from.column.view<std::uint64_t>(), column);
      } else {
        copy(from.column.view<std::uint32_t>(), column);
      }
    });
  };
  copy_integers(source.neighbors, neighbors);
  if (source.edge_ids.is_plain()) {
    copy_integers({source.edge_ids.column, source.edge_ids.bits == 64}, edge_ids);
  } else {
    edge_ids.visit([&, ids = PackedView(source.edge_ids)](auto column) {
      for (const auto [from, to, count] : stretches) {
        if (count > 0) ids.unpack(from, count, column.data() + to);
      }
    });
  }
  copy(source.weights.view<float>(), weights.as<float>());
  copy(source.times.view<std::int64_t>(), times.as<std::int64_t>());
}

void EdgeColumns::sort_by_time(std::span<const std::uint64_t> offsets) const {
  std::vector<std::pair<std::int64_t, std::uint64_t>> order;
  Scratch<std::byte> scratch;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    const std::size_t first = offsets[row];
    const auto list = times.as<std::int64_t>().subspan(first, offsets[row + 1] - first);
    if (std::ranges::is_sorted(list)) continue;
    order.clear();
    for (std::size_t i = 0; i < list.size(); ++i) order.emplace_back(list[i], first + i);
    std::ranges::sort(order);
    const auto reorder = [&]<class T>(std::span<T> column) {
      if (column.empty()) return;
      auto* sorted = reinterpret_cast<T*>(scratch.reset(order.size() * sizeof(T)).data());
      for (std::size_t i = 0; i < order.size(); ++i) sorted[i] = column[order[i].second];
      std::copy_n(sorted, order.size(), &column[first]);
    };
    for_each(reorder);
  }
}

Layer EdgeColumns::finish(const KeyIndex& index, std::vector<std::uint64_t> offsets) && {
  Layer layer;
  layer.index = index;
  std::swap(layer.min_time, layer.max_time);
  for (std::size_t row = 0; times.size() > 0 && row < index.rows; ++row) {
    if (offsets[row] == offsets[row + 1]) continue;
    layer.min_time = std::min(layer.min_time, times.as<std::int64_t>()[offsets[row]]);
    layer.max_time = std::max(layer.max_time, times.as<std::int64_t>()[offsets[row + 1] - 1]);
  }
  layer.totals.count = offsets.back();
  layer.totals.weight_sum = static_cast<double>(offsets.back());
  layer.offsets = Column(std::move(offsets));
  layer.neighbors = {Column(neighbors.buffer), neighbors.wide};
  layer.edge_ids = {Column(edge_ids.buffer), static_cast<std::uint8_t>(edge_ids.wide ? 64 : 32)};
  layer.times = Column(times);
  layer.weights = Column(weights);
  if (weighted) summarise_weights(layer);
  return layer;
}

}  // namespace shoal
