#include "runtime/cluster/cluster_source.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/cluster/part_codec.hpp"
#include "runtime/cluster/part_server.hpp"
#include "runtime/cluster/remote_rows.hpp"
#include "runtime/core/log.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/sampling/gather.hpp"
#include "runtime/sampling/read_codec.hpp"
#include "runtime/sampling/row_copy.hpp"
#include "runtime/sampling/snapshot_view.hpp"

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

std::span<const std::uint64_t> bits_of(std::span<const std::int64_t> times) {
  return {reinterpret_cast<const std::uint64_t*>(times.data()), times.size()};
}

/// An estimate.
std::size_t reply_bytes_per_key(const Hop& hop) {
  constexpr std::size_t usual_degree = 32;
  const auto fanout = static_cast<std::size_t>(hop.rule.fanout);
  const std::size_t edges =
      hop.rule.replace && hop.rule.fanout >= 0 ? fanout : std::min(fanout, usual_degree);
  return 4 + edges * (4 + (hop.edge_ids ? 8 : 0) + (hop.weights ? 4 : 0) + (hop.times ? 8 : 0));
}

bool is_sent_as_text(const ValueTable& table, const Feature& feature) {
  return feature.type.is_string() && !(table.as_stored && feature.is_coded());
}

std::size_t reply_bytes_per_key(const ValueTable& table, const Feature& feature) {
  constexpr std::size_t usual_string_bytes = 64;
  return is_sent_as_text(table, feature) ? usual_string_bytes : feature.stored_type().row_bytes();
}

/// Empty for a fill that the servers will refuse to use, if it comes to that.
std::string usable_fill_row(const Feature& feature, const Fill& fill) try {
  return std::holds_alternative<std::monostate>(fill) ? "" : fill_row(feature, fill);
} catch (const Error&) {
  return "";
}

}  // namespace

bool ClusterSource::has_all_mapped(std::uint64_t bytes) {
  if (all_mapped_ || local_ == nullptr) return all_mapped_ != nullptr;
  mapped_ = local_->partitions(bytes, control());
  if (mapped_ && mapped_->has_all)
    all_mapped_ = open_snapshot(view(), *mapped_->snapshot, work(), control());
  return all_mapped_ != nullptr;
}

auto ClusterSource::take_step(std::uint64_t bytes, const auto& here, const auto& remotely) {
  try {
    if (has_all_mapped(bytes)) return here(*all_mapped_);
  } catch (const Error& error) {
    if (error.code() != Errc::damaged) throw;
    unmap(error);
  }
  return remotely();
}

std::optional<Reply> ClusterSource::serve_mapped(const Routes::Group& group,
                                                 const Request& request) {
  const auto is_mapped = [&](std::uint32_t number) { return mapped_->snapshot->holds(number); };
  if (!mapped_ || !std::ranges::all_of(group.partitions, is_mapped)) return std::nullopt;
  if (!work().inner) work().inner = std::make_unique<Workspace>(pool(), work().disk);
  PartitionLender unused;
  Control own;  // A part has an allowance of its own.
  own.measure_with(control().meters());
  Reply reply = reply_from([&] {
    return request.message.read([&](wire::Request::Reader in) {
      return serve_part({mapped_->snapshot, unused}, in.getPart(), request.columns, *work().inner,
                        own);
    });
  });
  control().checkpoint();
  const auto error = Outcome::of(reply).error;
  if (!error || error->code() != Errc::damaged) return reply;
  unmap(*error);
  return std::nullopt;
}

void ClusterSource::unmap(const Error& damage) {
  log(LogLevel::warning, fmt::format("Reading through the servers instead. {}", damage.what()));
  all_mapped_ = nullptr;
  mapped_ = nullptr;
  local_->unmap();
}

Scatter::Step ClusterSource::step(std::function<void(wire::PartRequest::Builder)> describe,
                                  std::size_t reply_bytes) {
  return {version(), std::move(describe), reply_bytes, control().meters(),
          std::bind_front(&ClusterSource::serve_mapped, this)};
}

void ClusterSource::require_nodes(std::size_t type, std::span<const Key> keys) {
  const auto remotely = [&] {
    Scatter scatter(link_, step([&](auto out) { out.setExist(static_cast<std::uint32_t>(type)); }),
                    keys);
    while (scatter.next(control())) {
    }
  };
  take_step(keys.size_bytes(), [&](Source& here) { here.require_nodes(type, keys); }, remotely);
}

Scatter ClusterSource::start(const Hop& hop, HopAnswer answer) {
  const auto describe = [&](wire::PartRequest::Builder out) {
    write_hop(hop, out);
    out.getHop().setCountOnly(answer == HopAnswer::count);
    out.getHop().setDegreesOnly(answer == HopAnswer::degrees);
  };
  return {link_,
          step(describe, answer == HopAnswer::picks ? reply_bytes_per_key(hop) : sizeof(Key)),
          hop.keys,
          {hop.inputs, bits_of(hop.limits), bits_of(hop.since)}};
}

Buffer ClusterSource::degrees(const Hop& hop) {
  const auto remotely = [&] {
    Scatter scatter = start(hop, HopAnswer::degrees);
    return join_rows(scatter, hop.keys.size(), sizeof(std::uint64_t));
  };
  return take_step(
      hop.keys.size_bytes(), [&](Source& here) { return here.degrees(hop); }, remotely);
}

void ClusterSource::announce(const Hop& hop) {
  constexpr std::size_t hops_in_flight_max = 16;
  if (announced_.empty() && unsent_ == 0 &&
      has_all_mapped(hop.keys.size() * reply_bytes_per_key(hop)))
    return;
  if (unsent_ > 0 || announced_.size() == hops_in_flight_max) {
    ++unsent_;
  } else {
    announced_.push_back(start(hop));
  }
}

