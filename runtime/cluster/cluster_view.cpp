#include "runtime/cluster/cluster_view.hpp"

#include "runtime/cluster/cluster_source.hpp"
#include "runtime/cluster/part_codec.hpp"
#include "runtime/cluster/partition_copy.hpp"
#include "runtime/cluster/scatter.hpp"

namespace shoal {

std::shared_ptr<void> lease_version(Link& link, std::uint64_t version) {
  const auto pin = [&, id = fresh_id()](bool release) {
    return link.request([&](wire::Request::Builder request) {
      auto out = request.initPin();
      out.setLease(id);
      out.setVersion(version);
      out.setRelease(release);
    });
  };
  return link.hold(pin(false), pin(true), version);
}

std::shared_ptr<ClusterView> ClusterView::leased() const {
  auto view = std::make_shared<ClusterView>(*this);
  view->lease_ = lease_version(*link_, version());
  return view;
}

std::unique_ptr<Source> ClusterView::open(Workspace& work, Control& control) const {
  return std::make_unique<ClusterSource>(*this, *link_, work, control);
}

const Totals& ClusterView::totals(Control& control) const {
  std::unique_lock lock(fetched_->mutex);
  auto& totals = fetched_->totals;
  if (totals) return *totals;
  lock.unlock();  // Waiting for another thread's fetch could not be cancelled.
  Totals counted = census(CensusDepth::totals, control);
  lock.lock();
  return totals ? *totals : totals.emplace(std::move(counted));
}

Totals ClusterView::census(CensusDepth depth, Control& control) const {
  const auto ask = [&](auto out) {
    if (depth == CensusDepth::degrees) return out.setCensusWithDegrees();
    out.setCensus(depth == CensusDepth::features);
  };
  Scatter scatter(*link_, {version(), ask}, first_keys(layout().partitions));
  Totals totals(schema());
  while (const auto block = scatter.next(control)) {
    for (const Reply& reply : block->replies) totals.add(decode_census(reply));
  }
  return totals;
}

Partition ClusterView::partition(std::uint32_t number, Control& control) const {
  return *fetch_partition(*link_, version(), number, control)->partitions().at(0);
}

}  // namespace shoal
