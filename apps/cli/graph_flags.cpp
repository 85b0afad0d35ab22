#include <fmt/core.h>

#include "apps/cli/flags.hpp"
#include "runtime/formats/dates.hpp"
#include "runtime/graph/scan_plan.hpp"
#include "runtime/relational/table_request.hpp"

namespace shoal::cli {
namespace {

void add_files(CLI::App& verb, LoadArguments& arguments) {
  LoadRequest& request = arguments.request;
  auto* files = verb.add_option_group("Files", "All of them together make one new version");
  files->require_option();
  for (const auto& [flag, sources, help] :
       {std::tuple("--edges", &request.edges, "Edge lists, Matrix Market graphs or OGB's folders"),
        std::tuple("--nodes", &request.nodes, "Node tables: an id and features")}) {
    const auto add = [list = sources](const std::vector<std::string>& paths) {
      for (const std::string& path : paths) list->emplace_back(std::filesystem::path(path));
    };
    files->add_option_function<std::vector<std::string>>(flag, add, help)->type_name("FILE");
  }
  const auto add_features = [&request](const std::vector<std::string>& features) {
    for (const std::string& feature : features) {
      const std::size_t equals = feature.find('=');
      if (equals == std::string::npos) {
        throw CLI::ValidationError("--feature takes NAME=FILE, not " + feature);
      }
      request.features.push_back(
          {feature.substr(0, equals), std::filesystem::path(feature.substr(equals + 1))});
    }
  };
  files
      ->add_option_function<std::vector<std::string>>(
          "--feature", add_features, "A matrix in any format; row i belongs to node i")
      ->type_name("NAME=FILE");
  auto* tables =
      files
          ->add_option("--tables", arguments.tables,
                       "A folder of tables, a SQLite or DuckDB file, or a PostgreSQL URL")
          ->type_name("SOURCE");
  for (const char* flag : {"--edges", "--nodes", "--feature"})
    tables->excludes(files->get_option(flag));
  verb.add_option("--schema", arguments.schema,
                  "The tables' keys, links and times, as --dry-run prints them")
      ->type_name("FILE.toml")
      ->needs(tables);
  one_of(verb.add_option("--mode", arguments.mode,
                         "What to do with the rows that the tables have (upsert)"),
         load_mode_names)
      ->needs(tables);
}

void add_load(CLI::App& app) {
  const auto [verb, arguments] =
      add_verb(app, "load", "Add files to a graph, all or nothing", load);
  add_files(*verb, *arguments);
  LoadOptions& options = arguments->request.options;
  verb->add_option("--type", options.type, "Such as user, or user:rates:movie for edges");
  verb->add_flag("--dry-run", options.dry_run,
                 "Show how the files would be read, and change nothing");
  verb->add_flag("--undirected", options.undirected, "Add the reverse of each edge too");
  verb->add_flag("--reverse", options.reverse, "Swap the two ends of each edge");
  for (const auto& [flag, column, holds] :
       {std::tuple("--src", &options.src, "sources"),
        std::tuple("--dst", &options.dst, "destinations"),
        std::tuple("--weight", &options.weight, "weights, or none"),
        std::tuple("--time", &options.time, "times, or none"),
        std::tuple("--relation", &options.relation, "relations, or none"),
        std::tuple("--id", &options.id, "a node table's ids"),
        std::tuple("--label", &options.label, "a node table's types, or none")}) {
    verb->add_option(flag, *column, fmt::format("The column of {}", holds))->type_name("COL");
  }
  one_of(verb->add_option("--ids", options.ids, "The kind of id of a new node type"),
         id_kind_names);
  verb->add_option_function<std::string>(
          "--row-ids",
          [&request = arguments->request](const std::string& path) {
            request.row_ids = std::filesystem::path(path);
          },
          "A node table or a list of ids, in the order of each matrix's rows")
      ->type_name("FILE");
  verb->add_option("--first-id", options.first_id, "The node of each matrix's first row (0)")
      ->type_name("ID");
  verb->add_flag("--skip-empty", options.skip_empty, "An empty cell keeps a node's earlier value");
  add_header_flag(*verb, options.header);
  verb->add_flag_function(
      "--quotes,!--no-quotes", [&options](std::int64_t count) { options.quotes = count > 0; },
      "Whether quotes enclose cells, or are only text");
  verb->add_option("--encoding", options.encoding, "Such as cp1252 or utf-16 (utf-8)");
  one_of(verb->add_option("--dates", options.dates, "How to read a date such as 01/02/03"),
         date_order_names);
  verb->add_option("--time-scale", options.time_scale,
                   "Multiply times, as by 1000 to keep milliseconds")
      ->type_name("N");
  verb->add_option("--separator", options.separator, "One character, tab or space");
  one_of(verb->add_option("--decimal", options.decimal, "The decimal mark"), {".", ","});
  verb->add_option_function<std::string>(
      "--comments", [&options](const std::string& marks) { options.comments = marks; },
      "The characters that start a comment line (#%)");
  verb->add_option("--declare", options.declare, "A feature's type, such as x=float32[100]")
      ->type_name("NAME=TYPE");
  verb->add_option("--memory", options.memory, "Rows beyond this wait on disk (1Gi)")
      ->type_name("SIZE");
  add_count(*verb, "--threads", arguments->threads, "The most cores to use (all)");
  verb->footer(
      "FILE may be a directory of parts, or - for standard input.\nCOL is a name in the header, or "
      "a position from 1.");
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
        add_verb(app, "info",
                 "Describe a graph: its types, degrees, features, times, tags and servers", info);
    add_json(*verb, *arguments);
    verb->add_flag_function(
        "--degrees,!--no-degrees",
        [info = arguments](std::int64_t given) { info->degrees = given > 0; },
        "Count degrees however long it takes, or not at all");
    verb->add_flag("--full", arguments->full, "Count every figure, however long it takes");
    verb->footer(fmt::format(
        "No figure is an estimate. To stay quick, it reads about {} at most, cheapest\nfigures "
        "first. The rest are shown as not counted, or in JSON as null.",
        format_bytes(quick_scan_bytes)));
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
    one_of(verb->add_option("--direction", arguments->direction, "Which edges to follow (in)"),
           {"in", "out"});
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
  add_list(*add, "--time", edges->times, "Each edge's time: a whole number, or a date");
  on_nodes("remove-nodes", "Remove nodes, with the edges at both their ends", remove_nodes);
  on_edges("remove-edges", "Remove every edge between each pair", remove_edges);
  const auto [unset, values] =
      on_nodes("unset-features", "Take the values of features from some nodes", unset_features);
  add_list(*unset, "--feature", values->features, "Their names, such as x,y")->required();
  const auto [drop, feature] =
      add_verb(app, "drop-feature", "Remove a feature, with all its values", drop_feature);
  drop->add_option("--feature", feature->features, "Its name")->expected(1)->required();
  add_type(*drop, *feature);
  const auto [old, times] =
      add_verb(app, "expire", "Remove the edges and the timed nodes that are older", expire);
  old->add_option("--before", times->before, "A whole number, or a date")->required();
  old->add_option("--time-feature", times->time_feature, "The nodes' times; by default `time`");
  add_type(*old, *times);
  const auto [verb, arguments] =
      add_verb(app, "clear", "Remove every node or edge of a type", clear);
  add_type(*verb, *arguments);
}

void add_copy(CLI::App& app, const std::string& name, const std::string& help,
              void (*run)(const CopyArguments&)) {
  const auto [verb, arguments] = add_verb(app, name, help, run);
  verb->add_option("OUT", arguments->target, "A new directory")->required();
}

void add_tag(CLI::App& app) {
  const auto [verb, arguments] =
      add_verb(app, "tag", "Keep the present version on disk by name, or list the tags", tag);
  CLI::Option* name = verb->add_option("NAME", arguments->name, "With none, it lists them");
  verb->add_flag("--delete", arguments->deletes, "Remove the tag")->needs(name);
}

void add_restore(CLI::App& app) {
  const auto arguments = std::make_shared<CopyArguments>();
  CLI::App* verb = app.add_subcommand(
      "restore", "Fill an empty graph from a backup or an export, with its version and edge ids");
  verb->add_option("BACKUP", arguments->target, "The directory of a backup, an export or a graph")
      ->required();
  verb->add_option("GRAPH", arguments->graph,
                   "A new directory, or a new cluster's shoal://HOST:PORT")
      ->required();
  add_cluster_flags(*verb, *arguments);
  verb->callback([arguments] { restore(*arguments); });
}

}  // namespace

void add_graph_verbs(CLI::App& app) {
  add_load(app);
  add_reads(app);
  add_changes(app);
  add_verb(app, "compact", "Merge the layers of every table, and erase removed data", compact);
  add_tag(app);
  add_verb(app, "check", "Verify every checksum, and name any damaged file", check);
  add_copy(app, "backup", "Copy one version of a graph, even while it is written", backup);
  add_copy(app, "export", "Write a graph out as CSV and .npy files", export_files);
  add_restore(app);
}

}  // namespace shoal::cli
