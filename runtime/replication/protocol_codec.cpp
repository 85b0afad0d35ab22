#include "runtime/replication/protocol_codec.hpp"

#include <span>

#include "runtime/core/wire.hpp"
#include "runtime/storage/write_codec.hpp"

namespace shoal {
namespace {

void write_standing(const Standing& standing, wire::Standing::Builder out) {
  out.setCluster(standing.cluster);
  out.setTerm(standing.term);
  out.setCommit(standing.commit);
  out.setLast(standing.last);
  out.setLastId(standing.last_id);
}

Standing read_standing(wire::Standing::Reader in) {
  return {{in.getCluster(), in.getTerm(), in.getCommit()}, in.getLast(), in.getLastId()};
}

}  // namespace

void write_poll(const Poll& poll, wire::Poll::Builder out) {
  out.setSender(poll.sender);
  write_standing(poll.standing, out.initStanding());
  out.setMayWait(poll.may_wait);
  out.setCopying(poll.copying);
  out.setPrepared(poll.prepared);
}

Poll read_poll(wire::Poll::Reader in) {
  return {in.getSender(), read_standing(in.getStanding()), in.getMayWait(), in.getCopying(),
          in.getPrepared()};
}

Reply encode_poll_reply(const PollReply& reply) {
  Columns records;
  for (const Entry& entry : reply.entries) records.push_back(entry.record);
  const auto fill = [&](wire::Reply::Builder whole) {
    auto out = whole.initPoll();
    write_standing(reply.standing, out.initStanding());
    if (!reply.entries.empty()) out.setFirst(reply.entries[0].version);
    out.setLeading(reply.leading);
    out.setCut(reply.cut);
    out.setDiverged(reply.diverged);
    out.setKeepAfter(reply.keep_after);
    out.setAbandoned(reply.abandoned);
  };
  return make_reply(fill, std::move(records));
}

PollReply decode_poll_reply(const Reply& reply) {
  return reply.message.read([&](wire::Reply::Reader whole) {
    const auto in = whole.getPoll();
    PollReply decoded{read_standing(in.getStanding()),
                      {},
                      in.getLeading(),
                      in.getCut(),
                      in.getDiverged(),
                      in.getKeepAfter(),
                      in.getAbandoned()};
    for (const Buffer& record : reply.columns) {
      decoded.entries.push_back(read_entry(in.getFirst() + decoded.entries.size(), record));
    }
    return decoded;
  });
}

Entry make_entry(const EntryHeader& header, std::uint64_t term, const Buffer& write,
                 const std::vector<std::vector<EdgeEnds>>& doomed) {
  const auto record = Message<wire::Record>::build([&](wire::Record::Builder out) {
    out.setId(header.id);
    out.setTerm(term);
    out.setPrepared(header.prepared);
    out.setRestores(header.restores);
    out.setWrite(to_data(write.chars()));
    auto lists = out.initDoomed(list_size(doomed));
    for (unsigned i = 0; i < lists.size(); ++i) lists.set(i, to_data(std::span(doomed[i])));
  });
  return {header, Buffer::copy_of(record.bytes())};
}

Entry read_entry(std::uint64_t version, Buffer record) {
  const auto header = Message<wire::Record>::from_bytes(record.chars()).read([&](auto in) {
    return EntryHeader{version, in.getId(), in.getPrepared(), in.getRestores()};
  });
  return {header, std::move(record)};
}

Write write_of(const Entry& entry) {
  return Message<wire::Record>::from_bytes(entry.record.chars()).read([](wire::Record::Reader in) {
    Write write = decode_write(to_bytes(in.getWrite()));
    write.doomed = read_each(in.getDoomed(), [](capnp::Data::Reader data) {
      const auto* edges = reinterpret_cast<const EdgeEnds*>(data.begin());
      const std::size_t count = data.size() / sizeof(EdgeEnds);
      return std::vector<EdgeEnds>(edges, edges + count);
    });
    return write;
  });
}

}  // namespace shoal
