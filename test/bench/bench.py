"""Runs the benchmark's sections. run.sh starts the servers and calls this; docs/benchmark.md explains the method."""

import sys

from batch_jobs import jobs
from cancelling import cancel
from cloning import shapes
from clustering import cluster
from comparing import compare
from entities import entities
from environments import tasks
from following import follow
from getting import get
from loading import load_scale, planning
from measuring import FULL_SIZE, source_customers, verdicts
from migrating import mysql
from servers import Failure, source
from subsetting import rails
from syncing import batch, distant, first_call, large, masking, memory, parallel, refresh, scale, single, wide
from unloading import unload

SYNCS = (single, first_call, distant, batch, refresh, large, scale, memory, parallel, wide, masking)
USUAL = (*SYNCS, get, shapes, mysql, planning, unload, compare, follow, cancel, jobs, tasks, entities, rails, cluster)
SECTIONS = {section.__name__: section for section in (*USUAL, load_scale)}


def main(names: list[str]) -> int:
    print(f"PostgreSQL {source().run('SHOW server_version')}, {source_customers()} customers. Times are medians.")
    if source_customers() != FULL_SIZE:
        print(f"The targets are meant for {FULL_SIZE} customers.")
    failed = []
    for name in names or [section.__name__ for section in USUAL]:
        print(f"\n{name}: ", end="")
        try:
            SECTIONS[name]()
        except Failure as failure:
            failed.append(name)
            print(f"  FAILED: {failure}")
    print(f"\n{verdicts.count(True)} targets met, {verdicts.count(False)} missed")
    print(f"Sections that failed: {' '.join(failed)}" if failed else "Every check of the rows passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in (*SECTIONS, "--check")]:
        sys.exit(f"There is no section {unknown[0]}. Choose from: {' '.join(SECTIONS)}")
    if "--check" not in sys.argv:
        sys.exit(main(sys.argv[1:]))
