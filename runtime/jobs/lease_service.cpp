#include "runtime/jobs/lease_service.hpp"

#include <string>

#include "runtime/core/wire.hpp"
#include "runtime/jobs/job_codec.hpp"
#include "runtime/resources/survey_codec.hpp"

namespace shoal {

Reply acquire_for_client(wire::LeaseRequest::Reader request, ServerResources& resources,
                         Control& control) {
  Lease wanted{request.getId(), read_name(request.getJob()), read_name(request.getHolder())};
  wanted.need = read_amounts(request.getNeed());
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
  Lease lease = resources.acquire(std::move(wanted),
                                  Seconds(checked_lease_seconds(request.getSeconds())), control);
  if (image.sha256.empty() || !lease.is_granted) return grant_reply({std::move(lease)});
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
  return grant_reply({std::move(lease)});
}

Reply grant_reply(const Scheduler::Decision& decision) {
  if (decision.refusal) return error_reply(*decision.refusal);
  return job_reply([&](wire::JobReply::Builder reply) {
    auto out = reply.initGrant();
    out.setIsGranted(decision.lease.is_granted);
    write_texts(decision.lease.devices, out.initDevices(list_size(decision.lease.devices)));
  });
}

}  // namespace shoal
