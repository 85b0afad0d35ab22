#!/usr/bin/env bash
# Runs a server as each task of a Slurm job, and train_sage.py on its first machine. From here:
#
#   sbatch train_slurm.sbatch DATA [train_sage.py's arguments]
#
# DATA is a directory that the machines share. It keeps the graph and the certificates.
#SBATCH --job-name=shoal
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
set -euo pipefail
data=${1:?name a directory}
shift

# Each task says where it runs. Those on one machine take consecutive ports.
peers=$(srun --label bash -c 'echo "$SLURMD_NODENAME:$((${PORT:-7600} + SLURM_LOCALID))"' |
  sort -n | awk '{ print $2 }' | paste -sd,)
address=shoal://$peers
export SHOAL_TLS=$data/certs
mkdir -p "$data"
[[ -d $SHOAL_TLS ]] || shoal certs "$SHOAL_TLS"

srun --kill-on-bad-exit --cpus-per-task "${SLURM_CPUS_PER_TASK:-1}" \
  shoal serve --data "$data/{rank}" --peers "$peers" --replicas 2 --tls "$SHOAL_TLS" &
servers=$!
trap 'shoal stop "$address" >&2 || kill "$servers"; wait "$servers"' EXIT

serving() { shoal info "$address" --timeout 2 2>/dev/null | grep -c ': serving'; }
until [[ $(serving) == "$SLURM_NTASKS" ]]; do
  if ((SECONDS > 300)) || ! kill -0 "$servers" 2>/dev/null; then
    echo "The servers did not all start. Their log above says why." >&2
    exit 1
  fi
  sleep 0.5
done

python train_sage.py --graph "$address" "$@"
