#include "runtime/cluster/cluster_source.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/cluster/part_codec.hpp"
#include "runtime/sampling/read_codec.hpp"
#include "runtime/sampling/row_copy.hpp"

namespace shoal {
namespace {

/// One server's picks, as they are read.
struct PickedPart {
  const std::uint32_t* next_end;
  std::uint32_t begin;
  const Columns* columns;
  bool wide;

  PickedPart(const Hop& hop, const Columns& of, std::size_t keys) : begin(0), columns(&of) {
    expect_of_reply(of.size() == 5 && of[0].size() == keys * sizeof(std::uint32_t));
    const auto ends = of[0].as<std::uint32_t>();
    const std::size_t edges = ends.back();
    next_end = ends.data();
    wide = of[1].size() != edges * sizeof(std::uint32_t);
    expect_of_reply(std::ranges::is_sorted(ends) &&
                    (!wide || of[1].size() == edges * sizeof(Key)) &&
                    (!hop.edge_ids || of[2].as<Key>().size() == edges) &&
                    (!hop.weights || of[3].as<float>().size() == edges) &&
                    (!hop.times || of[4].as<std::int64_t>().size() == edges));
  }
};

}  // namespace

void ClusterSource::require_nodes(std::size_t type, std::span<const Key> keys) {
  Scatter scatter(link_, step([&](auto out) { out.setExist(static_cast<std::uint32_t>(type)); }),
                  keys);
  while (scatter.next(control())) {
  }
}

Scatter ClusterSource::start(const Hop& hop) const {
  constexpr std::size_t usual_degree = 32;
  const auto fanout = static_cast<std::size_t>(hop.rule.fanout);
  const std::size_t edges =
      hop.rule.replace && hop.rule.fanout >= 0 ? fanout : std::min(fanout, usual_degree);
  const std::size_t edge_bytes =
      4 + (hop.edge_ids ? 8 : 0) + (hop.weights ? 4 : 0) + (hop.times ? 8 : 0);
  const std::span limits(reinterpret_cast<const std::uint64_t*>(hop.limits.data()),
                         hop.limits.size());
  return {link_,
          step([&](auto out) { write_hop(hop, out); }, 4 + edges * edge_bytes),
          hop.keys,
          {hop.inputs, limits}};
}

void ClusterSource::announce(const Hop& hop) {
  constexpr std::size_t hops_in_flight_max = 16;
  if (unsent_ > 0 || announced_.size() == hops_in_flight_max) {
    ++unsent_;
  } else {
    announced_.push_back(start(hop));
  }
}

Picks ClusterSource::pick(const Hop& hop) {
  if (announced_.empty()) {
    announced_.push_back(start(hop));
    if (unsent_ > 0) --unsent_;
  }
  Workspace& out = work();
  out.ends.reset();
  out.neighbors.reset();
  out.edge_ids.reset();
  out.weights.reset();
  out.times.reset();
  while (const auto block = announced_.front().next(control())) join_picks(hop, *block);
  announced_.pop_front();
  return {out.ends.span(), out.neighbors.span(), out.edge_ids.span(), out.weights.span(),
          out.times.span()};
}

Buffer ClusterSource::connected(const Pairs& pairs) {
  const auto describe = [&](wire::PartRequest::Builder part) {
    auto out = part.initConnected();
    out.setEdgeType(static_cast<std::uint32_t>(pairs.edge_type));
    out.setOutgoing(pairs.direction == Direction::out);
  };
  // Each key costs its server a whole list, so blocks are as small as if the lists came back.
  constexpr std::size_t usual_list_bytes = 128;
  Scatter scatter(link_, step(describe, usual_list_bytes), pairs.keys, {pairs.others});
  return join_rows(scatter, pairs.keys.size(), sizeof(bool));
}

void ClusterSource::join_picks(const Hop& hop, const Scatter::Block& block) const {
  std::vector<PickedPart> parts;
  std::size_t edges = 0;
  for (std::size_t i = 0; i < block.replies.size(); ++i) {
    parts.emplace_back(hop, block.replies[i].columns, block.sizes[i]);
    edges += block.replies[i].columns[0].as<std::uint32_t>().back();
  }
  Workspace& out = work();
  auto done = static_cast<std::uint32_t>(out.neighbors.size());
  require_edge_room(done + edges, hop.edges_max);
  control().spend(edges * picked_edge_bytes);
  out.neighbors.extend(edges);
  if (hop.edge_ids) out.edge_ids.extend(edges);
  if (hop.weights) out.weights.extend(edges);
  if (hop.times) out.times.extend(edges);
  std::uint32_t* next_end = out.ends.extend(block.part_of.size()).data();
  for (const std::size_t number : block.part_of) {
    PickedPart& part = parts[number];
    const std::uint32_t begin = std::exchange(part.begin, *part.next_end++);
    const std::uint32_t count = part.begin - begin;
    const auto copy = [&](auto from, auto* to) {
      for (std::uint32_t i = 0; i < count; ++i) to[done + i] = from[begin + i];
    };
    const Columns& columns = *part.columns;
    if (part.wide) {
      copy(columns[1].as<Key>(), out.neighbors.data());
    } else {
      copy(columns[1].as<std::uint32_t>(), out.neighbors.data());
    }
    if (hop.edge_ids) copy(columns[2].as<std::uint64_t>(), out.edge_ids.data());
    if (hop.weights) copy(columns[3].as<float>(), out.weights.data());
    if (hop.times) copy(columns[4].as<std::int64_t>(), out.times.data());
    *next_end++ = done += count;
  }
}

Array ClusterSource::rows(const ValueTable& table, std::span<const Key> keys, const Fill& fill) {
  constexpr std::size_t usual_string_bytes = 64;
  const ValueType type = table.value_type(schema());
  const auto describe = [&](wire::PartRequest::Builder part) {
    auto out = part.initRows();
    out.setTable(static_cast<wire::PartRequest::Table>(table.kind));
    out.setType(static_cast<std::uint32_t>(table.type));
    out.setFeature(static_cast<std::uint32_t>(table.feature));
    write_fill(fill, out.initFill());
  };
  control().spend(keys.size() * type.row_bytes());
  Scatter scatter(link_, step(describe, type.is_string() ? usual_string_bytes : type.row_bytes()),
                  keys);
  if (type.is_string()) return join_strings(scatter);
  Buffer bytes = join_rows(scatter, keys.size(), type.row_bytes());
  return {type, keys.size(), std::move(bytes)};
}

std::vector<const char*> rows_in_order(const Scatter::Block& block, std::size_t row_bytes) {
  std::vector<const char*> next_rows(block.replies.size());
  for (std::size_t i = 0; i < next_rows.size(); ++i) {
    const Columns& columns = block.replies[i].columns;
    expect_of_reply(!columns.empty() && columns[0].size() == block.sizes[i] * row_bytes);
    next_rows[i] = columns[0].chars().data();
  }
  std::vector<const char*> rows(block.part_of.size());
  std::ranges::transform(block.part_of, rows.begin(), [&](std::size_t part) {
    return std::exchange(next_rows[part], next_rows[part] + row_bytes);
  });
  return rows;
}

Buffer ClusterSource::join_rows(Scatter& scatter, std::size_t rows, std::size_t row_bytes) const {
  Buffer joined = pool().take(rows * row_bytes);
  RowCopier copier(joined, row_bytes);
  while (const auto block = scatter.next(control()))
    copier.append(rows_in_order(*block, row_bytes));
  copier.finish();
  return joined;
}

Array ClusterSource::join_strings(Scatter& scatter) const {
  const ValueType type{DType::string};
  StringList strings;
  while (const auto block = scatter.next(control())) {
    std::vector<ArrayView> parts;
    for (std::size_t i = 0; i < block->replies.size(); ++i) {
      const Columns& columns = block->replies[i].columns;
      expect_of_reply(columns.size() == 2);
      const auto offsets = columns[1].as<std::uint64_t>();
      expect_of_reply(offsets.size() == block->sizes[i] + 1 && std::ranges::is_sorted(offsets) &&
                      offsets.back() <= columns[0].size());
      control().spend(columns[0].size() + columns[1].size());
      parts.emplace_back(type, block->sizes[i], columns[0].data(), offsets.data());
    }
    std::vector<std::size_t> next_rows(parts.size());
    for (const std::size_t part : block->part_of) strings.push_back(parts[part][next_rows[part]++]);
  }
  return Array::collect(type, strings.size(), [&](std::size_t i) { return strings[i]; });
}

Buffer ClusterSource::list(const Listed& listed, bool count, std::span<const Key> keys) const {
  const auto describe = [&](wire::PartRequest::Builder part) {
    auto out = part.initListed();
    out.setOfEdges(listed.of_edges);
    out.setType(static_cast<std::uint32_t>(listed.type));
    out.setCount(count);
  };
  Scatter scatter(link_, step(describe), keys);
  return join_rows(scatter, keys.size(), sizeof(Key));
}

}  // namespace shoal
