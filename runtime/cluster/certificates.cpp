#include "runtime/cluster/certificates.hpp"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <memory>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/replacement.hpp"
#include "runtime/core/text.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal {
namespace {

void require(bool succeeded) {
  if (!succeeded)
    fail(Errc::internal, "OpenSSL failed: {}", ERR_error_string(ERR_get_error(), nullptr));
}

struct KeyAndCertificate {
  std::shared_ptr<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::shared_ptr<X509> certificate{X509_new(), X509_free};
};

using Extensions = std::vector<std::pair<int, std::string>>;

/// With no `authority`, it signs itself.
KeyAndCertificate issue(const std::string& name, const Extensions& extensions, int days,
                        const KeyAndCertificate* authority) {
  KeyAndCertificate own;
  require(own.key && own.certificate);
  const KeyAndCertificate& signer = authority != nullptr ? *authority : own;
  X509* certificate = own.certificate.get();
  const auto* text = reinterpret_cast<const unsigned char*>(name.c_str());
  require(X509_set_version(certificate, X509_VERSION_3) == 1 &&
          ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), fresh_seed()) == 1 &&
          // A day's grace for a host whose clock is behind.
          X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) != nullptr &&
          X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr) != nullptr &&
          X509_set_pubkey(certificate, own.key.get()) == 1 &&
          X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8, text,
                                     -1, -1, 0) == 1 &&
          X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::shared_ptr<X509_EXTENSION> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()), X509_EXTENSION_free);
    require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  }
  require(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0);
  return own;
}

void write_pem(const std::filesystem::path& path, mode_t mode, const auto& write) {
  const File file(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  const std::shared_ptr<BIO> out(BIO_new_fd(file.descriptor(), BIO_NOCLOSE), BIO_free);
  require(out && write(out.get()) == 1);
  file.sync();
}

/// Each certificate of a PEM file, as a text of its own.
std::vector<std::string> read_certificates(const std::filesystem::path& path) {
  const std::string text = File(path, O_RDONLY).read_all();
  const std::shared_ptr<BIO> in(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                BIO_free);
  require(in != nullptr);
  std::vector<std::string> certificates;
  for (std::size_t start = 0;;) {
    X509* certificate = PEM_read_bio_X509_AUX(in.get(), nullptr, nullptr, nullptr);
    if (certificate == nullptr) break;
    X509_free(certificate);
    const std::size_t end = text.size() - BIO_ctrl_pending(in.get());
    certificates.push_back(text.substr(start, end - start));
    start = end;
  }
  const bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (!is_at_end || certificates.empty()) {
    fail(Errc::bad_format, "{}: certificate {} is damaged, or is not in PEM format.",
         printable(path.string()), certificates.size() + 1);
  }
  return certificates;
}

}  // namespace

void make_certificates(const std::filesystem::path& directory, int days) {
  const KeyAndCertificate authority = issue(fmt::format("Shoal authority {:016x}", fresh_seed()),
                                            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                             {NID_key_usage, "critical,keyCertSign"},
                                             {NID_subject_key_identifier, "hash"}},
                                            days, nullptr);
  const auto leaf = [&](const std::string& name, const std::string& uses) {
    return issue(name,
                 {{NID_basic_constraints, "critical,CA:FALSE"},
                  {NID_key_usage, "critical,digitalSignature"},
                  {NID_ext_key_usage, uses},
                  {NID_authority_key_identifier, "keyid"},
                  {NID_subject_alt_name, "DNS:" + name}},
                 days, &authority);
  };
  // A server is also a client of its peers, but a client cannot pass for a server.
  const KeyAndCertificate server = leaf(certified_name, "serverAuth,clientAuth");
  const KeyAndCertificate client = leaf("client.shoal.invalid", "clientAuth");
  create_directory_atomically(directory, [&](const std::filesystem::path& partial) {
    for (const auto& each : {std::pair("ca", &authority), std::pair("server", &server),
                             std::pair("client", &client)}) {
      const std::string stem = partial / each.first;
      const KeyAndCertificate& identity = *each.second;
      write_pem(stem + ".pem", 0666,
                [&](BIO* out) { return PEM_write_bio_X509(out, identity.certificate.get()); });
      if (&identity == &authority) continue;
      write_pem(stem + ".key", 0600, [&](BIO* out) {
        return PEM_write_bio_PrivateKey(out, identity.key.get(), nullptr, nullptr, 0, nullptr,
                                        nullptr);
      });
    }
  });
}

Credentials Credentials::read(const std::filesystem::path& directory, const std::string& role) try {
  Credentials credentials;
  credentials.authorities = read_certificates(directory / "ca.pem");
  credentials.certificate = File(directory / (role + ".pem"), O_RDONLY).read_all();
  credentials.key = File(directory / (role + ".key"), O_RDONLY).read_all();
  return credentials;
} catch (const Error& error) {
  fail(error.code(), "{} `shoal certs` makes the files that TLS needs.", error.what());
}

}  // namespace shoal
