#pragma once

#include <span>
#include <vector>

#include "runtime/cluster/link.hpp"
#include "runtime/graph/table_scan.hpp"
#include "runtime/sampling/source.hpp"

// scan_tables over the network: each server scans its own partitions, and only the results travel.

namespace shoal {

/// Over every partition, in this process or on a cluster.
[[nodiscard]] std::vector<ScanResult> scan_graph(const View& view, std::span<const Scan> scans,
                                                 Control& control);

[[nodiscard]] Reply serve_scans(const Snapshot& snapshot, std::span<const Key> partitions,
                                capnp::List<wire::Scan>::Reader request, Control& control);

}  // namespace shoal
