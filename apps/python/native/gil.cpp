#include "apps/python/native/gil.hpp"

#include <unistd.h>

#include <chrono>
#include <optional>

namespace shoal::python {
namespace {

thread_local GilReleased* innermost = nullptr;

void take_gil(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // An exiting Python ends daemon threads here by unwinding them, which would abort the process.
    for (;;) pause();
  }
}

}  // namespace

GilReleased::GilReleased() : outer_(std::exchange(innermost, this)), state_(PyEval_SaveThread()) {}

GilReleased::~GilReleased() {
  innermost = outer_;
  take_gil(state_);
}

void GilReleased::check_signals() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next_check;
  const auto start = Clock::now();
  if (innermost == nullptr || start < next_check) return;
  take_gil(innermost->state_);
  // Beside a busy Python thread, taking the GIL is slow: spend a tenth of the time on it at most.
  next_check = start + std::min<Clock::duration>(10 * (Clock::now() - start),
                                                 std::chrono::milliseconds(100));
  std::optional<nanobind::python_error> raised;
  if (PyErr_CheckSignals() != 0) raised.emplace();
  innermost->state_ = PyEval_SaveThread();
  if (raised) throw std::move(*raised);
}

}  // namespace shoal::python
