@0xd09e53f4e349cc40;
# Messages to and from an iterator-metrics actor. All times are microseconds on a monotonic clock.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Common = import "common.capnp";

struct Stamp $Common.copied {
  # Taken by the caller, so that the delay and order of delivery change nothing.

  sequence @0 :UInt64;
  # Counts one iterator's stamps from 0, in order of time.

  timeUs @1 :UInt64;
}

struct CallEvent $Common.copied {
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

  meter @4 :UInt32;
  # Which of the actor's meters. Each has a sequence of its own.
}

struct Histogram $Common.copied {
  counts @0 :List(UInt64);
  # One for each bucket of runtime/metrics/histogram.hpp.

  sum @1 :UInt64;
  sumOfSquares @2 :Float64;
  min @3 :UInt64;
  max @4 :UInt64;
}

struct Stats $Common.copied {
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

struct CallEvents {
  # Has no answer.

  events @0 :List(CallEvent);
}

struct Readings {
  # The answer to a ReadRequest.

  meters @0 :List(Stats);
}

struct ReadMeters {
  # Reads all of one actor's meters, each at a stamp of its own.

  stamps @0 :List(Stamp);
}

struct Vitals $Common.copied {
  # How a server is doing.

  uptimeUs @0 :UInt64;
  residentBytes @1 :UInt64;
  names @2 :List(Text) $Common.byHand;
  meters @3 :List(Stats) $Common.member("duties");
  # One for each name.
}
