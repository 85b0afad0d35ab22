#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/cluster/vitals.hpp"

namespace shoal::cli {

/// What `shoal top` shows: the latest readings of a cluster, and the rates of the last minute.
class TopScreen {
 public:
  /// One reading of every server, a second or so after the last.
  void add(std::vector<Vitals> servers);

  struct Size {
    std::size_t columns;
    std::size_t rows;
  };

  /// Lines that fit the size, with small graphs; or with no size, all of them as plain text.
  [[nodiscard]] std::vector<std::string> lines(std::optional<Size> size) const;

 private:
  struct Rates {
    double requests = 0;
    double busy = 0;
  };
  using History = std::deque<std::optional<Rates>>;  // None while the server was down.

  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::vector<std::string> server_lines(std::size_t graph_width) const;
  [[nodiscard]] std::vector<std::string> job_lines() const;
  [[nodiscard]] std::vector<std::string> device_lines() const;

  std::vector<Vitals> servers_;
  std::map<ServerId, History> histories_;
};

}  // namespace shoal::cli
