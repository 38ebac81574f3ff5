#!/usr/bin/env bash
# One study as a Slurm job array on a shared folder. From the checkout:
#   scripts/setup && sbatch examples/study.sbatch
# For GPU nodes, run `scripts/setup cuda` instead, add --gpus-per-task=1 and drop --workers.
# Each task uses only the cores and GPUs that it was given. Submit it again to resume.
#SBATCH --job-name=civa
#SBATCH --array=0-15
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=01:00:00
set -euo pipefail
exec scripts/civa evaluate paper --out studies/paper \
  --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --workers "$SLURM_CPUS_PER_TASK"
