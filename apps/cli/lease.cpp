#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "apps/cli/connection.hpp"
#include "apps/cli/job_commands.hpp"
#include "apps/cli/process.hpp"

namespace shoal::cli {

void lease(const LeaseArguments& arguments) {
  if (!names_cluster(arguments.graph)) {
    fail(Errc::invalid_argument,
         "Each process that opens a directory has a scheduler of its own, so only a cluster's "
         "shoal:// address has leases to share.");
  }
  LeaseTerms terms = arguments.terms;
  terms.need = ResourceVector::parse(arguments.need);
  const Connection graph(arguments, Access::read);
  const ResourceLease held(graph.client, terms);
  catch_stop_signals();  // Not sooner, so that Ctrl-C ends the wait for the lease.
  fmt::print("Holds {}{}{}\n", terms.need.to_string(), held.devices().empty() ? "" : ": ",
             printable(fmt::format("{}", fmt::join(held.devices(), ","))));
  std::fflush(stdout);
  const auto start = std::chrono::steady_clock::now();
  const std::chrono::duration<double> duration(arguments.duration.value_or(1e9));
  for (; !was_signalled() && std::chrono::steady_clock::now() - start < duration;
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (!held.is_held())
      fail(Errc::lease_lost,
           "The lease was not renewed in time, so others may now hold its resources.");
  }
  held.release();
}

}  // namespace shoal::cli
