#pragma once

#include <map>

#include "runtime/cluster/link.hpp"

// Every server keeps each tag for its own partitions. They are not in the log, and make no version.

namespace shoal {

using TagVersions = std::map<std::string, std::uint64_t>;

/// Throws Errc::not_found, listing the tags there are.
[[nodiscard]] std::uint64_t version_of_tag(const TagVersions& tags, const std::string& name);

[[nodiscard]] Reply encode_tags(const TagVersions& tags);
[[nodiscard]] TagVersions decode_tags(const Reply& reply);

/// With no version, it is a request to remove the tag.
[[nodiscard]] Request tag_request(const Link& link, const std::string& name,
                                  std::optional<std::uint64_t> version);

/// Those of any of these servers that answers.
[[nodiscard]] TagVersions list_tags(const Link& link, const Ranks& ranks, Control& control);

/// A tagged or pinned version, from the first server that has it.
[[nodiscard]] Head tagged_head(const Link& link, std::uint64_t version, Control& control);

/// The version must be pinned. If a server fails, the others are asked to remove the tag again.
void tag_everywhere(Link& link, const std::string& name, std::uint64_t version, Control& control);
void untag_everywhere(Link& link, const std::string& name, Control& control);

}  // namespace shoal
