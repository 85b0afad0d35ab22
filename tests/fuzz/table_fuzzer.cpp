#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/core/file.hpp"
#include "runtime/loading/load.hpp"
#include "runtime/writes/write_check.hpp"

// Any bytes, loaded as text, must give a well-formed write or an Error that blames the file. The
// first three bytes pick the kind of file, what stands before the rest, and the flags. A form feed
// starts a second file.

namespace shoal {
namespace {

constexpr std::array<std::string_view, 8> heads{"",
                                                "",
                                                "src,dst,time\n",
                                                "~id,~label,a:int,x:float[]\n",
                                                ":START_ID\t:END_ID\t:TYPE\tweight\n",
                                                "%%MatrixMarket matrix coordinate real ",
                                                "%%MatrixMarket matrix array integer ",
                                                "u\t1\tx 1 2\nu\t2\t"};

LoadOptions options_for(unsigned bits) {
  LoadOptions options;
  const auto set = [&bits](auto& flag, const auto& value) {
    if ((bits & 1) != 0) flag = value;
    bits >>= 1;
  };
  set(options.undirected, true);
  set(options.decimal, ",");
  set(options.header, true);
  set(options.header, false);
  set(options.ids, "string");
  set(options.time, "3");
  set(options.relation, "2");
  set(options.dates, "mdy");
  set(options.time_scale, "1000");
  set(options.type, "a:to:b");
  set(options.declare, std::vector<std::string>{"x=float16[2]"});
  if (bits == 1) options.encoding = "utf-16";
  return options;
}

std::filesystem::path save(std::size_t number, const std::string& bytes) {
  static const std::array files{memfd_create("first", 0), memfd_create("second", 0)};
  std::filesystem::path path = "/proc/self/fd/" + std::to_string(files.at(number));
  File(path, O_WRONLY | O_TRUNC).write(bytes);
  return path;
}

void load_bytes(unsigned kind, unsigned flags, std::string_view text) {
  const std::size_t split = std::min(text.size(), text.find('\f'));
  const auto first =
      save(0, std::string(heads.at(kind / 4 % heads.size())) += text.substr(0, split));
  LoadRequest request{.options = options_for(flags)};
  if (kind % 4 == 0) request.edges.emplace_back(first);
  if (kind % 4 == 1 || kind % 4 == 2) request.nodes.emplace_back(first);
  if (kind % 4 == 3) request.features.push_back({"x", first});
  if (split < text.size()) {
    (kind % 4 == 1 ? request.nodes : request.edges)
        .emplace_back(save(1, std::string(text.substr(split + 1))));
  }
  // A few bytes may declare millions of nodes, which is slow but no fault.
  WriteSettings settings;
  settings.drain = [](const Write& /*runs*/) { fail(Errc::limit_exceeded, "Enough."); };
  const Partitioner partitioner(3);
  WriteBuilder builder({}, partitioner, std::move(settings));
  std::ignore = read_sources(request, builder, {});
  const Write write = std::move(builder).finish();
  try {
    check_piece(write, partitioner);
    check_counts(write);
  } catch (const Error& error) {
    fail(Errc::internal, "{}", error.what());
  }
}

}  // namespace
}  // namespace shoal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 3) return 0;
  try {
    shoal::load_bytes(data[0], data[1] | data[2] << 8U,
                      {reinterpret_cast<const char*>(data) + 3, size - 3});
  } catch (const shoal::Error& error) {
    const std::string_view message = error.what();
    if (error.code() == shoal::Errc::internal || shoal::printable(message) != message) throw;
  }
  return 0;
}
