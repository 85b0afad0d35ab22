#pragma once

#include <deque>
#include <span>

#include "runtime/cluster/scatter.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// Takes each step of a read to the servers that hold its keys, and joins their answers in order.
class ClusterSource final : public Source {
 public:
  ClusterSource(const View& view, Link& link, Workspace& work, Control& control)
      : Source(view, work, control), link_(link) {}

  void require_nodes(std::size_t type, std::span<const Key> keys) override;
  void announce(const Hop& hop) override;
  [[nodiscard]] Picks pick(const Hop& hop) override;
  [[nodiscard]] Buffer connected(const Pairs& pairs) override;
  [[nodiscard]] Array rows(const ValueTable& table, std::span<const Key> keys,
                           const Fill& fill) override;
  [[nodiscard]] Buffer count(const Listed& listed, std::span<const Key> partitions) override {
    return list(listed, true, partitions);
  }
  [[nodiscard]] Buffer keys_at(const Listed& listed, std::span<const Key> places) override {
    return list(listed, false, places);
  }

 private:
  [[nodiscard]] Scatter::Step step(const auto& describe,
                                   std::size_t reply_bytes = sizeof(Key)) const {
    return {version(), describe, reply_bytes, control().meters()};
  }
  [[nodiscard]] Scatter start(const Hop& hop) const;
  void join_picks(const Hop& hop, const Scatter::Block& block) const;
  [[nodiscard]] Buffer list(const Listed& listed, bool count, std::span<const Key> keys) const;
  [[nodiscard]] Buffer join_rows(Scatter& scatter, std::size_t rows, std::size_t row_bytes) const;
  [[nodiscard]] Array join_strings(Scatter& scatter) const;

  Link& link_;
  std::deque<Scatter> announced_;
  std::size_t unsent_ = 0;  // Announced, but beyond the bound on hops in flight.
};

/// Where each key's row is in column 0 of a block's replies, whose sizes it checks.
[[nodiscard]] std::vector<const char*> rows_in_order(const Scatter::Block& block,
                                                     std::size_t row_bytes);

}  // namespace shoal
