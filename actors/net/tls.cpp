#include "actors/net/tls.hpp"

#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

kj::Own<kj::TlsContext> make_tls(const std::optional<Credentials>& credentials) try {
  if (!credentials) return {};
  // KJ takes several certificates in one text for a chain, and would trust only the first.
  std::vector<kj::TlsCertificate> authorities;
  authorities.reserve(credentials->authorities.size());
  for (const std::string& pem : credentials->authorities)
    authorities.emplace_back(kj::StringPtr(pem));
  const kj::TlsKeypair own{kj::TlsPrivateKey(kj::StringPtr(credentials->key)),
                           kj::TlsCertificate(kj::StringPtr(credentials->certificate))};
  kj::TlsContext::Options options;
  options.useSystemTrustStore = false;
  options.verifyClients = true;
  options.trustedCertificates = kj::arrayPtr(authorities.data(), authorities.size());
  options.defaultKeypair = own;
  return kj::heap<kj::TlsContext>(options);
} catch (const kj::Exception& exception) {
  fail(Errc::bad_format,
       "The TLS files are not a certificate with its key: {}. `shoal certs` makes them.",
       printable(exception.getDescription().cStr()));
}

}  // namespace shoal
