#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "actors/client/jobs.hpp"
#include "apps/python/native/bindings.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/stall.hpp"
#include "runtime/propagation/propagation.hpp"

namespace shoal::python {
namespace {

using Numbers = Vector<std::uint64_t>;
using Bytes = Vector<std::uint8_t>;
using Names = std::vector<std::string>;
using Path = std::filesystem::path;

std::string_view chars_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

nb::tuple to_tuple(const JobResult& result, const ResultTarget& target) {
  const bool is_here = target.file.empty() && target.feature.empty();
  return nb::make_tuple(result.version, is_here ? to_python(result.values) : nb::none(),
                        result.warnings);
}

void bind_spec(nb::module_& module) {
  nb::class_<ResultTarget>(module, "ResultTarget")
      .def(nb::init<Path, std::string, std::string, Path>());
  nb::class_<PropagateOptions>(module, "PropagateOptions")
      .def(nb::init<std::string, std::uint64_t, std::string, Names, Names, bool, std::string,
                    double, std::optional<std::pair<double, double>>, std::optional<double>,
                    std::string, std::string>(),
           nb::kw_only(), nb::arg("feature"), nb::arg("hops"), nb::arg("norm"), nb::arg("types"),
           nb::arg("metapath"), nb::arg("weighted"), nb::arg("self_loops"), nb::arg("restart"),
           nb::arg("clamp").none(), nb::arg("fill").none(), nb::arg("device"), nb::arg("memory"));
  nb::class_<Partitioning>(module, "Partitioning")
      .def(nb::init<std::string, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t>());
  nb::class_<JobSpec>(module, "JobSpec")
      .def(nb::init<>())
      .def_rw("first", &JobSpec::from)
      .def_rw("last", &JobSpec::to)
      .def_rw("step", &JobSpec::step)
      .def_rw("partitioning", &JobSpec::partitioning)
      .def_rw("rows", &JobSpec::rows)
      .def_rw("columns", &JobSpec::columns)
      .def_prop_rw(
          "dtype", [](const JobSpec& spec) { return name_of(spec.dtype); },
          [](JobSpec& spec, std::string_view name) { spec.dtype = dtype_named(name); })
      .def_rw("accumulate", &JobSpec::accumulate)
      .def_rw("on_conflict", &JobSpec::on_conflict)
      .def_rw("bitstream", &JobSpec::bitstream)
      .def_rw("expiry_seconds", &JobSpec::expiry_seconds)
      .def_rw("tries", &JobSpec::tries)
      .def("set_memory",
           [](JobSpec& spec, std::string_view size) { spec.memory_bytes = parse_byte_size(size); })
      .def("set_need",
           [](JobSpec& spec, std::string_view need) { spec.need = ResourceVector::parse(need); });
}

void bind_job(nb::module_& module) {
  nb::class_<NamedJob>(module, "Job")
      .def("__init__",
           [](NamedJob* self, const NativeGraph& graph, const std::string& name,
              const JobSpec& spec) {
             without_gil([&] { new (self) NamedJob(graph.client, name, spec); });
           })
      .def("address", &NamedJob::address)
      .def("progress",
           [](const NamedJob& job) {
             const JobProgress now = without_gil([&] { return job.progress(); });
             return nb::make_tuple(now.state, now.iterations_done, now.iterations, now.running,
                                   now.retries);
           })
      .def("wait", [](const NamedJob& job,
                      const NativeGraph& graph) { graph.with_progress([&] { job.wait(); }); })
      .def("deliver",
           [](const NamedJob& job, const NativeGraph& graph, const ResultTarget& target,
              const std::string& type, const Numbers& keys) {
             return to_tuple(graph.with_progress([&] {
               return job.deliver(graph.client, target, type, to_span(keys));
             }),
                             target);
           })
      .def_static("store_together",
                  [](const NativeGraph& graph, const std::string& feature,
                     const std::vector<std::tuple<const NamedJob*, std::string, Numbers>>& jobs) {
                    std::vector<NamedJob::Part> parts;
                    parts.reserve(jobs.size());
                    for (const auto& [job, type, keys] : jobs)
                      parts.push_back({job, type, to_span(keys)});
                    return graph.with_progress(
                        [&] { return NamedJob::store_together(graph.client, feature, parts); });
                  })
      .def("cancel", releasing_gil(&NamedJob::cancel))
      .def("close", releasing_gil(&NamedJob::close));
}

void bind_worker(nb::module_& module) {
  nb::class_<JobWorker>(module, "Worker")
      .def("__init__",
           [](JobWorker* self, const Path& target, const std::string& name, double timeout,
              const Path& tls) {
             without_gil([&] {
               new (self) JobWorker(
                   {target, true, 1, tls}, name,
                   {std::chrono::duration<double>(timeout), {GilReleased::check_signals}});
             });
           })
      .def("spec", [](const JobWorker& worker) { return worker.spec(); })
      .def("graph",
           [](const JobWorker& worker) {
             return NativeGraph{std::make_shared<ProgressBar>(), worker.graph()};
           })
      .def("next",
           [](const JobWorker& worker) -> nb::object {
             const auto task = without_gil([&] { return worker.next(); });
             if (!task) return nb::none();
             const Loop loop = worker.spec().loop();
             return nb::make_tuple(task->number, loop[task->first], task->count, loop.step(),
                                   worker.devices());
           })
      .def("write_rows",
           [](const JobWorker& worker, const Numbers& rows, std::uint64_t first_column,
              std::uint64_t columns, const Bytes& values) {
             without_gil([&] {
               worker.write_rows(to_span(rows), first_column, columns, chars_of(values));
             });
           })
      .def("write_cells",
           [](const JobWorker& worker, const Numbers& rows, const Numbers& columns,
              const Bytes& values) {
             without_gil(
                 [&] { worker.write_cells(to_span(rows), to_span(columns), chars_of(values)); });
           })
      .def("finish", releasing_gil(&JobWorker::finish))
      .def("give_up", releasing_gil(&JobWorker::give_up))
      .def("rows",
           [](const JobWorker& worker, const Numbers& rows) {
             return to_python(without_gil([&] { return worker.rows(to_span(rows)); }));
           })
      .def("sums",
           [](const JobWorker& worker, const Numbers& rows, const Vector<std::uint32_t>& ends,
              const Bytes& weights) {
             return to_python(without_gil(
                 [&] { return worker.sums(to_span(rows), to_span(ends), chars_of(weights)); }));
           })
      .def("close", releasing_gil(&JobWorker::close));
}

}  // namespace

void bind_jobs(nb::module_& module, nb::class_<NativeGraph>& graph) {
  bind_spec(module);
  bind_job(module);
  bind_worker(module);
  nb::class_<ResourceLease>(module, "Lease")
      .def("__init__",
           [](ResourceLease* self, const NativeGraph& of, std::string_view need,
              const std::string& job, const std::string& bitstream, double seconds) {
             const ResourceVector amounts = ResourceVector::parse(need);
             without_gil(
                 [&] { new (self) ResourceLease(of.client, {amounts, job, bitstream, seconds}); });
           })
      .def("devices", &ResourceLease::devices)
      .def("is_held", &ResourceLease::is_held)
      .def("release", releasing_gil(&ResourceLease::release));
  nb::class_<StallTimer>(module, "StallTimer")
      .def("__init__",
           [](StallTimer* self, double limit) { new (self) StallTimer(Seconds(limit)); })
      .def("has_expired", &StallTimer::has_expired)
      .def("reset", &StallTimer::reset);
  module.def("rows_for_ids", [](const Numbers& keys, std::string_view kind) {
    return rows_for_ids(to_span(keys), id_kind_named(kind));
  });
  graph.def("propagate", [](const NativeGraph& self, const PropagateOptions& options,
                            const ResultTarget& target) {
    return to_tuple(self.with_progress([&] { return propagate(self.client, options, target); }),
                    target);
  });
}

}  // namespace shoal::python
