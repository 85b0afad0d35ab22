#pragma once

#include <deque>
#include <span>

#include "runtime/cluster/local_reads.hpp"
#include "runtime/cluster/scatter.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// Takes each step of a read to the servers that hold its keys, and joins their answers in order.
/// With `local`, it reads what it can from their files and from the cache instead.
class ClusterSource final : public Source {
 public:
  ClusterSource(const View& view, Link& link, LocalReads* local, Workspace& work, Control& control)
      : Source(view, work, control), link_(link), local_(local) {}

  void require_nodes(std::size_t type, std::span<const Key> keys) override;
  void announce(const Hop& hop) override;
  [[nodiscard]] Picks pick(const Hop& hop) override;
  [[nodiscard]] std::uint64_t count_picks(const Hop& hop) override;
  [[nodiscard]] Buffer degrees(const Hop& hop) override;
  [[nodiscard]] Buffer connected(const Pairs& pairs) override;
  [[nodiscard]] Array rows(const ValueTable& table, std::span<const Key> keys,
                           const Fill& fill) override;
  [[nodiscard]] Buffer count(const Listed& listed, std::span<const Key> partitions) override;
  [[nodiscard]] Buffer keys_at(const Listed& listed, std::span<const Key> places) override;

 private:
  /// Starts a step whose answer has about so many bytes. Says whether every partition is mapped.
  bool has_all_mapped(std::uint64_t bytes);
  /// Takes a step `here` if every partition is mapped, and otherwise `remotely`.
  auto take_step(std::uint64_t bytes, const auto& here, const auto& remotely);
  [[nodiscard]] std::optional<Reply> serve_mapped(const Routes::Group& group,
                                                  const Request& request);
  void unmap(const Error& damage);

  [[nodiscard]] Scatter::Step step(std::function<void(wire::PartRequest::Builder)> describe,
                                   std::size_t reply_bytes = sizeof(Key));
  enum class HopAnswer : std::uint8_t { picks, count, degrees };
  [[nodiscard]] Scatter start(const Hop& hop, HopAnswer answer = HopAnswer::picks);
  [[nodiscard]] Picks await_picks(const Hop& hop);
  void join_picks(const Hop& hop, const Scatter::Block& block) const;
  [[nodiscard]] Array fetch_rows(const ValueTable& table, std::span<const Key> keys,
                                 const Fill& fill);
  [[nodiscard]] RowChanges fetch_changes(const ValueTable& table);
  [[nodiscard]] Buffer list(const Listed& listed, bool count, std::span<const Key> keys);
  [[nodiscard]] Buffer join_rows(Scatter& scatter, std::size_t rows, std::size_t row_bytes) const;
  [[nodiscard]] Array join_strings(Scatter& scatter) const;

  Link& link_;
  LocalReads* local_;
  std::shared_ptr<const MappedPartitions> mapped_;
  std::unique_ptr<Source> all_mapped_;
  std::deque<Scatter> announced_;
  std::size_t unsent_ = 0;  // Announced, but beyond the bound on hops in flight.
};

}  // namespace shoal
