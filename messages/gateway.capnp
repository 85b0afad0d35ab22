@0xc95e02b7a8d1f634;
# The one protocol between processes: Cap'n Proto's two-party RPC over TCP, or over mutual TLS.
# docs/protocol.md has the limits and an example.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Calls = import "server.capnp";

interface Gateway {
  # A server's bootstrap capability.

  call @0 (request :Calls.Request, columns :List(Data)) -> (reply :Calls.Reply, columns :List(Data));
  # Bulk data rides in `columns`, as little-endian arrays, so that it is never parsed.
}
