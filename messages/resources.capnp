@0xd7a3f1c29b64e815;
# Leases on a server's resources and devices.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("shoal::wire");

using Common = import "common.capnp";

struct Amount {
  name @0 :Text;
  # "memory-mb", "vcores", "fpga", "opencl", or a name from the server's settings.

  value @1 :Float64;
}

struct LeaseRequest {
  # From a process that uses the resources itself. Answered by a Grant once it is granted, or after
  # a moment if it still waits. Sending it again renews it, whether it waits or is held.

  id @0 :UInt64;
  # Random, and not 0.

  job @1 :Text;
  # Fairness is between jobs.

  holder @2 :Text;
  need @3 :List(Amount);

  bitstream @4 :Text;
  # If set, each granted device is first programmed with the server's file of this id.

  seconds @5 :Float64;
  # It ends this long after its last renewal.

  action @6 :Action;
  enum Action {
    acquire @0;
    renew @1;
    # Fails with lease_lost if the lease has ended.

    release @2;
  }
}

struct Grant $Common.copied {
  isGranted @0 :Bool;
  devices @1 :List(Text);
}

struct Survey $Common.copied {
  # What a server has, who holds it and who waits.

  total @0 :List(Amount);
  capacity @1 :List(Amount);
  # The part of the total that jobs may take.

  leases @2 :List(Lease);
  devices @3 :List(Device);
  jobs @4 :List(Job);

  struct Lease $Common.copied {
    job @0 :Text;
    holder @1 :Text;
    need @2 :List(Amount);
    isGranted @3 :Bool;
    devices @4 :List(Text);
  }

  struct Device $Common.copied {
    kind @0 :Text;
    alias @1 :Text;
    name @2 :Text;
    major @3 :Int64 = -1;
    minor @4 :Int64 = -1;
    # Of its node in /dev, or -1.

    image @5 :Text;
    # The SHA-256 of what it is programmed with, if that is known.

    job @6 :Text;
    # That of its holder.

    problem @7 :Text;
    # Why it is in quarantine, if it is.
  }

  struct Job $Common.copied {
    name @0 :Text;
    state @1 :Text;
    iterations @2 :UInt64;
    iterationsDone @3 :UInt64;
    running @4 :UInt64;
  }
}

struct AcquireLease $Common.copied {
  # To a scheduler. Answered by a Grant once it is granted.

  id @0 :UInt64;
  job @1 :Text;
  holder @2 :Text;
  need @3 :List(Amount);

  image @4 :Text;
  # It prefers devices that hold this.

  among @5 :List(Text);
  # If set, it takes no other devices.

  seconds @6 :Float64 $Common.byHand;
  # 0 for a holder in this process. Another is also answered after a moment of waiting, and loses
  # the lease this long after its last renewal.
}

struct ChangeLease {
  # To a scheduler. Has no answer.

  id @0 :UInt64;
  union {
    release @1 :Void;
    pin @2 :Bool;
    # Pins are counted, and false takes one away. A lease that has one outlasts its release.
  }
}

struct SurveyRequest {
  # To a scheduler. Answered by a Survey with no jobs.
}

struct PeerSurvey $Common.copied {
  # To a scheduler: what jobs hold on another server.

  rank @0 :UInt32;
  survey @1 :Survey;
}

struct TimePassed {
  seconds @0 :Float64;
  # Since the server could first be reached.
}

struct DeviceRequest {
  # To a device actor, and from there to the process that holds an OpenCL driver. In that process's
  # pipe, a message is followed by its columns.

  union {
    list @0 :Void;
    diagnose @1 :Void;

    program @2 :Bool;
    # Column 0 is a binary if this is true, and else source text.

    binary @3 :Void;
    # Answered by the loaded program, in column 0.

    run @4 :Run;

    bufferBytesMax @7 :Void;
    # To the actor alone. Answered by the size of the largest argument that a kernel may have.

    freeMemory @10 :Void;
    # Drop every buffer that runs have left on the device.

    launch @11 :Launch;
    # To the driver's process alone, in place of `run`.
  }

  platform @5 :UInt32;
  device @6 :UInt32;

  imageFile @8 :Text;
  imageSha256 @9 :Text;
  # With `program`, to the actor, which does nothing if the device holds that image.

  struct Run $Common.copied {
    # runtime/devices/plugin.hpp describes it. Column 0 is the resident buffer, and the others are
    # the inputs. Answered by the output, in column 0.

    kernel @0 :Text;
    scalars @1 :List(UInt32);
    workItems @2 :List(UInt64);
    outputBytes @3 :UInt64;
    retired4 @4 :Bool $Common.byHand;
    residentId @5 :UInt64;
    next @6 :Range;
  }

  struct Range $Common.copied {
    # A place in a buffer on the device, which is made if need be.

    id @0 :UInt64;
    bufferBytes @1 :UInt64;
    offset @2 :UInt64;
  }

  struct Launch $Common.copied {
    # Drops some buffers, fills others from the columns, and runs a kernel. Its arguments are some
    # buffers, the output and the scalars. Answered by the output, in column 0.

    drops @0 :List(UInt64);
    uploads @1 :List(Range);
    # One for each column.

    arguments @2 :List(UInt64);
    run @3 :Run;
  }
}

struct DeviceReply {
  error @0 :Text;
  devices @1 :List(Found);
  bufferBytesMax @2 :UInt64;

  struct Found $Common.copied {
    platform @0 :UInt32;
    device @1 :UInt32;
    platformName @2 :Text;
    name @3 :Text;
    isCpu @4 :Bool;
    bufferBytesMax @5 :UInt64;
  }
}
