#!/bin/bash
# sbatch jobs/slurm.sh STUDY --out DIR
# Submit it from the checkout, with its environment active. For GPUs, add --gpus-per-node=N before the script's name.
#SBATCH --job-name=textpci
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=08:00:00
set -euo pipefail
umask 077

export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_worker_niceness=0 HF_HUB_DISABLE_TELEMETRY=1
# Other users share these machines.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
home=/tmp/tp$SLURM_JOB_ID
port=$((20000 + SLURM_JOB_ID % 10000))
head=$(getent ahostsv4 "${nodes[0]}" | awk 'NR == 1 { print $1 }')

# Ray's logs and spilled objects can hold notes. Without the file, Ray probes the cloud providers' metadata addresses.
srun bash -c "mkdir -m 700 $home && echo 'provider: {type: local}' > $home/ray_bootstrap_config.yaml"
trap 'kill $(jobs -p) 2>/dev/null; wait; srun --overlap rm -rf "$home"' EXIT
export HF_HOME=${HF_HOME:-$HOME/.cache/huggingface} PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}

# Left to itself, Ray would take each whole machine.
bytes=$((SLURM_MEM_PER_NODE * 1024 * 1024))
start() {
    local node=$1
    shift
    exec srun --overlap --nodes=1 --ntasks=1 --nodelist="$node" --cpus-per-task="$SLURM_CPUS_PER_TASK" env HOME="$home" \
        ray start --block --disable-usage-stats --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" \
        --memory=$((bytes * 7 / 10)) --object-store-memory=$((bytes / 10)) \
        --node-ip-address="$(getent ahostsv4 "$node" | awk 'NR == 1 { print $1 }')" "$@"
}

start "${nodes[0]}" --head --port="$port" --include-dashboard=false --temp-dir="$home/r" &
timeout 120 bash -c "until (: > /dev/tcp/$head/$port) 2>/dev/null; do sleep 1; done"
for node in "${nodes[@]:1}"; do
    start "$node" --address="$head:$port" &
done

textpci run "$@" --address "$head:$port"
