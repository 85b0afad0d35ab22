#include <fmt/format.h>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "apps/cli/connection.hpp"
#include "apps/cli/job_commands.hpp"
#include "runtime/core/replacement.hpp"
#include "runtime/core/text_table.hpp"
#include "runtime/devices/opencl_driver.hpp"
#include "runtime/propagation/device_sums.hpp"

namespace shoal::cli {
namespace {

using Json = nlohmann::ordered_json;

std::vector<Survey> survey_of(const SurveyArguments& arguments) {
  if (!arguments.graph.empty()) return survey(Connection(arguments, Access::scan).client, true);
  return survey(Client::open({.config = arguments.config}), true);
}

void print(const TextTable& table) { fmt::print("{}\n", fmt::join(table.lines(), "\n")); }

void print(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json or_null(std::optional<std::int64_t> number) { return number ? Json(*number) : Json(); }

void require_all_answered(const std::vector<Survey>& servers) {
  std::string problems;
  for (const Survey& server : servers)
    problems += server.problem.empty() ? "" : "\n" + server.problem;
  if (!problems.empty()) fail(Errc::unavailable, "Some servers are left out:{}", problems);
}

void compile_kernel(const SurveyArguments& arguments) {
  const Settings settings = Settings::read(arguments.config);
  OpenClDriver device(settings.text("opencl", "platform").value_or(""), 0,
                      OpenClDriver::Limits::read(settings, "opencl"));
  Replacement file(arguments.binary);
  if (is_directory(arguments.binary))
    fail(Errc::invalid_argument, "{} is a directory. Name a file.",
         printable(arguments.binary.string()));
  Control control;
  device.program(KernelImage::of(Buffer::copy_of(aggregation_source())), control);
  const KernelImage image = KernelImage::of(device.binary(control));
  file.write(image.bytes.chars());
  file.prepare();
  file.commit();
  fmt::print("Wrote {}, whose SHA-256 is {}.\n", printable(arguments.binary.string()),
             image.sha256);
}

}  // namespace

void devices(const SurveyArguments& arguments) {
  if (arguments.prints_source) return fmt::print("{}", aggregation_source());
  if (!arguments.binary.empty()) return compile_kernel(arguments);
  const std::vector<Survey> servers = survey_of(arguments);
  Json list = Json::array();
  TextTable table({"SERVER", "ALIAS", "KIND", "NODE", "HOLDS", "NAME", "STATE"});
  for (const Survey& server : servers) {
    const std::uint32_t rank = server.rank;
    for (const DeviceState& device : server.devices) {
      list.push_back({{"alias", device.alias},
                      {"major", or_null(device.major)},
                      {"minor", or_null(device.minor)},
                      {"kind", device.kind},
                      {"name", device.name},
                      {"server", rank},
                      {"state", device.condition()},
                      {"job", or_null(device.job)},
                      {"sha256", or_null(device.image)},
                      {"problem", or_null(device.problem)}});
      table.add({std::to_string(rank), printable(device.alias), printable(device.kind),
                 device.major ? fmt::format("{}:{}", *device.major, device.minor.value_or(0)) : "-",
                 device.image.empty() ? "-" : printable(device.image.substr(0, 8)),
                 device.name.empty() ? "-" : printable(device.name), printable(device.describe())});
    }
  }
  if (arguments.json)
    print(list);
  else if (table.empty())
    fmt::print("There are no devices.\n");
  else
    print(table);
  require_all_answered(servers);
}

void resources(const SurveyArguments& arguments) {
  const std::vector<Survey> servers = survey_of(arguments);
  Json list = Json::array();
  TextTable amounts({"SERVER", "RESOURCE", "TOTAL", "FOR JOBS", "HELD"});
  TextTable leases({"SERVER", "JOB", "STATE", "NEEDS", "JOB'S SHARE", "HOLDER"});
  JobShares shares;
  for (const Survey& server : servers) shares.add(server.capacity, server.leases);
  for (const Survey& server : servers) {
    const std::uint32_t rank = server.rank;
    if (!server.problem.empty()) continue;
    const ResourceVector held = server.held();
    Json& entry = list.emplace_back(Json{{"server", rank},
                                         {"total", server.total.amounts()},
                                         {"capacity", server.capacity.amounts()},
                                         {"held", held.amounts()},
                                         {"leases", Json::array()}});
    for (const auto& [name, total] : server.total.amounts()) {
      amounts.add({std::to_string(rank), name, fmt::format("{}", total),
                   fmt::format("{}", server.capacity[name]), fmt::format("{}", held[name])});
    }
    for (const Lease& lease : server.leases) {
      const std::vector<double> own = shares.of(lease.job);
      const double share = own.empty() ? 0 : own[0];
      entry["leases"].push_back({{"job", lease.job},
                                 {"dominant_share", share},
                                 {"holder", lease.holder},
                                 {"need", lease.need.amounts()},
                                 {"granted", lease.is_granted},
                                 {"devices", lease.devices}});
      const std::string state =
          !lease.is_granted ? "waits" : fmt::format("holds {}", fmt::join(lease.devices, ","));
      leases.add({std::to_string(rank), printable(lease.job), printable(state),
                  lease.need.to_string(), fmt::format("{:.0f}%", 100 * share),
                  printable(lease.holder)});
    }
  }
  if (arguments.json) {
    print(list);
  } else {
    print(amounts);
    fmt::print("\n{}", leases.empty() ? "Nothing is held, and nothing waits.\n" : "");
    if (!leases.empty()) print(leases);
  }
  require_all_answered(servers);
}

}  // namespace shoal::cli
