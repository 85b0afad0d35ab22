#pragma once

#include <map>

#include "runtime/relational/table_reader.hpp"

namespace shoal {

/// Which rows each table has once a load is done, and at what times.
class RowTimes {
 public:
  using Time = std::optional<std::int64_t>;  ///< None for no such row, and 0 in an untimed table.
  using Changes = absl::flat_hash_map<Key, std::int64_t>;

  /// Works out the times that rows inherit, and writes all that are new.
  RowTimes(std::span<LoadedRows> loaded, TableLoad& load);

  /// Null if the load does not have the table.
  [[nodiscard]] LoadedRows* loaded(std::size_t type) const;

  /// The rows that the graph had at another time.
  [[nodiscard]] const Changes& changed(std::size_t type) { return changed_[type]; }

  /// For at most run_rows_max keys.
  [[nodiscard]] std::vector<Time> look_up(std::size_t type,
                                          std::span<const std::optional<Key>> keys);

  /// Whether the load says where a link of that row leads, or that it leads nowhere.
  [[nodiscard]] bool has_link(std::size_t type, std::size_t link, Key row) const;
  [[nodiscard]] bool has_link(const ParentKeys& parents, std::size_t row) const {
    return !load_.request.options.skip_empty || !parents.is_null(row);
  }

  /// The graph's edges of a link whose parents' times have changed: child, and then parent.
  [[nodiscard]] std::vector<std::pair<Key, Key>> children_of_changed(std::size_t type,
                                                                     const ForeignKey& link);

 private:
  void settle(std::size_t type);
  void inherit(std::size_t type, std::size_t link, std::vector<Time>& times);
  [[nodiscard]] std::vector<Time> stored(std::size_t type, std::span<const Key> keys) const;
  void write_times(std::size_t type, std::span<const Key> keys, std::span<const Time> old,
                   std::span<const std::int64_t> times);

  std::span<LoadedRows> loaded_;
  TableLoad& load_;
  std::map<std::size_t, Changes> changed_;
  std::map<std::size_t, std::int64_t> latest_numbers_;  // Of the times that are not dates.
  std::map<std::size_t, bool> is_settled_;              // False while it waits for its parent.
};

/// Of the edges from a table's rows to their parents.
[[nodiscard]] EdgeTypeName link_name(const std::string& child, const ForeignKey& link);

}  // namespace shoal
