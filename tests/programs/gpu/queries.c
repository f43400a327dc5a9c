/* The argument says whether the drivers are on the library path. Asking loads none of them. */
#include "gpu.h"
#include <mpi-ext.h>
#include <sys/mman.h>

#if !MPIX_CUDA_AWARE_SUPPORT || !MPIX_ROCM_AWARE_SUPPORT
#error the header denies GPUs
#endif

static void has_kinds(MPI_Info info, const char *wanted) {
    char kinds[200];
    CHECK(ASK(MPI_Info_get_string, info, "mpi_memory_alloc_kinds", &(int){sizeof kinds}, kinds));
    CONTEXT("%.100s", kinds);
    CHECK(!strcmp(kinds, wanted));
    MPI_Info_free(&info);
}

static int has_assertion(MPI_Info info, const char *wanted) {
    char kinds[200];
    int has = ASK(MPI_Info_get_string, info, "mpi_assert_memory_alloc_kinds", &(int){sizeof kinds}, kinds);
    CHECK(!has || !strcmp(kinds, wanted));
    MPI_Info_free(&info);
    return has;
}

/* Gives whether the driver is asked about a short message. */
static int asserting(const char *kinds, int is_kept) {
    MPI_Info info, used;
    MPI_Comm comm;
    MPI_Win win;
    MPI_File file;
    MPI_Request request;
    int *value = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[] = "/tmp/keel-kinds-XXXXXX";
    CONTEXT("%s", kinds);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_memory_alloc_kinds", kinds);
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Win_create_dynamic(info, WORLD, &win);
    close(mkstemp(path));
    MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file);
    EQUAL(has_assertion((MPI_Comm_get_info(comm, &used), used), kinds), is_kept);
    EQUAL(has_assertion((MPI_Win_get_info(win, &used), used), kinds), is_kept);
    EQUAL(has_assertion((MPI_File_get_info(file, &used), used), kinds), is_kept);
    long before = 0;
    /* The first receives of a communicator grow its tables. */
    for (int i = 0; i < 3; i++) {
        before = steer("double_questions", 0);
        MPI_Irecv(value, 1, MPI_INT, rank, 0, comm, &request);
        MPI_Send(&i, 1, MPI_INT, rank, 0, comm), wait_for(&request);
    }
    long asked = steer("double_questions", 0) - before;
    MPI_File_close(&file), MPI_Win_free(&win), MPI_Comm_free(&comm), MPI_Info_free(&info);
    return asked > 0;
}

int main(int argc, char **argv) {
    int has = argc > 1 && !strcmp(argv[1], "yes");
    CHECK(MPIX_Query_cuda_support() == has && MPIX_Query_rocm_support() == has && MPIX_Query_hip_support() == has);
    start();
    return_errors();
    CHECK(ASK(MPIX_GPU_query_support, MPIX_GPU_SUPPORT_CUDA) == has &&
          ASK(MPIX_GPU_query_support, MPIX_GPU_SUPPORT_HIP) == has);
    CHECK(!ASK(MPIX_GPU_query_support, MPIX_GPU_SUPPORT_ZE) && !MPIX_Query_ze_support());
    FAILS(MPIX_GPU_query_support(9, &argc), MPI_ERR_ARG);

    MPI_Info info;
    MPI_Session session;
    MPI_Comm_get_info(WORLD, &info);
    has_kinds(info, has ? "mpi,system,cuda,rocm" : "mpi,system");
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_memory_alloc_kinds", "system, cuda:device,cuda:moon,level_zero:device");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    has_kinds(info, has ? "mpi,system,cuda,rocm,cuda:device" : "mpi,system");
    MPI_Session_finalize(&session);
    CHECK(!dlopen(DRIVER, RTLD_NOW | RTLD_NOLOAD));

    if (has) {
        use_device(0);
        CHECK(!asserting("system, mpi:alloc_mem,cuda:host", 1));
        CHECK(asserting("system,cuda:device", 1) && asserting("cuda", 1) && asserting("system,level_zero", 0));
    }

    /* 1.5 and 256, which have eight bits of precision. */
    uint16_t values[2] = {0x3fc0, rank ? 0x3f80 : 0x4380};
    MPI_Allreduce(MPI_IN_PLACE, values, 2, MPIX_BFLOAT16, MPI_SUM, WORLD);
    CHECK(size == 2 && values[0] == 0x4040 && values[1] == 0x4380);
    return finish();
}
