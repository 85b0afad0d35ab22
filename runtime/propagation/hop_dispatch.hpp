#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "runtime/cluster/upload.hpp"
#include "runtime/propagation/propagation_plan.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// What the tasks of a propagation have reported.
struct TaskSummary {
  std::set<std::string> ran_on;
  std::set<std::string> warnings;
};

/// A client's side of one attempt at a propagation. It opens it on the servers, and gives each task
/// to one that holds its nodes. It handles ranges of rows only, so its memory does not grow with
/// the graph.
///
/// A server that fails a task, or misses a block, is left out from then on, so those that remain
/// have every block. Its tasks run again on replicas. If some nodes have none left, a call throws
/// that server's error, and only a new attempt can go on.
class HopDispatch {
 public:
  /// Told how many more rows are done.
  using Advance = std::function<void(std::uint64_t rows)>;
  /// Takes the rows of the next keys.
  using Take = std::function<void(const Buffer& rows)>;

  /// Works out the plan's orders.
  HopDispatch(Link& link, PropagationPlan plan, Source& source, TaskSummary& summary);

  /// What the tables may take on each server.
  [[nodiscard]] std::uint64_t memory_bytes() const { return memory_bytes_; }

  /// The last step's table goes to the holders of each row, and any other to every server.
  void fill(const TableName& table, const Advance& advance);
  void fetch(const TableName& table, std::span<const Key> keys, const Take& take);

  /// Has the servers send the result that they have kept. Returns its count of non-zeros. A server
  /// that fails here is not left out.
  std::uint64_t store(Upload& upload, const Buffer& shape, std::uint64_t newest_version,
                      const Advance& advance);

 private:
  struct Range {
    std::size_t group;
    std::uint64_t first;
    std::uint64_t count;
    std::uint32_t number;  // Among the step's.
  };

  /// The rows of one group of partitions that no task has been given yet.
  struct Backlog {
    std::uint64_t first;
    std::uint64_t end;
    std::vector<Range> again = {};
  };

  using Describe = std::function<Request(const Range&)>;
  using Collect = std::function<void(const Range&, const Reply&)>;

  [[nodiscard]] Request request(const auto& fill, Columns columns = {}) const;
  void find_orders(Source& source);
  void open();
  void leave_out(std::uint32_t rank, const Error& cause);
  /// Those of the ranks that have not been left out. Throws if there are none.
  [[nodiscard]] Ranks remaining(const Ranks& ranks) const;
  [[nodiscard]] std::vector<Backlog> backlogs(std::uint32_t step) const;
  void run(std::vector<Backlog> backlogs, std::uint64_t task_rows, const Describe& describe,
           const Collect& collect);
  [[nodiscard]] TaskReport read_report(const Reply& reply, bool is_hop);

  Link& link_;
  PropagationPlan plan_;
  const Schema& schema_;
  Control& control_;
  TaskSummary& summary_;
  std::uint64_t id_ = fresh_id();
  std::shared_ptr<const Routes> routes_ = link_.routes();
  std::shared_ptr<void> renewals_;
  std::map<std::uint32_t, Error> left_out_;  // By rank.
  std::size_t window_ = 2;                   // Tasks at a time on each server.
  std::uint64_t memory_bytes_ = ~std::uint64_t{0};
  BufferPool pool_;
};

}  // namespace shoal
