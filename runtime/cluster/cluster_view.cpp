#include "runtime/cluster/cluster_view.hpp"

#include "messages/server.codec.h"
#include "runtime/cluster/cluster_source.hpp"
#include "runtime/cluster/partition_copy.hpp"
#include "runtime/cluster/scatter.hpp"

namespace shoal {

std::shared_ptr<void> pin_version(Link& link, std::uint64_t version, std::uint64_t id) {
  const auto pin = [&](bool release) {
    return link.request([&](wire::Request::Builder request) {
      auto out = request.initPin();
      out.setLease(id);
      out.setVersion(version);
      out.setRelease(release);
    });
  };
  return link.hold(pin(false), pin(true), version);
}

ClusterView::ClusterView(std::shared_ptr<Link> link, Head head, std::shared_ptr<LocalData> local)
    : link_(std::move(link)), head_(std::move(head)), local_data_(std::move(local)) {
  if (local_data_) local_reads_ = std::make_shared<LocalReads>(local_data_, link_, head_);
}

std::shared_ptr<ClusterView> ClusterView::pinned() const {
  if (local_reads_) local_reads_->expect_many_reads();
  auto view = std::make_shared<ClusterView>(*this);
  view->pin_ = pin_version(*link_, version());
  return view;
}

std::shared_ptr<ClusterView> ClusterView::shared(const EpochJoin& trainer, Control& control) const {
  if (local_reads_) local_reads_->expect_many_reads();
  auto own = std::make_shared<ClusterView>(*this);
  own->pin_ = pin_version(*link_, version(), trainer.attempt);
  const Request join = link_->request([&](wire::Request::Builder request) {
    auto out = request.initJoinEpoch();
    out.setEpoch(trainer.epoch);
    out.setRank(trainer.rank);
    out.setLease(trainer.attempt);
    out.setVersion(version());
  });
  for (Retry retry(link_->timeout());;) {
    Error failure(Errc::unavailable, "No server answers.");
    for (const std::uint32_t rank : link_->roster()->ranks()) {
      const Outcome outcome = link_->call(rank, join, control);
      if (outcome.error && outcome.may_pass()) {
        failure = *outcome.error;
        continue;
      }
      const ServerStatus first = decode_status(outcome.get());
      if (first.version == version()) return own;
      expect_of_reply(first.schema != nullptr);
      return ClusterView(link_, {first.version, first.schema}, local_data_).pinned();
    }
    retry.pause_or_throw(failure, control);
  }
}

std::optional<std::vector<Key>> ClusterView::at_home_on(std::uint32_t rank) const {
  const RosterPtr roster = link_->roster();
  if (roster->at_rank(rank) == nullptr) return std::nullopt;
  std::vector<Key> numbers = first_keys(layout_.partitions);
  std::erase_if(numbers, [&](Key number) { return roster->partitions[number].holders[0] != rank; });
  return numbers;
}

std::unique_ptr<Source> ClusterView::open(Workspace& work, Control& control) const {
  return std::make_unique<ClusterSource>(*this, *link_, local_reads_.get(), work, control);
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
  const auto ask = [&](auto out) { out.setCensus(depth == CensusDepth::features); };
  Scatter scatter(*link_, {version(), ask}, first_keys(layout().partitions));
  Totals totals(schema());
  while (const auto block = scatter.next(control)) {
    for (const Reply& reply : block->replies)
      totals.add(reply.message.read([](auto in) { return read_as<Totals>(in.getCensus()); }));
  }
  return totals;
}

Partition ClusterView::partition(std::uint32_t number, Control& control) const {
  return *fetch_partition(*link_, version(), number, control)->partitions().at(0);
}

}  // namespace shoal
