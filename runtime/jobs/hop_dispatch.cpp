#include "runtime/jobs/hop_dispatch.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <vector>

#include "runtime/cluster/remote_rows.hpp"
#include "runtime/cluster/scatter.hpp"
#include "runtime/core/text.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/jobs/job_link.hpp"
#include "runtime/matrix/tiling.hpp"

namespace shoal {

HopDispatch::HopDispatch(Link& link, bool is_embedded, Control& control)
    : link_(link), is_embedded_(is_embedded), control_(control) {
  constexpr double cores_max = 30;
  for (const Survey& survey : survey_servers(link, false, control)) {
    window_ = std::max(window_, 2 + static_cast<std::size_t>(
                                        std::min(survey.capacity[vcores_resource], cores_max)));
  }
}

std::shared_ptr<void> HopDispatch::share(std::uint64_t id, const Input& input) const {
  constexpr std::size_t piece_bytes = 8 * mebibyte;
  const std::size_t rows = input.keys.as<Key>().size();
  const auto piece = [&](std::size_t first, bool drop, Columns columns) {
    const auto fill = [&](wire::Request::Builder request) {
      auto out = request.initJob().initTable();
      out.setId(id);
      out.setRows(rows);
      out.setFirst(first);
      out.setDrop(drop);
    };
    return link_.request(fill, std::move(columns));
  };
  auto held = link_.hold(piece(0, false, {}), piece(0, true, {}));
  Ranks ranks = link_.roster()->ranks();
  const std::size_t row_bytes = (input.keys.size() + input.scales.size() + input.values.size()) /
                                std::max<std::size_t>(rows, 1);
  const std::size_t piece_rows =
      is_embedded_ || rows == 0 ? rows : divide_up(piece_bytes, row_bytes);
  std::size_t first = 0;
  do {
    Columns columns;
    for (const Buffer& whole : {input.keys, input.scales, input.values}) {
      const std::size_t each = whole.size() / std::max<std::size_t>(rows, 1);
      columns.push_back(whole.slice(first * each, std::min(piece_rows, rows - first) * each));
    }
    const std::vector<Outcome> outcomes =
        link_.call(ranks, piece(first, false, std::move(columns)), control_);
    for (std::size_t i = outcomes.size(); i-- > 0;) {
      // Its tasks will go to its replicas, or say that it is missing.
      if (outcomes[i].may_pass())
        ranks.erase(ranks.begin() + static_cast<std::ptrdiff_t>(i));
      else
        std::ignore = outcomes[i].get();
    }
  } while ((first += piece_rows) < rows);
  return held;
}

void HopDispatch::run_tasks(const HopTask& task, std::span<const Key> keys, std::size_t& done,
                            const Take& take) {
  const std::size_t task_keys = task.table == 0 ? band_cells : band_cells / task.width;
  Request request =
      link_.request([&](wire::Request::Builder out) { task.write(out.initJob().initHop()); });
  Scatter scatter = Scatter::of_tasks(link_, {task.version, std::move(request), task_keys, window_},
                                      keys.subspan(done));
  while (const auto block = scatter.next(control_)) {
    for (const Reply& reply : block->replies) {
      reply.message.read([&](wire::Reply::Reader in) {
        if (task.table != 0) ran_on_.insert(printable(to_string(in.getJob().getHop().getRanOn())));
        for (const std::string& warning : read_texts(in.getJob().getHop().getWarnings()))
          warnings_.insert(printable(warning));
      });
    }
    const std::vector<const char*> rows = rows_in_order(*block, task.row_bytes());
    Buffer joined = block->replies[0].columns[0];
    if (block->replies.size() > 1) {
      joined = pool_.take(rows.size() * task.row_bytes());
      for (std::size_t i = 0; i < rows.size(); ++i)
        std::memcpy(joined.data() + i * task.row_bytes(), rows[i], task.row_bytes());
    }
    take(done, joined);
    done += rows.size();
  }
}

void HopDispatch::run(HopTask task, const Input* input, std::span<const Key> keys,
                      const Take& take) {
  constexpr int tries_max = 3;
  std::size_t done = 0;
  for (int tries = 1; done < keys.size(); ++tries) {
    task.table = input == nullptr ? 0 : fresh_id();
    const auto held = input == nullptr ? nullptr : share(task.table, *input);
    try {
      run_tasks(task, keys, done, take);
    } catch (const Error& error) {
      if (error.code() != Errc::not_found || tries == tries_max) throw;
    }
  }
}

}  // namespace shoal
