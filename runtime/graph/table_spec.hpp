#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What a schema knows of node types that were loaded as tables. See docs/tables.md.

namespace shoal {

/// Manifests store their names, so a name never changes.
enum class ColumnKind : std::uint8_t {
  none,  ///< The feature is no column of a table.
  numerical,
  categorical,
  timestamp,
  list,  ///< Each value is a JSON array.
  text,
  embedding,
  internal,  ///< Only a load of tables writes it.
};

inline constexpr std::array<std::string_view, 8> column_kind_names{
    "", "numerical", "categorical", "timestamp", "list", "text", "embedding", "internal"};

[[nodiscard]] inline std::string_view name_of(ColumnKind kind) {
  return column_kind_names.at(static_cast<std::size_t>(kind));
}
[[nodiscard]] ColumnKind column_kind_named(std::string_view name);

/// Columns of one kind that can be read side by side, as one matrix.
struct ColumnGroup {
  std::string_view name;
  ColumnKind kind;
};

inline constexpr std::array<ColumnGroup, 3> column_groups{{{"x_num", ColumnKind::numerical},
                                                           {"x_cat", ColumnKind::categorical},
                                                           {"x_date", ColumnKind::timestamp}}};

[[nodiscard]] std::optional<ColumnKind> kind_of_group(std::string_view name);

/// The feature that has a row's time.
inline constexpr const char* row_time_name = "time";
/// The feature by which the rows of a table with no key are recognised.
inline constexpr const char* row_hash_name = "row_hash";

/// The values of a column of categories, in order of code. It only ever grows. Copies share it.
///
/// A value that no row has may be erased. A short hash then keeps its code, in case it returns.
class Categories {
 public:
  using Code = std::int16_t;
  static constexpr std::size_t count_max = 32767;
  static constexpr std::size_t bytes_max = std::size_t{2} << 20;

  Categories() = default;
  explicit Categories(std::vector<std::string> values)
      : values_(std::make_shared<const std::vector<std::string>>(std::move(values))) {}

  [[nodiscard]] std::span<const std::string> values() const {
    return values_ ? *values_ : std::span<const std::string>();
  }

  /// Throws Errc::damaged for a code that it lacks.
  [[nodiscard]] const std::string& operator[](Code code) const;

  /// What stands in the place of a value that was erased.
  [[nodiscard]] static std::string erased(std::string_view value);
  [[nodiscard]] static bool is_erased(std::string_view value);

  /// With every value that either has. None if they give one code to different values.
  [[nodiscard]] std::optional<Categories> merged(const Categories& other) const;

  bool operator==(const Categories& other) const {
    return values_ == other.values_ || std::ranges::equal(values(), other.values());
  }

 private:
  std::shared_ptr<const std::vector<std::string>> values_;
};

struct ForeignKey {
  std::string column;  ///< Or several, joined by commas.
  std::string parent;

  /// That of the edges from child to parent. Those back have "rev_" in front.
  [[nodiscard]] std::string relation() const;
  bool operator==(const ForeignKey&) const = default;
};

struct TableSpec {
  std::vector<std::string> key = {};  ///< No columns if rows are numbered as they arrive.
  std::vector<ForeignKey> links = {};
  /// The column that has the rows' times, or the link whose parents give them; or empty.
  std::string time = {};
  std::vector<std::string> ignored = {};

  // With no key.
  std::uint64_t next_row = 0;
  std::uint64_t columns_hash = 0;  ///< Of the names of the columns that rows' hashes cover.

  [[nodiscard]] bool is_timed() const { return !time.empty(); }
  [[nodiscard]] std::optional<std::size_t> find_link(std::string_view column) const;
  bool operator==(const TableSpec&) const = default;
};

}  // namespace shoal
