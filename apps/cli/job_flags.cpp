#include <memory>
#include <string>
#include <utility>

#include "apps/cli/flags.hpp"
#include "apps/cli/job_commands.hpp"
#include "runtime/matrix_files/matrix_metadata.hpp"

namespace shoal::cli {
namespace {

void add_config(CLI::App& verb, GraphArguments& arguments) {
  verb.add_option("--config", arguments.config, "Resources and devices: TOML, or a yarn-site.xml")
      ->type_name("FILE");
}

void add_format(CLI::App& verb, std::string& format) {
  one_of(verb.add_option("--format", format, "Of the result (by the file's name)"),
         matrix_format_names);
}

void add_merge(CLI::App& app) {
  const auto request = std::make_shared<MergeRequest>();
  CLI::App* verb = app.add_subcommand("merge", "Merge workers' copies of a matrix, or convert one");
  verb->add_option("OUT", request->target, "Replaced only on success")->required();
  verb->add_option("PART", request->parts, "Each worker's copy: a file, or a directory of parts");
  verb->add_option("--original", request->original, "What the workers started from (all zeros)")
      ->type_name("MATRIX");
  verb->add_flag("--accumulate", request->accumulate, "Add up the workers' changes");
  one_of(verb->add_option("--on-conflict", request->on_conflict,
                          "If workers changed a cell differently (error)"),
         conflict_rule_names);
  add_format(*verb, request->format);
  add_count(*verb, "--block-size", request->block_size,
            "Of the binary format (the original's, or 1000)");
  add_header_flag(*verb, request->header);
  verb->add_option("--memory", request->memory, "Blocks beyond this wait on disk (256Mi)")
      ->type_name("SIZE");
  add_count(*verb, "--threads", request->threads, "The most mergers (one for each core)");
  verb->callback([request] { merge(*request); });
}

void add_propagate(CLI::App& app) {
  const auto [verb, arguments] =
      add_verb(app, "propagate", "Spread a feature over some hops of edges", propagate);
  PropagateOptions& options = arguments->options;
  ResultTarget& target = arguments->target;
  verb->add_option("--feature", options.feature, "A numeric feature of the edges' sources")
      ->required();
  add_count(*verb, "--hops", options.hops, "How many (1)");
  one_of(verb->add_option("--norm", options.norm, "How neighbours are weighed (gcn)"), norm_names);
  verb->add_option("--type", options.types,
                   "Such as user:follows:user. Repeat it to follow several")
      ->allow_extra_args(false);
  verb->add_option("--metapath", options.metapath, "Edge types to follow in turn, one for each use")
      ->type_name("TYPE")
      ->allow_extra_args(false);
  verb->add_flag("--weighted", options.weighted, "Use the edges' weights");
  one_of(verb->add_option("--self-loops", options.self_loops, "Which nodes get one (add for gcn)"),
         self_loop_names);
  verb->add_option("--restart", options.restart, "The share of the input that each hop gets back")
      ->type_name("SHARE");
  verb->add_option_function<std::pair<double, double>>(
          "--clamp", [&options](const auto& range) { options.clamp = range; },
          "Keep each hop's values within these")
      ->type_name("LOW HIGH");
  verb->add_option("--fill", options.fill, "The value of nodes that have none")
      ->type_name("NUMBER");
  auto* result = verb->add_option_group("Result");
  result->require_option(1);
  const CLI::Validator is_named(
      [](const std::string& name) { return name.empty() ? "The name is empty" : ""; }, "");
  result->add_option("--out", target.file, "A matrix, whose row i belongs to node i")
      ->type_name("FILE")
      ->check(is_named);
  result->add_option("--into", target.feature, "A feature, stored as one write")
      ->type_name("NAME")
      ->check(is_named);
  add_format(*verb, target.format);
  verb->add_option("--row-ids", target.row_ids,
                   "Give each node the next row, and list their ids here")
      ->type_name("FILE");
  one_of(verb->add_option("--device", options.device, "Where the sums are taken (auto)"),
         device_names);
  verb->add_option("--memory", options.memory, "Past this, a few columns go at a time (2Gi)")
      ->type_name("SIZE");
  add_count(*verb, "--threads", arguments->threads, "The most cores to use (all)");
  add_config(*verb, *arguments);
}

std::pair<CLI::App*, SurveyArguments*> add_survey(CLI::App& app, const std::string& name,
                                                  const std::string& help,
                                                  void (*run)(const SurveyArguments&)) {
  const auto [verb, arguments] = add_verb(app, name, help, run);
  verb->get_option("GRAPH")->required(false)->description(
      "A cluster's shoal://HOST:PORT (this host)");
  add_config(*verb, *arguments);
  verb->add_flag("--json", arguments->json, "Print JSON");
  return {verb, arguments};
}

}  // namespace

void add_job_verbs(CLI::App& app) {
  add_propagate(app);
  add_merge(app);
  {
    const auto [verb, arguments] =
        add_survey(app, "devices", "List FPGAs and OpenCL devices, and who holds them", devices);
    verb->add_flag("--kernel-source", arguments->prints_source,
                   "Print propagation's kernel, for an FPGA's compiler");
    verb->add_option("--compile", arguments->binary,
                     "Save that kernel as compiled for the first OpenCL device")
        ->type_name("FILE");
  }
  add_survey(app, "resources", "Show what jobs may take, what they hold and what waits", resources);
  const auto [verb, arguments] =
      add_verb(app, "lease", "Hold some of a server's resources until stopped", lease);
  verb->add_option("--need", arguments->need, "Such as fpga=1,memory=4Gi")->required();
  verb->add_option("--job", arguments->terms.job, "The job that it counts against");
  verb->add_option("--bitstream", arguments->terms.bitstream,
                   "Program each device with the server's ID.aocx")
      ->type_name("ID");
  verb->add_option("--for", arguments->duration, "Give them back after this long")
      ->type_name("SECONDS");
  verb->add_option("--expiry", arguments->terms.expiry_seconds,
                   "How long they stay held if this dies (5)")
      ->type_name("SECONDS");
  add_verb(app, "top", "Watch a cluster's servers, jobs and devices", top);
}

}  // namespace shoal::cli
