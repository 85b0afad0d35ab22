#include "runtime/cluster/vitals_codec.hpp"

#include "runtime/core/wire.hpp"
#include "runtime/metrics/meters.hpp"
#include "runtime/metrics/metrics_codec.hpp"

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

void decode_vitals(const Reply& reply, Vitals& vitals) {
  reply.message.read([&](wire::Reply::Reader in) {
    vitals.uptime_us = in.getVitals().getUptimeUs();
    vitals.resident_bytes = in.getVitals().getResidentBytes();
    vitals.duties = read_each(in.getVitals().getMeters(), read_stats);
  });
  vitals.duties.resize(duty::names.size());
}

}  // namespace shoal
