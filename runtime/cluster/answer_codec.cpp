#include "runtime/cluster/answer_codec.hpp"

#include <string>

#include "runtime/core/wire.hpp"

namespace shoal {
namespace {

class Encoder {
 public:
  static Reply encode(const auto& fill) {
    Encoder encoder;
    auto message = Message<wire::Reply>::build([&](auto out) { fill(encoder, out); });
    return {std::move(message), std::move(encoder.columns_)};
  }

  std::int32_t column(const Buffer& buffer) {
    if (buffer.data() == nullptr) return -1;
    columns_.push_back(buffer);
    return static_cast<std::int32_t>(columns_.size() - 1);
  }

  void rows(const Array& array, wire::Rows::Builder out) {
    out.setDtype(std::string(name_of(array.type.dtype)));
    out.setShape(to_list(array.type.shape));
    out.setCount(array.rows);
    out.setBytes(column(array.bytes));
    out.setOffsets(column(array.offsets));
  }

  void features(const std::vector<NamedArray>& arrays, capnp::List<wire::Rows>::Builder list) {
    write_each(arrays, list, [&](const NamedArray& array, wire::Rows::Builder out) {
      out.setName(array.name);
      rows(array.values, out);
    });
  }

 private:
  Columns columns_;
};

struct Decoder {
  const Columns& columns;

  [[nodiscard]] Buffer column(std::int32_t place) const {
    return place < 0 ? Buffer() : columns.at(static_cast<std::size_t>(place));
  }

  [[nodiscard]] Array rows(wire::Rows::Reader in) const {
    Array array;
    array.type = {dtype_named(to_string(in.getDtype())), to_vector(in.getShape())};
    array.rows = in.getCount();
    array.bytes = column(in.getBytes());
    array.offsets = column(in.getOffsets());
    return array;
  }

  [[nodiscard]] std::vector<NamedArray> features(capnp::List<wire::Rows>::Reader list) const {
    return read_each(list,
                     [&](wire::Rows::Reader in) { return NamedArray{in.getName(), rows(in)}; });
  }
};

}  // namespace

Reply encode_answer(const Batch& batch) {
  return Encoder::encode([&](Encoder& put, wire::Reply::Builder reply) {
    auto whole = reply.initBatch();
    whole.setVersion(batch.version);
    whole.setLinkSources(put.column(batch.link_sources));
    whole.setLinkDestinations(put.column(batch.link_destinations));
    write_each(batch.nodes, whole.initNodes(list_size(batch.nodes)),
               [&](const BatchNodes& nodes, auto out) {
                 out.setKeys(put.column(nodes.keys));
                 out.setTrees(put.column(nodes.trees));
                 if (nodes.string_ids.type.is_string())
                   put.rows(nodes.string_ids, out.initStringIds());
                 out.setPerHop(to_list(nodes.per_hop));
                 put.features(nodes.features, out.initFeatures(list_size(nodes.features)));
               });
    write_each(batch.edges, whole.initEdges(list_size(batch.edges)),
               [&](const BatchEdges& edges, auto out) {
                 out.setIndex(put.column(edges.index));
                 out.setIds(put.column(edges.ids));
                 out.setWeights(put.column(edges.weights));
                 out.setTimes(put.column(edges.times));
                 out.setPerHop(to_list(edges.per_hop));
                 put.features(edges.features, out.initFeatures(list_size(edges.features)));
               });
  });
}

Batch decode_batch(const Reply& reply) {
  const Decoder get{reply.columns};
  return reply.message.read([&](wire::Reply::Reader whole) {
    Batch batch;
    batch.version = whole.getBatch().getVersion();
    batch.link_sources = get.column(whole.getBatch().getLinkSources());
    batch.link_destinations = get.column(whole.getBatch().getLinkDestinations());
    for (const auto in : whole.getBatch().getNodes()) {
      BatchNodes& nodes = batch.nodes.emplace_back();
      nodes.keys = get.column(in.getKeys());
      nodes.trees = get.column(in.getTrees());
      if (in.hasStringIds()) nodes.string_ids = get.rows(in.getStringIds());
      nodes.per_hop = to_vector(in.getPerHop());
      nodes.features = get.features(in.getFeatures());
    }
    for (const auto in : whole.getBatch().getEdges()) {
      BatchEdges& edges = batch.edges.emplace_back();
      edges.index = get.column(in.getIndex());
      edges.count = edges.index.as<std::int64_t>().size() / 2;
      edges.ids = get.column(in.getIds());
      edges.weights = get.column(in.getWeights());
      edges.times = get.column(in.getTimes());
      edges.per_hop = to_vector(in.getPerHop());
      edges.features = get.features(in.getFeatures());
    }
    return batch;
  });
}

Reply encode_answer(const Neighbors& neighbors) {
  return Encoder::encode([&](Encoder& put, wire::Reply::Builder reply) {
    auto out = reply.initNeighbors();
    out.setOffsets(put.column(neighbors.offsets));
    out.setKeys(put.column(neighbors.keys));
    out.setWeights(put.column(neighbors.weights));
    out.setEdgeIds(put.column(neighbors.edge_ids));
  });
}

Neighbors decode_neighbors(const Reply& reply) {
  const Decoder get{reply.columns};
  return reply.message.read([&](wire::Reply::Reader whole) {
    const auto in = whole.getNeighbors();
    return Neighbors{get.column(in.getOffsets()), get.column(in.getKeys()),
                     get.column(in.getWeights()), get.column(in.getEdgeIds())};
  });
}

Reply encode_answer(const std::vector<NamedArray>& features) {
  return Encoder::encode([&](Encoder& put, wire::Reply::Builder out) {
    put.features(features, out.initRows(list_size(features)));
  });
}

Reply encode_answer(const Array& string_ids) {
  return encode_answer(std::vector<NamedArray>{{"id", string_ids}});
}

std::vector<NamedArray> decode_rows(const Reply& reply) {
  return reply.message.read(
      [&](wire::Reply::Reader in) { return Decoder{reply.columns}.features(in.getRows()); });
}

Reply encode_answer(const Buffer& keys) {
  return Encoder::encode(
      [&](Encoder& put, wire::Reply::Builder out) { out.setKeys(put.column(keys)); });
}

}  // namespace shoal
