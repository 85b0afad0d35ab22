#include <nanobind/stl/map.h>
#include <chrono>
#include <filesystem>
#include <string>

#include "apps/python/native/bindings.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/cluster/certificates.hpp"
#include "runtime/cluster/launcher.hpp"

namespace shoal::python {

void bind_cluster(nb::module_& module, nb::class_<NativeGraph>& graph) {
  nb::class_<ClusterServerOptions>(module, "ClusterServerOptions")
      .def(nb::init<std::filesystem::path, std::string, std::uint32_t, std::uint32_t, std::uint32_t,
                    std::size_t, std::string, std::filesystem::path, bool>(),
           nb::kw_only(), nb::arg("directory"), nb::arg("peers"), nb::arg("rank"),
           nb::arg("replicas"), nb::arg("partitions"), nb::arg("threads"), nb::arg("listen"),
           nb::arg("tls"), nb::arg("insecure"))
      .def_rw("allow_other_users", &ClusterServerOptions::allow_other_users)
      .def_rw("connections_max", &ClusterServerOptions::connections_max)
      .def_rw("config", &ClusterServerOptions::config)
      .def_rw("job_capacity", &ClusterServerOptions::job_capacity)
      .def_rw("metrics", &ClusterServerOptions::metrics);

  nb::class_<ClusterServer>(module, "ClusterServer")
      .def("__init__",
           [](ClusterServer* self, const ClusterServerOptions& options) {
             without_gil([&] { new (self) ClusterServer(options); });
           })
      .def("address", &ClusterServer::address)
      .def("wait",
           [](const ClusterServer& self) {
             without_gil([&] { self.wait({GilReleased::check_signals}); });
           })
      .def("close", [](ClusterServer& self) { without_gil([&] { self.close(); }); });

  module.def("names_cluster", names_cluster);
  module.def("server_settings", server_settings);
  module.def("launcher_rank", launcher_rank);
  module.def("with_rank", with_rank);
  module.def("make_certificates", make_certificates);
  module.def("stop", [](const std::string& address, double timeout,
                        const std::filesystem::path& tls) {
    return without_gil([&] {
      return Client::stop_servers({address, false, 1, tls}, {std::chrono::duration<double>(timeout),
                                                             {GilReleased::check_signals}});
    });
  });

  graph.def("traffic", [](const NativeGraph& self) {
    const Traffic traffic = self.client.traffic();
    return nb::make_tuple(traffic.rounds, traffic.requests, traffic.bytes_sent,
                          traffic.bytes_received);
  });
}

}  // namespace shoal::python
