@0x8d5da210f16ca0d7;
# Requests to a loader actor, which serves one epoch.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

struct NextBatchRequest {
  # From the loader's client. Answered by a Version, with the batch beside it, once it is ready.

  batch @0 :UInt64;
  # Asking for a batch gives up all earlier ones. Each is delivered once.
}
