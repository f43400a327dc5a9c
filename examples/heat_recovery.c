/* The plate of heat.c, on ranks that may die.
 *
 *   mpicc -O2 heat_recovery.c -o heat_recovery -lm
 *   mpiexec --with-ft ulfm -n 4 ./heat_recovery [RANK...]     those ranks kill themselves on the way
 *
 * Each rank owns a strip of rows. After each round of sweeps it gives the next rank a copy, and all agree that the
 * round has worked. If it has not, the survivors cut the plate anew, and fill their strips from the copies of the round
 * before.
 */
#include <math.h>
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS = 384, WIDTH = POINTS + 2, SWEEPS_PER_ROUND = 20, MAX_ROUNDS = 1000, ROUNDS_PER_DEATH = 10 };
static const double PI = 3.14159265358979323846, SPACING = 1.0 / (POINTS + 1);
static const double SETTLED = 1e-7, TOLERANCE = 0.01; /* In degrees. */

/* Some rows of the plate. `cells` has one more above and below, and the edge's column on either side. */
struct strip {
    int top, rows;
    double (*cells)[WIDTH];
};

/* What a rank keeps of the last round that has worked on all. */
struct checkpoint {
    struct strip own, neighbours;
};

static void give_up(const char *reason) {
    fprintf(stderr, "heat_recovery: %s\n", reason);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

/* Whether a call has worked. If not, other ranks may be waiting for this one, so it interrupts them. */
static int works(int code, MPI_Comm comm) {
    if (code != MPI_SUCCESS) MPIX_Comm_revoke(comm);
    return code == MPI_SUCCESS;
}

static double wave(int k, double x, double distance) {
    return sin(k * PI * x) * sinh(k * PI * (1 - distance)) / sinh(k * PI);
}

static double analytic(int row, int column) {
    double x = column * SPACING, y = row * SPACING;
    return 80 * wave(1, x, y) - 20 * wave(3, x, y) + 55 * wave(1, x, 1 - y) + 35 * wave(3, x, 1 - y);
}

/* The strip of the rank that is `away` from this one on a ring. It is cold, but for the heated edges. */
static struct strip make_strip(MPI_Comm comm, int away) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    rank = (rank + away + size) % size;
    struct strip strip = {.top = POINTS * rank / size};
    strip.rows = POINTS * (rank + 1) / size - strip.top;
    strip.cells = calloc(strip.rows + 2, sizeof *strip.cells);
    if (!strip.cells) give_up("out of memory");
    for (int column = 1; column <= POINTS; column++) {
        if (rank == 0) strip.cells[0][column] = analytic(0, column);
        if (rank == size - 1) strip.cells[strip.rows + 1][column] = analytic(POINTS + 1, column);
    }
    return strip;
}

static int exchange_halo(const struct strip *strip, MPI_Comm comm) {
    int rank, size, rows = strip->rows;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    return works(MPI_Sendrecv(strip->cells[1], WIDTH, MPI_DOUBLE, up, 0, strip->cells[rows + 1], WIDTH, MPI_DOUBLE,
                              down, 0, comm, MPI_STATUS_IGNORE),
                 comm) &&
           works(MPI_Sendrecv(strip->cells[rows], WIDTH, MPI_DOUBLE, down, 0, strip->cells[0], WIDTH, MPI_DOUBLE, up, 0,
                              comm, MPI_STATUS_IGNORE),
                 comm);
}

/* Updates the cells of one colour of a chessboard, and returns the largest change. */
static double relax(const struct strip *strip, int colour) {
    double boost = 2 / (1 + sin(PI * SPACING)), largest = 0;
    for (int row = 1; row <= strip->rows; row++)
        for (int column = 1 + (strip->top + row + colour) % 2; column <= POINTS; column += 2) {
            double *cell = &strip->cells[row][column], above = strip->cells[row - 1][column];
            double change = boost * ((cell[-1] + cell[1] + above + strip->cells[row + 1][column]) / 4 - *cell);
            *cell += change;
            largest = fmax(largest, fabs(change));
        }
    return largest;
}

/* Gives the largest change of the last sweep, and the largest error, on any rank. */
static int run_round(const struct strip *strip, MPI_Comm comm, double largest[2]) {
    for (int half = 0; half < 2 * SWEEPS_PER_ROUND; half++) {
        if (!exchange_halo(strip, comm)) return 0;
        largest[0] = relax(strip, half % 2);
    }
    largest[1] = 0;
    for (int row = 1; row <= strip->rows && largest[0] <= SETTLED; row++)
        for (int column = 1; column <= POINTS; column++) {
            double error = fabs(strip->cells[row][column] - analytic(strip->top + row, column));
            largest[1] = fmax(largest[1], isnan(error) ? INFINITY : error);
        }
    return works(MPI_Allreduce(MPI_IN_PLACE, largest, 2, MPI_DOUBLE, MPI_MAX, comm), comm);
}

