#pragma once

// The map of who answers what; job_interfaces.hpp has the actors of whole-graph jobs. Any request
// may be answered by a wire::Error instead.

#include "actors/caf.hpp"
#include "messages/common.capnp.h"
#include "messages/loader.capnp.h"
#include "messages/metrics.capnp.h"
#include "messages/read.capnp.h"
#include "messages/write.capnp.h"
#include "runtime/cluster/calls.hpp"
#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/batch.hpp"
#include "runtime/sampling/source.hpp"
#include "runtime/server/shards.hpp"
#include "runtime/writes/apply_write.hpp"

namespace shoal {

class Lookahead;

/// An answer: the version that it holds for, and the result.
template <class Result = std::monostate>
using Answer = Envelope<wire::Version, Result>;

struct ReadContext {
  ViewPtr view;
  std::shared_ptr<Control> control;
  bool forward = false;                   ///< Have one server of the cluster gather the answer.
  std::shared_ptr<void> claim = {};       ///< Counts the request against its reader until dropped.
  std::shared_ptr<Lookahead> epoch = {};  ///< If it is a loader's, with its place in that.
  std::uint64_t batch = 0;
};

template <class Schema>
using Read = Envelope<Schema, ReadContext>;

class ServerContext;

struct CallContext {
  Columns columns = {};
  Respond respond = {};
  std::shared_ptr<ServerContext> server = {};
  Presence caller = {};
  std::shared_ptr<void> claim = {};
  // From an embedded graph's client: the rows of a write or the version to tag, and its handle to
  // cancel.
  std::shared_ptr<const Write> write = {};
  SnapshotPtr tagged = {};
  std::shared_ptr<Control> control = {};

  void reply_with(const auto& work) const { respond(reply_from(work)); }
};

/// A request from a client or a peer to a server. It is answered through its context.
using Call = Envelope<wire::Request, CallContext>;

/// One of a pool. Serves reads from the version beside each request, and owns only scratch memory.
using ReaderActor =
    caf::typed_actor<Answers<Read<wire::SampleRequest>, Answer<Batch>>,
                     Answers<Read<wire::NeighborsRequest>, Answer<Neighbors>>,
                     Answers<Read<wire::FeaturesRequest>, Answer<std::vector<NamedArray>>>,
                     Answers<Read<wire::EdgesRequest>, Answer<Buffer>>,
                     Answers<Read<wire::WalksRequest>, Answer<std::vector<NamedArray>>>,
                     Answers<Read<wire::StringIdsRequest>, Answer<Array>>,
                     Answers<Read<wire::NodesRequest>, Answer<Buffer>>,
                     Answers<Read<wire::RandomNodesRequest>, Answer<Buffer>>, Accepts<Call>>;

template <class Schema>
using Controlled = Envelope<Schema, std::shared_ptr<Control>>;

struct LentPartition {
  std::uint32_t number = 0;
  std::shared_ptr<const Partition> partition;
};

/// What a shard works on. The sender keeps all of it alive until the answer.
struct ShardWork {
  Control* control;
  const NewSegment* segment = nullptr;
  const PreparedWrite* write = nullptr;
};

using StageWrite = Envelope<wire::StageRequest, ShardWork>;
using Publish = Envelope<wire::PublishRequest, std::shared_ptr<const Partition>>;

/// Owns one partition, and is its only writer. Builds its layers, and lends them.
using ShardActor = caf::typed_actor<Answers<StageWrite, Answer<LentPartition>>, Accepts<Publish>>;

using PollEnded = Envelope<wire::Reply, std::pair<ServerId, Outcome>>;
using Tick = Envelope<wire::Tick, std::shared_ptr<void>>;  // Held until it has been handled.

/// Owns a server's store and log, and keeps them in step with its peers'. On the leader, and so in
/// an embedded graph, it is also the sequencer. Its Calls are those that need the store: writes,
/// polls, prepares, compactions and tags.
using ReplicaActor =
    caf::typed_actor<Answers<Envelope<wire::OpenRequest>, Answer<>>, Accepts<Tick>, Accepts<Call>,
                     Accepts<PollEnded>, Accepts<Envelope<wire::WorkEnded>>,
                     Answers<Controlled<wire::FlushRequest>, Answer<>>,
                     Answers<Envelope<wire::CloseRequest>, Answer<>>>;

/// Owns one epoch's bounded queue of batches, and keeps the readers filling it.
using LoaderActor = caf::typed_actor<Answers<Envelope<wire::NextBatchRequest>, Answer<Batch>>>;

/// Owns the counters of one loader's stages, or of one server's duties.
using MetricsActor =
    caf::typed_actor<Accepts<Envelope<wire::CallEvents>>,
                     Answers<Envelope<wire::ReadMeters>, Envelope<wire::Readings>>>;

template <class Result = std::monostate>
[[nodiscard]] Answer<Result> answer(std::uint64_t version, Result result = {}) {
  return {Message<wire::Version>::build([&](auto out) { out.setVersion(version); }),
          std::move(result)};
}

/// The `version` field of any message that has one.
[[nodiscard]] std::uint64_t version_of(const auto& envelope) {
  return envelope.message.read([](auto in) { return in.getVersion(); });
}

/// A request with no fields set.
template <class Schema>
[[nodiscard]] Message<Schema> empty_message() {
  return Message<Schema>::build([](auto /*out*/) {});
}

/// A function that tells an actor of an event, and does not keep it alive.
template <class Schema, class Actor>
[[nodiscard]] std::function<void()> teller(const Actor& actor) {
  return [address = actor.address()] {
    if (const auto alive = caf::actor_cast<Actor>(address))
      tell(alive, Envelope<Schema>{empty_message<Schema>()});
  };
}

}  // namespace shoal
