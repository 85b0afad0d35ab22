#include "runtime/sampling/gather.hpp"

#include <array>
#include <functional>
#include <optional>

#include "runtime/core/int8_rows.hpp"
#include "runtime/sampling/locator.hpp"
#include "runtime/sampling/row_copy.hpp"

namespace shoal {
namespace {

[[noreturn]] void fail_unset(std::string_view owner, const Feature& feature) {
  fail(Errc::unset_feature, "{} has no value for feature {}. Set one, or pass a fill.", owner,
       quote(feature.name));
}

}  // namespace

std::string fill_row(const Feature& feature, const Fill& fill) {
  const auto* text = std::get_if<std::string>(&fill);
  if (feature.type.is_string()) return text != nullptr ? *text : "";
  std::array<std::byte, sizeof(double)> element{};
  const auto* integer = std::get_if<std::int64_t>(&fill);
  const auto* real = std::get_if<double>(&fill);
  if (!(integer != nullptr && store_number(*integer, feature.type.dtype, element.data())) &&
      !(real != nullptr && store_number(*real, feature.type.dtype, element.data()))) {
    fail(Errc::type_mismatch, "Feature {} is {}, which cannot hold the fill. Choose another.",
         quote(feature.name), name_of(feature.type.dtype));
  }
  std::string row;
  if (feature.is_int8) {
    float value = 0;
    round_to_floats({reinterpret_cast<const char*>(element.data()), size_of(feature.type.dtype)},
                    feature.type.dtype, reinterpret_cast<std::byte*>(&value), DType::float32);
    row.resize(feature.stored_type().row_bytes());
    fill_int8_row(value, feature.type.width(), row.data());
    return row;
  }
  while (row.size() < feature.type.row_bytes()) {
    row.append(reinterpret_cast<const char*>(element.data()), size_of(feature.type.dtype));
  }
  return row;
}

namespace {

/// Reads a table of nodes or of values.
struct RowViews {
  RowViews(const Snapshot& snapshot, const TableId& id, const std::vector<const Layer*>& pieces)
      : locator(snapshot, pieces) {
    if (DiskTable::suits(snapshot, id, pieces)) disk.emplace(snapshot, id, pieces);
    values.reserve(pieces.size());
    offsets.reserve(pieces.size());
    for (const Layer* piece : pieces) {
      const bool is_mapped = !disk || !disk->reads(static_cast<std::uint32_t>(values.size()));
      values.push_back(is_mapped ? piece->values.view<char>() : ColumnView<char>());
      may_fetch = may_fetch || values.back().may_fetch();
      offsets.push_back(piece->offsets.view<std::uint64_t>());
    }
  }

  /// Has the disk start on all the rows of a block, where it would otherwise get one at a time.
  void start_fetching(std::span<const Location> locations, std::size_t row_bytes) const {
    for (const auto [piece, row] : may_fetch ? locations : locations.first(0)) {
      if (row == no_row) continue;
      if (row_bytes == 0) offsets[piece].start_fetching(row);
      for (std::size_t at = 0; at < std::min<std::size_t>(row_bytes, 8192); at += disk_page_bytes)
        values[piece].start_fetching(row * row_bytes + at);
      if (row_bytes > 0) values[piece].start_fetching((row + 1) * row_bytes - 1);
    }
  }

