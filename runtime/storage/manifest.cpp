#include "runtime/storage/manifest.hpp"

#include <absl/container/flat_hash_map.h>
#include <xxhash.h>

#include <bit>
#include <map>

#include "messages/message.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/storage/schema_codec.hpp"

namespace shoal {
namespace {

static_assert(std::endian::native == std::endian::little, "Stored columns are little-endian.");

struct Header {
  std::array<char, 8> magic{'S', 'H', 'O', 'A', 'L', 'D', 'I', 'R'};
  std::uint64_t format = 0;
  std::uint64_t checksum = 0;
};

class Encoder {
 public:
  void write(const Partition& partition, stored::Partition::Builder out) {
    write_each(partition.nodes, out.initNodes(list_size(partition.nodes)),
               [&](const NodeTables& tables, auto entry) {
                 write(tables.index, entry.initIndex());
                 write(tables.string_ids, entry.initStringIds());
                 write_features(tables.features, entry);
               });
    write_each(partition.edges, out.initEdges(list_size(partition.edges)),
               [&](const EdgeTables& tables, auto entry) {
                 if (tables.in.edges() > 0) write(tables.in, entry.initIncoming());
                 if (tables.out.edges() > 0) write(tables.out, entry.initOutgoing());
                 write_features(tables.features, entry);
               });
  }

  void write_segments(stored::Manifest::Builder out) const {
    auto list = out.initSegments(list_size(segment_bytes_));
    unsigned i = 0;
    for (const auto& [id, bytes] : segment_bytes_) {
      list[i].setId(id);
      list[i++].setBytes(bytes);
    }
  }

 private:
  template <class Builder>
  void put(const Column& column, Builder parent, stored::Extent::Builder (Builder::*init)()) {
    const Extent* extent = column.extent();
    if (extent == nullptr) return;
    auto out = (parent.*init)();
    out.setSegment(extent->segment()->id);
    out.setOffset(extent->offset());
    out.setBytes(extent->size());
    segment_bytes_[extent->segment()->id] = extent->segment()->size;
  }

  void write(const KeyIndex& index, stored::KeyIndex::Builder out) {
    using Out = stored::KeyIndex::Builder;
    out.setCount(index.count);
    out.setRows(index.rows);
    out.setMinKey(index.min_key);
    out.setMaxKey(index.max_key);
    put(index.present, out, &Out::initPresent);
    put(index.keys, out, &Out::initKeys);
    put(index.slots, out, &Out::initSlots);
  }

  void write(const FeatureTable& table, stored::FeatureTable::Builder out) {
    if (table.index.count == 0) return;
    write(table.index, out.initIndex());
    put(table.values, out, &stored::FeatureTable::Builder::initValues);
    put(table.offsets, out, &stored::FeatureTable::Builder::initOffsets);
  }

  void write_features(const std::vector<FeatureTable>& tables, auto parent) {
    write_each(tables, parent.initFeatures(list_size(tables)),
               [&](const FeatureTable& table, auto out) { write(table, out); });
  }

  void write(const Adjacency& lists, stored::Adjacency::Builder out) {
    using Out = stored::Adjacency::Builder;
    write(lists.index, out.initIndex());
    put(lists.offsets, out, &Out::initOffsets);
    put(lists.neighbors.column, out, &Out::initNeighbors);
    out.setWideNeighbors(lists.neighbors.wide);
    put(lists.edge_ids.column, out, &Out::initEdgeIds);
    out.setWideEdgeIds(lists.edge_ids.wide);
    put(lists.times, out, &Out::initTimes);
    put(lists.weights, out, &Out::initWeights);
    put(lists.max_weights, out, &Out::initMaxWeights);
    put(lists.weight_sums, out, &Out::initWeightSums);
    out.setWeightSum(lists.weight_sum);
    out.setHasNegativeWeight(lists.has_negative_weight);
  }

  std::map<std::uint64_t, std::uint64_t> segment_bytes_;
};

class Decoder {
 public:
  Decoder(stored::Manifest::Reader manifest, const SegmentOpener& open) {
    for (const auto segment : manifest.getSegments()) {
      segments_[segment.getId()] = open(segment.getId(), segment.getBytes());
    }
  }

