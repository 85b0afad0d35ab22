"""Clients that know only the schemas."""

import asyncio
import random
import socket
import sys
from pathlib import Path

import capnp
import numpy as np

ROOT = Path(__file__).parents[2]


def schema(name):
    return capnp.load(str(ROOT / "messages" / f"{name}.capnp"), imports=["/usr/include"])


def talk_to(peer, conversation):
    async def main():
        host, port = peer.split(":")
        stream = await capnp.AsyncIoStream.create_connection(host=host, port=int(port))
        client = capnp.TwoPartyClient(stream)
        await conversation(client.bootstrap().cast_as(schema("gateway").Gateway))

    asyncio.run(capnp.run(main()))


def sample(peer):
    async def conversation(server):
        options = {"fanout": [-1, -1], "features": ["x"]}
        answer = await server.call(request={"sample": {"seeds": [0], "options": options}})
        nodes = answer.reply.batch.nodes[0]
        assert np.frombuffer(answer.columns[nodes.keys], np.int64).tolist() == [0, 1, 100, 3]
        x = np.frombuffer(answer.columns[nodes.features[0].bytes], nodes.features[0].dtype)
        assert x[::1000].tolist() == [0, 1, 100, 3]
        for request, code in [
            ({"sample": {"seeds": [5]}}, "unknown_node"),
            ({"protocol": 2, "status": {}}, "wrong_cluster"),
            ({"cluster": 1, "status": {}}, "wrong_cluster"),
            ({"features": {"keys": [0] * 10**5, "names": ["x"]}}, "limit_exceeded"),
        ]:
            assert (await server.call(request=request)).reply.error.code == code

    talk_to(peer, conversation)


def blunder(peer):
    rng = random.Random(0)
    run = {
        "starts": [0, 0] + [1] * 126,
        "arrivals": b"\0\0",
        "owners": b"\1\0\0\0",
        "neighbors": b"\1\0\0\0",
    }
    types = {"nodeTypes": [{"name": "a", "idKind": "int64"}], "edgeTypes": [{"name": "a:b:a"}]}
    edges = [{"count": 1, "incoming": [run], "outgoing": [run]}]
    write = schema("log").LoggedWrite.new_message(schema=types, nodes=[{}], edges=edges).to_bytes()

    def damaged(data):
        data = bytearray(data)
        for _ in range(rng.randrange(1, 4)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 255, rng.randrange(256)])
        return bytes(data)

    def number():
        return rng.choice([0, 0, 1, 2, 127, 2**31 - 1])

    def part():
        return rng.choice(
            [
                {"census": True},
                {"exist": number()},
                {
                    "hop": {
                        "edgeType": number(),
                        "fanout": number() - 2,
                        "replace": True,
                        "weighted": True,
                    }
                },
                {"rows": {"table": rng.randrange(3), "type": number(), "feature": number()}},
                {
                    "listed": {
                        "ofEdges": rng.random() < 0.5,
                        "type": number(),
                        "count": rng.random() < 0.5,
                    }
                },
                {"copy": {"token": number(), "offset": number()}},
            ]
        )

    async def conversation(server):
        answer = await server.call(request={"write": {"id": 1, "after": 2}}, columns=[write])
        assert answer.reply.version == 3
        for id in range(2, 1500):
            keys = np.uint64([number() for _ in range(rng.randrange(3))]).tobytes()
            version = (await server.call(request={"status": {}})).reply.status.version
            await server.call(
                request={"part": {"version": version, **part()}}, columns=[keys] * (1 + id % 2)
            )
            await server.call(
                request={"write": {"id": id, "after": version}}, columns=[damaged(write)]
            )

    talk_to(peer, conversation)


def be_denied(peer):
    async def conversation(server):
        error = (await server.call(request={"status": {}})).reply.error
        assert error.code == "access_denied" and "--allow-other-users" in error.message

    talk_to(peer, conversation)


def frames(request, count):
    """The bytes of a connection that makes the same call so many times."""
    rpc = capnp.load("/usr/include/capnp/rpc.capnp", imports=["/usr/include"])
    interface = schema("gateway").Gateway.schema
    yield rpc.Message.new_message(bootstrap={"questionId": 0}).to_bytes()
    for id in range(1, count + 1):
        message = rpc.Message.new_message(call={"questionId": id, "interfaceId": interface.node.id})
        message.call.target.init("promisedAnswer").questionId = 0
        params = message.call.params.content.as_struct(interface.methods["call"].param_type)
        params.request = request
        yield message.to_bytes()


def never_read(peer):
    request = {"features": {"keys": [0] * 2000, "names": ["x"]}}  # 8 MB of reply.
    with socket.create_connection(tuple(peer.split(":")), timeout=2) as connection:
        try:
            for frame in frames(request, 10**4):
                connection.sendall(frame)
        except TimeoutError:
            print("held back", flush=True)
            sys.stdin.read()


def stop_and_leave(peer):
    """Prints its own port, which the kernel forgets two seconds later."""
    with socket.create_connection(tuple(peer.split(":"))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_LINGER2, 2)
        connection.sendall(b"".join(frames({"stop": None}, 1)))
        print(connection.getsockname()[1])


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
