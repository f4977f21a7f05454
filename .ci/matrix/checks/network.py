"""Sends and receives."""

from ..evidence import Evidence, under
from ..known import RING_BYTES, RING_PORT, ROUNDS, TCP_BYTES, TCP_PORT, UDP_BYTES, UDP_PORT
from ..recordings import EVENTS
from .check import Check

FLAGS = ("NETWORKTRACE",)
IN_OWN_FUNCTION = f"iif(operation = 'send', {under('send_message')}, {under('receive_message')})"


def require_transfers(trace: Evidence, protocol: str, port: int, size: int, is_own: str) -> None:
    """The client sends to the port, and the server receives on it."""
    trace.expect(
        f"""select operation, protocol, bytes,
                iif(operation = 'send', remote_address, local_address) as address, {is_own} as own
            from network
            where operation = 'send' and remote_port = {port}
                or operation = 'receive' and local_port = {port}""",
        ROUNDS * [(operation, protocol, size, "127.0.0.1", 1) for operation in ("send", "receive")],
    )


def tcp(trace: Evidence) -> None:
    require_transfers(trace, "tcp", TCP_PORT, TCP_BYTES, IN_OWN_FUNCTION)
    trace.expect(
        f"""select operation from network
            where operation in ('connect', 'accept') and {TCP_PORT} in (local_port, remote_port)""",
        [("connect",), ("accept",)],
    )


def udp(trace: Evidence) -> None:
    require_transfers(trace, "udp", UDP_PORT, UDP_BYTES, IN_OWN_FUNCTION)


def ring_network(trace: Evidence) -> None:
    """A kernel thread may do the work, so the stack is not asked for."""
    require_transfers(trace, "tcp", RING_PORT, RING_BYTES, "process = 'workload'")


CHECKS = [
    Check("tcp", "`NETWORKTRACE`: TCP", EVENTS, "tcp", FLAGS, tcp),
    Check("udp", "`NETWORKTRACE`: UDP", EVENTS, "udp", FLAGS, udp),
    Check("ring_network", "`NETWORKTRACE` through io_uring", EVENTS, "ring_network", FLAGS, ring_network),
]
