#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "apps/cli/commands.hpp"
#include "runtime/core/error.hpp"
#include "runtime/formats/numbers.hpp"

namespace shoal::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_misuse = 2;

/// A verb whose first argument is the graph. Its callback owns the arguments.
template <class Arguments>
std::pair<CLI::App*, Arguments*> add_verb(CLI::App& app, const std::string& name,
                                          const std::string& help, void (*run)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App* verb = app.add_subcommand(name, help);
  verb->add_option("GRAPH", arguments->graph, "The graph's directory")->required();
  verb->callback([arguments, run] { run(*arguments); });
  return {verb, arguments.get()};
}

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
          "--feature", add_features, "A .npy or Matrix Market file; row i belongs to node i")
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
  verb->add_flag_function(
      "--header,!--no-header", [&options](std::int64_t given) { options.header = given > 0; },
      "Whether the first row names the columns");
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

void add_info(CLI::App& app) {
  const auto [verb, arguments] =
      add_verb(app, "info", "Show a graph's counts, types and features", info);
  verb->add_flag("--json", arguments->json, "Print one JSON object");
}

void add_sample(CLI::App& app) {
  const auto [verb, arguments] =
      add_verb(app, "sample", "Sample the neighbourhood of some nodes", sample);
  verb->add_option("--seeds", arguments->seeds, "Ids, such as 1,2,3")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->required();
  verb->add_option("--fanout", arguments->fanout,
                   "Edges a node in each hop, such as 15,10; -1 is all")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->required();
  verb->add_option("--type", arguments->type, "The node type of the seeds");
  verb->add_flag("--weighted", arguments->weighted, "Draw edges in proportion to their weights");
  verb->add_flag("--replace", arguments->replace, "Draw with replacement");
  const auto set_seed = [seed = &arguments->seed](const std::string& text) {
    *seed = parse_integer<std::uint64_t>(text);
    if (!*seed) throw CLI::ValidationError("--seed takes a whole number from 0, not " + text);
  };
  verb->add_option_function<std::string>("--seed", set_seed, "Makes the sample repeatable")
      ->type_name("N");
  verb->add_flag("--json", arguments->json, "Print one JSON object");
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
  add_info(app);
  add_sample(app);
  add_verb(app, "check", "Verify every checksum, and name any damaged file", check);
  add_copy(app, "backup", "Copy one version of a graph, even while it is written", backup);
  add_copy(app, "export", "Write a graph out as files that load reads", export_files);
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
