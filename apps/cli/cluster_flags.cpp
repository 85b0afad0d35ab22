#include <fmt/core.h>

#include "apps/cli/flags.hpp"

namespace shoal::cli {
namespace {

void add_server_flags(CLI::App& verb, ClusterServerOptions& options) {
  add_count(verb, "--replicas", options.replicas, "How many servers hold each partition (1)");
  add_count(verb, "--partitions", options.partitions, "Fixed when the cluster is made (127)");
  add_count(verb, "--threads", options.threads, "The most cores for a server to use (all)");
  verb.add_option("--job-capacity", options.job_capacity,
                  "What jobs may take, such as [memory=50%,vcores=2w,fpga=1] (100%)");
  verb.add_option("--feature-cache", options.feature_cache,
                  "Memory for rows of features that stay on disk (a quarter of all)")
      ->type_name("SIZE");
  verb.add_flag("--allow-other-users", options.allow_other_users,
                "Without TLS, admit every user of this machine");
  verb.add_option("--config", options.config, "TOML settings, or a yarn-site.xml")
      ->type_name("FILE");

  const char* const group = "On etcd";
  verb.add_option("--etcd", options.etcd,
                  "Its URLs, with commas between. Servers may then come and go")
      ->type_name("URL")
      ->group(group);
  verb.add_option("--name", options.name, "The cluster to join (shoal)")->group(group);
  verb.add_option("--etcd-tls", options.etcd_tls,
                  "Has etcd's ca.pem, and client.pem and client.key")
      ->type_name("DIR")
      ->group(group);
  add_count(verb, "--repair-delay", options.repair_delay,
            "Seconds until a dead server's partitions get new holders (30)")
      ->group(group);
  verb.add_option("--move-rate", options.move_rate,
                  "The most bytes of partitions that a server receives a second (24Mi)")
      ->type_name("SIZE")
      ->group(group);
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
  verb->add_option("--listen", options->listen, "Where to listen: on etcd, or if not as in --peers")
      ->type_name("HOST:PORT");
  verb->add_option("--advertise", options->advertise, "How others reach it, if not at --listen")
      ->type_name("HOST:PORT")
      ->group("On etcd");
  verb->add_flag("--stay-when-drained", options->stay_when_drained,
                 "Wait to be stopped after a drain, and do not end")
      ->group("On etcd");
  verb->add_option("--tls", options->tls, "Certificates from `shoal certs`")->type_name("DIR");
  verb->add_flag("--insecure", options->insecure,
                 "Without TLS, allow any address and admit anyone");
  add_count(*verb, "--connections-max", options->connections_max,
            "The most connections at once (1024)");
  verb->add_option("--metrics", options->metrics,
                   "Where to serve Prometheus, /healthz and /readyz, over plain HTTP")
      ->type_name("HOST:PORT");
  verb->footer(
      "A flag that is left out comes from its variable, such as SHOAL_SERVER_RANK, and else "
      "from\nthe file. It needs --data, and either --peers or --etcd and --listen. With no rank,\n"
      "it takes torchrun's or Slurm's. {rank} in a directory or an address stands for that.");
  verb->callback([options, verb] {
    std::map<std::string, std::string> flags;
    for (const CLI::Option* flag : verb->parse_order())
      flags[flag->get_single_name()] = flag->results().back();
    serve(server_options(std::move(flags)));
  });
}

}  // namespace

void add_cluster_verbs(CLI::App& app) {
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
  verb->callback([arguments, verb] {
    for (const char* flag :
         {"--replicas", "--partitions", "--threads", "--job-capacity", "--feature-cache",
          "--config", "--etcd", "--name", "--etcd-tls", "--repair-delay", "--move-rate"}) {
      if (verb->count(flag) == 0) continue;
      arguments->server_flags.insert(arguments->server_flags.end(),
                                     {flag, verb->get_option(flag)->as<std::string>()});
    }
    if (verb->count("--allow-other-users") > 0) {
      arguments->server_flags.push_back(
          fmt::format("--allow-other-users={}", arguments->server.allow_other_users));
    }
    up(*arguments);
  });

  add_verb(app, "stop", "Stop every server of a cluster", stop);
  const auto [drain_verb, leaver] =
      add_verb(app, "drain", "Move a server's partitions to the others, and have it leave", drain);
  drain_verb->add_option("SERVER", leaver->server, "Its HOST:PORT, as `shoal info` shows it")
      ->required();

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

}  // namespace shoal::cli
