/* The plate of heat.c, with each rank's tile in the memory of an NVIDIA GPU.
 *
 *   mpicc -O2 -I"$CUDA_HOME/include" heat_gpu.c -o heat_gpu -lcuda -lm
 *   mpiexec -n 4 ./heat_gpu [POINTS]
 *
 * MPI gets the GPU's addresses, for rows and for columns alike. The kernel is PTX text, so that this needs no nvcc.
 */
#include <cuda.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SWEEPS_PER_POINT = 4, MOST_POINTS = 2048 };
static const double PI = 3.14159265358979323846;

/* Each block takes a row, and its threads the cells of one colour: cell += boost * (mean of neighbours - cell). */
static const char RELAX[] =
    ".version 6.0\n.target sm_60\n.address_size 64\n"
    ".visible .entry relax(.param .u64 cells, .param .u32 columns, .param .u32 colour, .param .f64 boost) {\n"
    "  .reg .pred %is_outside; .reg .u32 %row, %column, %columns, %first, %pitch; .reg .u64 %at, %other, %down;\n"
    "  .reg .f64 %own, %sum, %next, %boost;\n"
    "  ld.param.u64 %at, [cells]; ld.param.u32 %columns, [columns]; ld.param.u32 %first, [colour];\n"
    "  ld.param.f64 %boost, [boost]; mov.u32 %row, %ctaid.x; mov.u32 %column, %tid.x;\n"
    "  add.u32 %first, %first, %row; and.b32 %first, %first, 1; mad.lo.u32 %column, %column, 2, %first;\n"
    "  setp.ge.u32 %is_outside, %column, %columns; @%is_outside ret;\n"
    "  mad.lo.u32 %pitch, %columns, 8, 16; cvt.u64.u32 %down, %pitch;\n"
    "  mad.wide.u32 %at, %row, %pitch, %at; mad.wide.u32 %at, %column, 8, %at;\n"
    "  ld.f64 %own, [%at]; ld.f64 %sum, [%at+-8]; ld.f64 %next, [%at+8]; add.f64 %sum, %sum, %next;\n"
    "  sub.u64 %other, %at, %down; ld.f64 %next, [%other]; add.f64 %sum, %sum, %next;\n"
    "  add.u64 %other, %at, %down; ld.f64 %next, [%other]; add.f64 %sum, %sum, %next;\n"
    "  mul.f64 %sum, %sum, 0d3FD0000000000000; sub.f64 %sum, %sum, %own; mul.f64 %sum, %sum, %boost;\n"
    "  add.f64 %own, %own, %sum; st.f64 [%at], %own;\n"
    "}\n";

struct tile {
    MPI_Comm grid;
    int points, top, left, rows, columns; /* The plate's side, and the tile's place on it without the halo. */
    int up, down, west, east;             /* Its neighbours, or MPI_PROC_NULL at the plate's edge. */
    MPI_Datatype column;
    size_t bytes;
    CUdeviceptr cells;
};

