#include "runtime/cluster/status_codec.hpp"

#include <memory>

#include "runtime/core/wire.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/storage/schema_codec.hpp"

namespace shoal {

Reply encode_status(const ServerStatus& status) {
  return make_reply([&](wire::Reply::Builder reply) {
    auto out = reply.initStatus();
    out.setCluster(status.cluster);
    out.setRank(status.rank);
    write_layout(status.layout, out.initLayout());
    write_texts(status.peers, out.initPeers(list_size(status.peers)));
    out.setState(status.state);
    out.setVersion(status.version);
    out.setCommit(status.commit);
    out.setNodes(status.nodes);
    out.setEdges(status.edges);
    out.setRun(status.run);
    if (!status.problem.empty()) out.setProblem(status.problem);
    if (status.schema) write_schema(*status.schema, out.initSchema());
  });
}

ServerStatus decode_status(const Reply& reply) {
  return reply.message.read([](wire::Reply::Reader whole) {
    if (!whole.isStatus()) fail(Errc::bad_format, "A server's reply is not its status.");
    const auto in = whole.getStatus();
    ServerStatus status{in.getCluster(), in.getRank(), read_layout(in.getLayout())};
    status.peers = read_texts(in.getPeers());
    status.state = printable(to_string(in.getState()));
    status.version = in.getVersion();
    status.commit = in.getCommit();
    status.nodes = in.getNodes();
    status.edges = in.getEdges();
    status.run = in.getRun();
    status.problem = printable(to_string(in.getProblem()));
    if (in.hasSchema()) status.schema = std::make_shared<Schema>(read_schema(in.getSchema()));
    status.layout.check();
    if (status.peers.size() != status.layout.servers || status.rank >= status.layout.servers) {
      fail(Errc::bad_format, "A server's status does not match its layout.");
    }
    return status;
  });
}

}  // namespace shoal
