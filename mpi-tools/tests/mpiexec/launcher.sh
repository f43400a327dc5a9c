#!/bin/bash
# Stands in for each launcher, by the name that it is called by. It starts the agents here, in / and with only the
# variables that the real one passes on. $INSTEAD is a command to run in place of all that.
PATH=/usr/bin:/bin
[ -z "${INSTEAD-}" ] || exec bash -c "$INSTEAD"
far=(env -i -C / PATH="$PATH" HOSTNAME=far LD_LIBRARY_PATH=/launcher/lib)
agent=("${@: -5}")
case ${0##*/} in
    ssh) exec "${far[@]}" sh -c "echo 'A line of the login.'; ${*: -1}" ;;
    pbs_tmrsh) exec "${far[@]}" PBS_JOBCOOKIE="$PBS_JOBCOOKIE" "${agent[@]}" </dev/null ;;
    blaunch | qrsh) exec "${far[@]}" MPIEXEC_KEY="$MPIEXEC_KEY" "${agent[@]}" </dev/null ;;
esac
previous='' number=0
for word; do
    [[ $previous != -hosts && $previous != --host ]] || hosts=$word
    [[ $word != --nodelist=* ]] || hosts=${word#*=}
    previous=$word
done
for host in ${hosts//,/ }; do
    case ${0##*/} in
        srun) identity=(SLURMD_NODENAME="$host" SLURM_PROCID="$number" SLURM_LOCALID=0) ;;
        prterun) identity=(PMIX_RANK="$number") ;;
        *) identity=(PMI_RANK="$number" PMI_FD=9) ;;
    esac
    "${far[@]}" MPIEXEC_KEY="$MPIEXEC_KEY" "${identity[@]}" "${agent[@]}" &
    number=$((number + 1))
done
wait
