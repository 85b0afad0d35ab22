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

void list_ids(const Client& graph, const ResultShape& shape, Replacement& file) {
  const Schema schema = graph.schema();
  const NodeType& nodes = schema.node_types[schema.node_type(shape.node_type)];
  for (std::uint64_t first = 0; first < shape.rows; first += ids_at_once) {
    const std::vector<Key> keys =
        keys_of(shape, first, std::min<std::uint64_t>(ids_at_once, shape.rows - first));
    const Array strings =
        nodes.id_kind == IdKind::string ? graph.string_ids({nodes.name, keys}) : Array{};
    for (std::size_t i = 0; i < keys.size(); ++i) {
      file.write((nodes.id_kind == IdKind::string ? csv_cell(std::string(strings.view()[i]))
                                                  : format_key(keys[i], nodes.id_kind)) +
                 "\n");
    }
  }
  file.prepare();
}

/// Returns the node type. It refuses a name or a type that does not fit, before any work is done.
std::size_t declare_result(const std::string& feature, const ResultShape& shape, bool only_updates,
                           WriteBuilder& write) {
  const std::size_t type =
      !only_updates && shape.rows > 0
          ? numbered_node_type("The job's result",
                               write.schema().node_type_to_write(shape.node_type), write)
          : write.schema().node_type(shape.node_type);
  write.set_node_feature(type, feature, {}, {shape.row_type, 0, nullptr});
  if (only_updates) write.only_update(type);
  return type;
}

void store_rows(const Client& graph, const std::string& feature, const ResultShape& shape,
                WriteBuilder& write, const std::function<void(MatrixSink&)>& merge_into) {
  const std::size_t type = declare_result(feature, shape, !shape.keys.empty(), write);
  RowSink sink(shape.rows, shape.row_type, [&](std::uint64_t first, const ArrayView& rows) {
    const std::vector<Key> keys = keys_of(shape, first, rows.rows());
    write.set_node_feature(type, feature, keys, rows);
  });
  merge_into(sink);
  require_all_nodes(graph, shape);  // One that is removed after this is left out.
}

void check_target(const ResultTarget& target) {
  if (!target.feature.empty() && !(target.file.empty() && target.row_ids.empty()))
    fail(Errc::invalid_argument, "A result goes to a file or to a feature, not to both.");
}

}  // namespace

void require_all_nodes(const Client& graph, const ResultShape& shape) {
  require_result_nodes([&] {
    for (std::size_t first = 0; first < shape.keys.size(); first += ids_at_once) {
      std::ignore =
          graph.sample({{.seed_type = shape.node_type, .string_ids = false},
                        keys_of(shape, first, std::min(ids_at_once, shape.keys.size() - first))});
    }
  });
}

std::optional<std::uint64_t> store_from_servers(const Client& graph, const ResultTarget& target,
                                                const ResultShape& shape, bool only_updates,
                                                const std::function<void()>& prepare,
                                                const SendResult& send) {
  check_target(target);
  const auto session = graph.session();
  if (target.feature.empty() || shape.rows == 0 || session->engine->is_embedded())
    return std::nullopt;
  const bool fits_log = shape.rows <= logged_bytes_max / (shape.row_type.row_bytes() + sizeof(Key));
  bool has_begun = false;
  const auto fill = [&](WriteBuilder& write) {
    std::ignore = declare_result(target.feature, shape, only_updates, write);
  };
  const auto prepare_and_send = [&](Upload& upload, const Buffer& empty_write) {
    if (!has_begun) {
      upload.require_all_serving();
      if (prepare) prepare();
      has_begun = true;
    }
    send(upload, empty_write);
  };
  for (Retry retry(session->options.timeout);;) {
    try {
      return session->write({.fill = fill, .send_result = prepare_and_send});
    } catch (const Error& error) {
      if (!may_pass(error)) throw;
      if (fits_log) return std::nullopt;
      const auto pauses = [&](Control& control) {
        return retry.pause({Errc::not_ready, ""}, control);
      };
      if (!has_begun || !session->on_this_thread(pauses)) throw;
    }
  }
}

JobResult deliver_result(const Client& graph, const ResultTarget& target, const ResultShape& shape,
                         const std::function<void(MatrixMerge&)>& produce,
                         const std::function<void(const Array&)>& fill) {
  check_target(target);
  const auto session = graph.session();
  JobResult result;
  std::filesystem::path spill_directory;
  const auto merge_into = [&](MatrixSink& sink) {
    MergeRules rules;
    rules.name_of = [](std::uint64_t /*part*/) { return "The job"; };
    rules.sums_repeats = [](std::uint64_t /*part*/) { return false; };
    const SpillPolicy policy{shape.memory_bytes, spill_directory.empty()
                                                     ? std::filesystem::temp_directory_path()
                                                     : spill_directory};
    MatrixMerge merge(sink, std::move(rules),
                      merge_settings(session->engine->actors(), policy, session->observer()));
    produce(merge);
    result.matrix = merge.finish();
  };

  if (!target.feature.empty()) {
    result.version = graph.write(
        [&](WriteBuilder& write) { store_rows(graph, target.feature, shape, write, merge_into); });
    return result;
  }
  const auto ids = target.row_ids.empty() ? nullptr : std::make_unique<Replacement>(target.row_ids);
  if (ids) list_ids(graph, shape, *ids);
  const std::size_t row_bytes = shape.row_type.row_bytes();
  const std::uint64_t columns = row_bytes / size_of(shape.row_type.dtype);
  if (target.file.empty()) {
    if (shape.rows > memory_limit_bytes() / row_bytes) {
      fail(Errc::limit_exceeded,
           "A result of {} x {} is larger than this machine's memory. Write it to a file.",
           shape.rows, columns);
    }
    result.values = {shape.row_type, shape.rows, Buffer::allocate(shape.rows * row_bytes)};
    RowSink sink(shape.rows, shape.row_type, [&](std::uint64_t first, const ArrayView& rows) {
      std::memcpy(result.values.bytes.data() + first * row_bytes, rows[0].data(),
                  rows.rows() * row_bytes);
    });
    fill ? fill(result.values) : merge_into(sink);
  } else {
    MatrixTarget file = MatrixTarget::choose(target.file, target.format);
    file.dtype = shape.row_type.dtype;
    spill_directory = file.directory();
    merge_into(*write_matrix(file, shape.rows, columns));
  }
  if (ids) ids->commit();
  return result;
}

}  // namespace shoal
