/* The argument says whether the drivers are on the library path. Asking loads none of them. */
#include "gpu.h"
#include <mpi-ext.h>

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

    /* 1.5 and 256, which have eight bits of precision. */
    uint16_t values[2] = {0x3fc0, rank ? 0x3f80 : 0x4380};
    MPI_Allreduce(MPI_IN_PLACE, values, 2, MPIX_BFLOAT16, MPI_SUM, WORLD);
    CHECK(size == 2 && values[0] == 0x4040 && values[1] == 0x4380);
    return finish();
}
