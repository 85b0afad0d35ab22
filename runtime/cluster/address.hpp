#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shoal {

inline constexpr std::string_view cluster_scheme = "shoal://";

/// Whether a graph's name is meant as a cluster's address, and not as a directory.
[[nodiscard]] inline bool names_cluster(std::string_view graph) {
  return graph.starts_with("shoal:/");
}

/// Throws Errc::invalid_argument if `graph` is no path that exists, and looks like a server's
/// address with another scheme than shoal://, or none.
void refuse_mistaken_address(const std::string& graph);

struct Address {
  std::string host;  ///< With no brackets.
  std::uint16_t port = 0;

  /// From HOST:PORT or [IPV6]:PORT. Throws Errc::invalid_argument.
  [[nodiscard]] static Address parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
};

/// From "HOST:PORT,HOST:PORT", where each may start with shoal://.
[[nodiscard]] std::vector<std::string> parse_addresses(std::string_view list);

/// The shoal:// address of these servers.
[[nodiscard]] std::string cluster_address(const std::vector<std::string>& peers);

/// An address that only this machine can reach, and that has no file.
inline constexpr std::string_view local_scheme = "unix-abstract:";

/// What stands for a graph in memory in place of a directory.
inline constexpr std::string_view memory_scheme = "memory:";

/// Where this user's job on an embedded graph listens.
[[nodiscard]] std::string local_job_address(const std::string& graph, const std::string& job);

}  // namespace shoal
