#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "actors/server/cluster_server.hpp"
#include "runtime/loading/load_request.hpp"

namespace shoal::cli {

// The verbs of the `shoal` program. Each prints its result, or throws an Error.

struct GraphArguments {
  std::string graph;
  std::size_t threads = 0;
  double timeout = 30;
  std::string tls = {};
  bool forward = false;
  std::filesystem::path config = {};
};

struct LoadArguments : GraphArguments {
  LoadRequest request;
  std::string tables;
  std::string schema;
  std::string mode;
};

struct TypedArguments : GraphArguments {
  std::string type;
  bool json = false;
};

struct InfoArguments : TypedArguments {
  std::optional<bool> degrees;
  bool full = false;
};

struct DrawArguments : TypedArguments {
  std::vector<std::string> ids;
  bool weighted = false;
  bool replace = false;
  std::optional<std::uint64_t> seed;
};

struct SampleArguments : DrawArguments {
  std::vector<std::int32_t> fanout;
};

struct NeighborsArguments : DrawArguments {
  std::int32_t fanout = -1;
  std::string direction = "in";
  bool show_weights = false;
};

struct NodesArguments : TypedArguments {
  std::optional<std::uint64_t> server;
  std::int64_t start = 0;
  std::int64_t size = std::numeric_limits<std::int64_t>::max();
  std::optional<std::uint64_t> step;
  std::optional<std::uint64_t> random;
  std::optional<std::uint64_t> seed;
};

struct RowsArguments : TypedArguments {
  std::vector<std::string> ids;
  std::vector<std::string> features;
  std::vector<std::string> values;
  std::optional<std::string> fill;
};

struct EdgesArguments : TypedArguments {
  std::vector<std::string> sources;
  std::vector<std::string> destinations;
  std::vector<std::string> weights;
  std::vector<std::string> times;
};

struct ExpireArguments : TypedArguments {
  std::string before;
  std::string time_feature;
};

struct TagArguments : GraphArguments {
  std::optional<std::string> name;
  bool deletes = false;
};

struct CopyArguments : GraphArguments {
  std::string target;
};

struct DrainArguments : GraphArguments {
  std::string server;
};

struct UpArguments {
  ClusterServerOptions server;
  std::uint32_t servers = 3;
  std::uint16_t port = 7600;
  std::uint16_t metrics_port = 0;
  std::vector<std::string> server_flags;  ///< Only those given, which override a --config file.
};

void demo();
void load(const LoadArguments& arguments);
void info(const InfoArguments& arguments);

void sample(const SampleArguments& arguments);
void neighbors(const NeighborsArguments& arguments);
void nodes(const NodesArguments& arguments);
void get_features(const RowsArguments& arguments);

void add_nodes(const RowsArguments& arguments);
void set_features(const RowsArguments& arguments);
void add_edges(const EdgesArguments& arguments);
void remove_nodes(const RowsArguments& arguments);
void remove_edges(const EdgesArguments& arguments);
void unset_features(const RowsArguments& arguments);
void drop_feature(const RowsArguments& arguments);
void expire(const ExpireArguments& arguments);
void clear(const TypedArguments& arguments);

void compact(const GraphArguments& arguments);
void tag(const TagArguments& arguments);
void check(const GraphArguments& arguments);
void backup(const CopyArguments& arguments);
void restore(const CopyArguments& arguments);
void export_files(const CopyArguments& arguments);

void serve(const ClusterServerOptions& options);
void up(const UpArguments& arguments);
void stop(const GraphArguments& arguments);
void drain(const DrainArguments& arguments);
void certs(const std::filesystem::path& directory, int days);
void scenario(const std::vector<std::filesystem::path>& files);

}  // namespace shoal::cli
