#!/usr/bin/env bash
# Resumes runs on other numbers of ranks, and makes a rank fail in every way: jobs.sh MPIRUN JOB
set -euo pipefail
mpirun=$1
job=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

die() {
  echo "$*"
  cat log
  exit 1
}

# launch RANKS CHECKPOINT STEPS [FAULT]
launch() { timeout 60 "$mpirun" -n "$1" "$job" "${@:2}" >weights 2>log; }

# finish RANKS CHECKPOINT FIRST_STEP [FAULT]: the run must end where the one without any break did.
finish() {
  launch "$1" "$2" 30 "${@:4}" || die "$2 failed on $1 ranks"
  grep -q "starting at step $3$" log || die "$2 did not start at step $3"
  paste expected weights | awk 'NF != 2 || !(($1 - $2) ^ 2 < 1e-10) { bad = 1 } END { exit bad || NR != 76 }' ||
    die "$2 ended elsewhere on $1 ranks"
}

# fail FAULT CAUSE
fail() {
  local status=0
  launch 2 "$1.pt" 30 "$1" || status=$?
  ((status != 0 && status != 124)) || die "after '$1' the job ended with status $status"
  grep -q "$2" log || die "after '$1' nothing says '$2'"
}

"$job" alone.pt 30 >expected 2>log
finish 2 host.pt 0 host

launch 2 two.pt 15
for ranks in 3 1; do
  cp two.pt resumed.pt
  finish "$ranks" resumed.pt 15
done

fail kill "signal 9"
finish 2 kill.pt 10
fail throw "the planned fault"
fail host-throw "rank 1 has failed with an exception"
fail exit "rank 1 has reached the end"
fail return "rank 1 has reached the end"
echo "all jobs ended as they should"
