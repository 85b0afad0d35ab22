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

static_assert(sizeof(Header) == manifest_header_bytes);

class Encoder {
 public:
  void write(const Partition& partition, stored::Partition::Builder out) {
    out.setIsAbsent(partition.is_absent());
    write_each(partition.tables(), out.initTables(list_size(partition.tables())),
               [&](const Partition::Entry& entry, stored::Table::Builder table) {
                 table.setKind(static_cast<std::uint8_t>(entry.id.kind));
                 table.setType(static_cast<std::uint16_t>(entry.id.type));
                 table.setFeature(static_cast<std::uint16_t>(entry.id.feature));
                 write_each(*entry.table, table.initLayers(list_size(*entry.table)),
                            [&](const LayerPtr& layer, auto own) { write(*layer, own); });
               });
  }

  void write_segments(stored::Manifest::Builder out) const {
    auto list = out.initSegments(list_size(segments_));
    unsigned i = 0;
    for (const auto& [id, segment] : segments_) {
      list[i].setId(id);
      list[i].setLayout(segment->layout);
      list[i].setColumns(segment->columns);
      list[i++].setBytes(segment->size);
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
    segments_[extent->segment()->id] = extent->segment().get();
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

  void write(const Layer& layer, stored::Layer::Builder out) {
    using Out = stored::Layer::Builder;
    write(layer.index, out.initIndex());
    if (layer.dead.count > 0) write(layer.dead, out.initDead());
    put(layer.offsets, out, &Out::initOffsets);
    put(layer.values, out, &Out::initValues);
    put(layer.neighbors.column, out, &Out::initNeighbors);
    out.setWideNeighbors(layer.neighbors.wide);
    put(layer.edge_ids.column, out, &Out::initEdgeIds);
    out.setEdgeIdBits(layer.edge_ids.bits);
    put(layer.times, out, &Out::initTimes);
    put(layer.weights, out, &Out::initWeights);
    put(layer.max_weights, out, &Out::initMaxWeights);
    put(layer.weight_sums, out, &Out::initWeightSums);
    put(layer.edits.hole_offsets, out, &Out::initHoleOffsets);
    put(layer.edits.holes, out, &Out::initHoles);
    put(layer.edits.insert_offsets, out, &Out::initInsertOffsets);
    put(layer.edits.inserts, out, &Out::initInserts);
    out.setMinTime(layer.min_time);
    out.setMaxTime(layer.max_time);
    out.setExpiredBefore(layer.expired_before);
    out.setCount(layer.totals.count);
    out.setMinKey(layer.totals.min_key);
    out.setMaxKey(layer.totals.max_key);
    out.setWeightSum(layer.totals.weight_sum);
    out.setNegativeWeights(layer.totals.negative_weights);
  }

  std::map<std::uint64_t, const Segment*> segments_;
};

class Decoder {
 public:
  Decoder(stored::Manifest::Reader manifest, const SegmentOpener& open,
          const ColumnOpener& open_column)
      : version_(manifest.getVersion()), open_column_(open_column) {
    for (const auto segment : manifest.getSegments()) {
      segments_[segment.getId()] = open({.id = segment.getId(),
                                         .size = segment.getBytes(),
                                         .layout = segment.getLayout(),
                                         .columns = segment.getColumns()});
    }
  }

  std::shared_ptr<const Partition> read(stored::Partition::Reader in) {
    if (in.getIsAbsent()) return Partition::absent();
    auto partition = std::make_shared<Partition>();
    for (const auto table : in.getTables()) {
      partition->set(
          {static_cast<TableId::Kind>(table.getKind()), table.getType(), table.getFeature()},
          read_each(table.getLayers(),
                    [&](auto layer) -> LayerPtr { return std::make_shared<Layer>(read(layer)); }));
    }
    read_earlier_format(in, *partition);
    return partition;
  }

 private:
  Column read(stored::Extent::Reader in) {
    if (in.getBytes() == 0) return {};
    Column& column = columns_[{in.getSegment(), in.getOffset()}];
    if (column.empty()) {
      column = open_column_(segments_.at(in.getSegment()), in.getOffset(), in.getBytes());
    }
    return column;
  }

  KeyIndex read(stored::KeyIndex::Reader in) {
    return {in.getCount(),         in.getRows(),       in.getMinKey(),     in.getMaxKey(),
            read(in.getPresent()), read(in.getKeys()), read(in.getSlots())};
  }

  Layer read(stored::Layer::Reader in) {
    return {.index = read(in.getIndex()),
            .offsets = read(in.getOffsets()),
            .values = read(in.getValues()),
            .dead = read(in.getDead()),
            .neighbors = {read(in.getNeighbors()), in.getWideNeighbors()},
            .edge_ids = {read(in.getEdgeIds()),
                         in.getWideEdgeIds() ? std::uint8_t{64} : in.getEdgeIdBits()},
            .times = read(in.getTimes()),
            .weights = read(in.getWeights()),
            .max_weights = read(in.getMaxWeights()),
            .weight_sums = read(in.getWeightSums()),
            .edits = {read(in.getHoleOffsets()), read(in.getHoles()), read(in.getInsertOffsets()),
                      read(in.getInserts())},
            .min_time = in.getMinTime(),
            .max_time = in.getMaxTime(),
            .expired_before = in.getExpiredBefore(),
            .totals = {in.getCount(), in.getMinKey(), in.getMaxKey(), in.getWeightSum(),
                       in.getNegativeWeights()},
            .stored_version = version_};
  }

  void read_earlier_format(stored::Partition::Reader in, Partition& partition) {
    const auto add = [&](const TableId& id, Layer layer) {
      layer.stored_version = version_;
      if (layer.index.count > 0) partition.set(id, {std::make_shared<Layer>(std::move(layer))});
    };
    const auto add_rows = [&](const TableId& id, stored::FeatureTable::Reader rows) {
      add(id, {read(rows.getIndex()), read(rows.getOffsets()), read(rows.getValues())});
    };
    const auto add_lists = [&](const TableId& id, stored::Layer::Reader lists) {
      Layer layer = read(lists);
      layer.totals.count = layer.edges();
      if (lists.getHasNegativeWeight()) {
        layer.totals.negative_weights = std::ranges::count_if(
            layer.weights.all<float>(), [](float weight) { return weight < 0; });
      }
      add(id, std::move(layer));
    };
    for (std::size_t type = 0; const auto tables : in.getNodes()) {
      const KeyIndex index = read(tables.getIndex());
      add(TableId::nodes(type),
          {.index = index, .totals = {index.count, index.min_key, index.max_key}});
      add_rows(TableId::string_ids(type), tables.getStringIds());
      for (std::size_t i = 0; const auto rows : tables.getFeatures())
        add_rows(TableId::node_feature(type, i++), rows);
      ++type;
    }
    for (std::size_t type = 0; const auto tables : in.getEdges()) {
      add_lists(TableId::lists(type, Direction::in), tables.getIncoming());
      add_lists(TableId::lists(type, Direction::out), tables.getOutgoing());
      for (std::size_t i = 0; const auto rows : tables.getFeatures())
        add_rows(TableId::edge_feature(type, i++), rows);
      ++type;
    }
  }

  std::uint64_t version_;
  const ColumnOpener& open_column_;
  absl::flat_hash_map<std::uint64_t, std::shared_ptr<const Segment>> segments_;
  absl::flat_hash_map<std::pair<std::uint64_t, std::uint64_t>, Column> columns_;
};

std::uint64_t checksum(std::string_view body, std::uint64_t format) {
  return XXH3_64bits_withSeed(body.data(), body.size(), format < 6 ? 0 : format);
}

}  // namespace

std::uint64_t format_in(std::string_view header) {
  Header fields{.magic = {}};
  header.copy(reinterpret_cast<char*>(&fields), sizeof fields);
  return fields.format;
}

std::string encode_manifest(const Manifest& manifest) {
  const Snapshot& snapshot = *manifest.snapshot;
  const auto body = Message<stored::Manifest>::build([&](stored::Manifest::Builder out) {
    out.setVersion(snapshot.version());
    out.setNextSegmentId(manifest.next_segment_id);
    out.setToken(manifest.token);
    out.setTag(manifest.tag);
    write_schema(snapshot.schema(), out.initSchema());
    Encoder encoder;
    write_each(snapshot.partitions(), out.initPartitions(list_size(snapshot.partitions())),
               [&](const auto& partition, auto entry) { encoder.write(*partition, entry); });
    encoder.write_segments(out);
  });
  const Header header{.format = manifest.format,
                      .checksum = checksum(body.bytes(), manifest.format)};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(body.bytes());
}

Column column_in(const std::shared_ptr<const Segment>& segment, std::uint64_t offset,
                 std::uint64_t bytes) {
  return Column(std::make_shared<Extent>(segment, offset, bytes));
}

Manifest decode_manifest(std::string_view bytes, const std::filesystem::path& path,
                         const SegmentOpener& open, const ColumnOpener& open_column) {
  Header header{.magic = {}};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&header), sizeof header));
  const bool is_manifest = header.magic == Header().magic;
  if (is_manifest && header.format > directory_format) {
    fail(Errc::unsupported, "{} has format {}, and this release reads up to {}. Upgrade Shoal.",
         printable(path.string()), header.format, directory_format);
  }
  if (!is_manifest || header.format == 0 || header.checksum != checksum(bytes, header.format)) {
    fail_damaged(path, "it fails its checksum");
  }
  return Message<stored::Manifest>::from_bytes(bytes).read([&](stored::Manifest::Reader in) {
    Decoder decoder(in, open, open_column);
    auto partitions =
        read_each(in.getPartitions(), [&](auto entry) { return decoder.read(entry); });
    return Manifest{std::make_shared<Snapshot>(in.getVersion(), read_schema(in.getSchema()),
                                               std::move(partitions)),
                    in.getNextSegmentId(), header.format, in.getToken(), to_string(in.getTag())};
  });
}

}  // namespace shoal
