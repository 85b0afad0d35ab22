#include "runtime/cluster/answer_codec.hpp"

#include <string>

#include "messages/server.codec.h"

namespace shoal {
namespace {

Reply with_columns(const auto& fill) {
  Columns columns;
  auto message = Message<wire::Reply>::build([&](auto out) { fill(out, columns); });
  return {std::move(message), std::move(columns)};
}

}  // namespace

void write_fields(const NamedArray& array, wire::Rows::Builder out, Columns& columns) {
  const auto& [type, rows, bytes, offsets] = array.values;
  out.setName(array.name);
  out.setDtype(std::string(name_of(type.dtype)));
  out.setShape(to_list(type.shape));
  out.setCount(rows);
  out.setBytes(to_scalar<std::int32_t>(bytes, columns));
  out.setOffsets(to_scalar<std::int32_t>(offsets, columns));
}

void read_fields(wire::Rows::Reader in, NamedArray& array, const Columns& columns) {
  array = {in.getName(),
           {{dtype_named(to_string(in.getDtype())), to_vector(in.getShape())}, in.getCount()}};
  from_scalar(in.getBytes(), array.values.bytes, columns);
  from_scalar(in.getOffsets(), array.values.offsets, columns);
}

Reply encode_answer(const Batch& batch) {
  return with_columns([&](wire::Reply::Builder out, Columns& columns) {
    write_fields(batch, out.initBatch(), columns);
    write_each(batch.nodes, out.getBatch().getNodes(), [&](const BatchNodes& nodes, auto to) {
      if (nodes.string_ids.type.is_string())
        write_fields(NamedArray{"", nodes.string_ids}, to.initStringIds(), columns);
    });
  });
}

Batch decode_batch(const Reply& reply) {
  return reply.message.read([&](wire::Reply::Reader in) {
    auto batch = read_as<Batch>(in.getBatch(), reply.columns);
    for (unsigned i = 0; i < batch.nodes.size(); ++i) {
      if (const auto nodes = in.getBatch().getNodes()[i]; nodes.hasStringIds())
        batch.nodes[i].string_ids = read_as<NamedArray>(nodes.getStringIds(), reply.columns).values;
    }
    for (BatchEdges& edges : batch.edges) edges.count = edges.index.as<std::int64_t>().size() / 2;
    return batch;
  });
}

Reply encode_answer(const Neighbors& neighbors) {
  return with_columns(
      [&](auto out, Columns& columns) { write_fields(neighbors, out.initNeighbors(), columns); });
}

Neighbors decode_neighbors(const Reply& reply) {
  return reply.message.read(
      [&](auto in) { return read_as<Neighbors>(in.getNeighbors(), reply.columns); });
}

Reply encode_answer(const std::vector<NamedArray>& features) {
  return with_columns([&](auto out, Columns& columns) {
    write_fields(features, out.initRows(list_size(features)), columns);
  });
}

Reply encode_answer(const Array& string_ids) {
  return encode_answer(std::vector<NamedArray>{{"id", string_ids}});
}

std::vector<NamedArray> decode_rows(const Reply& reply) {
  return reply.message.read(
      [&](auto in) { return read_as<std::vector<NamedArray>>(in.getRows(), reply.columns); });
}

Reply encode_answer(const Buffer& keys) {
  return with_columns(
      [&](auto out, Columns& columns) { out.setKeys(to_scalar<std::int32_t>(keys, columns)); });
}

}  // namespace shoal
