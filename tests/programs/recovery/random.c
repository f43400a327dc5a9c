/* random CASE SEED: all ranks but two are killed at moments that the seed decides, while all repeat some work.
 * Each call must give the right data or an error of this extension. The survivors shrink, and go on. */
#include "mortal.h"
#include <complex.h>
#include <sys/time.h>

enum { SURVIVORS = 2, MOST = 1 << 15, MOST_RANKS = 16 };
static long out[MOST * MOST_RANKS], in[MOST * MOST_RANKS], step;
static int count, has_failed;
static MPI_Comm comm;
static char *program;

static int is_fine(int code) {
    int class = class_of(code);
    if (class)
        CHECK(class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_PROC_FAILED_PENDING || class == MPIX_ERR_REVOKED ||
              class == MPI_ERR_IN_STATUS);
    /* Others may be waiting for this rank. */
    if (class && !has_failed++) MPIX_Comm_revoke(comm);
    return !class;
}

#define TRY(call) (CONTEXT("%s, in step %ld", #call, step), is_fine(call))

static void holds(const long *got, int length, long first, long stride) {
    for (int i = 0; i < length; i++) EQUAL(got[i], first + stride * i);
}

/* All send to one, which takes them as they come. */
CASE(messages) {
    MPI_Request requests[2];
    MPI_Status status;
    for (int i = 0; i < 8 && rank != step % size; i++) TRY(MPI_Send(out, count, MPI_LONG, step % size, 0, comm));
    for (int i = 0; i < 8 * (size - 1) && rank == step % size; i++)
        if (TRY(MPI_Recv(in, count, MPI_LONG, MPI_ANY_SOURCE, 0, comm, &status)))
            holds(in, count, step + status.MPI_SOURCE, 1);
    MPI_Irecv(in, count, MPI_LONG, previous, 1, comm, &requests[0]);
    MPI_Issend(out, count, MPI_LONG, next, 1, comm, &requests[1]);
    if (TRY(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE))) holds(in, count, step + previous, 1);
    for (int i = 0; i < 2; i++) TRY(MPI_Wait(&requests[i], IGNORE));
}

CASE(rarer_messages) {
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Comm ring;
    void *buffer;
    int bytes;
    MPI_Buffer_attach(in + MOST, (MOST + 1024) * sizeof(long));
    TRY(MPI_Bsend(out, count, MPI_LONG, next, 0, comm));
    if (TRY(MPI_Mprobe(previous, 0, comm, &message, IGNORE)) && TRY(MPI_Mrecv(in, count, MPI_LONG, &message, IGNORE)))
        holds(in, count, step + previous, 1);
    TRY(MPI_Buffer_detach(&buffer, &bytes));

    WORKS(MPI_Psend_init(out, 2, count, MPI_LONG, next, 1, comm, MPI_INFO_NULL, &requests[0]));
    WORKS(MPI_Precv_init(in, 2, count, MPI_LONG, previous, 1, comm, MPI_INFO_NULL, &requests[1]));
    if (TRY(MPI_Startall(2, requests))) TRY(MPI_Pready_range(0, 1, requests[0]));
    if (TRY(MPI_Wait(&requests[1], IGNORE)) && !has_failed) holds(in, 2 * count, step + previous, 1);
    TRY(MPI_Wait(&requests[0], IGNORE));
    WORKS(MPI_Request_free(&requests[0]) || MPI_Request_free(&requests[1]));

    int flag = TRY(MPI_Cart_create(comm, 1, &size, (int[]){1}, 0, &ring)), has_ring = flag;
    if (TRY(MPIX_Comm_agree(comm, &flag)) && flag) {
        if (TRY(MPI_Neighbor_allgather(out, count, MPI_LONG, in, count, MPI_LONG, ring)))
            holds(in, count, step + previous, 1);
        else
            MPIX_Comm_revoke(ring);
    }
    if (has_ring) WORKS(MPI_Comm_disconnect(&ring));
}

CASE(spawning) {
    MPI_Comm inter;
    if (TRY(MPI_Comm_spawn(program, (char *[]){"spawning", "0", NULL}, 1, MPI_INFO_NULL, step % size, comm, &inter,
                           MPI_ERRCODES_IGNORE)))
        WORKS(MPI_Comm_disconnect(&inter));
}

