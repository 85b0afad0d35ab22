#include "runtime/server/poll_codec.hpp"

#include "messages/replication.codec.h"
#include "runtime/storage/record_codec.hpp"

namespace shoal {

void write_poll(const Poll& poll, wire::Poll::Builder out) {
  out.setSender(poll.sender);
  write_fields(poll.position, out.initPosition());
  out.setMayWait(poll.may_wait);
  out.setCopying(poll.copying);
  out.setPrepared(poll.prepared);
}

Poll read_poll(wire::Poll::Reader in) {
  return {in.getSender(), read_as<LogPosition>(in.getPosition()), in.getMayWait(), in.getCopying(),
          in.getPrepared()};
}

Reply encode_poll_reply(const PollReply& reply) {
  Columns records;
  for (const Entry& entry : reply.entries) records.push_back(entry.record);
  const auto fill = [&](wire::Reply::Builder whole) {
    auto out = whole.initPoll();
    write_fields(reply.position, out.initPosition());
    if (!reply.entries.empty()) out.setFirst(reply.entries[0].version);
    out.setLeading(reply.leading);
    out.setCut(reply.cut);
    out.setDiverged(reply.diverged);
    out.setKeepAfter(reply.keep_after);
    out.setAbandoned(reply.abandoned);
    write_fields(reply.asked, out.initAsked());
    if (reply.rewind_to) out.setRewindTo(static_cast<std::int64_t>(*reply.rewind_to));
  };
  return make_reply(fill, std::move(records));
}

PollReply decode_poll_reply(const Reply& reply) {
  return reply.message.read([&](wire::Reply::Reader whole) {
    const auto in = whole.getPoll();
    PollReply decoded{read_as<LogPosition>(in.getPosition()),
                      {},
                      in.getLeading(),
                      in.getCut(),
                      in.getDiverged(),
                      in.getKeepAfter(),
                      in.getAbandoned(),
                      read_as<LogPosition>(in.getAsked())};
    if (in.getRewindTo() >= 0) decoded.rewind_to = in.getRewindTo();
    for (const Buffer& record : reply.columns) {
      decoded.entries.push_back(read_entry(in.getFirst() + decoded.entries.size(), record));
    }
    return decoded;
  });
}

}  // namespace shoal
