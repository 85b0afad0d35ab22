#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "runtime/graph/schema.hpp"
#include "runtime/propagation/propagate_options.hpp"

// What a client and its servers agree on. messages/propagation.capnp describes the fields.

namespace shoal {

enum class Norm : std::uint8_t { gcn, mean, sum };
enum class SelfLoops : std::uint8_t { add, remaining, none };
enum class DeviceChoice : std::uint8_t { cpu, faster, opencl, fpga };

struct PropagationPlan {
  struct Hop {
    std::vector<std::uint32_t> edge_types;
  };

  struct Order {
    std::uint32_t node_type = 0;
    std::vector<std::uint32_t> partitions = {};
    std::vector<std::uint64_t> counts = {};
    bool is_consecutive = false;
    Key lowest_key = 0;
  };

  std::string job = {};
  std::uint64_t version = 0;
  std::uint32_t feature = 0;
  std::vector<Hop> path = {};
  std::uint32_t hops = 0;
  Norm norm = Norm::gcn;
  SelfLoops self_loops = SelfLoops::add;
  bool weighted = false;
  double restart = 0;
  double clamp_low = -std::numeric_limits<double>::infinity();
  double clamp_high = std::numeric_limits<double>::infinity();
  bool has_fill = false;
  double fill = 0;
  DeviceChoice device = DeviceChoice::cpu;
  std::uint64_t memory_bytes = 0;
  bool keeps_result = false;
  bool reads_in_place = false;
  std::vector<Order> orders = {};

  /// Looks the names up. The result has no job, version or orders yet, and has to be checked.
  [[nodiscard]] static PropagationPlan of(const PropagateOptions& options, const Schema& schema);

  /// Throws, in a user's terms where a user may be the cause, unless it can run on such a graph.
  /// The calls below need that.
  void check(const Schema& schema) const;

  /// Steps count from 1 here.
  [[nodiscard]] const Hop& hop(std::uint32_t step) const { return path[(step - 1) % path.size()]; }
  /// The type whose nodes have the rows of a step's table.
  [[nodiscard]] std::uint32_t node_type(std::uint32_t step, const Schema& schema) const;
  [[nodiscard]] const Feature& input(const Schema& schema) const;
  [[nodiscard]] ValueType result_type(const Schema& schema) const;
  /// Of a step's table. The first keeps narrow values as they are, for there is less to read.
  [[nodiscard]] DType table_dtype(std::uint32_t step, const Schema& schema) const;

  [[nodiscard]] bool has_weights(std::uint32_t step, const Schema& schema) const;
  /// Whether a server with every partition would get the same bytes by that.
  [[nodiscard]] bool may_read_in_place(const Schema& schema) const;

  /// Whether a hop is nothing but weighted sums.
  [[nodiscard]] bool is_linear() const { return restart == 0 && !clamps(); }
  [[nodiscard]] bool clamps() const {
    return clamp_low != PropagationPlan().clamp_low || clamp_high != PropagationPlan().clamp_high;
  }
};

struct TableName {
  std::uint32_t step = 0;
  std::uint32_t first_column = 0;
  std::uint32_t width = 0;

  [[nodiscard]] bool is_keys() const { return width == 0; }
  auto operator<=>(const TableName&) const = default;
};

struct HopTask {
  TableName table = {};
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::vector<std::uint32_t> recipients = {};
};

struct Opened {
  std::uint64_t memory_bytes = 0;
  std::uint32_t cores = 1;
};

struct TaskReport {
  struct Miss {
    std::uint32_t rank = 0;
    std::string code = {};
    std::string message = {};
  };

  std::string ran_on = {};
  std::vector<std::string> warnings = {};
  std::vector<Miss> missed = {};
  std::uint64_t nonzeros = 0;
};

}  // namespace shoal