CASE(collectives) {
    long sum = step * size + size * (size - 1) / 2;
    int root = step % size, each = count / 4;
    MPI_Request request;
    TRY(MPI_Barrier(comm));
    if (TRY(MPI_Allreduce(out, in, count, MPI_LONG, MPI_SUM, comm))) holds(in, count, sum, size);
    if (TRY(MPI_Bcast(rank == root ? out : in, count, MPI_LONG, root, comm)) && rank != root)
        holds(in, count, step + root, 1);
    if (TRY(MPI_Reduce(out, in, count, MPI_LONG, MPI_SUM, root, comm)) && rank == root) holds(in, count, sum, size);
    if (TRY(MPI_Scan(out, in, count, MPI_LONG, MPI_MAX, comm))) holds(in, count, step + rank, 1);
    if (TRY(MPI_Scatter(out, each, MPI_LONG, in, each, MPI_LONG, root, comm)))
        holds(in, each, step + root + rank * each, 1);
    if (TRY(MPI_Reduce_scatter_block(out, in, each, MPI_LONG, MPI_SUM, comm)))
        holds(in, each, sum + rank * each * size, size);
    if (TRY(MPI_Allgather(out, each, MPI_LONG, in, each, MPI_LONG, comm)))
        for (int from = 0; from < size; from++) holds(in + from * each, each, step + from, 1);
    if (TRY(MPI_Ialltoall(out, each, MPI_LONG, in, each, MPI_LONG, comm, &request)) && TRY(MPI_Wait(&request, IGNORE)))
        for (int from = 0; from < size; from++) holds(in + from * each, each, step + from + rank * each, 1);
    if (!TRY(MPI_Allreduce_init(out, in, count, MPI_LONG, MPI_MIN, comm, MPI_INFO_NULL, &request))) return;
    if (TRY(MPI_Start(&request)) && TRY(MPI_Wait(&request, IGNORE))) holds(in, count, step, 1);
    WORKS(MPI_Request_free(&request));
}

/* A rank that has failed to make one is missed only in the old communicator. So that is the one to wait on. */
static void try_out(int code, MPI_Comm *made) {
    int flag = is_fine(code);
    long least;
    if (TRY(MPIX_Comm_agree(comm, &flag)) && flag) {
        if (!TRY(MPI_Allreduce(&step, &least, 1, MPI_LONG, MPI_MIN, *made)))
            MPIX_Comm_revoke(*made);
        else
            EQUAL(least, step);
    }
    if (*made != MPI_COMM_NULL) WORKS(MPI_Comm_free(made));
}

CASE(communicators) {
    MPI_Comm made = MPI_COMM_NULL, half;
    MPI_Request request;
    MPI_Group group;
    try_out(MPI_Comm_dup(comm, &made), &made);
    try_out(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made), &made);
    int code = MPI_Comm_idup(comm, &made, &request);
    try_out(code ? code : MPI_Wait(&request, IGNORE), &made);
    WORKS(MPIX_Comm_ishrink(comm, &made, &request));
    try_out(MPI_Wait(&request, IGNORE), &made);
    MPI_Comm_group(comm, &group);
    try_out(MPI_Comm_create_group(comm, group, 0, &made), &made);
    MPI_Group_free(&group);
    int flag = TRY(MPI_Comm_split(comm, rank % 2, 0, &half)), has_half = flag;
    if (TRY(MPIX_Comm_agree(comm, &flag)) && flag)
        try_out(MPI_Intercomm_create(half, 0, comm, !(rank % 2), 0, &made), &made);
    if (has_half) MPI_Comm_free(&half);
}