  Locator locator;
  std::vector<ColumnView<char>> values;
  std::vector<ColumnView<std::uint64_t>> offsets;
  std::optional<DiskTable> disk;
  bool may_fetch = false;
};

std::shared_ptr<const RowViews> views_of(const Snapshot& snapshot, const TableId& id,
                                         std::span<const Key> keys) {
  return reader_of<RowViews>(snapshot, id, keys,
                             [&](const auto& pieces) { return RowViews(snapshot, id, pieces); });
}

/// A table's columns are many and narrow, so it is the work for each value that counts.
template <class T>
[[gnu::flatten]] void gather_scalars(const RowViews& table, std::span<const Key> keys,
                                     const auto& missing, T* out) {
  constexpr std::size_t keys_at_once = 128;
  std::array<const char*, keys_at_once> cells;
  const ColumnView<char>* const values = table.values.data();
  for (std::size_t first = 0; first < keys.size(); first += keys_at_once) {
    const auto block = block_at(keys, first, keys_at_once);
    std::size_t count = 0;
    table.locator.locate_plain(block, [&](Location at) {
      const char* cell = at.row == no_row ? missing(block[count])
                                          : values[at.piece].range(at.row * sizeof(T), sizeof(T));
      prefetch_near(cell);
      cells[count++] = cell;
    });
    for (std::size_t i = 0; i < block.size(); ++i)
      std::memcpy(out + first + i, cells[i], sizeof(T));
  }
}

}  // namespace

struct Gatherer::Source {
  const Feature& feature;
  const Fill& fill;
  std::shared_ptr<const RowViews> table;
  std::function<void(Key)> refuse;  // Throws, for a key with no value and no fill.
  mutable std::optional<std::string> filled = {};

  [[nodiscard, gnu::noinline]] std::string_view missing(Key key) const {
    if (std::holds_alternative<std::monostate>(fill)) refuse(key);
    if (!filled) filled = fill_row(feature, fill);
    return *filled;
  }
};

Array Gatherer::gather(const Source& source, std::span<const Key> keys) const {
  if (source.feature.is_coded()) return gather_categories(source, keys);
  if (source.feature.type.is_string()) return gather_strings(source, keys);
  const std::size_t row_bytes = source.feature.stored_type().row_bytes();
  const ValueType type = as_stored_ ? source.feature.stored_type() : source.feature.type;
  control_.spend(keys.size() * type.row_bytes());
  Array array{type, keys.size(), work_.pool.take(keys.size() * type.row_bytes())};
  if (keys.empty()) return array;
  const RowViews& table = *source.table;
  const auto row_at = [&](Key key, Location at) {
    return at.row == no_row ? source.missing(key).data()
                            : table.values[at.piece].range(at.row * row_bytes, row_bytes);
  };
  if (table.disk) {
    RowCopier copier(array, source.feature);
    table.disk->gather(keys, table.locator, row_at, copier, *work_.disk, control_);
    return array;
  }
  const auto as_scalars = [&]<class T>(T) {
    if (row_bytes != sizeof(T) || source.feature.is_int8 || !table.locator.is_plain() ||
        (table.may_fetch && SegmentFile::exceed_memory()))
      return false;
    const auto missing = [&](Key key) { return source.missing(key).data(); };
    for (std::size_t first = 0; first < keys.size(); first += block_keys / 4) {
      control_.checkpoint();
      gather_scalars(table, block_at(keys, first, block_keys / 4), missing,
                     array.bytes.as<T>().data() + first);
    }
    return true;
  };
  if (as_scalars(std::uint8_t{}) || as_scalars(std::uint16_t{}) || as_scalars(std::uint32_t{}) ||
      as_scalars(std::uint64_t{}))
    return array;
  RowCopier copier(array, source.feature);
  std::array<Location, block_keys> locations;
  std::array<const char*, block_keys> rows;
  for (std::size_t first = 0; first < keys.size(); first += block_keys) {
    const auto block = block_at(keys, first);
    table.locator.locate(block, locations.data());
    table.start_fetching({locations.data(), block.size()}, row_bytes);
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (i % 512 == 0) control_.checkpoint();  // Verifying may wait for the disk.
      rows[i] = row_at(block[i], locations[i]);
    }
    copier.append({rows.data(), block.size()});
  }
  copier.finish();
  return array;
}

Array Gatherer::gather_categories(const Source& source, std::span<const Key> keys) const {
  const Feature stored{source.feature.name, source.feature.stored_type()};
  const Fill fill = source.fill == Fill() ? Fill() : std::int64_t{-1};
  Array array = gather({stored, fill, source.table, source.refuse}, keys);
  if (as_stored_) return array;
  const auto codes = array.bytes.as<Categories::Code>();
  const auto value = [&](std::size_t i) -> std::string_view {
    return codes[i] < 0 ? source.missing(keys[i]) : source.feature.categories[codes[i]];
  };
  for (std::size_t i = 0; i < keys.size(); ++i) control_.spend(value(i).size());
  return Array::collect(source.feature.type, keys.size(), value);
}

