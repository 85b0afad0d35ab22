#include <nanobind/stl/map.h>
#include <chrono>
#include <filesystem>
#include <string>

#include "apps/python/native/bindings.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/cluster/certificates.hpp"

namespace shoal::python {

void bind_cluster(nb::module_& module, nb::class_<NativeGraph>& graph) {
  nb::class_<ClusterServer>(module, "ClusterServer")
      .def("__init__",
           [](ClusterServer* self, const std::map<std::string, std::filesystem::path>& flags) {
             const ClusterServerOptions options = server_options({flags.begin(), flags.end()});
             without_gil([&] { new (self) ClusterServer(options); });
           })
      .def("address", &ClusterServer::address)
      .def("wait",
           [](const ClusterServer& self) {
             without_gil([&] { self.wait({GilReleased::check_signals}); });
           })
      .def("close", [](ClusterServer& self) { without_gil([&] { self.close(); }); });

  module.def("names_cluster", names_cluster);
  module.def("make_certificates", make_certificates);
  module.def("stop", [](const std::string& address, double timeout,
                        const std::filesystem::path& tls) {
    return without_gil([&] {
      return Client::stop_servers({address, false, 1, tls}, {std::chrono::duration<double>(timeout),
                                                             {GilReleased::check_signals}});
    });
  });
  module.def("drain", [](const std::string& address, const std::string& server, double timeout,
                         const std::filesystem::path& tls) {
    without_gil([&] {
      Client::drain_server({address, false, 1, tls}, server,
                           {std::chrono::duration<double>(timeout), {GilReleased::check_signals}});
    });
  });

  graph.def("traffic", [](const NativeGraph& self) {
    const Traffic traffic = self.client.traffic();
    return nb::make_tuple(traffic.rounds, traffic.requests, traffic.bytes_sent,
                          traffic.bytes_received);
  });
}

}  // namespace shoal::python