CASE(windows) {
    MPI_Win window;
    MPI_Group all, from, to;
    long *base = in, one = 1, old, *got = in + MOST + 64;
    long double complex wide = 1;
    MPI_Aint bytes = (count + 8) * sizeof(long);
    if (!TRY(step % 2 ? MPI_Win_create(base, bytes, sizeof(long), MPI_INFO_NULL, comm, &window)
                      : MPI_Win_allocate(bytes, sizeof(long), MPI_INFO_NULL, comm, &base, &window)))
        return;
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    memset(base, 0, bytes);
    if (TRY(MPI_Win_fence(0, window)) && TRY(MPI_Put(out, count, MPI_LONG, next, 8, count, MPI_LONG, window)) &&
        TRY(MPI_Win_fence(MPI_MODE_NOSUCCEED, window)))
        holds(base + 8, count, step + previous, 1);
    for (int i = 0;
         i < 20 && !has_failed && TRY(MPI_Win_lock(i % 2 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window)); i++) {
        TRY(MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, window));
        TRY(MPI_Accumulate(&wide, 1, MPI_C_LONG_DOUBLE_COMPLEX, 0, 4, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_SUM, window));
        TRY(MPI_Get(got, count, MPI_LONG, 0, 8, count, MPI_LONG, window));
        if (TRY(MPI_Win_unlock(0, window)) && !has_failed) holds(got, count, step + size - 1, 1);
    }
    MPI_Comm_group(comm, &all), MPI_Group_incl(all, 1, &previous, &from), MPI_Group_incl(all, 1, &next, &to);
    if (!has_failed && TRY(MPI_Barrier(comm)) && TRY(MPI_Win_post(from, 0, window)) &&
        TRY(MPI_Win_start(to, 0, window)) && TRY(MPI_Put(&step, 1, MPI_LONG, next, 1, 1, MPI_LONG, window)) &&
        TRY(MPI_Win_complete(window)) && TRY(MPI_Win_wait(window)))
        EQUAL(base[1], step);
    MPI_Group_free(&all), MPI_Group_free(&from), MPI_Group_free(&to);
    WORKS(MPI_Win_free(&window));
}

CASE(files) {
    MPI_File file;
    MPI_Datatype every;
    char path[4096];
    snprintf(path, sizeof path, "%s-%d", getenv("SCRATCH"), size);
    if (!TRY(MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file))) return;
    MPI_Type_create_resized(MPI_LONG, 0, size * sizeof(long), &every);
    MPI_Type_commit(&every);
    if (TRY(MPI_File_write_shared(file, out, 1, MPI_LONG, IGNORE)) &&
        TRY(MPI_File_write_ordered(file, out, 1, MPI_LONG, IGNORE)) &&
        TRY(MPI_File_set_view(file, (64 + rank) * sizeof(long), MPI_LONG, every, "native", MPI_INFO_NULL)) &&
        TRY(MPI_File_write_at_all(file, 0, out, count, MPI_LONG, IGNORE)) &&
        TRY(MPI_File_read_at_all(file, 0, in, count, MPI_LONG, IGNORE)))
        holds(in, count, step + rank, 1);
    MPI_Type_free(&every);
    WORKS(MPI_File_close(&file));
}

static void on_alarm(int number) { raise(number == SIGALRM ? SIGKILL : number); }

int main(int argc, char **argv) {
    CHECK(argc == 3 && chosen);
    int seed = atoi(argv[2]);
    start();
    return_errors();
    MPI_Comm_get_parent(&comm);
    if (comm != MPI_COMM_NULL) return MPI_Comm_disconnect(&comm) || MPI_Finalize();
    comm = shrunk(WORLD), program = argv[0];
    srand(seed * 100 + rank);
    signal(SIGALRM, on_alarm);
    if ((rank + seed) % size >= SURVIVORS)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + rand() % 150000}, NULL);
    for (int calm = 0; calm < 6; step++) {
        rank = ASK(MPI_Comm_rank, comm), size = size_of(comm), next = (rank + 1) % size,
        previous = (rank + size - 1) % size;
        count = 1 << (seed + step * 7) % 16, has_failed = 0;
        for (int i = 0; i < count * size; i++) out[i] = step + rank + i;
        chosen();
        int flag = !has_failed;
        if (is_fine(MPIX_Comm_agree(comm, &flag)) && flag) {
            calm += size == SURVIVORS;
            continue;
        }
        MPI_Comm smaller = shrunk(comm);
        WORKS(MPI_Comm_free(&comm));
        comm = smaller;
    }
    MPI_Comm_free(&comm);
    return finish_survivors();
}
