/* Times collective writes of block-cyclic arrays, and a halo of puts between fences. `bench/chapters` runs it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WRITES = 5, TILE = 256, BATCHES = 9 };

static int rank, size, grid[2];

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

/* Prints the median of the times that the slowest rank took. */
static void report(const char *name, int detail, double *seconds, int count) {
    MPI_Allreduce(MPI_IN_PLACE, seconds, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    qsort(seconds, count, sizeof *seconds, ascending);
    if (rank == 0) printf("%s%d_on_%d %.3f us\n", name, detail, size, 1e6 * seconds[count / 2]);
}

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "rank %d: %s is wrong\n", rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Writes a new file of `side` x `side` doubles, which are dealt to the ranks in square blocks. */
static void write_array(const char *path, int side, int block) {
    int cyclic[2] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC}, bytes, used = 0;
    double seconds[WRITES], *whole = malloc(sizeof(double) * side * side);
    MPI_Datatype part;
    MPI_Type_create_darray(size, rank, 2, (int[]){side, side}, cyclic, (int[]){block, block}, grid, MPI_ORDER_FORTRAN,
                           MPI_DOUBLE, &part);
    MPI_Type_commit(&part);
    MPI_Type_size(part, &bytes);
    double *own = malloc(bytes);
    if (!whole || !own) abort();
    for (int i = 0; i < side * side; i++) whole[i] = i;
    MPI_Pack(whole, 1, part, own, bytes, &used, MPI_COMM_SELF);
    for (int i = 0; i < WRITES; i++) {
        MPI_File file;
        if (rank == 0) unlink(path);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        MPI_Barrier(MPI_COMM_WORLD);
        double began = MPI_Wtime();
        MPI_File_set_view(file, 0, MPI_DOUBLE, part, "native", MPI_INFO_NULL);
        MPI_File_write_all(file, own, bytes / sizeof(double), MPI_DOUBLE, MPI_STATUS_IGNORE);
        seconds[i] = MPI_Wtime() - began;
        MPI_File_close(&file);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0) {
        FILE *written = fopen(path, "r");
        require(written && fread(whole, sizeof(double), side * side, written) == (size_t)side * side,
                "the file's size");
        for (int i = 0; i < side * side; i++) require(whole[i] == i, "the file");
        if (written) fclose(written);
        unlink(path);
    }
    report("write_cyclic", block, seconds, WRITES);
    MPI_Type_free(&part);
    free(whole), free(own);
}

/* Puts the four edges of a tile of doubles into the neighbours' borders, on a torus. */
static void halo(int allocated) {
    enum { ROW = TILE + 2, BYTES = ROW * ROW * sizeof(double) };
    int up, down, left, right, steps = size > 2 ? 20 : 500;
    double seconds[BATCHES], *tile;
    MPI_Comm torus;
    MPI_Datatype column;
    MPI_Win window;
    MPI_Cart_create(MPI_COMM_WORLD, 2, grid, (int[]){1, 1}, 0, &torus);
    MPI_Cart_shift(torus, 0, 1, &up, &down);
    MPI_Cart_shift(torus, 1, 1, &left, &right);
    MPI_Type_vector(TILE, 1, ROW, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    if (allocated) {
        MPI_Win_allocate(BYTES, sizeof(double), MPI_INFO_NULL, torus, &tile, &window);
    } else {
        if (!(tile = malloc(BYTES))) abort();
        MPI_Win_create(tile, BYTES, sizeof(double), MPI_INFO_NULL, torus, &window);
    }
    for (int i = 0; i < ROW * ROW; i++) tile[i] = rank;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    for (int batch = 0; batch < BATCHES; batch++) {
        double began = MPI_Wtime();
        for (int step = 0; step < steps; step++) {
            MPI_Put(&tile[ROW + 1], TILE, MPI_DOUBLE, up, (TILE + 1) * ROW + 1, TILE, MPI_DOUBLE, window);
            MPI_Put(&tile[TILE * ROW + 1], TILE, MPI_DOUBLE, down, 1, TILE, MPI_DOUBLE, window);
            MPI_Put(&tile[ROW + 1], 1, column, left, ROW + TILE + 1, 1, column, window);
            MPI_Put(&tile[ROW + TILE], 1, column, right, ROW, 1, column, window);
            MPI_Win_fence(0, window);
        }
        seconds[batch] = (MPI_Wtime() - began) / steps;
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    require(tile[TILE] == up && tile[(TILE + 1) * ROW + 1] == down, "a row of the halo");
    require(tile[TILE * ROW] == left && tile[ROW + TILE + 1] == right, "a column of the halo");
    report(allocated ? "halo_allocated" : "halo_created", TILE, seconds, BATCHES);
    MPI_Win_free(&window);
    if (!allocated) free(tile);
    MPI_Type_free(&column);
    MPI_Comm_free(&torus);
}

int main(int argc, char **argv) {
    char path[4096];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, grid);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    snprintf(path, sizeof path, "%s/keel-bench-%d", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    write_array(path, 1024, 4);
    write_array(path, 2048, 64);
    halo(1);
    halo(0);
    return MPI_Finalize();
}
