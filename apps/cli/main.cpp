#include <fmt/core.h>

#include "apps/cli/flags.hpp"
#include "runtime/core/error.hpp"
#include "runtime/resources/settings.hpp"

namespace shoal::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_misuse = 2;

void add_files(CLI::App& verb, LoadRequest& request) {
  auto* files = verb.add_option_group("Files", "All of them together make one new version");
  files->require_option();
  files->add_option("--edges", request.edges, "Edge lists, or Matrix Market graphs")
      ->type_name("FILE");
  files->add_option("--nodes", request.nodes, "Node tables: an id and features")->type_name("FILE");
  const auto add_features = [&request](const std::vector<std::string>& features) {
    for (const std::string& feature : features) {
      const std::size_t equals = feature.find('=');
      if (equals == std::string::npos) {
        throw CLI::ValidationError("--feature takes NAME=FILE, not " + feature);
      }
      request.features.push_back({feature.substr(0, equals), feature.substr(equals + 1)});
    }
  };
  files
      ->add_option_function<std::vector<std::string>>(
          "--feature", add_features, "A matrix in any format; row i belongs to node i")
      ->type_name("NAME=FILE");
}

void add_load(CLI::App& app) {
  const auto [verb, arguments] =
      add_verb(app, "load", "Add files to a graph, all or nothing", load);
  add_files(*verb, arguments->request);
  LoadOptions& options = arguments->request.options;
  verb->add_option("--type", options.type, "Such as user, or user:rates:movie for edges");
  verb->add_flag("--undirected", options.undirected, "Add the reverse of each edge too");
  verb->add_flag("--reverse", options.reverse, "Swap the two ends of each edge");
  for (const auto& [flag, column, holds] :
       {std::tuple("--src", &options.src, "sources"),
        std::tuple("--dst", &options.dst, "destinations"),
        std::tuple("--weight", &options.weight, "weights, or none"),
        std::tuple("--time", &options.time, "times, or none"),
        std::tuple("--relation", &options.relation, "relations"),
        std::tuple("--id", &options.id, "a node table's ids")}) {
    verb->add_option(flag, *column, fmt::format("The column of {}", holds))->type_name("COL");
  }
  verb->add_option("--ids", options.ids, "The kind of id of a new node type")
      ->check(CLI::IsMember({"int64", "uint64", "string"}));
  add_header_flag(*verb, options.header);
  verb->add_option("--separator", options.separator, "One character, tab or space");
  verb->add_option("--decimal", options.decimal, "The decimal mark")
      ->check(CLI::IsMember({".", ","}));
  verb->add_option_function<std::string>(
      "--comments", [&options](const std::string& marks) { options.comments = marks; },
      "The characters that start a comment line (#%)");
  verb->add_option("--declare", options.declare, "A feature's type, such as x=float32[100]")
      ->type_name("NAME=TYPE");
  verb->add_option("--memory", options.memory, "Rows beyond this wait on disk (1Gi)")
      ->type_name("SIZE");
  verb->add_option("--threads", arguments->threads, "The most cores to use (all)");
  verb->footer("COL is a name in the header, or a position from 1.");
}

CLI::Option* add_list(CLI::App& verb, const std::string& flag, auto& values,
                      const std::string& help) {
  return verb.add_option(flag, values, help)->delimiter(',')->allow_extra_args(false);
}

void add_ids(CLI::App& verb, auto& arguments, const std::string& flag = "--id") {
  add_list(verb, flag, arguments.ids, "Ids, such as 1,2,3")->required();
}

void add_type(CLI::App& verb, TypedArguments& arguments) {
  verb.add_option("--type", arguments.type, "Such as user, or user:rates:movie, if several fit");
}

void add_json(CLI::App& verb, TypedArguments& arguments) {
  verb.add_flag("--json", arguments.json, "Print JSON");
}

void add_draws(CLI::App& verb, DrawArguments& arguments) {
  add_type(verb, arguments);
  verb.add_flag("--weighted", arguments.weighted, "Draw edges in proportion to their weights");
  verb.add_flag("--replace", arguments.replace, "Draw with replacement");
  add_count(verb, "--seed", arguments.seed, "Makes the sample repeatable");
  add_json(verb, arguments);
}

