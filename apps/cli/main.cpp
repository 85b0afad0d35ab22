#include <fmt/core.h>
#include <csignal>

#include "apps/cli/completion.hpp"
#include "apps/cli/flags.hpp"
#include "apps/cli/misuse.hpp"
#include "runtime/core/error.hpp"

namespace shoal::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_misuse = 2;

int run(int argc, char** argv) {
  CLI::App app("Shoal holds a graph and streams sampled batches to graph neural networks.",
               "shoal");
  app.set_version_flag("--version", "shoal " SHOAL_VERSION);
  app.require_subcommand(0, 1);
  app.add_subcommand("demo", "Generate a graph, load it and stream an epoch")->callback(demo);
  add_graph_verbs(app);
  add_job_verbs(app);
  add_cluster_verbs(app);
  add_completion_verb(app);
  if (argc > 1 && argv[1] == completion_request) {
    fmt::print("{}", complete(app, std::vector<std::string>(argv + 2, argv + argc)));
    return 0;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "{}\nRun with --help for the usage.\n", describe_misuse(app, error));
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
  std::ignore =
      std::signal(SIGXFSZ, SIG_IGN);  // Past `ulimit -f`, a write then fails as on a full disk.
  try {
    return shoal::cli::run(argc, argv);
  } catch (...) {
    const shoal::Error error = shoal::current_error();
    std::fputs((error.describe() + "\n").c_str(), stderr);
    return error.code() == shoal::Errc::invalid_argument ? shoal::cli::exit_misuse
                                                         : shoal::cli::exit_failure;
  }
}
