// Open MPI 4's C++ bindings: the predefined objects, virtual calls on them, and each kind of callback.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mpi.h>

#define CHECK(condition) ((condition) ? (void)0 : (std::printf("line %d failed\n", __LINE__), std::exit(1)))

static int calls;

static void multiply(const void *in, void *inout, int count, const MPI::Datatype &type) {
    CHECK(type == MPI::INT && type.Get_size() == sizeof(int));
    for (int i = 0; i < count; i++) static_cast<int *>(inout)[i] *= static_cast<const int *>(in)[i];
}

static int copy(const MPI::Comm &comm, int, void *state, void *in, void *out, bool &wanted) {
    CHECK(state == &calls && comm.Get_size() > 1);
    *static_cast<void **>(out) = in;
    wanted = true;
    return MPI::SUCCESS;
}

static int forget(MPI::Comm &, int, void *, void *) { return ++calls, MPI::SUCCESS; }
static void on_error(MPI::Comm &comm, int *code, ...) { calls += comm == MPI::COMM_SELF && *code == MPI::ERR_RANK; }
static int query(void *, MPI::Status &status) { return status.Set_tag(7), MPI::SUCCESS; }
static int release(void *) { return ++calls, MPI::SUCCESS; }
static int cancel(void *, bool) { return MPI::SUCCESS; }

int main() {
    MPI::Init();
    MPI::Comm &world = MPI::COMM_WORLD;
    int size = world.Get_size(), product = 2;
    MPI::Op op;
    op.Init(multiply, true);
    world.Allreduce(MPI::IN_PLACE, &product, 1, MPI::INT, op);
    CHECK(size > 1 && product == 1 << size);
    op.Free();

    MPI::Datatype pair = MPI::DOUBLE_COMPLEX.Create_contiguous(2);
    CHECK(pair.Get_size() == 32);
    pair.Free();
    CHECK(pair == MPI::DATATYPE_NULL);

    int key = MPI::Comm::Create_keyval(copy, forget, &calls);
    void *value;
    world.Set_attr(key, &size);
    MPI::Intracomm other = MPI::COMM_WORLD.Dup();
    CHECK(other.Get_attr(key, &value) && value == &size);
    other.Free();
    CHECK(calls == 1 && other == MPI::COMM_NULL);

    MPI::COMM_SELF.Set_errhandler(MPI::Comm::Create_errhandler(on_error));
    MPI::COMM_SELF.Send(&size, 1, MPI::INT, 9, 0);
    CHECK(calls == 2);

    MPI::Status status;
    MPI::Grequest request = MPI::Grequest::Start(query, release, cancel, nullptr);
    request.Complete();
    request.Wait(status);
    CHECK(calls == 3 && status.Get_tag() == 7);

    world.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        world.Send(&size, 1, MPI::INT, 0, -5);
    } catch (MPI::Exception &error) {
        calls += error.Get_error_class() == MPI::ERR_TAG && std::strstr(error.Get_error_string(), "tag");
    }
    CHECK(calls == 4);
    MPI::Finalize();
}
