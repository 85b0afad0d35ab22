#include "runtime/resources/survey_codec.hpp"

#include <cstdint>
#include <optional>

#include "runtime/core/error.hpp"
#include "runtime/core/wire.hpp"

namespace shoal {

void write_amounts(const ResourceVector& amounts, capnp::List<wire::Amount>::Builder out) {
  unsigned i = 0;
  for (const auto& [name, value] : amounts.amounts()) {
    out[i].setName(name);
    out[i++].setValue(value);
  }
}

ResourceVector read_amounts(capnp::List<wire::Amount>::Reader in) {
  constexpr std::size_t names_max = 256;
  if (in.size() > names_max)
    fail(Errc::limit_exceeded, "A resource vector has at most {} names.", names_max);
  ResourceVector amounts;
  for (const auto amount : in) {
    if (!(amount.getValue() >= 0 && amount.getValue() < 0x1p63))
      fail(Errc::invalid_argument, "An amount cannot be {}.", amount.getValue());
    amounts.set(resource_named(to_string(amount.getName())), amount.getValue());
  }
  return amounts;
}

void write_survey(const Survey& survey, wire::Survey::Builder out) {
  write_amounts(survey.total, out.initTotal(list_size(survey.total.amounts())));
  write_amounts(survey.capacity, out.initCapacity(list_size(survey.capacity.amounts())));
  write_each(survey.leases, out.initLeases(list_size(survey.leases)),
             [](const Lease& lease, auto to) {
               to.setJob(lease.job);
               to.setHolder(lease.holder);
               write_amounts(lease.need, to.initNeed(list_size(lease.need.amounts())));
               to.setIsGranted(lease.is_granted);
               write_texts(lease.devices, to.initDevices(list_size(lease.devices)));
             });
  write_each(survey.devices, out.initDevices(list_size(survey.devices)),
             [](const DeviceState& device, auto to) {
               to.setKind(device.kind);
               to.setAlias(device.alias);
               to.setName(device.name);
               to.setMajor(device.major.value_or(-1));
               to.setMinor(device.minor.value_or(-1));
               to.setImage(device.image);
               to.setJob(device.job);
               to.setProblem(device.problem);
             });
  write_each(survey.jobs, out.initJobs(list_size(survey.jobs)),
             [](const JobProgress& job, auto to) {
               to.setName(job.name);
               to.setState(job.state);
               to.setIterations(job.iterations);
               to.setIterationsDone(job.iterations_done);
               to.setRunning(job.running);
             });
}

Survey read_survey(wire::Survey::Reader in) {
  Survey survey;
  survey.total = read_amounts(in.getTotal());
  survey.capacity = read_amounts(in.getCapacity());
  survey.leases = read_each(in.getLeases(), [](wire::Survey::Lease::Reader from) {
    Lease lease{0, to_string(from.getJob()), to_string(from.getHolder())};
    lease.need = read_amounts(from.getNeed());
    lease.is_granted = from.getIsGranted();
    lease.devices = read_texts(from.getDevices());
    return lease;
  });
  survey.devices = read_each(in.getDevices(), [](wire::Survey::Device::Reader from) {
    const auto number = [](std::int64_t value) {
      return value < 0 ? std::nullopt : std::optional(value);
    };
    return DeviceState{to_string(from.getKind()), to_string(from.getAlias()),
                       to_string(from.getName()), number(from.getMajor()),
                       number(from.getMinor()),   to_string(from.getImage()),
                       to_string(from.getJob()),  to_string(from.getProblem())};
  });
  survey.jobs = read_each(in.getJobs(), [](wire::Survey::Job::Reader from) {
    return JobProgress{to_string(from.getName()), to_string(from.getState()), from.getIterations(),
                       from.getIterationsDone(), from.getRunning()};
  });
  return survey;
}

}  // namespace shoal
