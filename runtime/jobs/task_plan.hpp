#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

namespace shoal {

/// The values from `from` to `to`, both included. With a negative step they are the same values,
/// rising.
class Loop {
 public:
  Loop(std::int64_t from, std::int64_t to, std::int64_t step);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t step() const { return step_; }
  [[nodiscard]] std::int64_t operator[](std::uint64_t place) const {
    return static_cast<std::int64_t>(lowest_ + place * step_);
  }

 private:
  std::uint64_t lowest_;
  std::uint64_t step_;
  std::uint64_t size_ = 0;
};

/// Consecutive iterations, by their place in the loop.
struct Task {
  std::uint64_t number = 0;
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// How a loop is cut into tasks, after SystemDS's task partitioners.
struct Partitioning {
  /// naive: one iteration each. fixed: `size` each. static: one task for each worker. factoring:
  /// waves of a task for each worker, which together take half of what is left.
  std::string kind = "factoring";
  std::uint64_t workers = 1;
  std::uint64_t size = 1;
  std::uint64_t size_min = 1;  ///< These two bound factoring's sizes.
  std::uint64_t size_max = std::numeric_limits<std::uint64_t>::max();
};

/// Makes a loop's tasks one by one. They depend on nothing but the arguments.
class TaskPlan {
 public:
  static constexpr std::uint64_t tasks_max = std::uint64_t{1} << 24;

  TaskPlan(std::uint64_t iterations, Partitioning how);

  [[nodiscard]] std::optional<Task> next();

 private:
  enum class Kind : std::uint8_t { naive, fixed, even, factoring };

  [[nodiscard]] std::uint64_t next_size();

  std::uint64_t iterations_;
  Partitioning how_;
  Kind kind_;
  Task next_;
  std::uint64_t wave_size_ = 0;
};

}  // namespace shoal