void add_reads(CLI::App& app) {
  {
    const auto [verb, arguments] =
        add_verb(app, "info", "Show a graph's counts, types, features and servers", info);
    add_json(*verb, *arguments);
  }
  {
    const auto [verb, arguments] =
        add_verb(app, "sample", "Sample the neighbourhood of some nodes", sample);
    add_ids(*verb, *arguments, "--seeds");
    add_list(*verb, "--fanout", arguments->fanout,
             "Edges a node in each hop, such as 15,10; -1 is all")
        ->required();
    add_draws(*verb, *arguments);
  }
  {
    const auto [verb, arguments] =
        add_verb(app, "neighbors", "Sample one hop from each id", neighbors);
    add_ids(*verb, *arguments);
    verb->add_option("--fanout", arguments->fanout, "The most edges for each id (-1, all)");
    verb->add_option("--direction", arguments->direction, "Which edges to follow (in)")
        ->check(CLI::IsMember({"in", "out"}));
    verb->add_flag("--show-weights", arguments->show_weights, "Print each edge's weight");
    add_draws(*verb, *arguments);
  }
  {
    const auto [verb, arguments] =
        add_verb(app, "nodes", "List nodes, or draw some at random", nodes);
    add_type(*verb, *arguments);
    add_count(*verb, "--server", arguments->server, "Only those at home on this rank");
    auto* random = add_count(*verb, "--random", arguments->random, "Draw this many, uniformly");
    add_count(*verb, "--seed", arguments->seed, "Makes the draw repeatable")->needs(random);
    verb->add_option("--start", arguments->start, "The first position (0)")->excludes(random);
    verb->add_option("--size", arguments->size, "The most to print (all)")->excludes(random);
    add_count(*verb, "--step", arguments->step, "The distance between positions (1)")
        ->excludes(random);
    add_json(*verb, *arguments);
  }
  const auto [verb, arguments] =
      add_verb(app, "get-features", "Print the features of some nodes", get_features);
  add_ids(*verb, *arguments);
  add_list(*verb, "--feature", arguments->features, "Names, such as x,y (all)");
  verb->add_option_function<std::string>(
      "--fill", [fill = &arguments->fill](const std::string& text) { *fill = text; },
      "What an unknown node or an unset value reads as");
  add_type(*verb, *arguments);
}

void add_changes(CLI::App& app) {
  const auto on_nodes = [&](const char* name, const char* help, void (*run)(const RowsArguments&)) {
    const auto added = add_verb(app, name, help, run);
    add_ids(*added.first, *added.second);
    add_type(*added.first, *added.second);
    return added;
  };
  const auto on_edges = [&](const char* name, const char* help,
                            void (*run)(const EdgesArguments&)) {
    const auto added = add_verb(app, name, help, run);
    add_list(*added.first, "--src", added.second->sources, "Each edge's source, such as 1,2")
        ->required();
    add_list(*added.first, "--dst", added.second->destinations, "Each edge's destination")
        ->required();
    add_type(*added.first, *added.second);
    return added;
  };
  on_nodes("add-nodes", "Add nodes with no edges", add_nodes);
  const auto [set, rows] = on_nodes("set-features", "Set one feature of some nodes", set_features);
  set->add_option("--feature", rows->features, "Its name; for a new one, as in x=float32[2]")
      ->expected(1)
      ->required();
  set->add_option("--value", rows->values, "Once for each id, such as '0.5 2'")
      ->allow_extra_args(false)
      ->required();
  const auto [add, edges] =
      on_edges("add-edges", "Add edges, and any nodes that are new", add_edges);
  add_list(*add, "--weight", edges->weights, "Each edge's weight");
  add_list(*add, "--time", edges->times, "Each edge's time");
  on_nodes("remove-nodes", "Remove nodes, with the edges at both their ends", remove_nodes);
  on_edges("remove-edges", "Remove every edge between each pair", remove_edges);
  const auto [verb, arguments] =
      add_verb(app, "clear", "Remove every node or edge of a type", clear);
  add_type(*verb, *arguments);
}

/// Fills in the flags that were not given: from SHOAL_SERVER_*, and else from the --config file.
void apply_settings(CLI::App& verb) {
  const auto set = [](CLI::Option& option, const std::string& value) {
    if (option.count() == 0) option.add_result(value)->run_callback();
  };
  for (CLI::Option* option : verb.get_options()) {
    std::string variable = "SHOAL_SERVER_" + option->get_single_name();
    std::ranges::transform(variable, variable.begin(), [](char c) {
      return c == '-' ? '_' : static_cast<char>(std::toupper(c));
    });
    if (const char* value = std::getenv(variable.c_str())) set(*option, value);
  }
  const CLI::Option* config = verb.get_option("--config");
  if (config->count() > 0) {
    const auto file = config->as<std::string>();
    for (const auto& [name, value] : Settings::read(file).section("")) {
      CLI::Option* option = verb.get_option_no_throw("--" + name);
      if (option == nullptr || name == "help" || name == "config") {
        fail(Errc::invalid_argument, "{}: {} is not a setting. `shoal serve --help` lists them.",
             printable(file), quote(name));
      }
      set(*option, value);
    }
  }
  for (const std::string name : {"data", "peers", "rank"}) {
    if (verb.count("--" + name) > 0) continue;
    if (config->count() == 0) throw CLI::RequiredError("--" + name);
    fail(Errc::invalid_argument,
         "--{0} is required. Pass it, or set {0} in {1}, above any [section].", name,
         printable(config->as<std::string>()));
  }
}

