#include "runtime/server/poll_codec.hpp"

#include "runtime/storage/record_codec.hpp"

namespace shoal {
namespace {

void write_position(const LogPosition& position, wire::LogPosition::Builder out) {
  out.setCluster(position.cluster);
  out.setTerm(position.term);
  out.setCommit(position.commit);
  out.setLast(position.last);
  out.setLastId(position.last_id);
}

LogPosition read_position(wire::LogPosition::Reader in) {
  return {{in.getCluster(), in.getTerm(), in.getCommit()}, in.getLast(), in.getLastId()};
}

}  // namespace

void write_poll(const Poll& poll, wire::Poll::Builder out) {
  out.setSender(poll.sender);
  write_position(poll.position, out.initPosition());
  out.setMayWait(poll.may_wait);
  out.setCopying(poll.copying);
  out.setPrepared(poll.prepared);
}

Poll read_poll(wire::Poll::Reader in) {
  return {in.getSender(), read_position(in.getPosition()), in.getMayWait(), in.getCopying(),
          in.getPrepared()};
}

Reply encode_poll_reply(const PollReply& reply) {
  Columns records;
  for (const Entry& entry : reply.entries) records.push_back(entry.record);
  const auto fill = [&](wire::Reply::Builder whole) {
    auto out = whole.initPoll();
    write_position(reply.position, out.initPosition());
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
    PollReply decoded{read_position(in.getPosition()),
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

}  // namespace shoal
