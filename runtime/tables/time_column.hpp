#pragma once

#include "runtime/formats/dates.hpp"
#include "runtime/tables/table.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

/// Reads one column of a table as int64 times: numbers times --time-scale, and dates in the graph's
/// unit. An edge's fraction is rounded up and a node's down, so that no sample sees an edge too
/// early, be it at a whole time or at a node's.
class TimeColumn {
 public:
  /// A feature's cells are dates, or counts of the graph's unit as it gives them out.
  enum class Use : std::uint8_t { edge_time, edge_feature, node_feature };

  /// Throws if the first rows could be read two ways, or would mostly be rounded together. If they
  /// are dates, it declares their unit.
  TimeColumn(const Table& table, std::size_t column, Use use, WriteBuilder& write);

  /// Replaces what an error offers instead of mending a cell.
  void offer(std::string remedy) { remedy_ = std::move(remedy); }

  /// Whether the current row's cell is empty, or says so.
  [[nodiscard]] bool is_empty() const;

  /// The time of the current row.
  [[nodiscard]] std::int64_t read();

  /// Whether a whole number stands for itself.
  [[nodiscard]] bool is_plain() const { return !are_dates_ && scale_digits_ == 0; }
  [[nodiscard]] bool are_dates() const { return are_dates_; }
  [[nodiscard]] bool has_rounded() const { return rounded_ > 0; }

  [[nodiscard]] std::string describe() const;
  /// Empty unless some time was rounded.
  [[nodiscard]] std::string warning() const;

 private:
  void choose_dates();
  void refuse_collapse();
  [[nodiscard]] std::optional<TimeCount> count(Decimal number) const;
  [[nodiscard]] std::optional<TimeCount> parse(std::string_view text);
  [[nodiscard]] std::optional<TimeCount> parse_current();
  [[nodiscard]] std::string finer_scale(int digits_lost) const;

  const Table& table_;
  std::size_t column_;
  Use use_;
  int scale_digits_ = 0;
  bool are_dates_ = false;
  bool was_unit_fixed_ = false;
  std::optional<DateOrder> order_;
  std::optional<DateParser> dates_;
  std::uint64_t rounded_ = 0;
  int digits_lost_ = 0;
  std::string remedy_;
};

/// Whether it is a date in any order.
[[nodiscard]] bool looks_like_date(std::string_view text);

/// By its array or its heading.
[[nodiscard]] bool is_typed_as_dates(const Table& table, std::size_t column);

/// Whether most of the first cells are dates or, under a name that suits a time, counts since 1970.
[[nodiscard]] bool look_like_times(const std::string& name, std::span<const std::string> cells);

/// Either of those.
[[nodiscard]] bool may_hold_times(const Table& table, std::size_t column);

}  // namespace shoal
