#include "runtime/writes/write_budget.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

bool WriteBudget::add(std::uint64_t bytes) {
  constexpr std::uint64_t batch_bytes_min = 16 * mebibyte;  // So nothing that fits the log spills.
  constexpr std::uint64_t batch_bytes_max = 256 * mebibyte;
  held_bytes_ += bytes;
  added_bytes_ += bytes;
  // The rest is for the shards that build it.
  const std::uint64_t room = policy_.memory_bytes / 4 * 3;
  return held_bytes_ >=
         std::max(has_spilled() ? std::min(room / 2, batch_bytes_max) : room, batch_bytes_min);
}

void WriteBudget::spill(std::span<Write* const> pieces, const Observer& observer, bool may_go_on) {
  const bool is_first = !spiller_;  // That batch leaves no memory for the next.
  if (is_first) spiller_.emplace(policy_.directory, are_read_once_);
  if (writing_.valid()) writing_.get();
  spiller_->take(pieces);
  held_bytes_ = 0;
  if (is_first || !may_go_on) return spiller_->write(observer);
  writing_ = std::async(std::launch::async, [this] { spiller_->write({}); });
}

void WriteBudget::check_disk(std::string_view stage, std::uint64_t done, std::uint64_t total) {
  constexpr std::uint64_t sample_bytes = 32 * mebibyte;
  // Later lines may be longer, and less packed.
  constexpr double sure_share = 0.75;
  if (stage != stage_ || done == 0) {  // A stage starts again for each link of a table.
    stage_ = stage;
    added_before_stage_ = added_at_check_ = added_bytes_;
  }
  if (policy_.directory.empty() || done == 0 || done >= total ||
      added_bytes_ - added_at_check_ < sample_bytes) {
    return;
  }
  added_at_check_ = added_bytes_;
  const double rate =
      static_cast<double>(added_bytes_ - added_before_stage_) / static_cast<double>(done);
  const double needed = static_cast<double>(held_bytes_) + rate * static_cast<double>(total - done);
  if (!has_spilled() && needed < static_cast<double>(policy_.memory_bytes)) return;
  const std::uint64_t free = free_disk_bytes(policy_.directory);
  if (sure_share * needed <= static_cast<double>(free)) return;
  fail(Errc::io_error,
       "{}: the rest needs about {} in {}, where there is room for {}. Free some space, or choose "
       "a larger disk.",
       stage, format_bytes(static_cast<std::uint64_t>(needed)),
       printable(policy_.directory.string()), format_bytes(free));
}

}  // namespace shoal
