#include "runtime/storage/write_codec.hpp"

#include "messages/log.capnp.h"
#include "messages/message.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/storage/schema_codec.hpp"

namespace shoal {
namespace {

Buffer to_buffer(capnp::Data::Reader data) { return Buffer::copy_of(to_bytes(data)); }

void write_rows(const RowRuns& runs, capnp::List<stored::RowRun>::Builder list) {
  write_each(runs, list, [](const RowRun& run, stored::RowRun::Builder out) {
    out.setStarts(to_list(run.starts));
    out.setKeys(to_data(run.keys.chars()));
    out.setValues(to_data(run.values.bytes.chars()));
    out.setOffsets(to_data(run.values.offsets.chars()));
    out.setUnsets(run.unsets);
    out.setHasEdgeIds(run.has_edge_ids);
  });
}

/// `type` is null for runs with no values.
RowRuns read_rows(capnp::List<stored::RowRun>::Reader list, const ValueType* type) {
  return read_each(list, [&](stored::RowRun::Reader in) {
    RowRun run;
    run.starts = to_vector(in.getStarts());
    run.keys = to_buffer(in.getKeys());
    run.unsets = in.getUnsets();
    run.has_edge_ids = in.getHasEdgeIds();
    if (type != nullptr && !run.unsets) {
      run.values = {*type, run.keys.as<Key>().size()};
      run.values.bytes = to_buffer(in.getValues());
      run.values.offsets = to_buffer(in.getOffsets());
    }
    return run;
  });
}

void write_changes(const TypeChanges& changes, auto out) {
  out.setCleared(changes.cleared);
  out.setExpires(changes.expired_before.has_value());
  out.setExpiredBefore(changes.expired_before.value_or(0));
  write_texts(changes.dropped_features,
              out.initDroppedFeatures(list_size(changes.dropped_features)));
  auto lists = out.initFeatures(list_size(changes.features));
  for (unsigned i = 0; i < lists.size(); ++i)
    write_rows(changes.features[i], lists.init(i, list_size(changes.features[i])));
}

void read_changes(auto in, const FeatureList& declared, TypeChanges& changes) {
  changes.cleared = in.getCleared();
  if (in.getExpires()) changes.expired_before = in.getExpiredBefore();
  changes.dropped_features = read_texts(in.getDroppedFeatures());
  std::size_t i = 0;
  changes.features = read_each(in.getFeatures(), [&](auto runs) {
    const ValueType type = declared.items.at(i++).stored_type();
    return read_rows(runs, &type);
  });
}

void write_edges(const std::vector<EdgeRun>& runs, capnp::List<stored::EdgeRun>::Builder list) {
  write_each(runs, list, [](const EdgeRun& run, stored::EdgeRun::Builder out) {
    out.setStarts(to_list(run.starts));
    out.setFirstEdge(run.first_edge);
    out.setArrivals(to_data(run.arrivals.chars()));
    out.setOwners(to_data(run.owners.column.all<capnp::byte>()));
    out.setNeighbors(to_data(run.neighbors.column.all<capnp::byte>()));
    out.setWeights(to_data(run.weights.chars()));
    out.setTimes(to_data(run.times.chars()));
  });
}

EdgeRun read_edge_run(stored::EdgeRun::Reader in) {
  const auto keys = [&](capnp::Data::Reader data) {
    return IntegerColumn{Column(to_buffer(data)), data.size() > 2 * in.getArrivals().size()};
  };
  return {to_vector(in.getStarts()), in.getFirstEdge(),       to_buffer(in.getArrivals()),
          keys(in.getOwners()),      keys(in.getNeighbors()), to_buffer(in.getWeights()),
          to_buffer(in.getTimes())};
}

}  // namespace

std::string encode_write(const Write& write) {
  const auto message =
      Message<stored::LoggedWrite>::build([&](stored::LoggedWrite::Builder record) {
        write_schema(write.schema, record.initSchema());
        write_each(write.renames, record.initRenames(list_size(write.renames)),
                   [](const Rename& rename, auto out) {
                     out.setType(to_text(rename.type));
                     out.setFeature(to_text(rename.feature));
                     out.setName(to_text(rename.name));
                   });
        write_each(write.nodes, record.initNodes(list_size(write.nodes)),
                   [](const NodeChanges& changes, auto out) {
                     out.setRemoved(to_list(changes.removed));
                     out.setTimeFeature(changes.time_feature);
                     out.setOnlyUpdates(changes.only_updates);
                     out.setTableUse(static_cast<std::uint8_t>(changes.table_use));
                     write_rows(changes.created, out.initCreated(list_size(changes.created)));
                     write_rows(changes.string_ids,
                                out.initStringIds(list_size(changes.string_ids)));
                     write_changes(changes, out);
                   });
        write_each(write.edges, record.initEdges(list_size(write.edges)),
                   [](const EdgeChanges& changes, auto out) {
                     std::vector<Key> ends;
                     for (const auto& [source, destination] : changes.removed)
                       ends.insert(ends.end(), {source, destination});
                     out.setRemoved(to_list(ends));
                     out.setCount(changes.count);
                     write_edges(changes.in, out.initIncoming(list_size(changes.in)));
                     write_edges(changes.out, out.initOutgoing(list_size(changes.out)));
                     write_changes(changes, out);
                   });
      });
  return std::string(message.bytes());
}

Write decode_write(std::string_view bytes) try {
  return Message<stored::LoggedWrite>::from_bytes(bytes).read(
      [&](stored::LoggedWrite::Reader record) {
        Write write;
        write.schema = read_schema(record.getSchema());
        const ValueType strings{DType::string};
        for (const auto in : record.getNodes()) {
          const NodeType& type = write.schema.node_types.at(write.nodes.size());
          NodeChanges& changes = write.nodes.emplace_back();
          changes.time_feature = to_string(in.getTimeFeature());
          changes.only_updates = in.getOnlyUpdates();
          changes.table_use = std::min(TableUse{in.getTableUse()}, TableUse::changes_codes);
          changes.removed = to_vector(in.getRemoved());
          changes.created = read_rows(in.getCreated(), nullptr);
          changes.string_ids = read_rows(in.getStringIds(), &strings);
          read_changes(in, type.features, changes);
        }
        for (const auto in : record.getEdges()) {
          const EdgeType& type = write.schema.edge_types.at(write.edges.size());
          EdgeChanges& changes = write.edges.emplace_back();
          const auto ends = in.getRemoved();
          for (unsigned i = 0; i + 1 < ends.size(); i += 2)
            changes.removed.emplace_back(ends[i], ends[i + 1]);
          changes.count = in.getCount();
          changes.in = read_each(in.getIncoming(), read_edge_run);
          changes.out = read_each(in.getOutgoing(), read_edge_run);
          read_changes(in, type.features, changes);
        }
        write.renames = read_each(record.getRenames(), [](auto in) {
          return Rename{to_string(in.getType()), to_string(in.getFeature()),
                        to_string(in.getName())};
        });
        write.bytes = bytes.size();
        return write;
      });
} catch (const kj::Exception&) {
  fail(Errc::bad_format, "The write is not a LoggedWrite of messages/log.capnp.");
}

}  // namespace shoal
