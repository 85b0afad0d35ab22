#pragma once

#include <string>
#include <variant>
#include <vector>

#include "runtime/core/array.hpp"

namespace shoal {

struct NodeRecord {
  std::variant<std::int64_t, std::uint64_t, std::string> id;
  std::vector<NamedArray> features;  ///< One row each.
};

/// A Node of messages/node.capnp, in Cap'n Proto's standard framing.
[[nodiscard]] std::string encode_node(const NodeRecord& node);

/// Throws Errc::bad_format if the bytes are not a whole, consistent message.
[[nodiscard]] NodeRecord decode_node(std::string_view bytes);

}  // namespace shoal
