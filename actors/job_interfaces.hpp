#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "actors/interfaces.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/matrix/merger.hpp"
#include "runtime/resources/lease_manager.hpp"

namespace shoal {

// Who answers what in a whole-graph job. Each of these has a thread of its own, because all wait
// for disks, drivers or each other.

using MergeCall = Envelope<wire::MergeStep, Columns>;
using MergeAnswer = Envelope<wire::MergedTiles, Columns>;

/// Owns some of a result's tiles. Keeps their pieces within a budget, then combines and encodes
/// them.
using MergerActor = caf::typed_actor<Answers<MergeCall, MergeAnswer>>;

struct WorkPayload {
  std::function<Reply(wire::Request::Reader, Workspace&)> work;
  Respond respond;
  std::shared_ptr<void> claim = {};
};
using WorkCall = Envelope<wire::Request, WorkPayload>;

/// Runs one task at a time, and may wait for a lease or a device. Owns only scratch memory.
using WorkerActor = caf::typed_actor<Accepts<WorkCall>>;

struct JobPayload {
  Columns columns;
  Respond respond;
  Seconds arrived_at;
};
using JobCall = Envelope<wire::Request, JobPayload>;

/// Owns a named job's queue of tasks and its mergers.
using JobActor = caf::typed_actor<Accepts<JobCall>>;

struct LeasePayload {
  Lease lease = {};
  std::optional<Seconds> lifetime = {};
  LeaseManager::Answer answer = {};
  std::optional<bool> pins = {};  ///< Makes a renewal LeaseManager::pin.
};
using LeaseCall = Envelope<wire::LeaseRequest, LeasePayload>;
using DeviceNews = Envelope<wire::Survey>;
using SurveyCall = Envelope<wire::JobRequest, std::shared_ptr<std::promise<Survey>>>;
using TimePassed = Envelope<wire::Tick, Seconds>;

/// Owns a server's resource vector. Grants, queues and reclaims leases.
using SchedulerActor = caf::typed_actor<Accepts<LeaseCall>, Accepts<DeviceNews>,
                                        Accepts<SurveyCall>, Accepts<TimePassed>>;

struct DevicePayload {
  Columns columns;
  Control* control;  ///< The sender keeps it alive until the answer.
};
using DeviceCall = Envelope<wire::DeviceRequest, DevicePayload>;
using DeviceAnswer = Envelope<wire::DeviceReply, Columns>;

/// Owns one accelerator, through a plugin. Programs it, runs kernels and reports its health.
using DeviceActor = caf::typed_actor<Answers<DeviceCall, DeviceAnswer>>;

}  // namespace shoal
