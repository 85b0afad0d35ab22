#include "runtime/formats/matrix_edges.hpp"

#include "runtime/core/error.hpp"
#include "runtime/formats/edge_sink.hpp"
#include "runtime/formats/feature_matrix.hpp"
#include "runtime/formats/matrix_market.hpp"

namespace shoal {

std::string read_matrix_edges(Input& input, const EdgeTypeName& type, const LoadOptions& options,
                              WriteBuilder& write) {
  if (!(options.src + options.dst + options.weight + options.time + options.relation).empty()) {
    fail(Errc::invalid_argument,
         "{} is a Matrix Market file, which has no columns to choose. --reverse transposes it.",
         input.name());
  }
  MatrixMarket matrix(input);
  const auto add_nodes = [&](const std::string& name, std::uint64_t count) {
    require_memory(input.name(), count, sizeof(Key));
    write.add_nodes(numbered_node_type(input.name(), name, write), row_keys(0, count));
  };
  add_nodes(type.source, options.reverse ? matrix.columns() : matrix.rows());
  add_nodes(type.destination, options.reverse ? matrix.rows() : matrix.columns());

  // A symmetric matrix holds its reverse edges already.
  const bool mirrored = matrix.is_symmetric() && type.source == type.destination;
  EdgeSink sink(write, {.weighted = matrix.field() != MatrixMarket::Field::pattern,
                        .undirected = options.undirected && !mirrored});
  const auto route = sink.route(type);
  matrix.for_each([&](const MatrixMarket::Entry& entry) {
    const auto weight = to_weight(entry.real);
    if (!weight) {
      fail(Errc::bad_number, "{}: {} cannot be a weight, which is a finite float32. Rescale it.",
           matrix.place(), entry.real);
    }
    sink.add(route, {options.reverse ? entry.column : entry.row,
                     options.reverse ? entry.row : entry.column, *weight});
  });
  sink.finish();
  return fmt::format("{} edges from a {} x {} matrix", with_commas(sink.count()), matrix.rows(),
                     matrix.columns());
}

}  // namespace shoal
