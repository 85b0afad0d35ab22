#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace shoal {

/// The one name in every server's certificate, and the one that clients expect at any address.
inline constexpr const char* certified_name = "server.shoal.invalid";

/// Makes a new directory with a new authority's certificate, ca.pem, and with server.pem,
/// server.key, client.pem and client.key. The authority's key is not kept.
void make_certificates(const std::filesystem::path& directory, int days);

/// The PEM text that one side of a connection needs.
struct Credentials {
  std::vector<std::string> authorities;  ///< One certificate each.
  std::string certificate;
  std::string key;

  /// `role` is "server" or "client".
  [[nodiscard]] static Credentials read(const std::filesystem::path& directory,
                                        const std::string& role);
};

}  // namespace shoal
