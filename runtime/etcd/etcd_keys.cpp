#include "runtime/etcd/etcd_keys.hpp"

#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "messages/replication.codec.h"
#include "runtime/core/error.hpp"
#include "runtime/storage/record_codec.hpp"

namespace shoal {
namespace {

using Json = nlohmann::json;

/// The shortest that etcd grants with its usual settings. A takeover waits this long.
constexpr int lease_seconds = 2;

/// etcd leaves out a number that is 0.
std::int64_t number_at(const Json& object, const char* name) {
  return std::stoll(object.value(name, "0"));
}

std::string bytes_at(const Json& object, const char* name) {
  std::string bytes;
  absl::Base64Unescape(object.value(name, ""), &bytes);
  return bytes;
}

Json key_of(const std::string& key, Json more = Json::object()) {
  more["key"] = absl::Base64Escape(key);
  return more;
}

Json all_under(std::string prefix, Json more) {
  Json range = key_of(prefix, std::move(more));
  ++prefix.back();
  range["range_end"] = absl::Base64Escape(prefix);
  return range;
}

Json is_written_at(const std::string& key, std::int64_t revision) {
  return key_of(key, {{"target", "MOD"}, {"result", "EQUAL"}, {"mod_revision", revision}});
}

Json is_leased_by(const std::string& key, const std::string& lease) {
  return key_of(key, {{"target", "LEASE"}, {"result", "EQUAL"}, {"lease", lease}});
}

template <class Schema>
Json put(const std::string& key, const auto& value, const std::string& lease = "0") {
  const auto message = Message<Schema>::build([&](auto out) { write_fields(value, out); });
  return {{"request_put", key_of(key, {{"value", absl::Base64Escape(std::string(message.bytes()))},
                                       {"lease", lease}})}};
}

Json call(const EtcdPost& post, const std::string& path, const Json& request) {
  const std::string text = post(path, request.dump());
  const Json answer = Json::parse(text, nullptr, false);
  // A lease is renewed through a stream, whose answers are wrapped.
  Json result = answer.is_object() ? answer.value("result", answer) : Json();
  if (result.contains("header")) return result;
  fail(Errc::unavailable, "It answers {}.", quote(text.substr(0, 200)));
}

bool transact(const EtcdPost& post, const std::vector<Json>& conditions,
              const std::vector<Json>& changes) {
  return call(post, "/v3/kv/txn", {{"compare", conditions}, {"success", changes}})
      .value("succeeded", false);
}

}  // namespace

EtcdKeys::EtcdKeys(EtcdPost post, const std::string& cluster_name)
    : post_(std::move(post)), prefix_("/shoal/" + cluster_name + "/1/") {}

void EtcdKeys::renew_lease() {
  if (!lease_.empty() && number_at(call(post_, "/v3/lease/keepalive", {{"ID", lease_}}), "TTL") > 0)
    return;
  lease_.clear();
  enrolled_.reset();
  keys_read_ = -1;  // It may be another etcd by now.
  const Json granted = call(post_, "/v3/lease/grant", {{"TTL", lease_seconds}});
  lease_ = granted.at("ID");
  lease_time_ = Seconds(number_at(granted, "TTL"));
}

void EtcdKeys::revoke_lease() {
  if (!lease_.empty()) call(post_, "/v3/lease/revoke", {{"ID", std::exchange(lease_, "")}});
}

bool EtcdKeys::enroll(const Registration& server) {
  if (enrolled_ == server && state_.servers.contains(server.id)) return true;
  const std::string key = fmt::format("{}servers/{:016x}", prefix_, server.id);
  const std::vector<Json> change(1, put<wire::Registration>(key, server, lease_));
  enrolled_.reset();
  if (!transact(post_, {is_leased_by(key, lease_)}, change) &&
      !transact(post_, {is_written_at(key, 0)}, change)) {
    return false;
  }
  enrolled_ = server;
  return true;
}

const EtcdState& EtcdKeys::read() {
  const Json unchanged =
      all_under(prefix_, {{"target", "MOD"}, {"result", "LESS"}, {"mod_revision", read_at_ + 1}});
  const Json count{{"request_range", all_under(prefix_, {{"count_only", true}})}};
  const Json counted =
      call(post_, "/v3/kv/txn",
           {{"compare", Json::array({unchanged})}, {"success", Json::array({count})}});
  if (counted.value("succeeded", false) && number_at(counted["header"], "revision") >= read_at_ &&
      number_at(counted.at("responses").at(0).at("response_range"), "count") == keys_read_) {
    return state_;
  }
  const Json range = call(post_, "/v3/kv/range", all_under(prefix_, Json::object()));
  EtcdState state;
  std::int64_t roster_written_at = 0;
  std::int64_t term_written_at = 0;
  for (const Json& pair : range.value("kvs", Json::array())) {
    const std::string name = bytes_at(pair, "key").substr(prefix_.size());
    const std::string value = bytes_at(pair, "value");
    if (name == "roster") {
      state.roster = Message<wire::Roster>::from_bytes(value).read(read_roster);
      roster_written_at = number_at(pair, "mod_revision");
    } else if (name == "term") {
      state.term = read_as<Claim>(Message<wire::Claim>::from_bytes(value)).term;
      term_written_at = number_at(pair, "mod_revision");
    } else if (name == "leader") {
      state.claim = read_as<Claim>(Message<wire::Claim>::from_bytes(value));
      state.owns_claim = pair.value("lease", "0") == lease_;
    } else if (name.starts_with("servers/")) {
      const auto server = read_as<Registration>(Message<wire::Registration>::from_bytes(value));
      state.servers[server.id] = server;
    }
  }
  read_at_ = number_at(range["header"], "revision");
  keys_read_ = number_at(range, "count");
  roster_written_at_ = roster_written_at;
  term_written_at_ = term_written_at;
  return state_ = std::move(state);
}

void EtcdKeys::take(const Coordinator::Step& step) {
  const std::string roster = prefix_ + "roster";
  const std::string leader = prefix_ + "leader";
  const std::string term = prefix_ + "term";
  std::vector<Json> conditions(1, is_written_at(roster, roster_written_at_));
  std::vector<Json> changes;
  if (const auto* found = std::get_if<Coordinator::Found>(&step)) {
    changes.push_back(put<wire::Roster>(roster, found->roster));
  } else if (const auto* change = std::get_if<Coordinator::Change>(&step)) {
    conditions.push_back(is_leased_by(leader, lease_));
    changes.push_back(put<wire::Roster>(roster, change->roster));
  } else if (const auto* claim = std::get_if<Claim>(&step)) {
    conditions.push_back(is_written_at(leader, 0));
    conditions.push_back(is_written_at(term, term_written_at_));
    changes.push_back(put<wire::Claim>(leader, *claim, lease_));
    changes.push_back(put<wire::Claim>(term, *claim));
  } else if (std::holds_alternative<Coordinator::Resign>(step)) {
    conditions[0] = is_leased_by(leader, lease_);
    changes.push_back({{"request_delete_range", key_of(leader)}});
  }
  if (!changes.empty()) transact(post_, conditions, changes);
}

}  // namespace shoal
