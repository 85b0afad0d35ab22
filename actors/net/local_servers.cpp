#include "actors/net/local_servers.hpp"

#include <map>
#include <mutex>

#include "runtime/core/fork.hpp"

namespace shoal {
namespace {

struct Registry {
  std::map<std::pair<pid_t, std::string>, Service*> services;  // A forked child has none of them.
};

Registry& registry() {
  static auto* const instance = new Registry;  // Never destroyed: servers may outlive main.
  return *instance;
}

}  // namespace

std::shared_ptr<void> bind_local_server(const std::string& address, Service& service) {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  const std::pair key(getpid(), address);
  if (!registry().services.emplace(key, &service).second) {
    fail(Errc::io_error, "This process already runs a server at {}.", address);
  }
  return {&service, [key](void*) {
            const std::scoped_lock guard(fork_safe_mutex<Registry>());
            registry().services.erase(key);
          }};
}

bool with_local_server(const std::string& address, const std::function<void(Service&)>& use) {
  const std::scoped_lock lock(fork_safe_mutex<Registry>());
  const auto found = registry().services.find({getpid(), address});
  if (found != registry().services.end()) use(*found->second);
  return found != registry().services.end();
}

}  // namespace shoal
