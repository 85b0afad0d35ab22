#!/usr/bin/env bash
# Runs a cluster under torchrun, with one server for each peer, until `shoal stop`.
#
#   ./serve_torchrun.sh DATA 127.0.0.1:7600,127.0.0.1:7601,127.0.0.1:7602 --nproc-per-node 3
#
# On several machines, run it on each, with R as that machine's place among the peers:
#
#   SHOAL_SERVER_TLS=certs ./serve_torchrun.sh DATA a:7600,b:7600,c:7600 \
#     --nnodes 3 --node-rank R --master-addr a
set -euo pipefail
data=${1:?name a directory} peers=${2:?list the peers}
shift 2

# If one server dies, torchrun starts them all again.
exec torchrun --max-restarts 3 "$@" --no-python \
  shoal serve --data "$data/{rank}" --peers "$peers" --replicas 2
