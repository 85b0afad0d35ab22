#pragma once

#include <memory>

#include "actors/interfaces.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/matrix/merger.hpp"
#include "runtime/resources/lease_manager.hpp"
#include "runtime/resources/resource_codec.hpp"

namespace shoal {

// Who answers what in a whole-graph job. Each of these has a thread of its own, because all wait
// for disks, drivers or each other.

using MergeCall = Envelope<wire::MergeStep, Columns>;
using MergeAnswer = Envelope<wire::MergedTiles, Columns>;

/// Owns some of a result's tiles. Keeps their pieces within a budget, then combines and encodes
/// them.
using MergerActor = caf::typed_actor<Answers<MergeCall, MergeAnswer>>;

struct JobPayload {
  Columns columns;
  Respond respond;
  Seconds arrived_at = {};
  SnapshotPtr snapshot = {};  ///< The version that a propagation, or a step of a read, names.
  std::shared_ptr<void> claim = {};  ///< Keeps a worker from other requests until dropped.
};

/// A client's request, which is answered through its payload.
using JobCall = Envelope<wire::Request, JobPayload>;

/// Runs one task at a time, and may wait for a lease or a device. Owns only scratch memory.
using WorkerActor = caf::typed_actor<Accepts<JobCall>>;

/// Takes the blocks that other servers' workers send to a propagation's tables.
using BlockMergerActor = caf::typed_actor<Accepts<JobCall>>;

/// Owns a named job's journal, its queue of tasks and its mergers.
using JobActor = caf::typed_actor<Accepts<JobCall>>;

/// Owns a server's resource vector. Grants, queues and reclaims leases. Its JobCalls are clients'
/// renewals and releases.
using SchedulerActor =
    caf::typed_actor<Answers<Envelope<wire::AcquireLease>, Envelope<wire::Grant>>,
                     Answers<Envelope<wire::SurveyRequest>, Envelope<wire::Survey>>,
                     Accepts<Envelope<wire::ChangeLease>>, Accepts<Envelope<wire::Survey::Device>>,
                     Accepts<Envelope<wire::PeerSurvey>>, Accepts<Envelope<wire::TimePassed>>,
                     Accepts<JobCall>>;

struct DevicePayload {
  Columns columns;
  Control* control;  ///< The sender keeps it alive until the answer.
};
using DeviceCall = Envelope<wire::DeviceRequest, DevicePayload>;
using DeviceAnswer = Envelope<wire::DeviceReply, Columns>;

/// Owns one accelerator, through a plugin. Programs it, runs kernels and reports its health.
using DeviceActor = caf::typed_actor<Answers<DeviceCall, DeviceAnswer>>;

/// A message of a $copied struct that has no buffers.
template <class Schema>
[[nodiscard]] Envelope<Schema> envelope(const auto& value) {
  return {to_packet<Schema>(value).message};
}

}  // namespace shoal
