#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "runtime/core/column.hpp"

namespace shoal {

/// A run of edges that a layer takes out of a node's older list.
struct Hole {
  std::uint32_t at;    ///< How many of the older edges that stay come before it.
  std::uint32_t dead;  ///< The edges in this hole and in the list's earlier ones.
};

/// What one layer does to a node's older list, before it appends the rest of its own edges.
struct ListEdit {
  std::span<const Hole> holes;
  /// Its first own edges are late. These are their positions in the list that it leaves.
  std::span<const std::uint32_t> inserts;

  /// Where an edge comes from.
  struct Source {
    bool is_own;
    std::uint64_t position;  ///< Among the layer's own edges of the node, or in the older list.
  };

  [[nodiscard]] bool empty() const { return holes.empty() && inserts.empty(); }

  void prefetch() const {
    prefetch_line(holes.data() + holes.size() / 2);
    prefetch_line(inserts.data() + inserts.size() / 2);
  }

  /// The length of a list once it is edited.
  [[nodiscard]] std::uint64_t degree_from(std::uint64_t older) const {
    return older - (holes.empty() ? 0 : holes.back().dead) + inserts.size();
  }

  /// `position` is below that length, as is `to` in the next call.
  [[nodiscard]] Source source_of(std::uint64_t position) const {
    std::uint64_t inserted = 0;
    std::uint64_t own_mask = 0;
    if (!inserts.empty()) {
      const std::uint32_t* last = last_not_after(inserts, position, std::identity());
      inserted = static_cast<std::uint64_t>(last - inserts.data()) + (*last < position ? 1 : 0);
      own_mask = -static_cast<std::uint64_t>(*last == position);
    }
    std::uint64_t older = position - inserted;
    if (!holes.empty()) {
      const Hole* last = last_not_after(holes, older, &Hole::at);
      older += last->dead & -static_cast<std::uint64_t>(last->at <= older);
    }
    return {own_mask != 0, (inserted & own_mask) | (older & ~own_mask)};
  }

  /// Calls `visit(source, count)` for each run of the edges from position `from` up to `to`.
  void for_each_run(std::uint64_t from, std::uint64_t to, const auto& visit) const {
    if (from >= to) return;
    auto insert = std::ranges::lower_bound(inserts, from);
    auto inserted = static_cast<std::uint64_t>(insert - inserts.begin());
    auto hole = std::ranges::upper_bound(holes, from - inserted, {}, &Hole::at);
    while (from < to) {
      if (insert != inserts.end() && *insert == from) {
        visit(Source{true, inserted++}, 1);
        ++insert;
        ++from;
        continue;
      }
      const std::uint64_t kept = from - inserted;
      if (hole != holes.end() && hole->at == kept) ++hole;
      std::uint64_t end = insert == inserts.end() ? to : std::min<std::uint64_t>(to, *insert);
      if (hole != holes.end()) end = std::min(end, hole->at + inserted);
      visit(Source{false, kept + (hole == holes.begin() ? 0 : hole[-1].dead)}, end - from);
      from = end;
    }
  }

 private:
  /// Or the first, if all are after it. A sample's picks fall at random, so it has no branch on
  /// them.
  template <class T>
  static const T* last_not_after(std::span<const T> sorted, std::uint64_t position,
                                 const auto& position_of) {
    const T* found = sorted.data();
    for (std::size_t left = sorted.size(); left > 1; left -= left / 2)
      found += (left / 2) &
               -static_cast<std::size_t>(std::invoke(position_of, found[left / 2]) <= position);
    return found;
  }
};

/// The ListEdits of a layer's rows.
struct ListEdits {
  Column hole_offsets;  ///< uint32, rows + 1, if there are any holes.
  Column holes;
  Column insert_offsets;  ///< The same for inserts.
  Column inserts;
};

/// Reads ListEdits for the length of one call.
class ListEditsView {
 public:
  explicit ListEditsView(const ListEdits& edits)
      : hole_offsets_(edits.hole_offsets.view<std::uint32_t>()),
        holes_(edits.holes.view<Hole>()),
        insert_offsets_(edits.insert_offsets.view<std::uint32_t>()),
        inserts_(edits.inserts.view<std::uint32_t>()) {}

  [[nodiscard]] ListEdit operator[](std::uint32_t row) const {
    return {share_of(hole_offsets_, holes_, row), share_of(insert_offsets_, inserts_, row)};
  }

  void prefetch(std::uint32_t row) const {
    if (!hole_offsets_.empty()) hole_offsets_.prefetch(row);
    if (!insert_offsets_.empty()) insert_offsets_.prefetch(row);
  }

  void prefetch_last_hole(std::uint32_t row) const {
    if (!hole_offsets_.empty()) holes_.prefetch(std::size_t{hole_offsets_[row + 1]} - 1);
  }

 private:
  template <class T>
  static std::span<const T> share_of(const ColumnView<std::uint32_t>& offsets,
                                     const ColumnView<T>& all, std::uint32_t row) {
    if (offsets.empty()) return {};
    const std::uint32_t* bounds = offsets.range(row, 2);
    return {all.range(bounds[0], bounds[1] - bounds[0]), bounds[1] - bounds[0]};
  }

  ColumnView<std::uint32_t> hole_offsets_;
  ColumnView<Hole> holes_;
  ColumnView<std::uint32_t> insert_offsets_;
  ColumnView<std::uint32_t> inserts_;
};

}  // namespace shoal
