#include "runtime/cluster/part_server.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "messages/server.codec.h"
#include "runtime/caching/row_changes.hpp"
#include "runtime/cluster/part_codec.hpp"
#include "runtime/cluster/scan_calls.hpp"
#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/sampling/read_codec.hpp"
#include "runtime/sampling/sample_plan.hpp"
#include "runtime/sampling/snapshot_view.hpp"

namespace shoal {
namespace {

/// One for each key, or none if there is no such column.
std::span<const std::int64_t> times_in(const Source& source, std::size_t edge_type,
                                       const Columns& columns, std::size_t place) {
  if (place >= columns.size()) return {};
  expect_of_request(
      source.schema().edge_types[edge_type].timed && columns[place].size() == columns[0].size(),
      "limits");
  return columns[place].as<std::int64_t>();
}

Reply serve_hop(Source& source, wire::PartRequest::Hop::Reader in, const Columns& columns) {
  Hop hop = read_hop(in);
  hop.keys = columns[0].as<Key>();
  if (columns.size() > 1) hop.inputs = columns[1].as<std::uint64_t>();
  expect_of_request(hop.edge_type < source.schema().edge_types.size(), "edge type");
  expect_of_request(columns.size() == 1 || hop.inputs.size() == hop.keys.size(), "inputs");
  hop.limits = times_in(source, hop.edge_type, columns, 2);
  hop.since = times_in(source, hop.edge_type, columns, 3);
  expect_of_request(source.schema().edge_types[hop.edge_type].timed || !hop.times, "times");
  if (in.getDegreesOnly()) return done_reply({source.degrees(hop)});
  check_rule(hop.rule, source.view(), hop.edge_type, source.control());
  if (in.getCountOnly()) {
    const std::uint64_t count = source.count_picks(hop);
    return done_reply({Buffer::copy_of(std::span(&count, 1))});
  }
  const Picks picks = source.pick(hop);
  BufferPool& pool = source.pool();
  Buffer neighbors;
  if (IntegerColumn::needs_width(bit_bound(picks.neighbors))) {
    neighbors = pool.copy_of(picks.neighbors);
  } else {
    neighbors = pool.take(picks.neighbors.size() * sizeof(std::uint32_t));
    std::ranges::transform(picks.neighbors, neighbors.as<std::uint32_t>().begin(),
                           [](Key key) { return static_cast<std::uint32_t>(key); });
  }
  return done_reply({pool.copy_of(picks.ends), neighbors, pool.copy_of(picks.edge_ids),
                     pool.copy_of(picks.weights), pool.copy_of(picks.times)});
}

Reply serve_pairs(Source& source, wire::PartRequest::Connected::Reader in, const Columns& columns) {
  expect_of_request(in.getEdgeType() < source.schema().edge_types.size(), "edge type");
  expect_of_request(columns.size() >= 2 && columns[1].size() == columns[0].size(), "pairs");
  const Direction direction = in.getOutgoing() ? Direction::out : Direction::in;
  return done_reply(
      {source.connected({in.getEdgeType(), direction, columns[0].as<Key>(), columns[1].as<Key>(),
                         times_in(source, in.getEdgeType(), columns, 2),
                         times_in(source, in.getEdgeType(), columns, 3)})});
}

Reply serve_rows(Source& source, wire::PartRequest::Rows::Reader in, std::span<const Key> keys) {
  expect_of_request(in.getTable() <= wire::PartRequest::Table::STRING_IDS, "table");
  const ValueTable table{static_cast<ValueTable::Kind>(in.getTable()), in.getType(),
                         in.getFeature(), in.getAsStored()};
  std::ignore = feature_of(table.id(), source.schema());  // Checks its numbers.
  const Array rows = source.rows(table, keys, read_fill(in.getFill()));
  return done_reply(rows.type.is_string() ? Columns{rows.bytes, rows.offsets}
                                          : Columns{rows.bytes});
}

Reply serve_changes(const HeldShare& share, wire::PartRequest::Changes::Reader in,
                    std::span<const Key> numbers) {
  constexpr std::size_t listed_max = std::size_t{1} << 17;
  const Snapshot& snapshot = *share.snapshot;
  expect_of_request(numbers.size() <= share.partitions(), "partitions");
  std::vector<RowChanges::OfPartition> partitions;
  std::vector<RowChanges::OfRow> listed;
  guard_mapped_reads([&] {
    for (const Key number : numbers) {
      const Partition& partition = *snapshot.partitions().at(number);
      const LayerStack& table = partition[TableId::node_feature(in.getType(), in.getFeature())];
      partitions.push_back({RowChanges::describe(table, snapshot.version(), snapshot.partitioner(),
                                                 listed_max / share.partitions(), listed),
                            share.run, totals_of(partition[TableId::nodes(in.getType())]).count});
    }
  });
  return done_reply({Buffer::copy_of(std::span(partitions)), Buffer::copy_of(std::span(listed))});
}

}  // namespace

void require_held(const HeldShare& share, std::span<const Key> keys) {
  std::vector<std::uint8_t> is_named(share.partitions());
  const Partitioner partitioner = share.snapshot->partitioner();
  for (const Key key : keys) is_named[partitioner.place(key).partition] = 1;
  for (std::uint32_t partition = 0; partition < is_named.size(); ++partition) {
    if (is_named[partition] == 0 || share.snapshot->holds(partition)) continue;
    if (!share.may_move)
      fail(Errc::wrong_cluster, "It does not hold partition {}. Check the list of peers.",
           partition);
    fail(Errc::not_ready, "It does not hold partition {} of version {}.", partition,
         share.snapshot->version());
  }
}

Reply serve_part(const HeldShare& share, wire::PartRequest::Reader request, const Columns& columns,
                 Workspace& work, Control& control) {
  expect_of_request(!columns.empty() && columns[0].size() >= sizeof(Key), "keys");
  const auto keys = columns[0].as<const Key>();
  if (keys.size() > sweep_keys) {
    fail(Errc::limit_exceeded, "One step of a read has at most {} keys.", with_commas(sweep_keys));
  }
  require_held(share, keys);
  control.allow(keys.size() == 1 ? answer_bytes_max : part_bytes_max);
  const SnapshotView view(share.snapshot);
  const auto source = view.open(work, control);
  switch (request.which()) {
    case wire::PartRequest::CENSUS: {
      expect_of_request(keys.size() <= share.partitions(), "partitions");
      const CensusDepth depth = request.getCensus() ? CensusDepth::features : CensusDepth::totals;
      const Totals totals = take_census(*share.snapshot, keys, depth);
      return make_reply([&](auto out) { write_fields(totals, out.initCensus()); });
    }
    case wire::PartRequest::SCANS:
      expect_of_request(keys.size() <= share.partitions(), "partitions");
      return serve_scans(*share.snapshot, keys, request.getScans(), control);
    case wire::PartRequest::EXIST:
      expect_of_request(request.getExist() < view.schema().node_types.size(), "node type");
      source->require_nodes(request.getExist(), keys);
      return done_reply();
    case wire::PartRequest::HOP: return serve_hop(*source, request.getHop(), columns);
    case wire::PartRequest::CONNECTED: return serve_pairs(*source, request.getConnected(), columns);
    case wire::PartRequest::ROWS: return serve_rows(*source, request.getRows(), keys);
    case wire::PartRequest::CHANGES: return serve_changes(share, request.getChanges(), keys);
    case wire::PartRequest::LISTED: {
      const auto in = request.getListed();
      const Listed listed{in.getOfEdges(), in.getType()};
      return done_reply(
          {in.getCount() ? source->count(listed, keys) : source->keys_at(listed, keys)});
    }
    case wire::PartRequest::COPY:
      return share.lender.lend({share.snapshot}, static_cast<std::uint32_t>(keys[0]),
                               request.getCopy());
    case wire::PartRequest::RETIRED24: break;
  }
  fail(Errc::unsupported, "The server does not know this step of a read. Upgrade it.");
}

}  // namespace shoal
