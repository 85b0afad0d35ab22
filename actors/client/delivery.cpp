#include "actors/client/delivery.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <vector>

#include "actors/merger.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/replacement.hpp"
#include "runtime/exports/export_cell.hpp"
#include "runtime/loading/feature_matrix.hpp"
#include "runtime/matrix_files/matrix_writer.hpp"

namespace shoal {
namespace {

constexpr std::size_t ids_at_once = 65'536;

std::vector<Key> keys_of(const ResultShape& shape, std::uint64_t first, std::uint64_t count) {
  if (shape.keys.empty()) return row_keys(first, count);
  const auto keys = shape.keys.subspan(first, count);
  return {keys.begin(), keys.end()};
}

/// Programs need the ids as they are, so they cannot be escaped as an export's are.
void refuse_formulas(const ArrayView& ids, const std::filesystem::path& path) {
  if (!is_among(lowercase(path.extension().string()), " .csv .tsv ")) return;
  for (std::size_t i = 0; i < ids.rows(); ++i) {
    if (!runs_as_formula(ids[i])) continue;
    fail(Errc::invalid_argument,
         "A spreadsheet that opened {} would run the id {} as a formula. Give the list of ids a "
         "name that ends in .txt.",
         printable(path.string()), quote(ids[i]));
  }
}

void list_ids(const Client& graph, const ResultShape& shape, const std::filesystem::path& path,
              Replacement& file) {
  const Schema schema = graph.schema();
  const NodeType& nodes = schema.node_types[schema.node_type(shape.node_type)];
  for (std::uint64_t first = 0; first < shape.rows; first += ids_at_once) {
    const std::vector<Key> keys =
        keys_of(shape, first, std::min<std::uint64_t>(ids_at_once, shape.rows - first));
    const Array strings =
        nodes.id_kind == IdKind::string ? graph.string_ids({nodes.name, keys}) : Array{};
    refuse_formulas(strings.view(), path);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      file.write((nodes.id_kind == IdKind::string ? csv_cell(std::string(strings.view()[i]))
                                                  : format_key(keys[i], nodes.id_kind)) +
                 "\n");
    }
  }
  file.prepare();
}

/// Returns the node type. It refuses a name or a type that does not fit, before any work is done.
std::size_t declare_result(const std::string& feature, const ResultShape& shape,
                           WriteBuilder& write) {
  const std::size_t type =
      !shape.only_updates && shape.rows > 0
          ? numbered_node_type("The job's result",
                               write.schema().node_type_to_write(shape.node_type), write)
          : write.schema().node_type(shape.node_type);
  write.set_node_feature(type, feature, {}, {shape.row_type, 0, nullptr});
  if (shape.only_updates) write.only_update(type);
  return type;
}

/// The last step before a commit. A node that is removed after it is left out.
void require_listed_nodes(const Client& graph, std::span<const PendingResult> results) {
  for (const PendingResult& result : results) {
    const ResultShape& shape = result.shape;
    for (std::size_t first = 0; first < shape.keys.size(); first += ids_at_once) {
      require_result_nodes(shape.node_type, [&] {
        std::ignore =
            graph.sample({{.seed_type = shape.node_type, .string_ids = false},
                          keys_of(shape, first, std::min(ids_at_once, shape.keys.size() - first))});
      });
    }
  }
}

MergeSummary merge_into(MatrixSink& sink, const PendingResult& result, const Session& session,
                        const std::filesystem::path& spill_directory = {}) {
  MergeRules rules;
  rules.name_of = [](std::uint64_t /*part*/) { return "The job"; };
  rules.sums_repeats = [](std::uint64_t /*part*/) { return false; };
  const SpillPolicy policy{result.shape.memory_bytes, spill_directory.empty()
                                                          ? std::filesystem::temp_directory_path()
                                                          : spill_directory};
  MatrixMerge merge(sink, std::move(rules),
                    merge_settings(session.engine->actors(), policy, session.observer()));
  result.merge(merge);
  return merge.finish();
}

}  // namespace

