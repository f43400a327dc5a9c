/* The steady temperature of a square plate that is heated along its top and bottom edges.
 *
 *   mpicc -O2 heat.c -o heat -lm
 *   mpiexec -n 4 ./heat [PICTURE.png]
 *
 * Each rank owns a tile of the plate, inside a halo that holds copies of its neighbours' edges. The ranks solve
 * Laplace's equation by red-black over-relaxation, and compare the result with the analytic answer.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "png.h"

enum { POINTS = 384, SWEEPS_PER_CHECK = 20, MAX_SWEEPS = 20000, ISOTHERMS = 16 };
static const double PI = 3.14159265358979323846, SPACING = 1.0 / (POINTS + 1);
static const double SETTLED = 1e-7, TOLERANCE = 0.01; /* In degrees. */

struct tile {
    MPI_Comm grid;
    int top, left, rows, columns; /* Its place on the plate, without the halo. */
    int up, down, west, east;     /* Its neighbours, or MPI_PROC_NULL at the plate's edge. */
    MPI_Datatype column;
    double *cells;
};

/* Rows and columns count from 1; the halo lies around them. */
static double *at(const struct tile *tile, int row, int column) {
    return &tile->cells[row * (tile->columns + 2) + column];
}

/* The temperature that an edge held at sin(k pi x) causes at a distance from it. */
static double wave(int k, double x, double distance) {
    return sin(k * PI * x) * sinh(k * PI * (1 - distance)) / sinh(k * PI);
}

/* One burner heats the top edge, and two heat the bottom edge. */
static double analytic(const struct tile *tile, int row, int column) {
    double x = (tile->left + column) * SPACING, y = (tile->top + row) * SPACING;
    return 80 * wave(1, x, y) - 20 * wave(3, x, y) + 55 * wave(1, x, 1 - y) + 35 * wave(3, x, 1 - y);
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (memory) return memory;
    perror("heat");
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static struct tile make_tile(const int shape[2]) {
    struct tile tile;
    int rank, place[2];
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, (int[]){0, 0}, 0, &tile.grid);
    MPI_Comm_rank(tile.grid, &rank);
    MPI_Cart_coords(tile.grid, rank, 2, place);
    MPI_Cart_shift(tile.grid, 0, 1, &tile.up, &tile.down);
    MPI_Cart_shift(tile.grid, 1, 1, &tile.west, &tile.east);
    tile.top = POINTS * place[0] / shape[0];
    tile.left = POINTS * place[1] / shape[1];
    tile.rows = POINTS * (place[0] + 1) / shape[0] - tile.top;
    tile.columns = POINTS * (place[1] + 1) / shape[1] - tile.left;

    /* A column's cells lie a row apart. This type lets MPI send them from where they are. */
    MPI_Type_vector(tile.rows, 1, tile.columns + 2, MPI_DOUBLE, &tile.column);
    MPI_Type_commit(&tile.column);

    tile.cells = allocate((size_t)(tile.rows + 2) * (tile.columns + 2), sizeof(double));
    for (int column = 1; column <= tile.columns; column++) {
        if (tile.up == MPI_PROC_NULL) *at(&tile, 0, column) = analytic(&tile, 0, column);
        if (tile.down == MPI_PROC_NULL) *at(&tile, tile.rows + 1, column) = analytic(&tile, tile.rows + 1, column);
    }
    return tile;
}

static void exchange_halo(const struct tile *tile) {
    MPI_Request requests[8];
    int rows = tile->rows, columns = tile->columns;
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

/* Updates the cells of each colour of a chessboard in turn, and returns the largest change. */
static double sweep(const struct tile *tile) {
    double boost = 2 / (1 + sin(PI * SPACING)), largest = 0;
    int stride = tile->columns + 2;
    for (int colour = 0; colour < 2; colour++) {
        exchange_halo(tile);
        for (int row = 1; row <= tile->rows; row++) {
            int first = 1 + (tile->top + row + tile->left + colour) % 2;
            for (int column = first; column <= tile->columns; column += 2) {
                double *cell = at(tile, row, column);
                double change = boost * ((cell[-1] + cell[1] + cell[-stride] + cell[stride]) / 4 - *cell);
                *cell += change;
                if (fabs(change) > largest) largest = fabs(change);
            }
        }
    }
    return largest;
}

/* Sweeps until no cell of any rank changes, and returns the number of sweeps. */
static int solve(const struct tile *tile) {
    int sweeps = 0;
    for (double change = INFINITY; change > SETTLED && sweeps < MAX_SWEEPS; sweeps += SWEEPS_PER_CHECK) {
        for (int i = 0; i < SWEEPS_PER_CHECK; i++) change = sweep(tile);
        MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, tile->grid);
    }
    return sweeps;
}

