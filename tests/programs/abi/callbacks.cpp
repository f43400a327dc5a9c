// The callbacks of Open MPI 4's C++ bindings on datatypes, windows and files. The argument is a path for a file.
#include "check.h"

static int calls;

static int copy_from_type(const MPI::Datatype &type, int, void *state, const void *in, void *out, bool &wanted) {
    CHECK(state == &calls && type.Get_size() == 2 * sizeof(int));
    *static_cast<const void **>(out) = in;
    wanted = true;
    return MPI::SUCCESS;
}

template <class Object> static int forget(Object &, int, void *value, void *state) {
    CHECK(value == &size && state == &calls);
    return ++calls, MPI::SUCCESS;
}

static void datatypes() {
    int key = MPI::Datatype::Create_keyval(copy_from_type, forget<MPI::Datatype>, &calls);
    MPI::Datatype pair = MPI::INT.Create_contiguous(2);
    pair.Set_attr(key, &size);
    MPI::Datatype other = pair.Dup();
    calls = 0;
    pair.Free();
    other.Free();
    EQUAL(calls, 2);
}

static void on_window_error(MPI::Win &win, int *code, ...) {
    calls += win.Get_group().Get_size() == size && class_of(*code) == MPI::ERR_RANK;
}

static int copy_from_window(const MPI::Win &, int, void *, void *, void *, bool &) { return MPI::ERR_OTHER; }

static void windows() {
    MPI::Win win = MPI::Win::Create(&rank, sizeof rank, 1, MPI::INFO_NULL, MPI::COMM_WORLD);
    win.Set_attr(MPI::Win::Create_keyval(copy_from_window, forget<MPI::Win>, &calls), &size);
    win.Set_errhandler(MPI::Win::Create_errhandler(on_window_error));
    calls = 0;
    win.Lock(MPI::LOCK_SHARED, size, 0);
    EQUAL(calls, 1);
    win.Free();
    EQUAL(calls, 2);
}

// The representation stores each int as one byte.
static void widen(void *data, MPI::Datatype &type, int count, void *stored, MPI::Offset position, void *state) {
    CHECK(type == MPI::INT && state == &calls);
    for (int i = 0; i < count; i++) static_cast<int *>(data)[position + i] = static_cast<char *>(stored)[i];
}

static void narrow(void *data, MPI::Datatype &, int count, void *stored, MPI::Offset position, void *) {
    for (int i = 0; i < count; i++) static_cast<char *>(stored)[i] = static_cast<int *>(data)[position + i];
}

static void measure(const MPI::Datatype &, MPI::Aint &extent, void *) { extent = 1; }
static void on_file_error(MPI::File &file, int *, ...) { calls += file.Get_size() == 3; }

static void files(const char *path) {
    int out[] = {4, 5, 6}, in[3] = {};
    MPI::Register_datarep("bytes", widen, narrow, measure, &calls);
    int mode = MPI::MODE_CREATE | MPI::MODE_RDWR | MPI::MODE_DELETE_ON_CLOSE;
    MPI::File file = MPI::File::Open(MPI::COMM_SELF, path, mode, MPI::INFO_NULL);
    file.Set_view(0, MPI::INT, MPI::INT, "bytes", MPI::INFO_NULL);
    file.Write_at(0, out, 3, MPI::INT);
    file.Read_at(0, in, 3, MPI::INT);
    CHECK(!memcmp(in, out, sizeof in));
    file.Set_errhandler(MPI::File::Create_errhandler(on_file_error));
    calls = 0;
    file.Write_at(0, out, -1, MPI::INT);
    EQUAL(calls, 1);
    file.Close();
}

int main(int, char **argv) {
    start();
    datatypes();
    windows();
    files(argv[1]);
    return finish();
}
