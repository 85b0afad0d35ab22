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
    if (const RosterPtr& roster = status.roster) {
      const std::vector<std::string> peers = roster->addresses();
      write_layout(roster->layout(), out.initLayout());
      write_texts(peers, out.initPeers(list_size(peers)));
      if (!roster->is_fixed()) write_roster(*roster, out.initRoster());
    }
    out.setState(status.state);
    out.setVersion(status.version);
    out.setCommit(status.commit);
    out.setLast(status.last);
    out.setId(status.id);
    out.setIsLeader(status.is_leader);
    out.setTerm(status.term);
    out.setMovedBytes(status.moved_bytes);
    if (!status.etcd_problem.empty()) out.setEtcdProblem(status.etcd_problem);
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
    ServerStatus status{in.getCluster(), in.getRank()};
    if (in.hasRoster()) {
      status.roster = read_roster(in.getRoster());
    } else if (in.hasPeers()) {
      const ClusterLayout layout = read_layout(in.getLayout());
      layout.check();
      expect_of_reply(in.getPeers().size() == layout.servers);
      status.roster = std::make_shared<Roster>(Roster::fixed(layout, read_texts(in.getPeers())));
    }
    status.state = printable(to_string(in.getState()));
    status.version = in.getVersion();
    status.commit = in.getCommit();
    status.last = in.getLast();
    status.id = in.getId();
    status.is_leader = in.getIsLeader();
    status.term = in.getTerm();
    status.moved_bytes = in.getMovedBytes();
    status.etcd_problem = printable(to_string(in.getEtcdProblem()));
    status.nodes = in.getNodes();
    status.edges = in.getEdges();
    status.run = in.getRun();
    status.problem = printable(to_string(in.getProblem()));
    if (in.hasSchema()) status.schema = std::make_shared<Schema>(read_schema(in.getSchema()));
    return status;
  });
}

}  // namespace shoal