static double largest_error(const struct tile *tile) {
    double largest = 0;
    for (int row = 1; row <= tile->rows; row++)
        for (int column = 1; column <= tile->columns; column++) {
            double error = fabs(*at(tile, row, column) - analytic(tile, row, column));
            largest = fmax(largest, isnan(error) ? INFINITY : error);
        }
    MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE, MPI_MAX, tile->grid);
    return largest;
}

/* From dark blue at 0 degrees to pale yellow at 100, in bands that show the isotherms. */
static void paint(double degrees, uint8_t pixel[3]) {
    static const double stops[5][3] = {{10, 10, 50}, {90, 20, 120}, {200, 50, 80}, {250, 150, 20}, {255, 250, 180}};
    double band = fmin(fmax(floor(degrees / 100 * ISOTHERMS), 0), ISOTHERMS - 1);
    double position = (band + 0.5) / ISOTHERMS * 4;
    int stop = (int)position;
    for (int i = 0; i < 3; i++) pixel[i] = stops[stop][i] + (position - stop) * (stops[stop + 1][i] - stops[stop][i]);
}

/* Each rank paints its tile on a black picture, and rank 0 writes their overlay. Returns whether that worked. */
static int draw(const struct tile *tile, int rank, const char *path) {
    int bytes = POINTS * POINTS * 3;
    uint8_t *picture = allocate(bytes, 1);
    for (int row = 0; row < tile->rows; row++)
        for (int column = 0; column < tile->columns; column++)
            paint(*at(tile, row + 1, column + 1), &picture[3 * ((tile->top + row) * POINTS + tile->left + column)]);
    MPI_Reduce(rank == 0 ? MPI_IN_PLACE : picture, picture, bytes, MPI_UINT8_T, MPI_BOR, 0, tile->grid);
    int drawn = rank != 0 || png_write(path, picture, POINTS, POINTS) == 0;
    if (!drawn) perror(path);
    free(picture);
    return drawn;
}

int main(int argc, char **argv) {
    int rank, size, shape[2] = {0, 0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, shape);
    if (shape[0] > POINTS) {
        if (rank == 0) fprintf(stderr, "heat: %d rows of tiles do not fit in %d rows of points\n", shape[0], POINTS);
        MPI_Finalize();
        return EXIT_FAILURE;
    }
    const char *path = argc > 1 ? argv[1] : "heat.png";
    struct tile tile = make_tile(shape);

    double began = MPI_Wtime();
    int sweeps = solve(&tile);
    double seconds = MPI_Wtime() - began, error = largest_error(&tile);
    int correct = error < TOLERANCE, drawn = draw(&tile, rank, path);
    if (rank == 0) {
        printf("Heated a plate of %d x %d points on %d rank%s, in %d x %d tiles.\n", POINTS, POINTS, size,
               size == 1 ? "" : "s", shape[0], shape[1]);
        printf("The temperature settled after %d sweeps, in %.2f s.\n", sweeps, seconds);
        printf("It is within %.4f degrees of the analytic answer: %s.\n", error, correct ? "correct" : "WRONG");
        if (drawn) printf("The picture is in %s\n", path);
    }

    free(tile.cells);
    MPI_Type_free(&tile.column);
    MPI_Comm_free(&tile.grid);
    MPI_Finalize();
    return correct && drawn ? EXIT_SUCCESS : EXIT_FAILURE;
}
