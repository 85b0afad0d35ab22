#pragma once

#include <nanobind/nanobind.h>

#include "runtime/core/error.hpp"

namespace shoal::python {

/// Lets other Python threads run while it lives.
class GilReleased {
 public:
  GilReleased();
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased();

  /// Runs Python's signal handlers from inside a GilReleased, and throws what they raise.
  static void check_signals();

 private:
  GilReleased* outer_;  // A signal handler may call Shoal in turn.
  PyThreadState* state_;
};

auto without_gil(const auto& work) {
  try {
    const GilReleased released;
    return work();
  } catch (const nanobind::python_error&) {
    throw;
  } catch (const std::exception&) {
    throw current_error();
  }
}

/// A method to bind, which runs without the GIL.
template <class Result, class Owner, class... Arguments>
auto releasing_gil(Result (Owner::*method)(Arguments...) const) {
  return [method](const Owner& self, Arguments... arguments) {
    return without_gil([&] { return (self.*method)(arguments...); });
  };
}

}  // namespace shoal::python
