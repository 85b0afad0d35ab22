#include "runtime/graph/scan_plan.hpp"

#include <algorithm>

namespace shoal {
namespace {

/// Finding a list or a row takes about as long as reading this much.
constexpr std::uint64_t lookup_bytes = 32;

struct PricedScan {
  Scan scan;
  std::uint64_t bytes;
};

void price_features(const Schema& schema, TableId table, const FeatureList& features,
                    std::span<const std::uint64_t> counts, std::vector<PricedScan>& all) {
  for (table.feature = 0; table.feature < features.items.size(); ++table.feature) {
    const Feature& feature = features.items[table.feature];
    const bool holds_times = feature.is_date || feature.name == row_time_name;
    const std::uint64_t bytes =
        counts[table.feature] * std::max<std::uint64_t>(feature.type.row_bytes(), lookup_bytes);
    if (const Scan times{Scan::Figure::times, table}; holds_times && times.fits(schema))
      all.push_back({times, bytes});
    if (const Scan nans{Scan::Figure::nans, table}; nans.fits(schema)) all.push_back({nans, bytes});
  }
}

std::vector<PricedScan> price_scans(const Schema& schema, const Totals& totals) {
  std::vector<PricedScan> all;
  for (std::size_t type = 0; type < schema.node_types.size(); ++type) {
    price_features(schema, TableId::node_feature(type, 0), schema.node_types[type].features,
                   totals.nodes[type].features, all);
  }
  for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
    const EdgeType& edges = schema.edge_types[type];
    const std::uint64_t count = totals.edges[type].count;
    const auto bytes_at = [&](std::size_t end) {
      return std::min(totals.nodes[end].count, count) * lookup_bytes;
    };
    const TableId in = TableId::lists(type, Direction::in);
    all.push_back({{Scan::Figure::degrees, in}, bytes_at(edges.destination)});
    all.push_back(
        {{Scan::Figure::degrees, TableId::lists(type, Direction::out)}, bytes_at(edges.source)});
    if (edges.timed) {
      all.push_back(
          {{Scan::Figure::times, in}, bytes_at(edges.destination) + count * sizeof(std::int64_t)});
    }
    price_features(schema, TableId::edge_feature(type, 0), edges.features,
                   totals.edges[type].features, all);
  }
  return all;
}

}  // namespace

std::vector<Scan> plan_scans(const Schema& schema, const Totals& totals,
                             const ScanOptions& options) {
  std::vector<PricedScan> all = price_scans(schema, totals);
  std::ranges::stable_sort(all, {}, &PricedScan::bytes);
  std::vector<Scan> scans;
  std::uint64_t spent = 0;
  for (auto [scan, bytes] : all) {
    const ScanDepth depth = scan.figure == Scan::Figure::degrees ? options.degrees : options.values;
    if (depth == ScanDepth::none) continue;
    if (depth == ScanDepth::quick) {
      spent += bytes;
      scan.may_read = spent <= quick_scan_bytes;
    }
    scans.push_back(scan);
  }
  return scans;
}

}  // namespace shoal
