#!/usr/bin/python3
"""Prints one of the fleet pack's facts as JSON: canary watch --fact 'slots=fleet_facts.py slots'

It needs the package redis (Debian's python3-redis) and the command docker, and reads the variables
REDIS_URL and PULL_MODE_PILOT_AGENTS. If a source can't be read it fails, so that the fact is
unavailable rather than empty.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Rows = Iterator[dict[str, Any]]


def connect() -> Any:
    import redis

    if not os.environ.get("REDIS_URL"):
        sys.exit("REDIS_URL is not set")
    return redis.from_url(os.environ["REDIS_URL"], decode_responses=True, socket_timeout=10)


def by_agent(client: Any, prefix: str) -> list[tuple[str, str]]:
    return [(key.removeprefix(prefix), key) for key in sorted(set(client.scan_iter(prefix + "*", 1000)))]


def slots() -> Rows:
    client = connect()
    for agent, key in by_agent(client, "agent:slots:"):
        for member, score in client.zrange(key, 0, -1, withscores=True):
            yield {"agent_name": agent, "member": member, "acquired_at": score}


def slot_ttls() -> Rows:
    client = connect()
    for slot in slots():
        agent, member, read_at = slot["agent_name"], slot["member"], time.time()
        key = f"agent:slot:{agent}:{member}"
        # In one transaction, so that a slot that is released meanwhile isn't taken for an expired one.
        pipeline = client.pipeline().zscore(f"agent:slots:{agent}", member)
        held, ttl, timeout = pipeline.ttl(key).hget(key, "timeout_seconds").execute()
        if held is not None:
            seconds = int(timeout) if timeout and timeout.isdecimal() else None
            yield dict(
                agent_name=agent, execution_id=member, ttl=ttl, timeout_seconds=seconds, read_at=read_at
            )


def drain_tick() -> Rows:
    if (at := connect().get("canary:drain_tick_at")) is not None:
        yield {"at": float(at)}


def pull_polls() -> Rows:
    client = connect()
    for agent, key in by_agent(client, "agent:pull_poll:"):
        if (at := client.get(key)) is not None:
            yield {"agent_name": agent, "last_poll_at": float(at)}


def pilots() -> Rows:
    for name in os.environ.get("PULL_MODE_PILOT_AGENTS", "").replace(",", " ").split():
        yield {"agent_name": name}


def docker(*arguments: str) -> str:
    return subprocess.run(
        ["docker", *arguments], check=True, capture_output=True, text=True, timeout=10
    ).stdout


def in_each_container(*command: str) -> Iterator[tuple[str, str | None]]:
    """Each agent, with the output of a docker command in which {} is its container; None if that failed."""

    def run(name: str) -> str | None:
        try:
            return docker(*(name if word == "{}" else word for word in command))
        except subprocess.SubprocessError:
            return None

    names = docker("ps", "--filter", "label=trinity.platform=agent", "--format", "{{.Names}}").split()
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(run, names))
    return ((name.removeprefix("agent-"), outputs[index]) for index, name in enumerate(names))


def containers() -> Rows:
    for agent, output in in_each_container("inspect", "{}"):
        row: dict[str, Any] = {"agent_name": agent}
        if output is not None:
            details = json.loads(output)[0]
            # Only these two variables may leave here: the others hold secrets.
            variables = dict(entry.partition("=")[::2] for entry in details["Config"]["Env"] or [])
            size = variables.get("TRINITY_MAX_PARALLEL_TASKS", "").strip()
            row["started_at"] = details["State"]["StartedAt"]
            row["pull_mode"] = variables.get("TRINITY_PULL_MODE", "").lower() == "true"
            row["pool_size"] = min(max(int(size), 1), 32) if size.removeprefix("-").isdecimal() else 3
        yield row


def processes() -> Iterator[tuple[str, str | None]]:
    return in_each_container("exec", "{}", "ps", "-eo", "pid=,stat=,comm=")


def zombies() -> Rows:
    for agent, output in processes():
        for fields in map(str.split, (output or "").splitlines()):
            if fields[2:] in (["claude"], ["claude", "<defunct>"]) and fields[1].startswith("Z"):
                yield {"agent_name": agent, "pid": int(fields[0])}


def zombie_scans() -> Rows:
    return ({"agent_name": agent, "ok": output is not None} for agent, output in processes())


def main() -> None:
    facts: list[Callable[[], Rows]]
    facts = [slots, slot_ttls, drain_tick, pull_polls, pilots, containers, zombies, zombie_scans]
    named = {fact.__name__: fact for fact in facts}
    if len(sys.argv) != 2 or sys.argv[1] not in named:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(named)}")
    print(json.dumps(list(named[sys.argv[1]]())))


if __name__ == "__main__":
    main()
