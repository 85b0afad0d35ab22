#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "runtime/cluster/link.hpp"
#include "runtime/core/buffer_pool.hpp"
#include "runtime/jobs/hop_task.hpp"

namespace shoal {

/// A client's side of a hop: it gives every server the input, and each task to a server that holds
/// its nodes' edges. A task whose server fails runs again on a replica, and counts once.
class HopDispatch {
 public:
  /// A row for each node, in rising order of key. The last two may be empty.
  struct Input {
    Buffer keys;
    Buffer scales = {};
    Buffer values = {};
  };

  /// Takes the results of consecutive keys, from `first` on.
  using Take = std::function<void(std::size_t first, const Buffer& rows)>;

  /// A link that `is_embedded` carries any amount by reference.
  HopDispatch(Link& link, bool is_embedded, Control& control);

  /// With no input, the results are the keys' in-degrees.
  void run(HopTask task, const Input* input, std::span<const Key> keys, const Take& take);

  /// Whether each server can read any node's features itself.
  [[nodiscard]] bool has_whole_servers() const { return link_.roster()->is_fully_replicated(); }

  [[nodiscard]] const std::set<std::string>& ran_on() const { return ran_on_; }
  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }

 private:
  /// The servers keep it until the result is dropped.
  [[nodiscard]] std::shared_ptr<void> share(std::uint64_t id, const Input& input) const;
  void run_tasks(const HopTask& task, std::span<const Key> keys, std::size_t& done,
                 const Take& take);

  Link& link_;
  bool is_embedded_;
  Control& control_;
  std::size_t window_ = 2;
  BufferPool pool_;
  std::set<std::string> ran_on_;
  std::set<std::string> warnings_;
};

}  // namespace shoal
