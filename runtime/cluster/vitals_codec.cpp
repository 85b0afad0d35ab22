#include "runtime/cluster/vitals_codec.hpp"

#include <algorithm>

#include "runtime/core/wire.hpp"
#include "runtime/metrics/meters.hpp"
#include "runtime/metrics/metrics_codec.hpp"
#include "runtime/parfor/job_link.hpp"

namespace shoal {

Reply encode_vitals(const Vitals& vitals) {
  return make_reply([&](wire::Reply::Builder reply) {
    auto out = reply.initVitals();
    out.setUptimeUs(vitals.uptime_us);
    out.setResidentBytes(vitals.resident_bytes);
    write_texts({duty::names.begin(), duty::names.end()}, out.initNames(list_size(duty::names)));
    write_each(vitals.duties, out.initMeters(list_size(vitals.duties)), write_stats);
  });
}

std::vector<Vitals> fetch_vitals(Link& link, Control& control) {
  const auto statuses = link.survey(control);
  std::vector<Vitals> all;
  all.reserve(statuses.size());
  for (const ServerStatus& status : statuses) all.push_back({status});
  if (std::ranges::all_of(statuses,
                          [](const ServerStatus& status) { return !status.problem.empty(); }))
    return all;
  const auto outcomes = link.call_all(link.request([](auto out) { out.setVitals(); }), control);
  const auto surveys = survey_servers(link, false, control);
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    all[rank].survey = surveys[rank];
    if (outcomes[rank].error) continue;
    outcomes[rank].reply.message.read([&](wire::Reply::Reader in) {
      all[rank].uptime_us = in.getVitals().getUptimeUs();
      all[rank].resident_bytes = in.getVitals().getResidentBytes();
      all[rank].duties = read_each(in.getVitals().getMeters(), read_stats);
    });
    all[rank].duties.resize(duty::names.size());
  }
  return all;
}

}  // namespace shoal
