// MPICH's C++ bindings register callbacks of their own kind, and throw exceptions.
#include "check.h"

static int calls;

static void add(const void *in, void *sum, int count, const MPI::Datatype &type) {
    CHECK(type == MPI::INT);
    for (int i = 0; i < count; i++) static_cast<int *>(sum)[i] += 2 * static_cast<const int *>(in)[i];
}

static int copy(const MPI::Comm &comm, int, void *state, void *in, void *out, bool &wanted) {
    CHECK(comm.Get_size() == size && state == &calls);
    *static_cast<void **>(out) = in;
    wanted = true;
    return MPI_SUCCESS;
}

static int forget(MPI::Comm &, int, void *value, void *state) {
    CHECK(value == &size && state == &calls);
    return ++calls, MPI_SUCCESS;
}

static void on_error(MPI::Comm &comm, int *code, ...) {
    calls += comm.Get_size() == size && class_of(*code) == MPI_ERR_RANK;
}

int main() {
    MPI::Init();
    rank = MPI::COMM_WORLD.Get_rank(), size = MPI::COMM_WORLD.Get_size();
    MPI::Op operation;
    operation.Init(add, true);
    int one = 1, sum = 5;
    MPI_Reduce_local(&one, &sum, 1, MPI_INT, operation);
    EQUAL(sum, 7);
    operation.Free();

    MPI::Intracomm first = MPI::COMM_WORLD.Dup();
    first.Set_attr(MPI::Comm::Create_keyval(copy, forget, &calls), &size);
    MPI::Intracomm second = first.Dup();
    first.Free();
    EQUAL(calls, 1);

    second.Set_errhandler(MPI::Comm::Create_errhandler(on_error));
    MPI_Send(nullptr, 0, MPI_INT, size, 0, second);
    EQUAL(calls, 2);
    second.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        second.Send(nullptr, 0, MPI::INT, size, 0);
    } catch (MPI::Exception &exception) {
        calls += exception.Get_error_class() == MPI_ERR_RANK;
    }
    second.Free();
    EQUAL(calls, 4);
    return finish();
}