Picks ClusterSource::pick(const Hop& hop) {
  if (!announced_.empty() || unsent_ > 0) return await_picks(hop);
  return take_step(
      hop.keys.size() * reply_bytes_per_key(hop), [&](Source& here) { return here.pick(hop); },
      [&] { return await_picks(hop); });
}

std::uint64_t ClusterSource::count_picks(const Hop& hop) {
  std::uint64_t edges = 0;
  for (Scatter scatter = start(hop, HopAnswer::count);
       const auto block = scatter.next(control());) {
    for (const Reply& reply : block->replies) {
      expect_of_reply(reply.columns.size() == 1 && reply.columns[0].size() == sizeof edges);
      edges += reply.columns[0].as<std::uint64_t>()[0];
    }
  }
  return edges;
}

Picks ClusterSource::await_picks(const Hop& hop) {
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
  for (bool is_counted = false; const auto block = announced_.front().next(control());) {
    join_picks(hop, *block);
    // Counting costs a round trip, so it waits until the hop looks like passing the limit.
    const std::uint64_t edges = out.neighbors.size();
    if (is_counted || edges < 1'000'000 ||
        edges / out.ends.size() * hop.keys.size() < hop.edges_max / 2)
      continue;
    is_counted = true;
    require_edge_room(count_picks(hop), hop.edges_max);
  }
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
  const auto remotely = [&] {
    Scatter scatter(link_, step(describe, usual_list_bytes), pairs.keys,
                    {pairs.others, bits_of(pairs.limits), bits_of(pairs.since)});
    return join_rows(scatter, pairs.keys.size(), sizeof(bool));
  };
  return take_step(
      pairs.keys.size() * usual_list_bytes, [&](Source& here) { return here.connected(pairs); },
      remotely);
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
  return take_step(
      keys.size() * reply_bytes_per_key(table, feature_of(table.id(), schema())),
      [&](Source& here) { return here.rows(table, keys, fill); },
      [&] { return fetch_rows(table, keys, fill); });
}

Array ClusterSource::fetch_rows(const ValueTable& table, std::span<const Key> keys,
                                const Fill& fill) {
  const Feature& feature = feature_of(table.id(), schema());
  const bool is_text = is_sent_as_text(table, feature);
  const auto describe = [&](wire::PartRequest::Builder part) {
    auto out = part.initRows();
    out.setTable(static_cast<wire::PartRequest::Table>(table.kind));
    out.setType(static_cast<std::uint32_t>(table.type));
    out.setFeature(static_cast<std::uint32_t>(table.feature));
    write_fill(fill, out.initFill());
    out.setAsStored(!is_text);
  };
  const std::size_t row_bytes = reply_bytes_per_key(table, feature);
  const auto ask = [&](std::span<const Key> some) {
    return Scatter(link_, step(describe, row_bytes), some);
  };
  if (is_text) {
    Scatter scatter = ask(keys);
    return join_strings(scatter);
  }
  const ValueType type = table.as_stored ? feature.stored_type() : feature.type;
  control().spend(keys.size() * type.row_bytes());
  Array array{type, keys.size(), pool().take(keys.size() * type.row_bytes())};
  RowCopier copier(array, feature);
  LocalReads::Cached cached;
  if (local_ != nullptr && table.kind == ValueTable::Kind::node_feature && !keys.empty()) {
    cached = local_->rows(table.id(), [&] { return fetch_changes(table); });
  }
  if (cached.cache) {
    CachedRows{*cached.cache, *cached.changes, row_bytes, usable_fill_row(feature, fill), ask}.copy(
        keys, copier, control());
  } else {
    Scatter scatter = ask(keys);
    copy_replies(scatter, row_bytes, copier, control());
  }
  return array;
}

RowChanges ClusterSource::fetch_changes(const ValueTable& table) {
  const auto describe = [&](wire::PartRequest::Builder part) {
    auto out = part.initChanges();
    out.setType(static_cast<std::uint32_t>(table.type));
    out.setFeature(static_cast<std::uint32_t>(table.feature));
  };
  std::vector<RowChanges::OfPartition> partitions;
  std::vector<RowChanges::OfRow> listed;
  Scatter::Step brief = step(describe);
  brief.patience = Seconds(0.05);
  Scatter scatter(link_, brief, first_keys(link_.layout().partitions));
  while (const auto block = scatter.next(control())) {
    for (const char* row : rows_in_order(*block, sizeof(RowChanges::OfPartition)))
      std::memcpy(&partitions.emplace_back(), row, sizeof(RowChanges::OfPartition));
    for (const Reply& reply : block->replies) {
      expect_of_reply(reply.columns.size() == 2);
      std::ranges::copy(reply.columns[1].as<RowChanges::OfRow>(), back_inserter(listed));
    }
  }
  return {version(), std::move(partitions), listed};
}

Buffer ClusterSource::join_rows(Scatter& scatter, std::size_t rows, std::size_t row_bytes) const {
  Buffer joined = pool().take(rows * row_bytes);
  RowCopier copier(joined, row_bytes);
  copy_replies(scatter, row_bytes, copier, control());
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

Buffer ClusterSource::count(const Listed& listed, std::span<const Key> partitions) {
  return take_step(
      partitions.size_bytes(), [&](Source& here) { return here.count(listed, partitions); },
      [&] { return list(listed, true, partitions); });
}

Buffer ClusterSource::keys_at(const Listed& listed, std::span<const Key> places) {
  return take_step(
      places.size_bytes(), [&](Source& here) { return here.keys_at(listed, places); },
      [&] { return list(listed, false, places); });
}

Buffer ClusterSource::list(const Listed& listed, bool count, std::span<const Key> keys) {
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
