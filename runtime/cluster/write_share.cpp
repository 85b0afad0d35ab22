#include "runtime/cluster/write_share.hpp"

#include <algorithm>
#include <span>
#include <vector>

namespace shoal {
namespace {

/// The rows of one run that a server holds.
class Selection {
 public:
  Selection(const RunStarts& starts, std::span<const std::uint32_t> held) : rows_(starts.back()) {
    for (std::uint32_t partition = 0; partition + 1 < starts.size(); ++partition) {
      const std::uint32_t count = std::ranges::binary_search(held, partition)
                                      ? starts[partition + 1] - starts[partition]
                                      : 0;
      if (count > 0) ranges_.emplace_back(starts[partition], count);
      starts_.push_back(starts_.back() + count);
    }
  }

  [[nodiscard]] const RunStarts& starts() const { return starts_; }

  [[nodiscard]] Buffer of(std::span<const std::byte> column) const {
    if (column.empty()) return {};
    const std::size_t width = column.size() / rows_;
    Buffer kept = Buffer::allocate(starts_.back() * width);
    std::byte* next = kept.data();
    for (const auto& [first, count] : ranges_) {
      next = std::ranges::copy(column.subspan(first * width, count * width), next).out;
    }
    return kept;
  }

  [[nodiscard]] Buffer of(const Buffer& column) const { return of(column.as<const std::byte>()); }

  [[nodiscard]] IntegerColumn of(const IntegerColumn& keys) const {
    return {Column(of(keys.column.all<std::byte>())), keys.wide};
  }

  [[nodiscard]] Array of(const Array& values) const {
    if (values.rows == 0) return values;
    std::vector<std::size_t> rows;
    for (const auto& [first, count] : ranges_) {
      for (std::size_t i = 0; i < count; ++i) rows.push_back(first + i);
    }
    const ArrayView view = values.view();
    return Array::collect(values.type, rows.size(), [&](std::size_t i) { return view[rows[i]]; });
  }

 private:
  std::size_t rows_;
  RunStarts starts_{0};
  std::vector<std::pair<std::size_t, std::size_t>> ranges_;
};

}  // namespace

Write share_of(Write write, std::span<const std::uint32_t> partitions) {
  const auto narrow_rows = [&](RowRuns& runs) {
    for (RowRun& run : runs) {
      const Selection held(run.starts, partitions);
      run.starts = held.starts();
      run.keys = held.of(run.keys);
      run.values = held.of(run.values);
    }
  };
  const auto narrow_edges = [&](EdgeRun& run) {
    const Selection held(run.starts, partitions);
    run.starts = held.starts();
    for (Buffer* column : {&run.arrivals, &run.weights, &run.times}) *column = held.of(*column);
    for (IntegerColumn* keys : {&run.owners, &run.neighbors}) *keys = held.of(*keys);
  };
  for (NodeChanges& changes : write.nodes) {
    narrow_rows(changes.created);
    narrow_rows(changes.string_ids);
    std::ranges::for_each(changes.features, narrow_rows);
  }
  for (EdgeChanges& changes : write.edges) {
    std::ranges::for_each(changes.in, narrow_edges);
    std::ranges::for_each(changes.out, narrow_edges);
  }
  return write;
}

}  // namespace shoal
