#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

/// Rows of cells, each padded to its column's width.
class TextTable {
 public:
  using Row = std::vector<std::string>;

  explicit TextTable(Row heading) : rows_{std::move(heading)} {}

  void add(Row row) { rows_.push_back(std::move(row)); }
  [[nodiscard]] bool empty() const { return rows_.size() == 1; }

  /// Of UTF-8 text.
  [[nodiscard]] static std::size_t characters_in(std::string_view text) {
    return static_cast<std::size_t>(
        std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
  }

  /// A row's last cell is not padded, and may run on.
  [[nodiscard]] std::vector<std::string> lines(std::size_t gap = 2) const {
    std::vector<std::size_t> widths(rows_[0].size());
    for (const Row& row : rows_) {
      for (std::size_t i = 0; i + 1 < row.size(); ++i)
        widths.at(i) = std::max(widths.at(i), characters_in(row[i]));
    }
    std::vector<std::string> lines;
    for (const Row& row : rows_) {
      std::string& line = lines.emplace_back();
      for (std::size_t i = 0; i + 1 < row.size(); ++i)
        line.append(row[i]).append(widths[i] - characters_in(row[i]) + gap, ' ');
      line += row.back();
      line.erase(line.find_last_not_of(' ') + 1);
    }
    return lines;
  }

 private:
  std::vector<Row> rows_;
};

}  // namespace shoal
