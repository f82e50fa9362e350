#!/bin/bash
# Runs one node per task. Arguments are passed to the launcher:
#
#   sbatch --nodes 4 --ntasks 32 scripts/slurm.sbatch run -a franklin
#   sbatch --nodes 4 --ntasks 32 scripts/slurm.sbatch bench -a lelann,franklin --csv times.csv
#
# Submit from a directory shared by all hosts. Put `launcher` on the PATH, or set its path in
# $RINGLEADER_LAUNCHER.
#
#SBATCH --job-name=ringleader
#SBATCH --time=10
set -euo pipefail
: "${SLURM_JOB_ID:?submit this script with sbatch}"
launcher=${RINGLEADER_LAUNCHER:-launcher}
# Below the ephemeral port range, and different for jobs that share a host.
port=${RINGLEADER_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
key_file=$PWD/.ringleader-$SLURM_JOB_ID.key
# Slurm sets SLURM_NTASKS only if the job requests tasks. Otherwise, count those that srun starts.
task_count=${SLURM_NTASKS:-$(srun echo | wc -l)}

"$launcher" keygen "$key_file"
trap 'rm -f "$key_file"' EXIT

# The nodes wait for the launcher. Discard their stdout, which duplicates the launcher's table.
srun --output=none --error="ringleader-$SLURM_JOB_ID-nodes.log" \
    "$launcher" node --join "$SLURMD_NODENAME:$port" --key-file "$key_file" --wait 2m &
"$launcher" "${@:-run}" -n "$task_count" --listen "0.0.0.0:$port" --key-file "$key_file" --wait 2m
wait
