#pragma once

#include <string>
#include <string_view>

#include "messages/jobs.codec.h"
#include "messages/propagation.codec.h"
#include "runtime/cluster/calls.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/resources/resource_codec.hpp"

namespace shoal {

void write_spec(const JobSpec& spec, wire::JobSpec::Builder out);

/// Checks it too.
[[nodiscard]] JobSpec read_spec(wire::JobSpec::Reader in);

/// A job's, a worker's or a holder's name, made safe to print.
[[nodiscard]] std::string read_name(capnp::Text::Reader name);

[[nodiscard]] double checked_lease_seconds(double seconds);

[[nodiscard]] Reply job_reply(const auto& fill, Columns columns = {}) {
  return make_reply([&](wire::Reply::Builder out) { fill(out.initJob()); }, std::move(columns));
}

}  // namespace shoal
