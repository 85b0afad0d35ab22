#include "runtime/loading/matrix_edges.hpp"

#include "runtime/core/error.hpp"
#include "runtime/loading/edge_sink.hpp"
#include "runtime/loading/feature_matrix.hpp"
#include "runtime/matrix_files/matrix_market.hpp"

namespace shoal {
namespace {

void add_numbered_nodes(std::size_t type, std::uint64_t count, Destination& to) {
  if (to.numbers) (*to.numbers)[type].add_first(count);
  for (std::uint64_t first = 0; first < count; first += run_rows_max)
    to.write.add_nodes(type, row_keys(first, std::min<std::uint64_t>(run_rows_max, count - first)));
}

}  // namespace

void read_matrix_edges(Input& input, const LoadOptions& options, Destination& to) {
  const bool drops_values = options.weight == "none";
  if (!(options.src + options.dst + options.time + options.relation).empty() ||
      (!options.weight.empty() && !drops_values)) {
    fail(Errc::invalid_argument,
         "{} is a Matrix Market file, which has no columns to choose. --reverse transposes it.",
         input.name());
  }
  MatrixMarket matrix(input);
  require_room_for_nodes(input.name(), std::max(matrix.rows(), matrix.columns()));
  const EdgeTypeName type = to.types.edge_type_to_write(options.type);
  const std::size_t sources = numbered_node_type(input.name(), type.source, to.write);
  const std::size_t destinations = numbered_node_type(input.name(), type.destination, to.write);

  // A symmetric matrix holds its reverse edges already.
  const bool mirrored = matrix.is_symmetric() && sources == destinations;
  const bool weighted = matrix.field() != MatrixMarket::Field::pattern && !drops_values;
  EdgeSink sink(to, {.undirected = options.undirected && !mirrored});
  const auto route = sink.route(type, {.weights = weighted});
  if (options.undirected) to.write.mark_as_undirected(route.forward->type);
  matrix.for_each([&](const MatrixMarket::Entry& entry) {
    const auto weight = weighted ? to_weight(entry.real) : 1;
    if (!weight) {
      fail(Errc::bad_number,
           "{}: {} cannot be a weight, which is a finite float32. Rescale it, or pass --weight "
           "none to load the edges alone.",
           matrix.place(), entry.real);
    }
    sink.add(route, {options.reverse ? entry.column : entry.row,
                     options.reverse ? entry.row : entry.column, *weight});
  });
  sink.hand_over();
  sink.warn_if_repeated(input.name());
  add_numbered_nodes(sources, options.reverse ? matrix.columns() : matrix.rows(), to);
  add_numbered_nodes(destinations, options.reverse ? matrix.rows() : matrix.columns(), to);

  to.report.summaries.push_back(fmt::format(
      "{}: a {} x {} matrix{}, with an edge from each entry's {}{}", input.name(), matrix.rows(),
      matrix.columns(), matrix.is_symmetric() ? " stored by one half" : "",
      options.reverse ? "column to its row" : "row to its column",
      weighted ? ", weighted by its value" : ""));
  if (matrix.rows() != matrix.columns() && options.type.empty() && sources == destinations) {
    to.warn(fmt::format(
        "{}: the matrix is not square, but row i and column i became one node. Pass --type "
        "row:to:column to keep them apart.",
        input.name()));
  }
}

}  // namespace shoal
