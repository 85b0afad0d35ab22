#include "apps/cli/top_screen.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>
#include <utility>

#include "runtime/cluster/info.hpp"
#include "runtime/core/text.hpp"
#include "runtime/core/text_table.hpp"
#include "runtime/metrics/meters.hpp"

namespace shoal::cli {
namespace {

constexpr std::size_t history_seconds = 60;

std::string cut(std::string text, std::size_t characters) {
  if (TextTable::characters_in(text) <= characters) return text;
  std::size_t end = 0;
  for (std::size_t seen = 0; end < text.size(); ++end) {
    if ((text[end] & 0xC0) != 0x80 && ++seen >= characters) break;
  }
  return text.substr(0, end) + "…";
}

/// The newest at the right. A cell is the mean of its seconds, and blank if none was measured.
std::string graph(const auto& history, auto field, double top, std::size_t width) {
  constexpr std::array<std::string_view, 8> bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::vector<std::pair<double, double>> cells(width);
  for (std::size_t age = 0; age < history.size(); ++age) {
    auto& [sum, count] = cells[width - 1 - age * width / history_seconds];
    if (const auto& rates = history[history.size() - 1 - age])
      std::tie(sum, count) = std::pair(sum + (*rates).*field, count + 1);
  }
  std::string text;
  for (const auto& [sum, count] : cells) {
    text +=
        count == 0
            ? " "
            : bars.at(static_cast<std::size_t>(std::round(7 * std::min(1.0, sum / count / top))));
  }
  return text;
}

/// With fixed peers, the leader is always rank 0.
std::string state_of(const ServerStatus& server) {
  if (server.shown_state() != "serving" || server.roster->is_fixed())
    return printable(server.shown_state());
  return server.member().is_draining ? "draining" : server.is_leader ? "leader" : "serving";
}

}  // namespace

void TopScreen::add(std::vector<Vitals> servers) {
  std::map<ServerId, History> histories;
  for (const Vitals& now : servers) {
    History& history = histories[now.status.id] = std::move(histories_[now.status.id]);
    const auto earlier = std::ranges::find(servers_, now.status.id,
                                           [](const Vitals& each) { return each.status.id; });
    if (earlier == servers_.end()) continue;
    const Vitals& before = *earlier;
    std::optional<Rates>& rates = history.emplace_back();
    if (!before.duties.empty() && !now.duties.empty() && now.uptime_us > before.uptime_us) {
      const auto grown = [&](const auto& figure) {
        const std::uint64_t was = figure(before.duties[duty::requests]);
        return ratio(std::max(figure(now.duties[duty::requests]), was) - was,
                     now.uptime_us - before.uptime_us);
      };
      rates = {
          1e6 * grown([](const IteratorStats& stats) { return stats.calls() + stats.abandoned; }),
          std::min(1.0, grown([](const IteratorStats& stats) { return stats.busy_us; }))};
    }
    if (history.size() > history_seconds) history.pop_front();
  }
  histories_ = std::move(histories);
  servers_ = std::move(servers);
}

std::string TopScreen::heading() const {
  std::uint64_t version = 0;
  std::size_t serving = 0;
  for (const Vitals& server : servers_) {
    version = std::max(version, server.status.version);
    serving += server.status.is_serving() ? 1 : 0;
  }
  const std::uint32_t replicas = servers_.at(0).status.roster->replicas;
  return fmt::format("{} of {} servers serve{}, with {} replica{}", serving, servers_.size(),
                     serving == 0 ? "" : fmt::format(" version {}", version), replicas,
                     replicas == 1 ? "" : "s");
}

std::vector<std::string> TopScreen::server_lines(std::size_t graph_width) const {
  double requests_max = 1;
  for (const auto& [id, history] : histories_) {
    for (const auto& rates : history)
      requests_max = std::max(requests_max, rates.value_or(Rates{}).requests);
  }
  const auto with_graph = [&](const std::string& figure, const History& history, auto field,
                              double top) {
    return graph_width == 0 ? figure : figure + " " + graph(history, field, top, graph_width);
  };
  TextTable table({"SERVER", "STATE", " REQ/S", "BUSY", "MEMORY"});
  for (const Vitals& server : servers_) {
    const History& history = histories_.at(server.status.id);
    const bool is_known = !history.empty() && history.back().has_value();
    const Rates now = is_known ? history.back().value_or(Rates{}) : Rates{};
    const std::string name =
        fmt::format("{} {}", server.status.rank, printable(server.status.member().address));
    table.add({graph_width == 0 ? name : cut(name, 18), state_of(server.status),
               with_graph(is_known ? fmt::format("{:6.0f}", now.requests) : "     -", history,
                          &Rates::requests, requests_max),
               with_graph(is_known ? fmt::format("{:3.0f}%", 100 * now.busy) : "   -", history,
                          &Rates::busy, 1),
               server.duties.empty() ? "-" : format_bytes(server.resident_bytes)});
  }
  return table.lines(graph_width == 0 ? 2 : 1);
}

std::vector<std::string> TopScreen::job_lines() const {
  struct Job {
    std::string progress = "running";
    ResourceVector held = {};
    std::size_t waiting = 0;
  };
  std::map<std::string, Job> jobs;
  for (const Vitals& server : servers_) {
    for (const JobProgress& job : server.survey.jobs) {
      jobs[job.name].progress =
          fmt::format("{} {:.0f}%, {} tasks", printable(job.state),
                      std::floor(100 * ratio(job.iterations_done, job.iterations)), job.running);
    }
    for (const Lease& lease : server.survey.leases) {
      if (lease.is_granted)
        jobs[lease.job].held += lease.need;
      else
        ++jobs[lease.job].waiting;
    }
  }
  if (jobs.empty()) return {"No jobs"};
  TextTable table({"JOB", "STATE", "WAITING", "HOLDS"});
  for (const auto& [name, job] : jobs)
    table.add({cut(printable(name), 24), job.progress, std::to_string(job.waiting),
               job.held.to_string()});
  return table.lines();
}

std::vector<std::string> TopScreen::device_lines() const {
  TextTable table({"DEVICE", "SERVER", "STATE"});
  for (const Vitals& server : servers_) {
    for (const DeviceState& device : server.survey.devices) {
      table.add({printable(device.alias), std::to_string(server.status.rank),
                 printable(device.describe())});
    }
  }
  return table.empty() ? std::vector<std::string>{"No devices in use"} : table.lines();
}

std::vector<std::string> TopScreen::lines(std::optional<Size> size) const {
  constexpr std::size_t figures_width = 56;
  const std::size_t graph_width =
      size ? std::clamp((std::max(size->columns, figures_width) - figures_width) / 2,
                        std::size_t{1}, history_seconds)
           : 0;
  std::vector<std::string> problems;
  std::vector<ServerStatus> statuses;
  for (const Vitals& server : servers_) {
    statuses.push_back(server.status);
    if (!server.status.problem.empty()) problems.push_back(printable(server.status.problem));
  }
  std::ranges::copy(cluster_notes(statuses), back_inserter(problems));
  std::vector<std::vector<std::string>> sections{server_lines(graph_width), problems, job_lines(),
                                                 device_lines()};
  if (problems.empty()) sections.erase(sections.begin() + 1);

  // The longest section gives way until all fit.
  std::vector<std::size_t> shown(sections.size());
  std::ranges::transform(sections, shown.begin(),
                         [](const auto& section) { return section.size(); });
  while (size && 1 + shown.size() + std::reduce(shown.begin(), shown.end()) > size->rows &&
         std::ranges::max(shown) > 1)
    --*std::ranges::max_element(shown);
  std::vector<std::string> lines{heading() + (size ? ". Graphs: 60 s. q quits." : "")};
  for (std::size_t i = 0; i < sections.size(); ++i) {
    lines.emplace_back();
    lines.insert(lines.end(), sections[i].begin(),
                 sections[i].begin() + static_cast<std::ptrdiff_t>(shown[i]));
    if (shown[i] < sections[i].size())
      lines.back() = fmt::format("… and {} more", sections[i].size() - shown[i] + 1);
  }
  if (!size) return lines;
  lines.resize(std::min(lines.size(), size->rows));
  for (std::string& line : lines) line = cut(std::move(line), size->columns);
  return lines;
}

}  // namespace shoal::cli
