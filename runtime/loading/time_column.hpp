#pragma once

#include "runtime/formats/dates.hpp"
#include "runtime/loading/table.hpp"

namespace shoal {

/// Reads one column of a table as int64 times: numbers as they are, and dates as seconds since
/// 1970, both times --time-scale. What is left of a fraction is rounded up, because then a sample
/// at any whole time sees exactly the edges that it should.
class TimeColumn {
 public:
  /// Throws if the first rows could be read two ways, or would mostly be rounded together.
  TimeColumn(const Table& table, std::size_t column);

  /// The time of the current row.
  [[nodiscard]] std::int64_t read();

  /// Whether a whole number stands for itself.
  [[nodiscard]] bool is_plain() const { return !dates_ && scale_digits_ == 0; }

  [[nodiscard]] std::string describe() const;
  /// Empty unless some time was rounded.
  [[nodiscard]] std::string warning() const;

 private:
  struct Scaled {
    std::int64_t value;
    int digits_lost;
  };

  void choose_dates();
  void refuse_collapse();
  [[nodiscard]] std::optional<Scaled> parse(std::string_view text);
  [[nodiscard]] std::string finer_scale(int digits_lost) const;

  const Table& table_;
  std::size_t column_;
  int scale_digits_ = 0;
  std::optional<DateOrder> order_;
  std::optional<DateParser> dates_;
  std::uint64_t rounded_ = 0;
  int digits_lost_ = 0;
};

/// Whether it is a date in any order.
[[nodiscard]] bool looks_like_date(std::string_view text);

}  // namespace shoal
