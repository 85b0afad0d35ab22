"""One contender, in a process of its own: runs a pass for each line on standard input.

Its argument is a Job as JSON, and it answers each line with the pass's rates as JSON.
"""

import json
import os
import sys

from job import SAMPLERS, Job, Pipeline, one_pass


def build(job: Job) -> Pipeline:
    if job.loader in SAMPLERS:
        import pyg_samplers

        return pyg_samplers.pipeline(job)
    if job.loader:
        import pyg_loaders

        return pyg_loaders.pipeline(job)
    if job.contender.startswith("shoal"):
        import shoal_pipeline

        return shoal_pipeline.pipeline(job, scattered=job.contender == "shoal-scattered")
    if job.contender.startswith("limit"):
        import limits

        return limits.pipeline(job)
    if job.contender == "distdgl":
        import distdgl

        return distdgl.pipeline(job)
    import peer_pipelines

    return {"dgl": peer_pipelines.dgl, "pyg": peer_pipelines.pyg}[job.contender](job)


def main() -> None:
    job = Job(**json.loads(sys.argv[1]))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-job.cores :])
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # DGL prints to standard output.
    pipeline = build(job)
    for _ in sys.stdin:
        print(json.dumps(one_pass(pipeline)), file=answers, flush=True)


if __name__ == "__main__":
    main()
