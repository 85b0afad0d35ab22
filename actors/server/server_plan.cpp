#include "actors/server/server_plan.hpp"

#include <absl/strings/ascii.h>
#include <set>

#include "actors/net/etcd_gateway.hpp"
#include "actors/net/hosts.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/etcd/etcd_member.hpp"
#include "runtime/storage/directory.hpp"

namespace shoal {
namespace {

RosterPtr fixed_roster(const ClusterServerOptions& options) {
  const std::vector<std::string> peers = parse_addresses(options.peers);
  const ClusterLayout layout{static_cast<std::uint32_t>(peers.size()), options.replicas,
                             options.partitions};
  layout.check();
  if (options.rank >= layout.servers) {
    fail(Errc::invalid_argument, "There is no rank {} among {} peers. Ranks count from 0.",
         options.rank, layout.servers);
  }
  if (std::set(peers.begin(), peers.end()).size() < peers.size()) {
    fail(Errc::invalid_argument,
         "The list of peers has an address twice. Give each server its own.");
  }
  return std::make_shared<Roster>(Roster::fixed(layout, peers));
}

/// Debian's /etc/hosts gives the machine's own name a loopback address.
void require_reachable(const Address& own, const ClusterServerOptions& options,
                       const std::vector<std::string>& others) {
  const std::string host = loopback_host(own);
  // Whoever spells out loopback in --listen means it, and may have a proxy in front.
  const bool is_meant = !options.listen.empty() && (own.host == host || own.host == "localhost");
  if (host.empty() || is_meant) return;
  for (const std::string& other : others) {
    if (is_this_machine(Address::parse(other))) continue;
    if (!options.etcd.empty()) {
      fail(Errc::invalid_argument,
           "{} means the loopback address {} here, so other machines could not reach this server. "
           "Pass --listen 0.0.0.0:{} --advertise {}.",
           own.host, host, own.port, own.to_string());
    }
    fail(Errc::invalid_argument,
         "{} means the loopback address {} here, so the peer {} could not reach this server. Pass "
         "--listen 0.0.0.0:{}, or put the machine's network address in --peers or /etc/hosts.",
         own.host, host, other, own.port);
  }
}

/// `known` are the addresses of the servers that it is told of, with its own.
GatewayOptions gateway_for(const ClusterServerOptions& options, const std::string& own,
                           std::vector<std::string> known, const std::vector<std::string>& others) {
  GatewayOptions gateway{Address::parse(options.listen.empty() ? own : options.listen),
                         {},
                         options.connections_max,
                         options.tls.empty() && !options.insecure && !options.allow_other_users};
  // One thread sends a few gigabytes a second, which is what about four cores can gather.
  gateway.threads = std::clamp<std::size_t>(
      (options.threads == 0 ? available_cores() : options.threads) / 4, 2, 8);
  require_reachable(gateway.address, options, others);
  if (!options.tls.empty()) gateway.credentials = Credentials::read(options.tls, "server");
  if (gateway.credentials || options.insecure) return gateway;
  known.push_back(gateway.address.to_string());
  for (const std::string& address : known) {
    if (is_loopback(Address::parse(address))) continue;
    fail(Errc::invalid_argument,
         "{} is not a loopback address, so others could read and change the graph. Pass --tls with "
         "a directory from `shoal certs`, or --insecure on a network that you trust.",
         address);
  }
  return gateway;
}

MemberSettings member_settings(const ClusterServerOptions& options) {
  constexpr std::size_t name_bytes_max = 64;
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || contains("-_.", c); };
  if (options.name.empty() || options.name.size() > name_bytes_max ||
      !std::ranges::all_of(options.name, is_plain)) {
    fail(Errc::invalid_argument, "--name takes 1 to {} letters, digits, dots, - and _, not {}.",
         name_bytes_max, quote(options.name));
  }
  const Address own =
      Address::parse(options.advertise.empty() ? options.listen : options.advertise);
  if (own.host == "0.0.0.0" || own.host == "::") {
    fail(Errc::invalid_argument, "Others cannot reach it at {}. Add --advertise HOST:{}.",
         own.to_string(), own.port);
  }
  const std::uint64_t rate = parse_byte_size(options.move_rate);
  if (rate == 0) fail(Errc::invalid_argument, "--move-rate must be more than 0, such as 64Mi.");
  ClusterLayout{std::max(options.replicas, 1U), options.replicas, options.partitions}.check();
  return {own.to_string(), rate, options.stay_when_drained};
}

std::vector<EtcdEndpoint> safe_endpoints(const ClusterServerOptions& options) {
  auto endpoints = EtcdEndpoint::parse(options.etcd, !options.etcd_tls.empty());
  for (const EtcdEndpoint& endpoint : endpoints) {
    if (endpoint.is_secure) continue;
    if (!options.etcd_tls.empty())
      fail(Errc::invalid_argument, "With --etcd-tls, write https:// in {}.", endpoint.url());
    if (options.insecure || is_loopback(endpoint.address)) continue;
    fail(Errc::invalid_argument,
         "Whoever can write to {} can make the servers drop their data. Use https:// with "
         "--etcd-tls, or pass --insecure on a network that you trust.",
         endpoint.url());
  }
  return endpoints;
}

/// A new directory must have the cluster's partitions. If etcd cannot say, the options do.
ClusterLayout layout_for_new_directory(const ClusterServerOptions& options, EtcdKeys& etcd) {
  RosterPtr roster;
  try {
    if (!exists(options.directory / manifest_name)) roster = etcd.read().roster;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the server reports it once it runs.
  }
  if (!roster) return {0, options.replicas, options.partitions};
  require_layout(options, roster->layout());
  return {0, roster->replicas, roster->layout().partitions};
}

}  // namespace

ServerPlan::ServerPlan(const ClusterServerOptions& options) {
  if (options.etcd.empty()) roster = fixed_roster(options);
  if (options.directory.empty())
    fail(Errc::invalid_argument, "The server's directory has an empty name.");
  if (roster) {
    std::vector<std::string> others = roster->addresses();
    member.address = others[options.rank];
    std::erase(others, member.address);
    gateway = gateway_for(options, member.address, roster->addresses(), others);
    store = open_server_directory(options.directory, roster->layout(), options.rank);
    return;
  }
  member = member_settings(options);
  const std::vector<EtcdEndpoint> endpoints = safe_endpoints(options);
  std::vector<std::string> hosts;
  hosts.reserve(endpoints.size());
  for (const EtcdEndpoint& endpoint : endpoints) hosts.push_back(endpoint.address.to_string());
  gateway = gateway_for(options, member.address, {member.address}, hosts);
  EtcdKeys& keys = etcd.emplace(connect_to_etcd(endpoints, options.etcd_tls), options.name);
  store = open_member_directory(options.directory,
                                {layout_for_new_directory(options, keys), 0, {}, fresh_id()});
  const Identity identity = store->identity();
  require_layout(options, identity.layout);
  roster = identity.roster ? identity.roster
                           : std::make_shared<Roster>(Roster{
                                 .replicas = identity.layout.replicas,
                                 .partitions = std::vector<Placement>(identity.layout.partitions)});
}

}  // namespace shoal
