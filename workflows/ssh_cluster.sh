#!/usr/bin/env bash
# ./ssh_cluster.sh scheduler-host worker-host... starts a cluster until Ctrl-C.
# Each host needs the same geocotton on its PATH. Dask runs any code that a client sends: use a private
# network, or TLS as in docs/scale.md.
# On GPU hosts, set GPUS to the number of GPUs in each, for a worker on each GPU.
set -euo pipefail
scheduler=$1
shift
trap 'kill $(jobs -p)' EXIT
ssh -tt "$scheduler" dask scheduler --no-dashboard </dev/null &
for host in "$@"; do
  if [ -n "${GPUS:-}" ]; then
    for gpu in $(seq 0 $((GPUS - 1))); do
      ssh -tt "$host" "CUDA_VISIBLE_DEVICES=$gpu dask worker tcp://$scheduler:8786 --nthreads 4" </dev/null &
    done
  else
    ssh -tt "$host" "dask worker tcp://$scheduler:8786 --nworkers auto" </dev/null &
  fi
done
printf '{"address": "tcp://%s:8786"}\n' "$scheduler" >"$(dirname "$0")/scheduler.json"
wait
