#include "runtime/jobs/hop_task.hpp"

#include "runtime/core/wire.hpp"
#include "runtime/jobs/job_codec.hpp"

namespace shoal {

void HopTask::write(wire::HopTask::Builder out) const {
  out.setJob(job);
  out.setVersion(version);
  out.setEdgeType(edge_type);
  out.setTable(table);
  out.setFeature(feature);
  out.setWidth(width);
  out.setIsFloat64(dtype == DType::float64);
  out.setNorm(static_cast<wire::HopTask::Norm>(norm));
  out.setDevice(static_cast<wire::HopTask::Device>(device));
}

HopTask HopTask::read(wire::HopTask::Reader in) {
  expect_of_request(
      in.getNorm() <= wire::HopTask::Norm::SUM && in.getDevice() <= wire::HopTask::Device::FPGA,
      "norm and device");
  return {read_name(in.getJob()),
          in.getVersion(),
          in.getEdgeType(),
          in.getTable(),
          in.getFeature(),
          in.getWidth(),
          in.getIsFloat64() ? DType::float64 : DType::float32,
          static_cast<Norm>(in.getNorm()),
          static_cast<DeviceChoice>(in.getDevice())};
}

}  // namespace shoal
