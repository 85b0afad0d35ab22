#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/cluster/link.hpp"

namespace shoal {

/// Whether it failed for a reason of that one server.
[[nodiscard]] bool other_replica_may_help(const Outcome& outcome);

/// One step of a read, for keys that many servers hold. The keys go out in consecutive blocks, a
/// bounded window of them at a time, and each block as one request to each server that it needs.
/// A request that fails or is slow goes to the next replica too. Blocks come back whole and in
/// order.
class Scatter {
 public:
  /// Answers for a group of partitions, if they can be read in this process.
  using Shortcut = std::function<std::optional<Reply>(const Routes::Group&, const Request&)>;

  struct Step {
    std::uint64_t version = 0;
    std::function<void(wire::PartRequest::Builder)> describe;
    std::size_t reply_bytes_per_key = sizeof(Key);  ///< An estimate, which sizes the blocks.
    std::shared_ptr<Meters> meters = {};            ///< A loader's, if the step is for one.
    Shortcut shortcut = {};
    std::optional<Seconds> patience = {};  ///< For trying again, in place of the timeout.
  };

  /// A step whose requests are tasks, which may wait their turn for as long as the server works.
  struct Tasks {
    std::uint64_t version = 0;
    Request request;
    std::size_t block_keys = 1;
    std::size_t window_blocks = 1;
    std::shared_ptr<Meters> meters = {};
    Shortcut shortcut = {};
    std::optional<Seconds> patience = {};
  };

  struct Block {
    std::vector<std::uint16_t> part_of;  ///< For each key. A part's reply has its keys in order.
    std::vector<std::size_t> sizes;      ///< For each part, as are the replies.
    std::vector<Reply> replies;
  };

  /// Each is empty, or has a value that travels with each key.
  using Companions = std::initializer_list<std::span<const std::uint64_t>>;

  /// Copies the keys and their companions, and sends the first requests.
  Scatter(Link& link, const Step& step, std::span<const Key> keys, Companions companions = {});
  [[nodiscard]] static Scatter of_tasks(Link& link, Tasks tasks, std::span<const Key> keys) {
    return {link, std::move(tasks), keys, {}, true};
  }

  /// The next block, or nothing at the end. Throws if no replica of one of its parts answers.
  [[nodiscard]] std::optional<Block> next(Control& control);

 private:
  struct Part {
    const Routes::Group* group;
    Columns columns;
    Retry retry;
    std::vector<std::uint32_t> untried = {};  // In this round, last first.
    std::uint32_t asked = 0;                  // Last.
    SteadyClock::time_point asked_at = {};
    std::uint32_t unanswered = 0;
    std::optional<Error> failure = {};  // The most telling one of this round.
    std::optional<Error> expiry = {};
    std::optional<SteadyClock::time_point> resend_at = {};
    std::optional<Outcome> outcome = {};
  };

  struct Flight {
    std::size_t first;
    std::size_t size;
    std::shared_ptr<const Routes> routes;
    std::vector<std::uint16_t> part_of = {};
    std::vector<std::shared_ptr<Part>> parts = {};
  };

  Scatter(Link& link, Tasks tasks, std::span<const Key> keys, Companions companions,
          bool is_patient);

  [[nodiscard]] Flight launch(std::size_t first, std::size_t size);
  void fill_window();
  /// Gives up all flights, and sends the keys from `first` on again.
  void launch_again(std::size_t first);
  void send(const std::shared_ptr<Part>& part);
  void receive(const std::shared_ptr<Part>& part, Outcome outcome);
  /// Sends it again, or to another replica as well, if that is due.
  void follow_up(const std::shared_ptr<Part>& part);
  /// False if one of its parts has failed, and a later roster may have moved that.
  [[nodiscard]] bool await_first(Control& control);

  Link& link_;
  std::uint64_t version_;
  Request request_;
  std::vector<std::vector<std::uint64_t>> columns_;  // The keys, then their companions.
  std::size_t block_keys_max_;
  std::size_t block_keys_;
  std::size_t window_blocks_;
  bool is_patient_;
  std::shared_ptr<Meters> meters_;
  Shortcut shortcut_;
  Seconds patience_;
  std::size_t launched_ = 0;
  std::deque<Flight> flights_;
  std::uint64_t next_tag_ = 0;
  std::map<std::uint64_t, std::weak_ptr<Part>> sent_;
  Inbox inbox_;
};

}  // namespace shoal
