#include "actors/net/etcd_gateway.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <array>
#include <cstdlib>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

/// The wheel's curl runs on any distribution, so it cannot know where that keeps its authorities.
const char* system_authorities() {
  if (const char* chosen = std::getenv("SSL_CERT_FILE"); chosen && *chosen) return chosen;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code error; std::filesystem::exists(file, error)) return file;
  }
  return nullptr;
}

class EtcdGateway {
 public:
  EtcdGateway(std::vector<EtcdEndpoint> endpoints, const std::filesystem::path& tls)
      : endpoints_(std::move(endpoints)) {
    // Short enough to reach another endpoint before a lease runs out.
    constexpr long timeout_ms = 1000;
    if (!curl_) fail(Errc::out_of_memory, "Cannot set up a client for etcd.");
    set(CURLOPT_TIMEOUT_MS, timeout_ms);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_PROXY, "");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &EtcdGateway::take_bytes);
    set(CURLOPT_WRITEDATA, &answer_);
    if (tls.empty()) {
      if (const char* file = system_authorities()) set(CURLOPT_CAINFO, file);
      return;
    }
    if (!exists(tls / "ca.pem")) {
      fail(Errc::not_found, "{} has no ca.pem. --etcd-tls names the directory of etcd's authority.",
           printable(tls.string()));
    }
    set(CURLOPT_CAINFO, absolute(tls / "ca.pem").c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    if (!exists(tls / "client.pem")) return;
    set(CURLOPT_SSLCERT, absolute(tls / "client.pem").c_str());
    set(CURLOPT_SSLKEY, absolute(tls / "client.key").c_str());
  }

  std::string post(const std::string& path, const std::string& body) {
    std::string problems;
    for (std::size_t tries = 0; tries < endpoints_.size(); ++tries, ++turn_) {
      const std::string url = endpoints_[turn_ % endpoints_.size()].url();
      answer_.clear();
      error_[0] = '\0';
      set(CURLOPT_URL, (url + path).c_str());
      set(CURLOPT_POSTFIELDS, body.c_str());
      const CURLcode code = curl_easy_perform(curl_.get());
      long status = 0;
      curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
      if (code == CURLE_OK && status == 200) return std::move(answer_);
      const std::string cause = code == CURLE_OK    ? "It answers " + quote(answer_.substr(0, 200))
                                : error_[0] != '\0' ? printable(error_.data())
                                                    : curl_easy_strerror(code);
      problems += fmt::format("{}{}: {}.", problems.empty() ? "" : " ", printable(url), cause);
    }
    fail(Errc::unavailable, "{}", problems);
  }

 private:
  static std::size_t take_bytes(char* bytes, std::size_t /*one*/, std::size_t size, void* answer) {
    constexpr std::size_t answer_bytes_max = std::size_t{64} << 20;
    auto& text = *static_cast<std::string*>(answer);
    if (text.size() + size > answer_bytes_max) return 0;
    text.append(bytes, size);
    return size;
  }

  void set(CURLoption option, auto value) { curl_easy_setopt(curl_.get(), option, value); }

  std::vector<EtcdEndpoint> endpoints_;
  std::size_t turn_ = 0;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::string answer_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

std::vector<EtcdEndpoint> EtcdEndpoint::parse(const std::string& urls, bool prefers_tls) {
  std::vector<EtcdEndpoint> endpoints;
  for (const auto part : absl::StrSplit(urls, ',', absl::SkipWhitespace())) {
    std::string rest = absl::AsciiStrToLower(absl::StripAsciiWhitespace(part));
    const std::size_t scheme_end = rest.find("://");
    const std::string scheme = scheme_end == std::string::npos ? "" : rest.substr(0, scheme_end);
    if (!scheme.empty()) rest.erase(0, scheme_end + 3);
    if (rest.ends_with('/')) rest.pop_back();
    if ((!scheme.empty() && scheme != "http" && scheme != "https") ||
        rest.find_first_of("/@?#") != std::string::npos) {
      // The text is not repeated, because it may hold a password.
      fail(Errc::invalid_argument,
           "--etcd takes URLs such as http://HOST:2379, with commas between, and no user or path.");
    }
    endpoints.push_back({Address::parse(rest), scheme.empty() ? prefers_tls : scheme == "https"});
  }
  if (endpoints.empty()) fail(Errc::invalid_argument, "--etcd names no URL.");
  return endpoints;
}

std::string EtcdEndpoint::url() const {
  return (is_secure ? "https://" : "http://") + address.to_string();
}

EtcdPost connect_to_etcd(std::vector<EtcdEndpoint> endpoints, const std::filesystem::path& tls) {
  return std::bind_front(&EtcdGateway::post,
                         std::make_shared<EtcdGateway>(std::move(endpoints), tls));
}

}  // namespace shoal
