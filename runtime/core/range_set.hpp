#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

namespace shoal {

/// Some whole numbers, added as ranges that may overlap. Each range leaves out its end.
class RangeSet {
 public:
  using Range = std::pair<std::uint64_t, std::uint64_t>;

  void add(std::uint64_t first, std::uint64_t end) {
    if (first >= end) return;
    auto next = ends_.upper_bound(first);
    if (next != ends_.begin() && std::prev(next)->second >= first) --next;
    for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) {
      first = std::min(first, next->first);
      end = std::max(end, next->second);
    }
    ends_.emplace(first, end);
  }

  [[nodiscard]] bool has(std::uint64_t first, std::uint64_t end) const {
    const auto next = ends_.upper_bound(first);
    return first >= end || (next != ends_.begin() && std::prev(next)->second >= end);
  }

  /// What it lacks below `end`, which none of its ranges passes.
  [[nodiscard]] std::vector<Range> gaps(std::uint64_t end) const {
    std::vector<Range> found;
    std::uint64_t reached = 0;
    for (const auto& [first, own_end] : ends_) {
      if (first > reached) found.emplace_back(reached, first);
      reached = own_end;
    }
    if (end > reached) found.emplace_back(reached, end);
    return found;
  }

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;  // By first. No two touch.
};

}  // namespace shoal
