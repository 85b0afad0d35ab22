#include "actors/net/tls.hpp"

#include <sys/socket.h>
#include <unistd.h>
#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

kj::Own<kj::TlsContext> make_tls(const std::optional<Credentials>& credentials) try {
  if (!credentials) return {};
  const kj::TlsCertificate authority(kj::StringPtr(credentials->authority));
  const kj::TlsKeypair own{kj::TlsPrivateKey(kj::StringPtr(credentials->key)),
                           kj::TlsCertificate(kj::StringPtr(credentials->certificate))};
  kj::TlsContext::Options options;
  options.useSystemTrustStore = false;
  options.verifyClients = true;
  options.trustedCertificates = kj::arrayPtr(&authority, 1);
  options.defaultKeypair = own;
  return kj::heap<kj::TlsContext>(options);
} catch (const kj::Exception& exception) {
  fail(Errc::bad_format,
       "The TLS files are not a certificate with its key: {}. `shoal certs` makes them.",
       printable(exception.getDescription().cStr()));
}

bool is_own_user(kj::AsyncIoStream& stream) {
  ucred peer{};
  unsigned size = sizeof peer;
  stream.getsockopt(SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.uid == geteuid();
}

}  // namespace shoal
