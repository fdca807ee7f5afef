"""The section that spreads the benchmark's schema over more and more nodes, each a server of its own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

from cloning import with_source
from databases import crm_source, empty_target, source_contents, source_uri
from measuring import contents, remark, report, rounds, source_customers
from servers import HERE, Failure, Session, server_cpu_seconds, shell

NODE_COUNTS = (1, 2, 4, 8)
FIRST_PORT = 5440
# Every node pays for its definitions and for the replicated table.
ALLOWANCE = 1.25
LOAD = """SELECT max(error) FROM lu.cluster_load('shop', 'prod', 'crm', workers => 1, when_not_empty => 'replace',
                                                 distribute => '{"crm.customer": "customer_id"}')"""


class Cost(NamedTuple):
    """In seconds of CPU time."""

    busiest_node: float
    all_nodes: float
    source: float
    router: float


@contextmanager
def nodes(database: str) -> Iterator[None]:
    script = str(HERE.parent / "cluster.sh")
    start = """source "$1"; mapfile -t settings <"$2"
               cluster_start "$3" "$4" 'fsync = on' "${settings[@]}" 'shared_buffers = 256MB'"""
    stop = """source "$1"; cd "$LU_CLUSTER"
              for data in node*/; do as_server_user pg_ctl stop -s -m immediate -D "$data"; rm -r "$data"; done"""
    try:
        for node in range(max(NODE_COUNTS)):
            shell(start, script, str(HERE / "server.conf"), f"node{node}", str(FIRST_PORT + node))
            session = Session("postgres", FIRST_PORT + node)
            session.run("CREATE EXTENSION lu_population")
            session.run(f"SELECT lu.add_source('prod', '{source_uri(database)}')")
            session.run("SELECT lu.clone('prod', rows => false)")
        yield
    finally:
        shell(stop, script)


def cost_on(router: Session, count: int) -> Cost:
    partitions = ", ".join(
        f"p{node} 'host={os.environ['PGHOST']} port={FIRST_PORT + node} dbname=postgres'" for node in range(count)
    )
    router.run(f"""DROP SERVER IF EXISTS shop CASCADE;
                   CREATE SERVER shop FOREIGN DATA WRAPPER plproxy OPTIONS ({partitions});
                   CREATE USER MAPPING FOR CURRENT_USER SERVER shop OPTIONS (user 'postgres')""")
    servers = ["source", "target", *(f"node{node}" for node in range(count))]
    before = [server_cpu_seconds(server) for server in servers]
    if error := router.run(LOAD):
        raise Failure(error)
    source, target, *each = (server_cpu_seconds(name) - start for name, start in zip(servers, before, strict=True))
    return Cost(max(each), sum(each), source, target)


def check_spread(database: str, count: int) -> None:
    """Each row must be on one node, and each product on all."""
    sessions = [Session("postgres", FIRST_PORT + node) for node in range(count)]
    shares = [contents(session, "crm") for session in sessions]
    products = contents(sessions[0], "crm", "tableoid = ''crm.product''::regclass")
    found = tuple(sum(share[part] for share in shares) - (count - 1) * products[part] for part in (0, 1))
    if found != source_contents(database, "crm", True):
        raise Failure("the nodes' rows differ from the source's")


def cluster() -> None:
    print("lu.cluster_load of the benchmark schema by customer; CPU time")
    database = crm_source(source_customers())
    empty_target()
    router = with_source(database)
    router.run("SELECT lu.clone('prod', rows => false); CREATE EXTENSION plproxy; SELECT lu.enable_cluster()")
    with nodes(database):
        alone = 0.0
        for count in NODE_COUNTS:
            costs = [cost_on(router, count) for _ in range(rounds(3))]
            check_spread(database, count)
            cost = Cost(*(median(each) for each in zip(*costs, strict=True)))
            alone = alone or cost.busiest_node
            gain = alone / max(cost.busiest_node, 0.01)
            share = cost.source / (cost.source + cost.all_nodes)
            figures = (
                f"node {cost.busiest_node:.2f} s (1/{gain:.1f}), source {cost.source:.2f} s ({share:.0%}), "
                f"router {cost.router:.2f} s"
            )
            if count == 1:
                remark("1 node", figures)
            else:
                report(f"{count} nodes", figures, f"1/{count / ALLOWANCE:.1f} or less", gain >= count / ALLOWANCE)
