// MPICH's C++ bindings work until they register the kind of callback that the argument names.
#include <cstdio>
#include <cstring>
#include <mpi.h>

static void reduce(const void *, void *, int, const MPI::Datatype &) {}
static int forget(MPI::Comm &, int, void *, void *) { return MPI_SUCCESS; }
static void on_error(MPI::Comm &, int *, ...) {}

int main(int, char **argv) {
    MPI::Init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    std::printf("%d rank\n", MPI::COMM_WORLD.Get_size());
    std::fflush(stdout);
    if (!std::strcmp(argv[1], "operation")) MPI::Op().Init(reduce, true);
    if (!std::strcmp(argv[1], "key")) MPI::Comm::Create_keyval(MPI::Comm::NULL_COPY_FN, forget, nullptr);
    if (!std::strcmp(argv[1], "handler")) MPI::Comm::Create_errhandler(on_error);
    std::puts("went on");
    MPI::Finalize();
}
