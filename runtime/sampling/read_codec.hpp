#pragma once

#include "messages/message.hpp"
#include "messages/read.capnp.h"
#include "runtime/core/wire.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

// What the generated copies below are made of.

/// Refuses more than keys_per_call_max.
[[nodiscard]] unsigned size_for(std::size_t size);
[[nodiscard]] unsigned size_for(const std::ranges::sized_range auto& items) {
  return size_for(items.size());
}

[[noreturn]] void refuse_choice();

template <class Enum>
[[nodiscard]] Enum read_choice(auto choice, unsigned count) {
  if (static_cast<unsigned>(choice) >= count) refuse_choice();
  return static_cast<Enum>(choice);
}

void write_fill(const Fill& fill, wire::Fill::Builder out);
[[nodiscard]] Fill read_fill(wire::Fill::Reader in);
[[nodiscard]] std::int32_t write_server(std::optional<std::uint32_t> server);
[[nodiscard]] std::optional<std::uint32_t> read_server(std::int32_t server);

inline void to_wire(const std::string& text, capnp::Text::Builder out) {
  std::ranges::copy(text, out.begin());
}
inline void from_wire(capnp::Text::Reader in, std::string& text) { text = to_string(in); }

template <class T>
void to_wire(const std::vector<T>& items, auto out) {
  for (unsigned i = 0; i < out.size(); ++i) {
    if constexpr (std::is_arithmetic_v<T>) {
      out.set(i, items[i]);
    } else if constexpr (std::is_same_v<T, std::string>) {
      out.set(i, to_text(items[i]));
    } else {
      to_wire(items[i], out[i]);
    }
  }
}

template <class T>
void from_wire(auto in, std::vector<T>& items) {
  if constexpr (std::is_arithmetic_v<T>) {
    items = to_vector(in);
  } else {
    for (const auto each : in) from_wire(each, items.emplace_back());
  }
}

#include "messages/query_codec.inc"

// Which request carries which query.
wire::SampleRequest request_for(const SampleQuery&);
wire::NeighborsRequest request_for(const NeighborsQuery&);
wire::EdgesRequest request_for(const EdgesQuery&);
wire::WalksRequest request_for(const WalksQuery&);
wire::FeaturesRequest request_for(const FeaturesQuery&);
wire::StringIdsRequest request_for(const StringIdsQuery&);
wire::NodesRequest request_for(const NodesQuery&);
wire::RandomNodesRequest request_for(const RandomNodesQuery&);
SampleQuery query_for(const Message<wire::SampleRequest>&);
NeighborsQuery query_for(const Message<wire::NeighborsRequest>&);
EdgesQuery query_for(const Message<wire::EdgesRequest>&);
WalksQuery query_for(const Message<wire::WalksRequest>&);
FeaturesQuery query_for(const Message<wire::FeaturesRequest>&);
StringIdsQuery query_for(const Message<wire::StringIdsRequest>&);
NodesQuery query_for(const Message<wire::NodesRequest>&);
RandomNodesQuery query_for(const Message<wire::RandomNodesRequest>&);

[[nodiscard]] auto encode(const auto& query, std::uint64_t version) {
  return Message<decltype(request_for(query))>::build([&](auto out) {
    out.setVersion(version);
    to_wire(query, out);
  });
}

[[nodiscard]] auto decode(const auto& request) {
  decltype(query_for(request)) query;
  request.read([&](auto in) { from_wire(in, query); });
  return query;
}

}  // namespace shoal
