#include "runtime/metrics/loader_report.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cstdint>

#include "runtime/core/text.hpp"
#include "runtime/metrics/meters.hpp"

namespace shoal {
namespace {

constexpr double waiting_share_min = 0.1;

std::optional<std::size_t> slow_server(const std::vector<IteratorStats>& servers,
                                       const IteratorStats& network) {
  std::vector<std::pair<std::uint64_t, std::size_t>> busy;
  for (std::size_t rank = 0; rank < servers.size(); ++rank) {
    if (servers[rank].calls() + servers[rank].abandoned > 0)
      busy.emplace_back(servers[rank].busy_us, rank);
  }
  if (busy.size() < 2) return std::nullopt;
  std::ranges::sort(busy);
  const std::uint64_t usual = busy[(busy.size() - 1) / 2].first;
  const auto [most, rank] = busy.back();
  return most > 2 * usual && 2 * (most - usual) > network.busy_us ? std::optional(rank)
                                                                  : std::nullopt;
}

std::string more_workers(const LoaderSettings& settings) {
  if (settings.prefetch < settings.threads)
    return fmt::format("Raise prefetch from {} to {}, so that every thread has a batch. Or: ",
                       settings.prefetch, settings.threads + 1);
  if (settings.threads < settings.cores)
    return fmt::format("Raise threads in shoal.open from {} to {}. Or: ", settings.threads,
                       settings.cores);
  return "";
}

void blame(LoaderReport& report, const std::vector<IteratorStats>& meters,
           const LoaderSettings& settings) {
  const auto work = [&](std::size_t which) { return meters[which].durations_us.sum; };
  const auto limit = [&](const char* name, std::string advice) {
    report.limit = name;
    report.advice = std::move(advice);
  };
  const bool waits_for_servers =
      2 * work(stage::network) > work(stage::sample) + work(stage::features);
  if (report.waiting_share < waiting_share_min)
    return limit("model", "The loader keeps up, and none of its settings will help.");
  if (meters[stage::hand_over].busy_us > report.waits.busy_us) {
    return limit("hand-over",
                 "Raise batch_size, or leave out string features: each becomes Python objects.");
  }
  if (waits_for_servers) report.slow_server = slow_server(report.servers, meters[stage::network]);
  if (const auto rank = report.slow_server) {
    return limit("network",
                 fmt::format("Check the load, disk and link of {}; `shoal top` shows it.",
                             printable(settings.servers.at(*rank))));
  }
  // Batches were made in under half the time, so the queue stood full, or empty between epochs.
  if (2 * (work(stage::sample) + work(stage::features)) < report.waits.busy_us) {
    return limit(
        "hand-over",
        "Raise batch_size: the batches are so small that passing them on is most of the work.");
  }
  if (2 * work(stage::disk) > work(stage::sample) + work(stage::features)) {
    return limit(
        "disk",
        "Raise feature_cache in shoal.open, store the features as int8 or float16, or move "
        "the graph to a faster disk.");
  }
  // A disk that is asked for a page in every 50 microseconds has long been the slower part.
  if (work(stage::sample) > work(stage::features) &&
      meters[stage::paged_lists].bytes_fetched / 4096 * 50 > work(stage::sample)) {
    return limit(
        "disk",
        "The neighbour lists do not stay in memory. Add memory, lower feature_cache or the "
        "fanout, or spread the graph over more servers.");
  }
  if (work(stage::features) > work(stage::sample)) {
    return limit("features",
                 more_workers(settings) + "Name fewer in features=, or store them as float16.");
  }
  if (waits_for_servers) {
    return limit(
        "network",
        fmt::format("Raise threads in shoal.open above {}, so that more batches are on their way.",
                    settings.threads));
  }
  limit("sample", more_workers(settings) + "Lower the fanout, most of all that of the last hop.");
}

std::string describe(const LoaderReport& report, const IteratorStats& waited) {
  const auto share = [&](const IteratorStats& stats) {
    return 100 * std::min(1.0, ratio(stats.busy_us, report.waits.lifetime_us));
  };
  std::string text = waited.report();
  if (report.limit.empty()) return text;
  std::vector<std::string> busy;
  for (const auto& [name, stats] : report.stages) {
    if (stats.calls() > 0) busy.push_back(fmt::format("{} {:.0f}%", name, share(stats)));
  }
  text += fmt::format("\nBusy: {}", fmt::join(busy, ", "));
  if (!report.servers.empty()) {
    const auto most = std::ranges::max_element(report.servers, {}, &IteratorStats::busy_us);
    text += fmt::format("; servers {:.0f}% to {:.0f}% (rank {})",
                        share(std::ranges::min(report.servers, {}, &IteratorStats::busy_us)),
                        share(*most), most - report.servers.begin());
  }
  const std::uint64_t rows = report.cache_hits + report.cache_misses;
  if (report.disk_bytes + rows > 0)
    text += fmt::format("\nRead from disk: {}", format_bytes(report.disk_bytes));
  if (rows > 0)
    text +=
        fmt::format("; {:.0f}% of rows came from the cache", 100 * ratio(report.cache_hits, rows));
  const std::string limit = report.slow_server ? fmt::format("server {}", *report.slow_server)
                            : report.limit == "model" ? "the model, or whatever else the loop does"
                                                      : report.limit;
  return text + fmt::format("\nLimited by: {}\n{}", limit, report.advice);
}

}  // namespace

LoaderReport LoaderReport::of(const std::vector<IteratorStats>& meters,
                              const LoaderSettings& settings) {
  LoaderReport report{meters.at(stage::wait)};
  report.stages = {{"sample", meters[stage::sample]},
                   {"features", meters[stage::features]},
                   {"network", meters[stage::network]},
                   {"hand-over", meters[stage::hand_over]}};
  const auto sum_of = [&](std::size_t meter) { return meters[meter].bytes_fetched; };
  report.disk_bytes = sum_of(stage::disk) + sum_of(stage::paged_lists);
  report.cache_hits = sum_of(stage::cached_rows);
  report.cache_misses = sum_of(stage::missed_rows);
  if (report.cache_misses > 0)
    report.stages.emplace(report.stages.begin() + 2, "disk", meters[stage::disk]);
  report.servers.assign(meters.begin() + stage::first_server, meters.end());
  // The consumer waits through the hand-over too.
  IteratorStats waited = report.waits;
  waited.busy_us += meters[stage::hand_over].busy_us;
  waited.lifetime_us = std::max(waited.lifetime_us, waited.busy_us);
  report.waiting_share = ratio(waited.busy_us, waited.lifetime_us);
  if (report.waits.calls() > 1) blame(report, meters, settings);
  report.text = describe(report, waited);
  return report;
}

}  // namespace shoal
