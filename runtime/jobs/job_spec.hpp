#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/core/array.hpp"
#include "runtime/jobs/task_plan.hpp"
#include "runtime/resources/resource_vector.hpp"

namespace shoal {

/// A parallel loop whose tasks write one matrix. docs/jobs.md describes the members.
struct JobSpec {
  std::int64_t from = 0;
  std::int64_t to = -1;
  std::int64_t step = 1;
  Partitioning partitioning = {};

  std::uint64_t rows = 0;
  std::uint64_t columns = 1;
  DType dtype = DType::float32;
  bool accumulate = false;
  std::string on_conflict = "error";
  std::uint64_t memory_bytes = std::uint64_t{256} << 20;

  ResourceVector need = {};
  std::string bitstream = {};
  double expiry_seconds = 5;
  std::uint32_t tries = 3;

  std::uint64_t id = 0;  ///< These three are set when the job starts.
  std::uint64_t version = 0;
  std::vector<std::uint32_t> hosts = {};

  [[nodiscard]] Loop loop() const { return {from, to, step}; }
};

}  // namespace shoal