static void require(CUresult result) {
    const char *text = "unknown error";
    if (result == CUDA_SUCCESS) return;
    cuGetErrorString(result, &text);
    fprintf(stderr, "heat_gpu: the GPU's driver says: %s\n", text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/* The ranks of a host take its GPUs in turn. */
static void choose_gpu(void) {
    MPI_Comm host;
    CUdevice device;
    CUcontext context;
    int place, count;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    MPI_Comm_free(&host);
    require(cuInit(0));
    require(cuDeviceGetCount(&count));
    require(cuDeviceGet(&device, place % count));
    require(cuDevicePrimaryCtxRetain(&context, device));
    require(cuCtxSetCurrent(context));
}

/* Rows and columns count from 1; the halo lies around them. */
static size_t index_of(const struct tile *tile, int row, int column) { return row * (tile->columns + 2) + column; }

/* An address that only the GPU, and MPI, can follow. */
static double *at(const struct tile *tile, int row, int column) {
    return (double *)tile->cells + index_of(tile, row, column);
}

/* One burner heats the top edge. */
static double analytic(const struct tile *tile, int row, int column) {
    double x = (tile->left + column) / (tile->points + 1.0), y = (tile->top + row) / (tile->points + 1.0);
    return 100 * sin(PI * x) * sinh(PI * (1 - y)) / sinh(PI);
}

static struct tile make_tile(int points, const int shape[2]) {
    struct tile tile = {.points = points};
    int rank, place[2];
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, (int[]){0, 0}, 0, &tile.grid);
    MPI_Comm_rank(tile.grid, &rank);
    MPI_Cart_coords(tile.grid, rank, 2, place);
    MPI_Cart_shift(tile.grid, 0, 1, &tile.up, &tile.down);
    MPI_Cart_shift(tile.grid, 1, 1, &tile.west, &tile.east);
    tile.top = points * place[0] / shape[0];
    tile.left = points * place[1] / shape[1];
    tile.rows = points * (place[0] + 1) / shape[0] - tile.top;
    tile.columns = points * (place[1] + 1) / shape[1] - tile.left;
    MPI_Type_vector(tile.rows, 1, tile.columns + 2, MPI_DOUBLE, &tile.column);
    MPI_Type_commit(&tile.column);
    tile.bytes = index_of(&tile, tile.rows + 2, 0) * sizeof(double);
    require(cuMemAlloc(&tile.cells, tile.bytes));
    return tile;
}

static void exchange_halo(const struct tile *tile) {
    MPI_Request requests[8];
    int rows = tile->rows, columns = tile->columns;
    /* MPI does not wait for the program's kernels. */
    require(cuCtxSynchronize());
    MPI_Irecv(at(tile, 0, 1), columns, MPI_DOUBLE, tile->up, 0, tile->grid, &requests[0]);
    MPI_Irecv(at(tile, rows + 1, 1), columns, MPI_DOUBLE, tile->down, 0, tile->grid, &requests[1]);
    MPI_Irecv(at(tile, 1, 0), 1, tile->column, tile->west, 0, tile->grid, &requests[2]);
    MPI_Irecv(at(tile, 1, columns + 1), 1, tile->column, tile->east, 0, tile->grid, &requests[3]);
    MPI_Isend(at(tile, 1, 1), columns, MPI_DOUBLE, tile->up, 0, tile->grid, &requests[4]);
    MPI_Isend(at(tile, rows, 1), columns, MPI_DOUBLE, tile->down, 0, tile->grid, &requests[5]);
    MPI_Isend(at(tile, 1, 1), 1, tile->column, tile->west, 0, tile->grid, &requests[6]);
    MPI_Isend(at(tile, 1, columns), 1, tile->column, tile->east, 0, tile->grid, &requests[7]);
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

static void solve(struct tile *tile) {
    CUmodule module;
    CUfunction relax;
    CUstream stream;
    require(cuModuleLoadData(&module, RELAX));
    require(cuModuleGetFunction(&relax, module, "relax"));
    require(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    double boost = 2 / (1 + sin(PI / (tile->points + 1))), *first = at(tile, 1, 1);
    for (int step = 0; step < 2 * SWEEPS_PER_POINT * tile->points; step++) {
        int colour = (step + tile->top + tile->left) % 2;
        void *arguments[] = {&first, &tile->columns, &colour, &boost};
        exchange_halo(tile);
        require(cuLaunchKernel(relax, tile->rows, 1, 1, (tile->columns + 1) / 2, 1, 1, 0, stream, arguments, NULL));
    }
    require(cuCtxSynchronize());
    require(cuStreamDestroy(stream));
    require(cuModuleUnload(module));
}

int main(int argc, char **argv) {
    int rank, size, shape[2] = {0, 0}, points = argc > 1 ? atoi(argv[1]) : 384;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, shape);
    if (points < shape[0] || points > MOST_POINTS) {
        if (rank == 0) fprintf(stderr, "heat_gpu: give a number of points from %d to %d\n", shape[0], MOST_POINTS);
        MPI_Finalize();
        return EXIT_FAILURE;
    }
    choose_gpu();
    struct tile tile = make_tile(points, shape);
    double *copy, largest = 0;
    require(cuMemAllocHost((void **)&copy, tile.bytes));
    for (int row = 0; row <= tile.rows + 1; row++)
        for (int column = 0; column <= tile.columns + 1; column++)
            copy[index_of(&tile, row, column)] = tile.top + row == 0 ? analytic(&tile, row, column) : 0;
    require(cuMemcpy(tile.cells, (CUdeviceptr)copy, tile.bytes));

    solve(&tile);

    require(cuMemcpy((CUdeviceptr)copy, tile.cells, tile.bytes));
    for (int row = 1; row <= tile.rows; row++)
        for (int column = 1; column <= tile.columns; column++) {
            double error = fabs(copy[index_of(&tile, row, column)] - analytic(&tile, row, column));
            largest = fmax(largest, isnan(error) ? INFINITY : error);
        }
    MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE, MPI_MAX, tile.grid);
    /* The grid itself is wrong by about 30 times the square of its spacing. */
    int correct = largest < 50.0 / (points * points);
    if (rank == 0) {
        printf("Heated a plate of %d x %d points on GPUs, in %d x %d tiles.\n", points, points, shape[0], shape[1]);
        printf("It is within %.4f degrees of the analytic answer: %s.\n", largest, correct ? "correct" : "WRONG");
    }

    require(cuMemFreeHost(copy));
    require(cuMemFree(tile.cells));
    MPI_Type_free(&tile.column);
    MPI_Comm_free(&tile.grid);
    MPI_Finalize();
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
