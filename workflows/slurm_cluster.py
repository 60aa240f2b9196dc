"""python slurm_cluster.py MOSAIC OUTPUT maps a mosaic on SLURM. Needs `pip install dask-jobqueue`."""

import sys

from dask_jobqueue import SLURMCluster

import geocotton

if __name__ == "__main__":
    # For GPUs: processes=1, job_extra_directives=["--gres=gpu:1"], and device="cuda" below.
    with SLURMCluster(cores=16, processes=4, memory="16GB", walltime="01:00:00") as cluster:
        cluster.scale(jobs=4)
        geocotton.run(sys.argv[1], sys.argv[2], scheduler=cluster.scheduler_address, device="cpu")
