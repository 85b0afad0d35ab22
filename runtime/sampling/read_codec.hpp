#pragma once

#include "messages/message.hpp"
#include "messages/read.capnp.h"
#include "runtime/sampling/query.hpp"

namespace shoal {

// Encoding refuses more than keys_per_call_max keys.

[[nodiscard]] Message<wire::SampleRequest> encode(const SampleQuery& query, std::uint64_t version);
[[nodiscard]] Message<wire::NeighborsRequest> encode(const NeighborsQuery& query,
                                                     std::uint64_t version);
[[nodiscard]] Message<wire::WalksRequest> encode(const WalksQuery& query, std::uint64_t version);
[[nodiscard]] Message<wire::FeaturesRequest> encode(const FeaturesQuery& query,
                                                    std::uint64_t version);
[[nodiscard]] Message<wire::StringIdsRequest> encode(const StringIdsQuery& query,
                                                     std::uint64_t version);
[[nodiscard]] Message<wire::NodesRequest> encode(const NodesQuery& query, std::uint64_t version);
[[nodiscard]] Message<wire::RandomNodesRequest> encode(const RandomNodesQuery& query,
                                                       std::uint64_t version);

[[nodiscard]] SampleQuery decode(const Message<wire::SampleRequest>& message);
[[nodiscard]] NeighborsQuery decode(const Message<wire::NeighborsRequest>& message);
[[nodiscard]] WalksQuery decode(const Message<wire::WalksRequest>& message);
[[nodiscard]] FeaturesQuery decode(const Message<wire::FeaturesRequest>& message);
[[nodiscard]] StringIdsQuery decode(const Message<wire::StringIdsRequest>& message);
[[nodiscard]] NodesQuery decode(const Message<wire::NodesRequest>& message);
[[nodiscard]] RandomNodesQuery decode(const Message<wire::RandomNodesRequest>& message);

void write_fill(const Fill& fill, wire::Fill::Builder out);
[[nodiscard]] Fill read_fill(wire::Fill::Reader in);

}  // namespace shoal