void check_target(const ResultTarget& target) {
  if (!target.feature.empty() && !(target.file.empty() && target.row_ids.empty()))
    fail(Errc::invalid_argument, "A result goes to a file or to a feature, not to both.");
}

JobResult store_results(const Client& graph, const std::string& feature,
                        std::span<const PendingResult> results) {
  JobResult stored;
  stored.version = graph.write([&](WriteBuilder& write) {
    for (const PendingResult& result : results) {
      const ResultShape& shape = result.shape;
      const std::size_t type = declare_result(feature, shape, write);
      RowSink sink(shape.rows, shape.row_type, [&](std::uint64_t first, const ArrayView& rows) {
        write.set_node_feature(type, feature, keys_of(shape, first, rows.rows()), rows);
      });
      stored.matrix = merge_into(sink, result, *graph.session());
    }
    require_listed_nodes(graph, results);
  });
  return stored;
}

std::optional<std::uint64_t> store_from_servers(const Client& graph, const std::string& feature,
                                                std::span<const PendingResult> results,
                                                const std::function<void()>& prepare,
                                                const SendResult& send) {
  const auto session = graph.session();
  double bytes = 0;
  for (const PendingResult& result : results) {
    bytes += static_cast<double>(result.shape.rows) *
             static_cast<double>(result.shape.row_type.row_bytes() + sizeof(Key));
  }
  if (bytes == 0 || session->engine->is_embedded()) return std::nullopt;
  bool has_begun = false;
  const auto fill = [&](WriteBuilder& write) {
    for (const PendingResult& result : results)
      std::ignore = declare_result(feature, result.shape, write);
  };
  const auto prepare_and_send = [&](Upload& upload, const Buffer& empty_write) {
    if (!has_begun) {
      upload.require_all_serving();
      if (prepare) prepare();
      has_begun = true;
    }
    send(upload, empty_write);
    require_listed_nodes(graph, results);
  };
  for (Retry retry(session->options.timeout);;) {
    try {
      return session->write({.fill = fill, .send_result = prepare_and_send});
    } catch (const Error& error) {
      if (!may_pass(error)) throw;
      if (bytes <= logged_bytes_max) return std::nullopt;
      const auto pauses = [&](Control& control) {
        return retry.pause({Errc::not_ready, ""}, control);
      };
      if (!has_begun || !session->on_this_thread(pauses)) throw;
    }
  }
}

JobResult deliver_result(const Client& graph, const ResultTarget& target,
                         const PendingResult& result) {
  const ResultShape& shape = result.shape;
  JobResult delivered;
  const auto ids = target.row_ids.empty() ? nullptr : std::make_unique<Replacement>(target.row_ids);
  if (ids) list_ids(graph, shape, target.row_ids, *ids);
  const std::size_t row_bytes = shape.row_type.row_bytes();
  if (target.file.empty()) {
    if (shape.rows > memory_limit_bytes() / row_bytes) {
      fail(Errc::limit_exceeded,
           "A result of {} x {} is larger than this machine's memory. Write it to a file.",
           shape.rows, shape.row_type.width());
    }
    delivered.values = {shape.row_type, shape.rows, Buffer::allocate(shape.rows * row_bytes)};
    RowSink sink(shape.rows, shape.row_type, [&](std::uint64_t first, const ArrayView& rows) {
      std::memcpy(delivered.values.bytes.data() + first * row_bytes, rows[0].data(),
                  rows.rows() * row_bytes);
    });
    if (result.fill) {
      result.fill(delivered.values);
    } else {
      delivered.matrix = merge_into(sink, result, *graph.session());
    }
  } else {
    MatrixTarget file = MatrixTarget::choose(target.file, target.format);
    file.dtype = shape.row_type.dtype;
    delivered.matrix = merge_into(*write_matrix(file, shape.rows, shape.row_type.width()), result,
                                  *graph.session(), file.directory());
  }
  if (ids) ids->commit();
  return delivered;
}

}  // namespace shoal
