#include "runtime/jobs/lease_service.hpp"

#include <string>

#include "runtime/jobs/job_codec.hpp"

namespace shoal {
namespace {

Reply grant_reply(const Lease& lease) {
  return job_reply([&](wire::JobReply::Builder out) { write_fields(lease, out.initGrant()); });
}

}  // namespace

Reply acquire_for_client(wire::LeaseRequest::Reader request, ServerResources& resources,
                         Control& control) {
  Lease wanted{request.getId(), read_name(request.getJob()), read_name(request.getHolder())};
  wanted.need = read_as<ResourceVector>(request.getNeed());
  const std::string bitstream = read_name(request.getBitstream());
  KernelImage image;
  for (const std::string& kind : resources.catalog().kinds()) {
    if (wanted.need[kind] == 0 || resources.devices(kind, control).empty() || bitstream.empty())
      continue;
    if (!image.sha256.empty())
      fail(Errc::invalid_argument, "One bitstream cannot suit two kinds of device.");
    image = resources.catalog().bitstream(kind, bitstream);
  }
  wanted.image = image.sha256;
  const Lease lease = resources.acquire(
      std::move(wanted), Seconds(checked_lease_seconds(request.getSeconds())), control);
  if (image.sha256.empty() || !lease.is_granted) return grant_reply(lease);
  // Its holder may die or give up meanwhile, and nobody else may have a board that is half
  // programmed.
  resources.pin(lease.id, true);
  try {
    for (const std::string& alias : lease.devices) resources.work_on(alias, image, {}, control);
  } catch (...) {
    resources.pin(lease.id, false);
    resources.release(lease.id);
    throw;
  }
  resources.pin(lease.id, false);
  return grant_reply(lease);
}

Reply renew_or_release(wire::LeaseRequest::Reader request, LeaseManager& manager) {
  if (request.getAction() == wire::LeaseRequest::Action::RELEASE) {
    manager.release(request.getId());
    return done_reply();
  }
  Reply reply;
  manager.renew(request.getId(), [&](const Scheduler::Decision& decision) {
    reply = decision.refusal ? error_reply(*decision.refusal) : grant_reply(decision.lease);
  });
  return reply;
}

}  // namespace shoal
