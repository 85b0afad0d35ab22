#include "runtime/sampling/disk_gather.hpp"

#include "runtime/graph/merge.hpp"
#include "runtime/metrics/meters.hpp"

namespace shoal {
namespace {

/// The cache would spend more than this on each row, so the page cache keeps narrower ones better.
constexpr std::size_t cached_row_bytes_min = 32;

std::size_t feature_count(const Schema& schema) {
  std::size_t count = 0;
  for (const NodeType& type : schema.node_types) count += type.features.items.size();
  for (const EdgeType& type : schema.edge_types) count += type.features.items.size();
  return count;
}

/// A column in a file never changes, so its place stands for a version of its rows. The index
/// counts too, because a DenseCopy gives the same rows other keys.
RowVersion version_of(const Extent& column, const KeyIndex& index) {
  std::uint64_t place = column.segment()->file->identity();
  for (const std::uint64_t fact :
       {column.offset(), index.min_key, index.max_key, index.keys.bytes()})
    place = mix(place + fact);
  return {place | 1, place, place};
}

}  // namespace

bool DiskTable::suits(const Snapshot& snapshot, const TableId& id,
                      const std::vector<const Layer*>& pieces) {
  if (!SegmentFile::exceed_memory() || id.kind == TableId::Kind::nodes) return false;
  const std::size_t row_bytes = feature_of(id, snapshot.schema()).stored_type().row_bytes();
  if (row_bytes == 0) return false;
  const std::uint64_t mapped_bytes_max = default_budget(~std::uint64_t{0}) /
                                         feature_count(snapshot.schema()) /
                                         snapshot.partitions().size();
  return std::ranges::any_of(pieces, [&](const Layer* piece) {
    const Extent* column = piece->values.extent();
    return has_descriptor(column) && column->size() > mapped_bytes_max &&
           (row_bytes >= cached_row_bytes_min || !column->segment()->bytes);
  });
}

DiskTable::DiskTable(const Snapshot& snapshot, const TableId& id,
                     const std::vector<const Layer*>& pieces)
    : id_(id),
      row_bytes_(feature_of(id, snapshot.schema()).stored_type().row_bytes()),
      rows_(id.is_of_edges() ? snapshot.totals().edges[id.type].count
                             : snapshot.totals().nodes[id.type].count) {
  std::filesystem::path directory;
  for (const Layer* piece : pieces) {
    const Extent* column =
        has_descriptor(piece->values.extent()) ? piece->values.extent() : nullptr;
    columns_.push_back(column);
    versions_.push_back(column != nullptr ? version_of(*column, piece->index) : RowVersion{});
    if (column != nullptr && directory.empty()) directory = column->segment()->path.parent_path();
  }
  const Schema& schema = snapshot.schema();
  name_ = fmt::format("{}\n{}\n{}", directory.string(),
                      id.is_of_edges() ? schema.edge_types[id.type].name.to_string()
                                       : schema.node_types[id.type].name,
                      feature_of(id, schema).name);
}

std::vector<DiskRow> DiskTable::copy_at_hand(
    std::span<const Key> keys, const Locator& locator,
    const std::function<const char*(Key, Location)>& mapped, const RowCache* cache, RowCopier& to,
    Control& control) const {
  const std::string blank(row_bytes_, '\0');
  std::vector<DiskRow> missed;
  const std::size_t size = std::min(keys.size(), block_keys);
  std::vector<Location> locations(size);
  std::vector<RowVersion> versions(size);
  std::vector<RowCache::Hit> hits(size);
  std::vector<const char*> rows(size);
  for (std::size_t first = 0; first < keys.size(); first += block_keys) {
    control.checkpoint();
    const auto block = block_at(keys, first);
    locator.locate(block, locations.data());
    for (std::size_t i = 0; i < block.size(); ++i) versions[i] = versions_[locations[i].piece];
    if (cache != nullptr) cache->find(block, versions, hits.data());
    const auto is_read = [&](Location at) { return at.row != no_row && reads(at.piece); };
    for (std::size_t i = 0; i < block.size(); ++i) {
      rows[i] = !is_read(locations[i])   ? mapped(block[i], locations[i])
                : hits[i].row != nullptr ? hits[i].row
                                         : blank.data();
    }
    to.append({rows.data(), block.size()});
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (is_read(locations[i]) && (hits[i].row == nullptr || !RowCache::is_intact(hits[i])))
        missed.push_back(
            {locations[i].piece, locations[i].row, static_cast<std::uint32_t>(first + i)});
    }
  }
  to.finish();
  return missed;
}

void DiskTable::gather(std::span<const Key> keys, const Locator& locator,
                       const std::function<const char*(Key, Location)>& mapped, RowCopier& to,
                       DiskReads& disk, Control& control) const {
  const auto cache = disk.cache && row_bytes_ >= cached_row_bytes_min
                         ? disk.cache->rows().of(name_, rows_, row_bytes_)
                         : nullptr;
  std::vector<DiskRow> missed = copy_at_hand(keys, locator, mapped, cache.get(), to, control);
  Meters::Call(control.meters(), stage::cached_rows).deliver(keys.size() - missed.size());
  if (missed.empty()) return;
  Meters::Call(control.meters(), stage::missed_rows).deliver(missed.size());

  const Upcoming upcoming{id_.is_of_edges() ? nullptr : disk.upcoming.get(), id_.type, disk.batch};
  const auto take = [&](const DiskRow& row, const char* bytes) {
    to.seek(row.place);
    to.append({&bytes, 1});
    if (cache) cache->offer(keys[row.place], bytes, versions_[row.column], upcoming);
  };
  const auto start = SteadyClock::now();
  Meters::Call call(control.meters(), stage::disk);
  call.deliver(read_rows(columns_, row_bytes_, missed, disk.pages, control, take));
  to.finish();
  disk.spent += SteadyClock::now() - start;
}

}  // namespace shoal
