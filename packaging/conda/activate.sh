# shellcheck shell=sh
# Puts Keel's programs before those of the environment's own MPI, and has its wrappers build for that MPI's ABI.
export PATH="$CONDA_PREFIX/lib/keel-mpi/bin:$PATH"
if [ -z "${KEEL_ABI:-}" ]; then
    if [ -e "$CONDA_PREFIX/lib/libmpi.so.12" ]; then
        export KEEL_ABI=mpich _KEEL_SET_ABI=1
    elif [ -e "$CONDA_PREFIX/lib/libmpi.so.40" ]; then
        export KEEL_ABI=openmpi _KEEL_SET_ABI=1
    fi
fi