/* Replaces the checkpoint, if the work so far and the copying have succeeded on all ranks. Says whether they have. */
static int commit(int has_worked, const struct strip *strip, struct checkpoint *kept, MPI_Comm comm) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    struct checkpoint fresh = {make_strip(comm, 0), make_strip(comm, -1)};
    memcpy(fresh.own.cells[1], strip->cells[1], strip->rows * sizeof *strip->cells);
    has_worked = has_worked && works(MPI_Sendrecv(strip->cells[1], strip->rows * WIDTH, MPI_DOUBLE, (rank + 1) % size,
                                                  1, fresh.neighbours.cells[1], fresh.neighbours.rows * WIDTH,
                                                  MPI_DOUBLE, (rank + size - 1) % size, 1, comm, MPI_STATUS_IGNORE),
                                     comm);
    has_worked = MPIX_Comm_agree(comm, &has_worked) == MPI_SUCCESS && has_worked;
    struct checkpoint stale = has_worked ? *kept : fresh;
    if (has_worked) *kept = fresh;
    free(stale.own.cells);
    free(stale.neighbours.cells);
    return has_worked;
}

/* Overlays the copies of all survivors, and takes this rank's rows from the result. A row that none has stays at -inf.
 */
static int restore(const struct strip *strip, const struct checkpoint *kept, MPI_Comm comm) {
    static double plate[POINTS][WIDTH];
    for (int row = 0; row < POINTS; row++)
        for (int column = 0; column < WIDTH; column++) plate[row][column] = -INFINITY;
    memcpy(plate[kept->own.top], kept->own.cells[1], kept->own.rows * sizeof *plate);
    memcpy(plate[kept->neighbours.top], kept->neighbours.cells[1], kept->neighbours.rows * sizeof *plate);
    if (!works(MPI_Allreduce(MPI_IN_PLACE, plate, POINTS * WIDTH, MPI_DOUBLE, MPI_MAX, comm), comm)) return 0;
    for (int row = 0; row < strip->rows; row++) {
        if (isinf(plate[strip->top + row][0])) give_up("a rank and the keeper of its copy have both died");
        memcpy(strip->cells[1 + row], plate[strip->top + row], sizeof *plate);
    }
    return 1;
}

/* Moves to the communicator of the survivors, as often as more of them die. */
static void recover(struct strip *strip, struct checkpoint *kept, MPI_Comm *comm) {
    do {
        MPI_Comm survivors;
        MPIX_Comm_shrink(*comm, &survivors);
        if (*comm != MPI_COMM_WORLD) MPI_Comm_free(comm);
        *comm = survivors;
        free(strip->cells);
        *strip = make_strip(*comm, 0);
    } while (!commit(restore(strip, kept, *comm), strip, kept, *comm));
}

int main(int argc, char **argv) {
    int first_rank, rank, size, rounds = 0;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm, &first_rank);
    MPI_Comm_size(comm, &size);
    if (size > POINTS) give_up("there are more ranks than rows");
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    struct strip strip = make_strip(comm, 0);
    struct checkpoint kept = {make_strip(comm, 0), make_strip(comm, -1)};

    double largest[2] = {INFINITY, INFINITY};
    while (largest[0] > SETTLED && rounds < MAX_ROUNDS) {
        for (int i = 1; i < argc; i++)
            if (atoi(argv[i]) == first_rank && rounds == i * ROUNDS_PER_DEATH) raise(SIGKILL);
        if (commit(run_round(&strip, comm, largest), &strip, &kept, comm)) {
            rounds++;
            continue;
        }
        recover(&strip, &kept, &comm);
        largest[0] = INFINITY;
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        if (rank == 0)
            printf("Sweep %d is restored, on %d rank%s.\n", rounds * SWEEPS_PER_ROUND, size, size == 1 ? "" : "s");
    }

    int correct = largest[0] <= SETTLED && largest[1] < TOLERANCE;
    MPI_Comm_rank(comm, &rank);
    if (rank == 0)
        printf("After %d sweeps it is within %.4f degrees of the analytic answer: %s.\n", rounds * SWEEPS_PER_ROUND,
               largest[1], correct ? "correct" : "WRONG");
    free(strip.cells);
    free(kept.own.cells);
    free(kept.neighbours.cells);
    if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
    MPI_Finalize();
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
