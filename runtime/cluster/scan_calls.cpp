#include "runtime/cluster/scan_calls.hpp"

#include "messages/server.codec.h"
#include "runtime/cluster/cluster_view.hpp"
#include "runtime/cluster/scatter.hpp"

namespace shoal {
namespace {

constexpr std::size_t scans_per_request_max = 1024;

void write_scans(std::span<const Scan> scans, wire::PartRequest::Builder part) {
  auto out = part.initScans(static_cast<unsigned>(scans.size()));
  for (unsigned i = 0; i < out.size(); ++i) {
    out[i].setFigure(static_cast<std::uint8_t>(scans[i].figure));
    out[i].setTable(static_cast<std::uint8_t>(scans[i].table.kind));
    out[i].setType(static_cast<std::uint32_t>(scans[i].table.type));
    out[i].setFeature(static_cast<std::uint32_t>(scans[i].table.feature));
    out[i].setMayRead(scans[i].may_read);
  }
}

void scan_on_servers(const ClusterView& view, std::span<const Scan> scans,
                     std::span<ScanResult> sums, Control& control) {
  const std::vector<Key> partitions = first_keys(view.layout().partitions);
  Request request = view.link().request([&](wire::Request::Builder out) {
    auto part = out.initPart();
    part.setVersion(view.version());
    write_scans(scans, part);
  });
  // As tasks, they may take longer than the timeout, and no second replica repeats a slow one.
  Scatter scatter = Scatter::of_tasks(
      view.link(), {view.version(), std::move(request), partitions.size()}, partitions);
  while (const auto block = scatter.next(control)) {
    for (const Reply& reply : block->replies) {
      const auto results = reply.message.read(
          [](auto in) { return read_as<std::vector<ScanResult>>(in.getScanned()); });
      expect_of_reply(results.size() == sums.size());
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i].add(results[i]);
    }
  }
}

}  // namespace

std::vector<ScanResult> scan_graph(const View& view, std::span<const Scan> scans,
                                   Control& control) {
  if (const Snapshot* snapshot = view.local_snapshot())
    return scan_tables(*snapshot, first_keys(view.layout().partitions), scans, control);
  std::vector<ScanResult> sums(scans.size());
  for (std::size_t first = 0; first < scans.size(); first += scans_per_request_max) {
    const std::size_t count = std::min(scans_per_request_max, scans.size() - first);
    scan_on_servers(dynamic_cast<const ClusterView&>(view), scans.subspan(first, count),
                    std::span(sums).subspan(first, count), control);
  }
  return sums;
}

Reply serve_scans(const Snapshot& snapshot, std::span<const Key> partitions,
                  capnp::List<wire::Scan>::Reader request, Control& control) {
  expect_of_request(request.size() <= scans_per_request_max, "scans");
  std::vector<Scan> scans;
  for (const auto in : request) {
    scans.push_back({static_cast<Scan::Figure>(in.getFigure()),
                     {static_cast<TableId::Kind>(in.getTable()), in.getType(), in.getFeature()},
                     in.getMayRead()});
    expect_of_request(scans.back().fits(snapshot.schema()), "scans");
  }
  const std::vector<ScanResult> results = scan_tables(snapshot, partitions, scans, control);
  return make_reply([&](auto out) { write_fields(results, out.initScanned(request.size())); });
}

}  // namespace shoal
