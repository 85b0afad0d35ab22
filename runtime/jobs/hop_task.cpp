#include "runtime/jobs/hop_task.hpp"

#include "runtime/jobs/job_codec.hpp"

namespace shoal {

void HopTask::write(wire::HopTask::Builder out) const {
  write_fields(*this, out);
  out.setIsFloat64(dtype == DType::float64);
}

HopTask HopTask::read(wire::HopTask::Reader in) {
  expect_of_request(
      in.getNorm() <= wire::HopTask::Norm::SUM && in.getDevice() <= wire::HopTask::Device::FPGA,
      "norm and device");
  auto task = read_as<HopTask>(in);
  task.job = read_name(in.getJob());
  task.dtype = in.getIsFloat64() ? DType::float64 : DType::float32;
  return task;
}

}  // namespace shoal
