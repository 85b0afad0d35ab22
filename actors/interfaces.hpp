#pragma once

// The map of who answers what. Any request may be answered by a wire::Error instead.

#include "actors/caf.hpp"
#include "messages/common.capnp.h"
#include "messages/loader.capnp.h"
#include "messages/metrics.capnp.h"
#include "messages/read.capnp.h"
#include "messages/write.capnp.h"
#include "runtime/core/control.hpp"
#include "runtime/graph/apply_write.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/batch.hpp"
#include "runtime/storage/staging.hpp"

namespace shoal {

/// An answer: the version that it holds for, and the result.
template <class Result = std::monostate>
using Answer = Envelope<wire::Version, Result>;

struct ReadContext {
  SnapshotPtr snapshot;
  std::shared_ptr<Control> control;
  std::shared_ptr<void> claim = {};  ///< Counts the request against its reader until dropped.
};

template <class Schema>
using Read = Envelope<Schema, ReadContext>;

/// One of a pool. Serves reads from the snapshot beside each request, and owns only scratch memory.
using ReaderActor =
    caf::typed_actor<Answers<Read<wire::SampleRequest>, Answer<Batch>>,
                     Answers<Read<wire::NeighborsRequest>, Answer<Neighbors>>,
                     Answers<Read<wire::FeaturesRequest>, Answer<std::vector<NamedArray>>>,
                     Answers<Read<wire::StringIdsRequest>, Answer<Array>>,
                     Answers<Read<wire::NodesRequest>, Answer<Buffer>>,
                     Answers<Read<wire::RandomNodesRequest>, Answer<Buffer>>>;

struct WriteContext {
  std::shared_ptr<const Write> write;
  std::shared_ptr<Control> control;
};

template <class Schema>
using Controlled = Envelope<Schema, std::shared_ptr<Control>>;

struct LentPartition {
  std::uint32_t number = 0;
  std::shared_ptr<const Partition> partition;
};

using StageWrite = Envelope<wire::StageRequest, const Staging*>;
using Publish = Envelope<wire::PublishRequest, std::shared_ptr<const Partition>>;

/// Owns one partition, and is its only writer.
using ShardActor = caf::typed_actor<Answers<StageWrite, Answer<LentPartition>>, Accepts<Publish>>;

/// Owns the store and the schema. Orders writes, and gives each its version.
using SequencerActor =
    caf::typed_actor<Answers<Envelope<wire::OpenRequest>, Answer<>>,
                     Answers<Envelope<wire::WriteRequest, WriteContext>, Answer<>>,
                     Answers<Controlled<wire::FlushRequest>, Answer<>>,
                     Answers<Controlled<wire::CompactRequest>, Answer<>>,
                     Accepts<Envelope<wire::CompactionEnded>>,
                     Answers<Envelope<wire::CloseRequest>, Answer<>>>;

/// Owns one epoch's bounded queue of batches, and keeps the readers filling it.
using LoaderActor = caf::typed_actor<Answers<Envelope<wire::NextBatchRequest>, Answer<Batch>>>;

/// Owns one iterator's counters.
using MetricsActor = caf::typed_actor<Accepts<Envelope<wire::CallEvent>>,
                                      Answers<Envelope<wire::StatsRequest>, Envelope<wire::Stats>>>;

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
