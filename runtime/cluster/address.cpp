#include "runtime/cluster/address.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>
#include <unistd.h>
#include <algorithm>
#include <filesystem>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {

Address Address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto fits = [&](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '.' || c == '-' || c == '_' ||
           (bracketed && c == ':');
  };
  const auto port =
      parse_integer<std::uint16_t>(colon == std::string_view::npos ? "" : text.substr(colon + 1));
  // Cap'n Proto would take a host called "unix" for a path.
  if (!port || *port == 0 || host.empty() || !std::ranges::all_of(host, fits) || host == "unix" ||
      host == "unix-abstract") {
    fail(Errc::invalid_argument,
         "{} is not a server's address. Write HOST:PORT, such as 127.0.0.1:7600.", quote(text));
  }
  return {lowercase(host), *port};
}

std::string Address::to_string() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::vector<std::string> parse_addresses(std::string_view list) {
  std::vector<std::string> addresses;
  const std::vector<std::string> entries = absl::StrSplit(std::string(list), absl::ByAnyChar(",;"));
  for (std::string entry : entries) {
    absl::StripAsciiWhitespace(&entry);
    if (entry.starts_with(cluster_scheme)) entry.erase(0, cluster_scheme.size());
    if (entry.ends_with('/')) entry.pop_back();
    addresses.push_back(Address::parse(entry).to_string());
  }
  return addresses;
}

void refuse_mistaken_address(const std::string& graph) {
  std::error_code ignored;
  if (names_cluster(graph) || std::filesystem::exists(graph, ignored)) return;
  std::string_view servers = graph;
  const std::size_t scheme = graph.find("://");
  if (scheme != std::string::npos && graph.find('/') > scheme) {
    servers = "HOST:PORT";
  } else {
    if (graph.starts_with("shoal:") && std::ranges::count(graph, ':') > 1) servers.remove_prefix(6);
    try {
      // A name that ends in a time of day or a small number, such as run:3, is a directory's.
      constexpr std::uint16_t port_min = 80;
      if (Address::parse(parse_addresses(servers).at(0)).port < port_min) return;
    } catch (const Error&) {
      return;
    }
  }
  fail(Errc::invalid_argument,
       "{} looks like an address, but a cluster's is {}{}. For a directory of this name, give its "
       "absolute path.",
       quote(graph), cluster_scheme, printable(servers));
}

std::string cluster_address(const std::vector<std::string>& peers) {
  return fmt::format("{}{}", cluster_scheme, fmt::join(peers, ","));
}

std::string local_job_address(const std::string& graph, const std::string& job) {
  const auto place = graph.starts_with(memory_scheme) || graph.empty()
                         ? std::filesystem::path(graph)
                         : std::filesystem::weakly_canonical(std::filesystem::absolute(graph)) / "";
  return fmt::format("{}shoal-{}-{:016x}", local_scheme, geteuid(),
                     key_of(place.string() + '\0' + job));
}

}  // namespace shoal
