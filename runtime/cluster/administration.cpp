#include "runtime/cluster/administration.hpp"

#include <fmt/ranges.h>
#include <thread>

#include "runtime/cluster/address.hpp"
#include "runtime/cluster/tag_calls.hpp"

namespace shoal {
namespace {

/// Of two members with one address, the first to go is the one that no longer answers there.
ServerStatus server_at(const std::string& address, const std::vector<ServerStatus>& servers) {
  const std::vector<std::string> parsed = parse_addresses(address);
  std::vector<std::string> addresses;
  const ServerStatus* found = nullptr;
  for (const ServerStatus& server : servers) {
    addresses.push_back(printable(server.member().address));
    if (parsed == std::vector{server.member().address} && (found == nullptr || server.is_down()))
      found = &server;
  }
  if (found != nullptr) return *found;
  fail(Errc::not_found, "The cluster has no server at {}. It has {}.", printable(address),
       fmt::join(addresses, ", "));
}

void require_successors(const Member& leaver, const std::vector<ServerStatus>& servers) {
  const auto others = std::ranges::count_if(servers, [&](const ServerStatus& server) {
    return server.id != leaver.id && !server.is_down() && !server.member().is_draining;
  });
  if (const std::uint32_t replicas = servers[0].roster->replicas; others < replicas) {
    fail(Errc::invalid_argument,
         "Without {}, {} would be up, and each partition needs {}. Start another server first.",
         printable(leaver.address), counted(static_cast<std::uint64_t>(others), "server"),
         replicas);
  }
}

[[noreturn]] void fail_stalled(const Member& leaver, const std::vector<ServerStatus>& servers) {
  std::string cause = "A load may be under way; if not, see the servers' logs.";
  for (const ServerStatus& server : servers) {
    if (!server.problem.empty() && server.id != leaver.id) cause = server.problem;
    if (!server.etcd_problem.empty()) cause = server.etcd_problem;
  }
  fail(Errc::timeout, "{} still holds {}, and none is moving. {} {}", printable(leaver.address),
       counted(servers[0].roster->held_by(leaver.rank).size(), "partition"), cause,
       leaver.is_draining ? "The drain goes on once it can." : "The drain has not begun.");
}

}  // namespace

std::uint64_t compact_servers(Link& link, Control& control) {
  const std::uint64_t version = link.head(control).version;
  for (Retry retry(link.timeout());;) {
    const auto servers = link.statuses(control);
    const auto behind = std::ranges::find_if(servers, [&](const ServerStatus& server) {
      return !server.is_down() && server.version < version;
    });
    if (behind == servers.end()) break;
    if (!behind->problem.empty()) fail(Errc::io_error, "{}", behind->problem);
    retry.pause_or_throw({Errc::not_ready, fmt::format("{} has not reached version {}.",
                                                       link.name(behind->rank), version)},
                         control);
  }
  const Ranks ranks = link.roster()->ranks();
  const auto outcomes = link.call(ranks, link.request([](auto out) { out.setCompact(); }), control);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (outcomes[i].get().message.read([](auto in) { return in.getVersion(); }) >= version)
      continue;
    fail(Errc::not_ready, "{} had not reached version {}. Compact again.", link.name(ranks[i]),
         version);
  }
  link.call_all_when_ready(link.request([&](auto out) { out.setEraseLog(version); }), control);
  return version;
}

std::size_t stop_servers(const Link& link, Control& control) {
  const Request stop = link.request([](auto out) { out.setStop(); });
  const Ranks ranks = link.roster()->ranks();
  const auto first = link.call(ranks, stop, control);
  // A server closes its port only once it has let go of its directory.
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    Retry retry(link.timeout());
    for (Outcome outcome = first[i]; !outcome.nobody_listens;
         outcome = link.call(ranks[i], stop, control)) {
      const bool is_stopping =
          outcome.reply.message.is_set() ? !outcome.error || outcome.may_pass() : !first[i].error;
      const Error error = is_stopping || !outcome.error
                              ? Error(Errc::not_ready, link.name(ranks[i]) + " has not stopped.")
                              : *outcome.error;
      retry.pause_or_throw(error, control);
    }
  }
  return static_cast<std::size_t>(std::ranges::count(first, false, &Outcome::nobody_listens));
}

void drain_server(Link& link, const std::string& address, Control& control) {
  if (link.roster()->is_fixed()) {
    fail(Errc::unsupported,
         "A cluster with --peers has a fixed set of servers. Move it to etcd to drain one.");
  }
  const ServerId id = server_at(address, link.statuses(control)).id;
  const Request request = link.request([&](auto out) { out.setDrain(id); });
  for (StallTimer stall(link.timeout());; control.idle()) {
    const std::vector<ServerStatus> servers = link.statuses(control);
    const Roster& roster = *servers.at(0).roster;
    const Member* leaver = roster.find(id);
    if (leaver == nullptr) return;
    if (!leaver->is_draining) {
      require_successors(*leaver, servers);
      std::ignore = link.call(link.leader(), request, control);
    }
    std::uint64_t progress = roster.revision.number;
    for (const ServerStatus& server : servers) progress += server.moved_bytes;
    if (stall.has_expired(progress)) fail_stalled(*leaver, servers);
    std::this_thread::sleep_for(5 * wait_slice);
  }
}

StorageInfo storage_of_servers(const Link& link, const std::vector<ServerStatus>& servers,
                               Control& control) {
  Ranks up;
  for (const ServerStatus& server : servers) {
    if (!server.is_down()) up.push_back(server.rank);
  }
  if (up.empty()) fail(Errc::unavailable, "No server answers.");
  StorageInfo storage{list_tags(link, up, control)};
  const auto sizes = link.call(up, link.request([](auto out) { out.setDiskBytes(); }), control);
  for (auto next = sizes.begin(); const ServerStatus& server : servers) {
    auto& bytes = storage.disk_bytes.emplace_back();
    if (server.is_down()) continue;
    if (const Outcome& size = *next++; !size.error)
      bytes = size.reply.message.read([](auto in) { return in.getDiskBytes(); });
  }
  return storage;
}

}  // namespace shoal
