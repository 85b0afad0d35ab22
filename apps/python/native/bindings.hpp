#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "actors/client/client.hpp"
#include "apps/progress/progress_bar.hpp"
#include "apps/python/native/arrays.hpp"
#include "apps/python/native/gil.hpp"

// shoal._core is private. The Python package checks and converts what users pass.

namespace shoal::python {

/// A client, with the bar that its long calls show.
struct NativeGraph {
  [[nodiscard]] static NativeGraph open(const OpenOptions& options, double timeout);

  /// Runs a long call without the GIL, and erases its progress bar however it ends.
  auto with_progress(const auto& work) const {
    const auto erase = [](ProgressBar* bar) { bar->clear(); };
    const std::unique_ptr<ProgressBar, decltype(erase)> eraser(progress.get());
    return without_gil(work);
  }

  std::shared_ptr<ProgressBar> progress;
  Client client;
};

/// A client's method to bind as its graph's, which runs without the GIL.
template <class Result, class... Arguments>
auto of_client(Result (Client::*method)(Arguments...) const) {
  return [call = releasing_gil(method)](const NativeGraph& graph, Arguments... arguments) {
    return call(graph.client, arguments...);
  };
}

/// With an attribute for each member.
template <class Options>
nb::class_<Options> bind_members(nb::module_& module, const char* name) {
  nb::class_<Options> bound(module, name);
  Options::for_each_member([&]<class Type>(const char* member, Type Options::* pointer) {
    if constexpr (std::is_same_v<Type, Fill>) {
      bound.def_rw(member, pointer, nb::for_setter(nb::arg().none()));
    } else {
      bound.def_rw(member, pointer);
    }
  });
  return bound;
}

void bind_schema(nb::module_& module);
void bind_summary(nb::class_<NativeGraph>& graph);
void bind_cluster(nb::module_& module, nb::class_<NativeGraph>& graph);
void bind_values(nb::module_& module);
void bind_metrics(nb::module_& module);
void bind_jobs(nb::module_& module, nb::class_<NativeGraph>& graph);
void bind_reads(nb::module_& module, nb::class_<NativeGraph>& graph);
void bind_samples(nb::module_& module, nb::class_<NativeGraph>& graph);
void bind_loading(nb::module_& module, nb::class_<NativeGraph>& graph);
void bind_writes(nb::module_& module, nb::class_<NativeGraph>& graph);

}  // namespace shoal::python
