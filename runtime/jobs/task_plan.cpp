#include "runtime/jobs/task_plan.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/matrix/tiling.hpp"

namespace shoal {
namespace {

constexpr std::array<std::string_view, 4> kind_names{"naive", "fixed", "static", "factoring"};

}  // namespace

Loop::Loop(std::int64_t from, std::int64_t to, std::int64_t step)
    : lowest_(static_cast<std::uint64_t>(from)),
      step_(step < 0 ? 0 - static_cast<std::uint64_t>(step) : static_cast<std::uint64_t>(step)) {
  if (step == 0) fail(Errc::invalid_argument, "A loop's step cannot be 0.");
  if (step > 0 ? to < from : to > from) return;
  const std::uint64_t distance = static_cast<std::uint64_t>(std::max(from, to)) -
                                 static_cast<std::uint64_t>(std::min(from, to));
  if (distance >> 63 != 0) fail(Errc::limit_exceeded, "A loop spans less than 2^63.");
  size_ = distance / step_ + 1;
  if (step < 0) lowest_ -= (size_ - 1) * step_;
}

TaskPlan::TaskPlan(std::uint64_t iterations, Partitioning how)
    : iterations_(iterations),
      how_(std::move(how)),
      kind_(static_cast<Kind>(choose("The partitioner", how_.kind, kind_names))) {
  constexpr std::uint64_t workers_max = 65'536;
  if (how_.workers == 0 || how_.workers > workers_max)
    fail(Errc::invalid_argument, "A job plans for 1 to {} workers.", with_commas(workers_max));
  if (how_.size == 0 || how_.size_min == 0 || how_.size_min > how_.size_max) {
    fail(Errc::invalid_argument,
         "A task's size is at least 1, and its least size is no more than its greatest.");
  }
  const std::uint64_t largest = kind_ == Kind::naive   ? 1
                                : kind_ == Kind::fixed ? how_.size
                                                       : how_.size_max;
  if (kind_ != Kind::even && divide_up(iterations, largest) > tasks_max) {
    fail(Errc::limit_exceeded, "A job has at most {} tasks. Make them larger.",
         with_commas(tasks_max));
  }
}

std::uint64_t TaskPlan::next_size() {
  switch (kind_) {
    case Kind::naive: return 1;
    case Kind::fixed: return how_.size;
    case Kind::even:
      return iterations_ / how_.workers + (next_.number < iterations_ % how_.workers ? 1 : 0);
    case Kind::factoring: break;
  }
  if (next_.number % how_.workers == 0) {
    wave_size_ = std::clamp(divide_up(iterations_ - next_.first, 2 * how_.workers), how_.size_min,
                            how_.size_max);
  }
  return wave_size_;
}

std::optional<Task> TaskPlan::next() {
  if (next_.first == iterations_) return std::nullopt;
  next_.count = std::min(next_size(), iterations_ - next_.first);
  return std::exchange(next_, {next_.number + 1, next_.first + next_.count});
}

}  // namespace shoal
