@0xac966c73451f5ed7;
# Messages that many actors use.
#
# To change any schema in this folder, append fields. Keep ordinals, types and defaults.
# Inside one process, snapshots and large buffers ride beside a message by reference;
# actors/interfaces.hpp says which.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

annotation copied(struct) :Void;
# plain_structs.cpp writes the copies between this and any C++ type that has a member for each field.

annotation member(field) :Text;
# The member's path, if that is not the field's name in snake case.

annotation ifMember(field) :Void;
# Some of the types have no such member.

annotation byHand(field) :Void;
# The copies leave it out.

struct Error {
  # The answer to any request that fails.

  code @0 :Text;
  # Stable, for programs. docs/errors.md lists the codes.

  message @1 :Text;
  # For people: place, cause and remedy.
}

struct Version {
  # Names one version of the graph. The answer to every write.

  version @0 :UInt64;
  # 0 is the empty graph, and each write adds 1.
}
