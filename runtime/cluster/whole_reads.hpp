#pragma once

#include <functional>
#include <vector>

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/sampling/evaluator.hpp"

namespace shoal {

// Reads that one server gathers from the owners, for a thin client.

/// The server's side. `view_at` gives the named version, or the newest for 0.
[[nodiscard]] Reply serve_whole_read(wire::Request::Reader request,
                                     const std::function<ViewPtr(std::uint64_t)>& view_at,
                                     Evaluator& evaluator, Control& control);

/// The client's side. It asks the nearest server, and the next one if that fails.
[[nodiscard]] Batch forward(const ClusterView& view, const Message<wire::SampleRequest>& query,
                            Control& control);
[[nodiscard]] Neighbors forward(const ClusterView& view,
                                const Message<wire::NeighborsRequest>& query, Control& control);
[[nodiscard]] std::vector<NamedArray> forward(const ClusterView& view,
                                              const Message<wire::FeaturesRequest>& query,
                                              Control& control);
[[nodiscard]] std::vector<NamedArray> forward(const ClusterView& view,
                                              const Message<wire::WalksRequest>& query,
                                              Control& control);
[[nodiscard]] Buffer forward(const ClusterView& view, const Message<wire::EdgesRequest>& query,
                             Control& control);
[[nodiscard]] Array forward(const ClusterView& view, const Message<wire::StringIdsRequest>& query,
                            Control& control);
[[nodiscard]] Buffer forward(const ClusterView& view, const Message<wire::NodesRequest>& query,
                             Control& control);
[[nodiscard]] Buffer forward(const ClusterView& view,
                             const Message<wire::RandomNodesRequest>& query, Control& control);

}  // namespace shoal
