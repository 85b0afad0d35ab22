#include "runtime/jobs/job_codec.hpp"

#include <algorithm>

#include "runtime/core/machine.hpp"
#include "runtime/core/text.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/graph/schema.hpp"
#include "runtime/matrix/combine.hpp"
#include "runtime/resources/survey_codec.hpp"

namespace shoal {

void write_spec(const JobSpec& spec, wire::JobSpec::Builder out) {
  out.setId(spec.id);
  out.setVersion(spec.version);
  out.setFrom(spec.from);
  out.setTo(spec.to);
  out.setStep(spec.step);
  out.setPartitioner(spec.partitioning.kind);
  out.setWorkers(spec.partitioning.workers);
  out.setTaskSize(spec.partitioning.size);
  out.setTaskSizeMin(spec.partitioning.size_min);
  out.setTaskSizeMax(spec.partitioning.size_max);
  out.setRows(spec.rows);
  out.setColumns(spec.columns);
  out.setIsFloat64(spec.dtype == DType::float64);
  out.setAccumulate(spec.accumulate);
  out.setOnConflict(spec.on_conflict);
  out.setMemoryBytes(spec.memory_bytes);
  write_amounts(spec.need, out.initNeed(list_size(spec.need.amounts())));
  out.setBitstream(spec.bitstream);
  out.setLeaseSeconds(spec.expiry_seconds);
  out.setTries(spec.tries);
}

JobSpec read_spec(wire::JobSpec::Reader in) {
  JobSpec spec{in.getFrom(), in.getTo(), in.getStep()};
  spec.partitioning.kind = read_name(in.getPartitioner());
  spec.partitioning.workers = in.getWorkers();
  spec.partitioning.size = in.getTaskSize();
  spec.partitioning.size_min = in.getTaskSizeMin();
  spec.partitioning.size_max = in.getTaskSizeMax();
  spec.rows = in.getRows();
  spec.columns = in.getColumns();
  spec.dtype = in.getIsFloat64() ? DType::float64 : DType::float32;
  spec.accumulate = in.getAccumulate();
  spec.on_conflict = name_of(conflict_rule_named(to_string(in.getOnConflict())));
  spec.memory_bytes = std::min(in.getMemoryBytes(), physical_memory_bytes() / 4);
  spec.need = read_amounts(in.getNeed());
  spec.bitstream = read_name(in.getBitstream());
  spec.expiry_seconds = checked_lease_seconds(in.getLeaseSeconds());
  spec.tries = in.getTries();
  spec.id = in.getId();
  spec.version = in.getVersion();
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
