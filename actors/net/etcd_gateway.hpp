#pragma once

#include <filesystem>
#include <vector>

#include "runtime/cluster/address.hpp"
#include "runtime/etcd/etcd_keys.hpp"

namespace shoal {

struct EtcdEndpoint {
  Address address;
  bool is_secure = false;

  /// From URLs with commas between. With no scheme, one uses TLS if `prefers_tls`.
  [[nodiscard]] static std::vector<EtcdEndpoint> parse(const std::string& urls, bool prefers_tls);
  [[nodiscard]] std::string url() const;
};

/// Posts to the endpoint that answered last, and else to the others. `tls` is empty, or a directory
/// with ca.pem, and client.pem and client.key if etcd asks for them. One thread uses it at a time.
[[nodiscard]] EtcdPost connect_to_etcd(std::vector<EtcdEndpoint> endpoints,
                                       const std::filesystem::path& tls);

}  // namespace shoal