Array Gatherer::gather_strings(const Source& source, std::span<const Key> keys) const {
  const RowViews& table = *source.table;
  std::vector<std::string_view> strings(keys.size());
  std::array<Location, block_keys> locations;
  for (std::size_t first = 0; first < keys.size(); first += block_keys) {
    control_.checkpoint();
    const auto block = block_at(keys, first);
    const std::span found(locations.data(), block.size());
    table.locator.locate(block, locations.data());
    table.start_fetching(found, 0);
    for (const auto [piece, row] : found) {
      if (row != no_row && table.may_fetch)
        table.values[piece].start_fetching(table.offsets[piece][row]);
    }
    for (std::size_t i = first; const auto [piece, row] : found) {
      if (row == no_row) {
        strings[i] = source.missing(keys[i]);
      } else {
        const std::uint64_t* bounds = table.offsets[piece].range(row, 2);
        const std::size_t size = bounds[1] - bounds[0];
        strings[i] = {table.values[piece].range(bounds[0], size), size};
      }
      control_.spend(strings[i++].size());
    }
  }
  return Array::collect(source.feature.type, keys.size(),
                        [&](std::size_t i) { return strings[i]; });
}

Array Gatherer::node_feature(std::size_t type, std::size_t feature, std::span<const Key> keys,
                             const Fill& fill) const {
  const NodeType& nodes = snapshot_.schema().node_types[type];
  const Feature& wanted = nodes.features.items[feature];
  const auto refuse = [&](Key key) {
    require_nodes(snapshot_, type, {&key, 1}, control_);
    const std::string id = nodes.id_kind == IdKind::string
                               ? quote(string_ids(type, {&key, 1}).view()[0])
                               : format_key(key, nodes.id_kind);
    fail_unset(fmt::format("Node {} of type {}", id, quote(nodes.name)), wanted);
  };
  return gather(
      {wanted, fill, views_of(snapshot_, TableId::node_feature(type, feature), keys), refuse},
      keys);
}

Array Gatherer::edge_feature(std::size_t type, std::size_t feature,
                             std::span<const std::uint64_t> edge_ids, const Fill& fill) const {
  const EdgeType& edges = snapshot_.schema().edge_types[type];
  const Feature& wanted = edges.features.items[feature];
  const auto refuse = [&](Key id) {
    fail_unset(fmt::format("Edge {} of type {}", id, quote(edges.name.to_string())), wanted);
  };
  return gather(
      {wanted, fill, views_of(snapshot_, TableId::edge_feature(type, feature), edge_ids), refuse},
      edge_ids);
}

Array Gatherer::string_ids(std::size_t type, std::span<const Key> keys) const {
  const Feature ids{"id", {DType::string}};
  if (const IdKind kind = snapshot_.schema().node_types.at(type).id_kind; kind != IdKind::string) {
    const auto nodes = views_of(snapshot_, TableId::nodes(type), keys);
    StringList digits;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i % block_keys == 0) control_.checkpoint();
      digits.push_back(nodes->locator.locate(keys[i]).row == no_row ? ""
                                                                    : format_key(keys[i], kind));
    }
    control_.spend(digits.bytes().size());
    return Array::collect(ids.type, keys.size(), [&](std::size_t i) { return digits[i]; });
  }
  const Fill empty{""};
  return gather_strings({ids, empty, views_of(snapshot_, TableId::string_ids(type), keys), {}},
                        keys);
}

void require_nodes(const Snapshot& snapshot, std::size_t type, std::span<const Key> keys,
                   Control& control) {
  const auto table = views_of(snapshot, TableId::nodes(type), keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (i % block_keys == 0) control.checkpoint();
    if (table->locator.locate(keys[i]).row != no_row) continue;
    const NodeType& nodes = snapshot.schema().node_types[type];
    fail(Errc::unknown_node, "There is no node {}{} of type {}. Check the id, or add the node.",
         nodes.id_kind == IdKind::string ? "with the key " : "", format_key(keys[i], nodes.id_kind),
         quote(nodes.name));
  }
}

}  // namespace shoal
