#!/bin/bash
# Stands in for srun, prterun or mpiexec.hydra. It starts every rank here, in / and with only the variables that it is
# asked to export, as a login on another host would. $INSTEAD is a command to run in place of all that.
PATH=/usr/bin:/bin
if [ "$1" = --mpi=list ]; then
    printf 'srun: %s\n' none pmi2 "${PLUGIN-pmix_v4}" >&2
    exit
fi
[ -z "${INSTEAD-}" ] || exec bash -c "$INSTEAD"
size=0 previous=
for word; do
    [ "$previous" != -n ] || size=$((size + word))
    [[ $word != --ntasks=* ]] || size=${word#*=}
    previous=$word
done
case ${0##*/} in
    srun) variable=SLURM_PROCID ;;
    prterun) variable=PMIX_RANK ;;
    *) variable=PMI_RANK ;;
esac
mapfile -t parcel < <(env | grep '^MPIEXEC_PARCEL_')
cd / || exit
for ((rank = size - 1; rank >= 0; rank--)); do
    env -i "${parcel[@]}" "$variable=$rank" HOSTNAME=far LD_LIBRARY_PATH=/launcher/lib "${@: -2}" || exit
done