  std::shared_ptr<const Partition> read(stored::Partition::Reader in) {
    auto partition = std::make_shared<Partition>();
    for (const auto tables : in.getNodes()) {
      partition->nodes.push_back(
          {read(tables.getIndex()), read(tables.getStringIds()), read(tables.getFeatures())});
    }
    for (const auto tables : in.getEdges()) {
      partition->edges.push_back(
          {read(tables.getIncoming()), read(tables.getOutgoing()), read(tables.getFeatures())});
    }
    return partition;
  }

 private:
  Column read(stored::Extent::Reader in) {
    if (in.getBytes() == 0) return {};
    Column& column = columns_[{in.getSegment(), in.getOffset()}];
    if (column.empty()) {
      column = Column(
          std::make_shared<Extent>(segments_.at(in.getSegment()), in.getOffset(), in.getBytes()));
    }
    return column;
  }

  IntegerColumn read(stored::Extent::Reader in, bool wide) { return {read(in), wide}; }

  KeyIndex read(stored::KeyIndex::Reader in) {
    return {in.getCount(),         in.getRows(),       in.getMinKey(),     in.getMaxKey(),
            read(in.getPresent()), read(in.getKeys()), read(in.getSlots())};
  }

  FeatureTable read(stored::FeatureTable::Reader in) {
    return {read(in.getIndex()), read(in.getValues()), read(in.getOffsets())};
  }

  std::vector<FeatureTable> read(capnp::List<stored::FeatureTable>::Reader tables) {
    return read_each(tables, [&](auto table) { return read(table); });
  }

  Adjacency read(stored::Adjacency::Reader in) {
    return {.index = read(in.getIndex()),
            .offsets = read(in.getOffsets()),
            .neighbors = read(in.getNeighbors(), in.getWideNeighbors()),
            .edge_ids = read(in.getEdgeIds(), in.getWideEdgeIds()),
            .times = read(in.getTimes()),
            .weights = read(in.getWeights()),
            .max_weights = read(in.getMaxWeights()),
            .weight_sums = read(in.getWeightSums()),
            .weight_sum = in.getWeightSum(),
            .has_negative_weight = in.getHasNegativeWeight()};
  }

  absl::flat_hash_map<std::uint64_t, std::shared_ptr<const Segment>> segments_;
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, Column> columns_;
};

std::uint64_t checksum(std::string_view body) { return XXH3_64bits(body.data(), body.size()); }

}  // namespace

std::string encode_manifest(const Manifest& manifest) {
  const Snapshot& snapshot = *manifest.snapshot;
  const auto body = Message<stored::Manifest>::build([&](stored::Manifest::Builder out) {
    out.setVersion(snapshot.version());
    out.setNextSegmentId(manifest.next_segment_id);
    out.setToken(manifest.token);
    write_schema(snapshot.schema(), out.initSchema());
    Encoder encoder;
    write_each(snapshot.partitions(), out.initPartitions(list_size(snapshot.partitions())),
               [&](const auto& partition, auto entry) { encoder.write(*partition, entry); });
    encoder.write_segments(out);
  });
  const Header header{.format = manifest.format, .checksum = checksum(body.bytes())};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(body.bytes());
}

Manifest decode_manifest(std::string_view bytes, const std::filesystem::path& path,
                         const SegmentOpener& open) {
  Header header{.magic = {}};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&header), sizeof header));
  const bool is_manifest = header.magic == Header().magic;
  if (is_manifest && header.format > directory_format) {
    fail(Errc::unsupported, "{} has format {}, and this release reads up to {}. Upgrade Shoal.",
         printable(path.string()), header.format, directory_format);
  }
  if (!is_manifest || header.format == 0 || header.checksum != checksum(bytes)) {
    fail_damaged(path, "it fails its checksum");
  }
  return Message<stored::Manifest>::from_bytes(bytes).read([&](stored::Manifest::Reader in) {
    Decoder decoder(in, open);
    auto partitions =
        read_each(in.getPartitions(), [&](auto entry) { return decoder.read(entry); });
    return Manifest{std::make_shared<Snapshot>(in.getVersion(), read_schema(in.getSchema()),
                                               std::move(partitions)),
                    in.getNextSegmentId(), header.format, in.getToken()};
  });
}

}  // namespace shoal
