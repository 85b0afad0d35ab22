#include "runtime/storage/record_codec.hpp"

#include "messages/message.hpp"
#include "messages/replication.codec.h"
#include "runtime/storage/write_codec.hpp"

namespace shoal {

void write_layout(const ClusterLayout& layout, wire::Layout::Builder out) {
  out.setServers(layout.servers);
  out.setReplicas(layout.replicas);
  out.setPartitions(layout.partitions);
}

ClusterLayout read_layout(wire::Layout::Reader in) {
  return {in.getServers(), in.getReplicas(), in.getPartitions()};
}

void write_roster(const Roster& roster, wire::Roster::Builder out) { write_fields(roster, out); }

RosterPtr read_roster(wire::Roster::Reader in) {
  const auto roster = std::make_shared<Roster>(read_as<Roster>(in));
  roster->check();
  return roster;
}

std::string encode_identity(const Identity& identity) {
  const Membership& membership = identity.membership;
  const auto message = Message<wire::Identity>::build([&](wire::Identity::Builder out) {
    write_layout(identity.layout, out.initLayout());
    out.setRank(identity.rank);
    out.setCluster(membership.cluster);
    out.setTerm(membership.term);
    out.setCommit(membership.commit);
    if (identity.layout.servers > 0) return;
    out.setId(identity.id);
    out.setLogTerm(membership.log_term);
    out.setLogLeader(membership.log_leader);
    out.setCopied(membership.copied);
    if (identity.roster) write_roster(*identity.roster, out.initRoster());
  });
  return std::string(message.bytes());
}

Identity read_identity(std::string_view bytes) {
  return Message<wire::Identity>::from_bytes(bytes).read([](wire::Identity::Reader in) {
    // With fixed peers, a log always follows rank 0's.
    Identity identity{read_layout(in.getLayout()),
                      in.getRank(),
                      {in.getCluster(), in.getTerm(), in.getCommit(), in.getTerm()}};
    if (identity.layout.servers > 0) return identity;
    identity.id = in.getId();
    identity.membership.log_term = in.getLogTerm();
    identity.membership.log_leader = in.getLogLeader();
    identity.membership.copied = in.getCopied();
    if (in.hasRoster()) identity.roster = read_roster(in.getRoster());
    return identity;
  });
}

Entry make_entry(const EntryHeader& header, std::string_view write,
                 const std::vector<std::vector<EdgeEnds>>& removed_edges) {
  const auto record = Message<wire::Record>::build([&](wire::Record::Builder out) {
    out.setId(header.id);
    out.setTerm(header.term);
    out.setPrepared(header.prepared);
    out.setRestores(header.restores);
    out.setPlaceInGroup(header.place_in_group);
    out.setWrite(to_data(write));
    auto lists = out.initRemovedEdges(list_size(removed_edges));
    for (unsigned i = 0; i < lists.size(); ++i) lists.set(i, to_data(std::span(removed_edges[i])));
  });
  return {header, Buffer::copy_of(record.bytes())};
}

Entry read_entry(std::uint64_t version, Buffer record) {
  const auto header = Message<wire::Record>::from_bytes(record.chars()).read([&](auto in) {
    return EntryHeader{version,          in.getId(),           in.getPrepared(),
                       in.getRestores(), in.getPlaceInGroup(), in.getTerm()};
  });
  return {header, std::move(record)};
}

Write write_of(const Entry& entry) {
  return Message<wire::Record>::from_bytes(entry.record.chars()).read([](wire::Record::Reader in) {
    Write write = decode_write(to_bytes(in.getWrite()));
    write.removed_edges = read_each(in.getRemovedEdges(), [](capnp::Data::Reader data) {
      const auto* edges = reinterpret_cast<const EdgeEnds*>(data.begin());
      const std::size_t count = data.size() / sizeof(EdgeEnds);
      return std::vector<EdgeEnds>(edges, edges + count);
    });
    return write;
  });
}

}  // namespace shoal
