#pragma once

#include "runtime/loading/destination.hpp"

namespace shoal {

/// The node that each row of a load's feature matrices belongs to: by --row-ids, by --first-id, or
/// else counting from 0.
class RowIds {
 public:
  /// Declares the node type. `matrix` names the first matrix, for errors.
  RowIds(const LoadRequest& request, std::string_view matrix, Destination& to);

  [[nodiscard]] std::size_t node_type() const { return type_; }

  /// Throws unless a matrix of so many rows fits the ids. With none given, it must not both create
  /// nodes and leave others without a row, as it would among nodes that count from 1.
  void check(std::string_view matrix, std::uint64_t rows);

  [[nodiscard]] std::vector<Key> keys(std::string_view matrix, std::uint64_t first_row,
                                      std::uint64_t rows) const;

  /// Such as "the nodes from 0".
  [[nodiscard]] std::string describe() const;

 private:
  void read_list(Table&& table, const std::string& type);
  void check_numbering(std::string_view matrix, std::uint64_t rows, NodeNumbers& numbers);
  [[noreturn]] void refuse_count(std::string_view matrix, std::string_view rows) const;

  Destination& to_;
  std::size_t type_ = 0;
  Key first_ = 0;
  std::string list_name_;  // Empty if the ids count up.
  std::vector<Key> list_;
};

}  // namespace shoal
