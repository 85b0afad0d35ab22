"""A network of two hosts on one machine, for a process that was started with ISOLATED."""

import subprocess

PRIVATE_SHM = "mount -t tmpfs tmpfs /dev/shm"
ISOLATED = ["unshare", "--map-root-user", "--net", "--mount"]
ISOLATED += ["sh", "-c", f'ip link set lo up && {PRIVATE_SHM} && exec "$@"', "sh"]

NEAR, FAR = "10.77.0.1", "10.77.0.2"
ON_FAR_HOST = ["ip", "netns", "exec", "far"]


def add_far_host() -> None:
    """A second namespace, behind a link that carries 1 Gbit/s each way and leads nowhere else."""
    shape = "root tbf rate 1gbit burst 256kb latency 20ms"
    script = f"""
        mount -t tmpfs tmpfs /run
        ip netns add far
        ip link add near up type veth peer name far netns far
        ip address add {NEAR}/24 dev near
        ip -n far address add {FAR}/24 dev far
        ip -n far link set far up
        ip -n far link set lo up
        tc qdisc add dev near {shape}
        tc -n far qdisc add dev far {shape}
    """
    subprocess.run(["sh", "-ec", script], check=True)