void add_server_flags(CLI::App& verb, ClusterServerOptions& options) {
  add_count(verb, "--replicas", options.replicas, "How many servers hold each partition (1)");
  add_count(verb, "--partitions", options.partitions, "Fixed when the cluster is made (127)");
  add_count(verb, "--threads", options.threads, "The most cores for a server to use (all)");
  verb.add_option("--job-capacity", options.job_capacity,
                  "What jobs may take, such as [memory=50%,vcores=2w,fpga=1] (100%)");
  verb.add_option("--config", options.config, "TOML settings, or a yarn-site.xml")
      ->type_name("FILE");
}

void add_serve(CLI::App& app) {
  const auto options = std::make_shared<ClusterServerOptions>();
  CLI::App* verb = app.add_subcommand("serve", "Run one server of a cluster");
  verb->add_option("--data", options->directory, "Its directory, created if it is missing")
      ->type_name("DIR");
  verb->add_option("--peers", options->peers,
                   "Every server's HOST:PORT by rank, with commas between");
  add_count(*verb, "--rank", options->rank, "Its place among the peers, from 0");
  add_server_flags(*verb, *options);
  verb->add_option("--listen", options->listen, "Where to listen, if not at its place in --peers")
      ->type_name("HOST:PORT");
  verb->add_option("--tls", options->tls, "Certificates from `shoal certs`")->type_name("DIR");
  verb->add_flag("--insecure", options->insecure, "Allow addresses beyond loopback without TLS");
  add_count(*verb, "--connections-max", options->connections_max,
            "The most connections at once (1024)");
  verb->add_option("--metrics", options->metrics, "Where to serve Prometheus, over plain HTTP")
      ->type_name("HOST:PORT");
  verb->footer(
      "A flag that is left out comes from its variable, such as SHOAL_SERVER_RANK, and else "
      "from\nthe file. --data, --peers and --rank are needed.");
  verb->callback([options, verb] {
    apply_settings(*verb);
    serve(*options);
  });
}

void add_cluster(CLI::App& app) {
  add_serve(app);
  const auto arguments = std::make_shared<UpArguments>();
  CLI::App* verb =
      app.add_subcommand("up", "Run a whole cluster on this machine, in the foreground");
  verb->add_option("--data", arguments->server.directory, "Gets a directory for each server")
      ->type_name("DIR")
      ->required();
  add_count(*verb, "--servers", arguments->servers, "How many (3)");
  add_count(*verb, "--port", arguments->port, "The first of their loopback ports (7600)");
  add_count(*verb, "--metrics-port", arguments->metrics_port,
            "The first of their ports for Prometheus (none)");
  add_server_flags(*verb, arguments->server);
  verb->callback([arguments] { up(*arguments); });

  add_verb(app, "stop", "Stop every server of a cluster", stop);

  const auto issue = std::make_shared<std::pair<std::filesystem::path, int>>("", 3650);
  verb = app.add_subcommand("certs", "Make an authority, and certificates for servers and clients");
  verb->add_option("DIR", issue->first, "A new directory")->required();
  verb->add_option("--days", issue->second, "How long they last (3650)")
      ->check(CLI::Range(1, 36500));
  verb->callback([issue] { certs(issue->first, issue->second); });

  const auto files = std::make_shared<std::vector<std::filesystem::path>>();
  verb = app.add_subcommand("scenario",
                            "Run scripts that start servers, break them and check the results");
  verb->add_option("FILE", *files, "Scenarios")->required();
  verb->callback([files] { scenario(*files); });
}

void add_copy(CLI::App& app, const std::string& name, const std::string& help,
              void (*run)(const CopyArguments&)) {
  const auto [verb, arguments] = add_verb(app, name, help, run);
  verb->add_option("OUT", arguments->target, "A new directory")->required();
}

int run(int argc, char** argv) {
  CLI::App app("Shoal holds a graph and streams sampled batches to graph neural networks.",
               "shoal");
  app.set_version_flag("--version", "shoal " SHOAL_VERSION);
  app.require_subcommand(0, 1);
  app.add_subcommand("demo", "Generate a graph, load it and stream an epoch")->callback(demo);
  add_load(app);
  add_reads(app);
  add_changes(app);
  add_verb(app, "compact", "Merge recent writes into the stored tables now", compact);
  add_verb(app, "check", "Verify every checksum, and name any damaged file", check);
  add_copy(app, "backup", "Copy one version of a graph, even while it is written", backup);
  add_copy(app, "export", "Write a graph out as files that load reads", export_files);
  add_job_verbs(app);
  add_cluster(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "{}\nRun with --help for the usage.\n", printable(error.what()));
    return exit_misuse;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_misuse;
  }
  if (std::fflush(stdout) != 0) fail(Errc::io_error, "Cannot write to standard output.");
  return 0;
}

}  // namespace
}  // namespace shoal::cli

int main(int argc, char** argv) {
  try {
    return shoal::cli::run(argc, argv);
  } catch (...) {
    const shoal::Error error = shoal::current_error();
    std::fputs((error.describe() + "\n").c_str(), stderr);
    return error.code() == shoal::Errc::invalid_argument ? shoal::cli::exit_misuse
                                                         : shoal::cli::exit_failure;
  }
}
