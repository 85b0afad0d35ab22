#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "actors/interfaces.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/matrix/merger.hpp"
#include "runtime/resources/lease_desk.hpp"

namespace shoal {

// Who answers what in a whole-graph job. Each of these has a thread of its own, because all wait
// for disks, drivers or each other.

/// Gives a promise what `work` returns or throws.
template <class Result>
void fulfil(std::promise<Result>& promise, const auto& work) try {
  promise.set_value(work());
} catch (...) {
  promise.set_exception(std::make_exception_ptr(current_error()));
}

struct MergeCargo {
  std::vector<Piece> pieces;
  std::shared_ptr<std::promise<MergedTiles>> result;
};
using MergeOrder = Envelope<wire::MergeStep, MergeCargo>;

/// Owns some of a result's tiles. Keeps their pieces within a budget, then combines and encodes
/// them.
using MergerActor = caf::typed_actor<Accepts<MergeOrder>>;

struct WorkCargo {
  std::function<Reply(wire::Request::Reader, Workspace&)> work;
  Respond respond;
  std::shared_ptr<void> claim = {};
};
using WorkOrder = Envelope<wire::Request, WorkCargo>;

/// Runs one task at a time, and may wait for a lease or a device. Owns only scratch memory.
using WorkerActor = caf::typed_actor<Accepts<WorkOrder>>;

struct JobCargo {
  Columns columns;
  Respond respond;
  Seconds arrived_at;
};
using JobCall = Envelope<wire::Request, JobCargo>;

/// Owns a named job's queue of tasks and its mergers.
using JobActor = caf::typed_actor<Accepts<JobCall>>;

struct LeaseCargo {
  Lease lease = {};
  std::optional<Seconds> lifetime = {};
  LeaseDesk::Answer answer = {};
  std::optional<bool> pins = {};  ///< Makes a renewal LeaseDesk::pin.
};
using LeaseOrder = Envelope<wire::LeaseRequest, LeaseCargo>;
using DeviceNews = Envelope<wire::Survey>;
using SurveyOrder = Envelope<wire::JobRequest, std::shared_ptr<std::promise<Survey>>>;
using TimePassed = Envelope<wire::Tick, Seconds>;

/// Owns a server's resource vector. Grants, queues and reclaims leases.
using SchedulerActor = caf::typed_actor<Accepts<LeaseOrder>, Accepts<DeviceNews>,
                                        Accepts<SurveyOrder>, Accepts<TimePassed>>;

struct DeviceCargo {
  KernelImage image;
  std::function<void(DeviceDriver&)> use;
  Control* control;
  std::shared_ptr<std::promise<bool>> done;
};
using DeviceOrder = Envelope<wire::DeviceRequest, DeviceCargo>;

/// Owns one accelerator, through a plugin. Programs it, runs kernels and reports its health.
using DeviceActor = caf::typed_actor<Accepts<DeviceOrder>>;

}  // namespace shoal
