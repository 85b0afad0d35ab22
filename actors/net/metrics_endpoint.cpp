#include "actors/net/metrics_endpoint.hpp"

#include <CivetServer.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/metrics/meters.hpp"

namespace shoal {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// No label's value comes from a client: they are fixed words, or names from the server's own
// settings.
class Families {
 public:
  void begin(const char* name, MetricType type, const char* help) {
    all_.push_back({name, help, type, {}});
  }

  prometheus::ClientMetric& add(Labels labels, auto value) {
    prometheus::ClientMetric& metric = all_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    return metric;
  }

  void gauge(const char* name, const char* help, auto value) {
    begin(name, MetricType::Gauge, help);
    add({}, value);
  }

  [[nodiscard]] std::vector<prometheus::MetricFamily> take() && { return std::move(all_); }

 private:
  std::vector<prometheus::MetricFamily> all_;
};

double seconds(std::uint64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

void add_duties(Families& out, const std::vector<IteratorStats>& duties) {
  const auto labels = [](std::size_t which) {
    return Labels{{"duty", std::string(duty::names.at(which))}};
  };
  const auto family = [&](const char* name, MetricType type, const char* help, const auto& value) {
    out.begin(name, type, help);
    for (std::size_t i = 0; i < duties.size(); ++i)
      out.add(labels(i), std::invoke(value, duties[i]));
  };
  family("shoal_busy_seconds_total", MetricType::Counter,
         "Time in which at least one call was in flight.",
         [](const IteratorStats& stats) { return seconds(stats.busy_us); });
  family("shoal_calls_total", MetricType::Counter, "Calls that have ended, failures included.",
         [](const IteratorStats& stats) { return stats.calls() + stats.abandoned; });
  family("shoal_call_failures_total", MetricType::Counter, "Calls that ended in an error.",
         &IteratorStats::abandoned);
  family("shoal_calls_in_flight", MetricType::Gauge, "Calls that have begun and not ended.",
         &IteratorStats::in_flight);
  family("shoal_reply_bytes_total", MetricType::Counter, "Bytes of arrays in replies.",
         &IteratorStats::bytes_fetched);

  out.begin("shoal_call_duration_seconds", MetricType::Histogram,
            "How long the calls that succeeded took.");
  for (std::size_t i = 0; i < duties.size(); ++i) {
    const Histogram& durations = duties[i].durations_us;
    auto& histogram = out.add(labels(i), 0).histogram;
    histogram.sample_count = durations.count();
    histogram.sample_sum = seconds(durations.sum);
    // Every other limit, from 64 microseconds to 64 seconds.
    for (std::size_t limit = 5; limit <= 25; limit += 2) {
      histogram.bucket.push_back({durations.count_below(Histogram::limits.at(limit)),
                                  seconds(Histogram::limits.at(limit))});
    }
    histogram.bucket.push_back({durations.count(), std::numeric_limits<double>::infinity()});
  }
}

void add_survey(Families& out, const Survey& survey) {
  const ResourceVector held = survey.held();
  out.begin("shoal_resource_capacity", MetricType::Gauge, "How much of a resource jobs may take.");
  for (const auto& [name, amount] : survey.capacity.amounts())
    out.add({{"resource", name}}, amount);
  out.begin("shoal_resource_held", MetricType::Gauge, "How much of a resource is under lease.");
  for (const auto& [name, amount] : survey.capacity.amounts())
    out.add({{"resource", name}}, held[name]);
  out.begin("shoal_leases", MetricType::Gauge, "Leases that are held, and requests that wait.");
  out.add({{"state", "held"}}, std::ranges::count(survey.leases, true, &Lease::is_granted));
  out.add({{"state", "waiting"}}, std::ranges::count(survey.leases, false, &Lease::is_granted));
  out.begin("shoal_jobs", MetricType::Gauge, "Named jobs that are open.");
  for (const char* state : {"running", "merging", "done", "failed"})
    out.add({{"state", state}}, std::ranges::count(survey.jobs, state, &JobProgress::state));
  out.begin("shoal_devices", MetricType::Gauge, "Devices that have been found.");
  for (const char* state : {"free", "held", "quarantined"})
    out.add({{"state", state}}, std::ranges::count(survey.devices, state, &DeviceState::condition));
}

void add_cluster(Families& out, const Vitals& vitals) {
  const ServerStatus& status = vitals.status;
  const Roster& roster = *status.roster;
  out.gauge("shoal_leader", "1 on the server that orders the writes.", status.is_leader);
  out.gauge("shoal_servers", "Servers in the cluster, up or down.", roster.members.size());
  out.gauge("shoal_partitions", "Partitions that the server holds.",
            roster.find(status.id) != nullptr ? roster.held_by(status.rank).size() : 0);
  if (roster.is_fixed()) return;
  out.gauge("shoal_partitions_moving", "Partitions of the cluster that are getting new holders.",
            roster.moving());
  if (vitals.missing_replicas) {
    out.gauge("shoal_replicas_missing", "Copies of partitions on servers that are down.",
              *vitals.missing_replicas);
  }
  out.gauge("shoal_etcd_failing", "1 while the server cannot use etcd.",
            !status.etcd_problem.empty());
  out.begin("shoal_moved_bytes_total", MetricType::Counter, "Bytes of partitions received.");
  out.add({}, status.moved_bytes);
}

std::string metrics_text(const Vitals& vitals) {
  Families out;
  out.gauge("shoal_serving", "1 if the server serves, and 0 while it starts or catches up.",
            vitals.status.is_serving());
  out.gauge("shoal_log_failing", "1 while the server cannot write its log, as on a full disk.",
            !vitals.status.problem.empty());
  out.gauge("shoal_graph_version", "The newest version that the server can read.",
            vitals.status.version);
  out.gauge("shoal_nodes", "Nodes in the partitions that the server holds.", vitals.status.nodes);
  out.gauge("shoal_edges", "Edges in the partitions that the server holds.", vitals.status.edges);
  out.gauge("shoal_uptime_seconds", "Time since the server started.", seconds(vitals.uptime_us));
  out.gauge("process_resident_memory_bytes", "Resident memory, mapped files included.",
            vitals.resident_bytes);
  add_cluster(out, vitals);
  add_duties(out, vitals.duties);
  add_survey(out, vitals.survey);
  return prometheus::TextSerializer().Serialize(std::move(out).take());
}

class Pages final : public CivetHandler {
 public:
  Pages(const std::string& place, std::function<Vitals()> vitals,
        std::function<ServerStatus()> status)
      : vitals_(std::move(vitals)),
        status_(std::move(status)),
        server_(std::vector<std::string>{"listening_ports", place, "num_threads", "4",
                                         "request_timeout_ms", "5000"}) {
    for (const char* path : {"/metrics$", "/healthz$", "/readyz$"}) server_.addHandler(path, this);
  }

  bool handleGet(CivetServer* /*server*/, mg_connection* connection) override {
    const auto [status, text] = page(mg_get_request_info(connection)->local_uri);
    const std::string answer = fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\r\n{}",
        status, text.size(), text);
    mg_write(connection, answer.data(), answer.size());
    return true;
  }

 private:
  [[nodiscard]] std::pair<const char*, std::string> page(std::string_view path) const try {
    if (path == "/metrics") return {"200 OK", metrics_text(vitals_())};
    const ServerStatus status = status_();
    const bool is_well = path == "/healthz" || status.is_serving();
    return {is_well ? "200 OK" : "503 Service Unavailable", status.state + "\n"};
  } catch (...) {
    return {"503 Service Unavailable", current_error().describe() + "\n"};
  }

  std::function<Vitals()> vitals_;
  std::function<ServerStatus()> status_;
  CivetServer server_;
};

}  // namespace

std::shared_ptr<void> open_metrics_endpoint(const Address& address, std::function<Vitals()> vitals,
                                            std::function<ServerStatus()> status) try {
  return std::make_shared<Pages>(address.to_string(), std::move(vitals), std::move(status));
} catch (const std::runtime_error&) {
  fail(Errc::io_error, "Cannot serve metrics on {}. Stop what is there, or choose another address.",
       address.to_string());
}

}  // namespace shoal
