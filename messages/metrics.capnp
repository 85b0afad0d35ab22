@0xd09e53f4e349cc40;
# Messages to and from an iterator-metrics actor. All times are microseconds on a monotonic clock.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

struct Stamp {
  # Taken by the caller, so that the delay and order of delivery change nothing.

  sequence @0 :UInt64;
  # Counts one iterator's stamps from 0, in order of time.

  timeUs @1 :UInt64;
}

struct CallEvent {
  # Has no answer.

  stamp @0 :Stamp;
  kind @1 :Kind;

  enum Kind {
    start @0;
    stop @1;

    abandon @2;
    # The call ended with no element: it failed, or was interrupted.
  }

  call @2 :UInt64;
  # The sequence of the call's start.

  bytes @3 :UInt64;
  # The size of the element that a stop delivered.
}

struct StatsRequest {
  # Answered by the Stats at the stamp, once every earlier event has arrived.

  stamp @0 :Stamp;
}

struct Histogram {
  counts @0 :List(UInt64);
  # One for each bucket of runtime/metrics/histogram.hpp.

  sum @1 :UInt64;
  sumOfSquares @2 :Float64;
  min @3 :UInt64;
  max @4 :UInt64;
}

struct Stats {
  # runtime/metrics/iterator_metrics.hpp defines each figure.

  durationsUs @0 :Histogram;
  gapsUs @1 :Histogram;
  busyUs @2 :UInt64;
  lifetimeUs @3 :UInt64;
  bytesFetched @4 :UInt64;
  inFlight @5 :UInt64;
  overlapped @6 :UInt64;
  abandoned @7 :UInt64;
  unmatched @8 :UInt64;
}
