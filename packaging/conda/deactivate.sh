# shellcheck shell=sh
PATH=$(printf %s "$PATH" | tr : '\n' | grep -vxF "$CONDA_PREFIX/lib/keel-mpi/bin" | paste -sd :)
[ -z "${_KEEL_SET_ABI:-}" ] || unset KEEL_ABI _KEEL_SET_ABI
