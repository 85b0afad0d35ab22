#include "runtime/tables/id_column.hpp"

#include "runtime/tables/array_rows.hpp"

namespace shoal {
namespace {

/// Integers unless most of the first rows say otherwise, so that one mistyped id is an
/// error on its line and does not turn every id into a string.
IdKind infer_id_kind(const Table& table, std::span<const std::size_t> columns) {
  IdKind kind = IdKind::int64;
  std::size_t numbers = 0;
  std::size_t words = 0;
  for (const std::size_t column : columns) {
    const Heading& heading = table.heading(column);
    if (heading.mark && heading.dtype == DType::string) return IdKind::string;
    if (const ArrayColumn* array = table.array(column)) {
      if (array->values.type.is_string()) return IdKind::string;
      if (array->is_unsigned) kind = IdKind::uint64;
      continue;
    }
    for (const SampleRow& row : table.layout().sample) {
      const std::string& id = row.cells[column];
      if (!id.empty()) ++(looks_numeric(id) ? numbers : words);
      if (!parse_integer<std::int64_t>(id) && parse_integer<std::uint64_t>(id))
        kind = IdKind::uint64;
    }
  }
  return words > numbers ? IdKind::string : kind;
}

void refuse_inexact_array(const Table& table, std::size_t column) {
  const ArrayColumn* array = table.array(column);
  if (array == nullptr || array->values.rows == 0) return;
  const ValueType& type = array->values.type;
  if (type.dtype > DType::float64 && type.shape.empty() && !array->time_digits) return;
  fail(Errc::type_mismatch,
       "{}: column {} holds {}, but ids are integers or strings. Convert it, or choose another "
       "column. Floats may have been rounded, and pandas turns integers with gaps into them.",
       table.name(), quote(table.name_of(column)), array->time_digits ? "times" : type.to_string());
}

/// The usual typed id, which is the same key for both kinds of integer and so needs no text.
std::optional<Key> plain_id(const Table& table, std::size_t column) {
  const ArrayColumn* array = table.array(column);
  if (array == nullptr) return std::nullopt;
  const std::size_t row = table.array_row();
  const Array& ids = array->values;
  if (is_missing(*array, row) || array->time_digits || !ids.type.shape.empty()) return std::nullopt;
  const std::int64_t id = ids.type.dtype == DType::int64   ? ids.bytes.as<std::int64_t>()[row]
                          : ids.type.dtype == DType::int32 ? ids.bytes.as<std::int32_t>()[row]
                                                           : -1;
  return id < 0 ? std::nullopt : std::optional<Key>(id);
}

[[noreturn]] void refuse_id(const Table& table, std::size_t column, IdKind kind) {
  const std::string id(table.cell(column));
  if (id.empty())
    table.refuse(column, Errc::bad_id, "is empty, but this column holds ids. Fill it in.");
  if (!is_utf8(id)) table.refuse(column, Errc::bad_id, not_utf8_advice);
  if (has_leading_zero(id) && parse_integer<std::uint64_t>(id)) {
    table.refuse(
        column, Errc::ambiguous_input,
        fmt::format("has a leading zero. Pass --ids string to keep it, or --ids {} to drop it.",
                    name_of(kind)));
  }
  const bool may_be_header = !table.has_header() && table.is_first_row();
  table.refuse(
      column, Errc::bad_id,
      fmt::format("is not an id of kind {}. Mend it, or pass --ids {} for a new node type.{}",
                  name_of(kind), parse_integer<std::uint64_t>(id) ? "uint64" : "string",
                  may_be_header ? " If this row is a header, pass --header." : ""));
}

}  // namespace

std::size_t declare_ids(Table& table, std::span<const std::size_t> columns, const std::string& type,
                        WriteBuilder& write) {
  for (const std::size_t column : columns) refuse_inexact_array(table, column);
  const auto existing = write.schema().find_node_type(type);
  const IdKind kind = !table.options().ids.empty() ? id_kind_named(table.options().ids)
                      : existing                   ? write.schema().node_types[*existing].id_kind
                                                   : infer_id_kind(table, columns);
  if (kind == IdKind::string) table.expect_string_ids();
  return write.node_type(type, kind);
}

Key read_id(const Table& table, std::size_t column, std::size_t node_type, WriteBuilder& write) {
  const IdKind kind = write.schema().node_types[node_type].id_kind;
  if (const auto key = kind == IdKind::string ? std::nullopt : plain_id(table, column)) return *key;
  const std::string_view id = table.cell(column);
  if (kind == IdKind::string) {
    if (id.empty() || !is_utf8(id)) refuse_id(table, column, kind);
    return write.intern(node_type, id);
  }
  if (has_leading_zero(id) && table.options().ids.empty()) refuse_id(table, column, kind);
  if (kind == IdKind::uint64) {
    if (const auto value = parse_integer<std::uint64_t>(id)) return *value;
  } else if (const auto value = parse_integer<std::int64_t>(id)) {
    return static_cast<Key>(*value);
  }
  refuse_id(table, column, kind);
}

std::string describe_ids(const NodeType& type) {
  return fmt::format("{} ids of type {}", name_of(type.id_kind), quote(type.name));
}

}  // namespace shoal
