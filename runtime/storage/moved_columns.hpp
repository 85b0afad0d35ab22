#pragma once

#include <absl/container/flat_hash_map.h>
#include <array>
#include <cstring>
#include <vector>

#include "runtime/core/column.hpp"
#include "runtime/core/mapped_reads.hpp"

namespace shoal {

/// The columns of one partition that have been moved, with their copies.
class MovedColumns {
 public:
  /// The copy of a column with the same bytes, which is empty if there is none yet.
  Column& copy_of(const Column& column) {
    // A foreign key gives four tables of lists, and most of their columns have a twin.
    constexpr std::size_t compared_max = 32;
    const auto [entry, is_new] = first_of_.try_emplace(column.extent(), copies_.size());
    if (!is_new) return copies_[entry->second].second;
    if (column.bytes() >= compared_bytes_min) {
      std::vector<std::size_t>& alike = by_size_[column.bytes()];
      for (const std::size_t other : alike) {
        if (!are_equal(column, copies_[other].first)) continue;
        entry->second = other;
        return copies_[other].second;
      }
      if (alike.size() == compared_max) alike.erase(alike.begin());
      alike.push_back(copies_.size());
    }
    return copies_.emplace_back(column, Column()).second;
  }

 private:
  static constexpr std::size_t compared_bytes_min = 256;

  static bool are_equal(const Column& one, const Column& other) {
    const std::array copies{one.unverified(), other.unverified()};
    const auto start_alike = [&](std::size_t bytes) {
      return std::memcmp(copies[0].view<char>().range(0, bytes),
                         copies[1].view<char>().range(0, bytes), bytes) == 0;
    };
    return guard_mapped_reads(
        [&] { return start_alike(compared_bytes_min) && start_alike(one.bytes()); });
  }

  std::vector<std::pair<Column, Column>> copies_;
  absl::flat_hash_map<const Extent*, std::size_t> first_of_;
  absl::flat_hash_map<std::uint64_t, std::vector<std::size_t>> by_size_;
};

}  // namespace shoal
