#include "runtime/jobs/job_codec.hpp"

#include <algorithm>

#include "runtime/core/machine.hpp"
#include "runtime/core/text.hpp"
#include "runtime/graph/schema.hpp"
#include "runtime/matrix/combine.hpp"

namespace shoal {

void write_spec(const JobSpec& spec, wire::JobSpec::Builder out) {
  write_fields(spec, out);
  out.setIsFloat64(spec.dtype == DType::float64);
}

JobSpec read_spec(wire::JobSpec::Reader in) {
  auto spec = read_as<JobSpec>(in);
  spec.partitioning.kind = read_name(in.getPartitioner());
  spec.dtype = in.getIsFloat64() ? DType::float64 : DType::float32;
  spec.on_conflict = name_of(conflict_rule_named(spec.on_conflict));
  spec.memory_bytes = std::min(spec.memory_bytes, memory_limit_bytes() / 4);
  spec.bitstream = read_name(in.getBitstream());
  spec.expiry_seconds = checked_lease_seconds(spec.expiry_seconds);
  expect_of_request(spec.hosts.size() <= servers_max, "hosts");
  if (spec.columns == 0 || spec.tries == 0)
    fail(Errc::invalid_argument,
         "A job's matrix has at least 1 column, and a task at least 1 try.");
  if (spec.accumulate && spec.on_conflict != "error") {
    fail(Errc::invalid_argument,
         "Nothing conflicts when accumulating, so leave out the rule for conflicts.");
  }
  return spec;
}

std::string read_name(capnp::Text::Reader name) {
  if (name.size() > name_bytes_max)
    fail(Errc::limit_exceeded, "A name has at most {} bytes.", name_bytes_max);
  return printable(to_string(name));
}

double checked_lease_seconds(double seconds) {
  if (!(seconds >= 0.5 && seconds <= 3600))
    fail(Errc::invalid_argument, "A lease lasts from 0.5 to 3600 seconds, not {}.", seconds);
  return seconds;
}

}  // namespace shoal
