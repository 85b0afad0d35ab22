#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "actors/client/client.hpp"

namespace shoal::cli {

// Ids as they are typed on the command line, and as they are printed.

using Json = nlohmann::ordered_json;

/// Throws Errc::bad_id for text that is not of the type's kind.
[[nodiscard]] std::vector<Key> parse_ids(const std::vector<std::string>& ids, const NodeType& type);

/// The same, but an unknown string id is an error here, where it can still be named.
[[nodiscard]] std::vector<Key> parse_known_ids(const Client& client,
                                               const std::vector<std::string>& ids,
                                               const NodeType& type);

/// `strings` has the ids if the kind is string.
[[nodiscard]] Json to_ids(std::span<const Key> keys, IdKind kind, const Array& strings);
[[nodiscard]] Json look_up_ids(const Client& client, std::span<const Key> keys,
                               const NodeType& type);

/// A value for a terminal. A string is in quotes.
[[nodiscard]] inline std::string show(const Json& value) { return printable(value.dump()); }

inline void print_json(const Json& json) { fmt::print("{}\n", json.dump(-1, ' ', true)); }

/// The seed that was given, or one that is short enough to retype and exact in any JSON reader.
[[nodiscard]] std::uint64_t seed_or_fresh(const std::optional<std::uint64_t>& seed);

}  // namespace shoal::cli
