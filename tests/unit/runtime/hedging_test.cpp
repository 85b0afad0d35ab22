#include "runtime/cluster/scatter.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

/// Server "b" answers at once with the keys that it was sent. Server "a" keeps its requests.
class OneStuckServer final : public Transport {
 public:
  void send(const std::string& address, Request request,
            std::function<void(Outcome)> done) override {
    if (address == "b") return done(Outcome::of(done_reply(request.columns)));
    stuck.push_back(std::move(done));
  }

  [[nodiscard]] std::uint64_t progress() const override { return 0; }
  [[nodiscard]] Traffic traffic() const override { return {}; }
  void close() override {}

  std::vector<std::function<void(Outcome)>> stuck;
};

TEST_CASE("A slow step goes to another replica, which is asked first until the slow one answers") {
  const auto network = std::make_shared<OneStuckServer>();
  Link link(network, {std::make_shared<Roster>(Roster::fixed({2, 2, 2}, {"a", "b"}))}, Seconds(30));
  const std::vector<Key> keys{0, 2, 4};  // At home on the first server.
  Control control;
  const auto read = [&] {
    Scatter scatter(link, {1, [](auto out) { out.setExist(0); }}, keys);
    const Scatter::Block block = scatter.next(control).value_or(Scatter::Block());
    return testing::values_of<Key>(block.replies.at(0).columns.at(0));
  };
  CHECK(read() == keys);
  REQUIRE(network->stuck.size() == 1);
  CHECK(read() == keys);
  CHECK(network->stuck.size() == 1);
  network->stuck[0](Outcome::of(done_reply()));
  CHECK(read() == keys);
  CHECK(network->stuck.size() == 2);
}

TEST_CASE("A cluster that is slow all over is given longer") {
  ReplyTimes times(2);
  const Seconds at_first = times.hedge_after();
  times.note_end(0, Seconds(60), true);
  CHECK(times.hedge_after() == at_first);
  for (std::uint32_t i = 0; i < 50; ++i) times.note_end(i % 2, Seconds(1), true);
  CHECK(times.hedge_after() > Seconds(2));
}

}  // namespace
}  // namespace shoal
