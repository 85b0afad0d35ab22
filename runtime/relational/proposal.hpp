#pragma once

#include "runtime/core/observer.hpp"
#include "runtime/relational/table_request.hpp"

namespace shoal {

struct Proposal {
  TablePlan plan;
  std::vector<std::string> doubts = {};
};

/// How likely a column of dates is to say when its row was created, by its name; 0 if it cannot.
[[nodiscard]] int rank_as_time(const std::string& column);

/// Guesses keys, links and times from the names and the values, for a person to check. It says
/// nothing that the graph or a database has said. It reads every row, and holds each table's keys.
[[nodiscard]] std::vector<Proposal> propose_tables(const TableRequest& request, const Schema& graph,
                                                   const Observer& observer);

}  // namespace shoal
