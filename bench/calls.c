/* The calls that the other suites leave out. Each is made in the way that applications make it.
 *
 *   calls calls [CASE]
 *
 * A size is that of one message or block. It runs on any even number of ranks, up to MOST.
 */
#include "cases.h"

#define WORLD MPI_COMM_WORLD
enum { MOST = 64, SEVERAL = 8, BURST = 32, BLOCKS = 500, SHORT = 1, MEDIUM = 200, LONG = 20000 };
/* Sizes on either side of LONG: one that mostly goes eagerly, and one that fills a core's cache. */
enum { EAGER = 6000, LARGE = 160000 };
static MPI_Request plans[2];
static MPI_Datatype type;
static MPI_Op operation;
static MPI_Comm ring;
static MPI_Group partner;
static int counts[MOST], places[MOST], lengths[BLOCKS], starts[BLOCKS];

static void measure_size(const char *stem, Case *run, int count) {
    char name[80];
    snprintf(name, sizeof name, "%s_%dB", stem, 8 * count);
    measure(name, run, count, 1);
}

/* Measures a case at each of the sizes up to one. */
static void measure_up_to(const char *stem, Case *run, int longest) {
    for (int count = SHORT; count <= longest; count *= count == SHORT ? MEDIUM : LONG / MEDIUM)
        measure_size(stem, run, count);
}

static void plain_send(int count) { MPI_Send(out, count, MPI_DOUBLE, peer, 0, WORLD); }
static void plain_receive(int count) { MPI_Recv(in, count, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE); }

static void trips(int count, int step, void (*send)(int), void (*receive)(int)) {
    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank % 2) {
            stamp(out, count, step);
            send(count);
        } else {
            receive(count);
            REQUIRE(stamped(in, count, step));
        }
    }
}

static void probe_and_receive(int count) {
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    plain_receive(count);
}

static void match_and_receive(int count) {
    MPI_Message message;
    MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, count, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
}

static void poll_receive(int count) {
    MPI_Request request;
    MPI_Irecv(in, count, MPI_DOUBLE, peer, 0, WORLD, &request);
    for (int is_done = 0; !is_done;) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

static void synchronous_send(int count) {
    MPI_Request request;
    MPI_Issend(out, count, MPI_DOUBLE, peer, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void buffered_send(int count) { MPI_Bsend(out, count, MPI_DOUBLE, peer, 0, WORLD); }

static void probe(int count, int step) { trips(count, step, plain_send, probe_and_receive); }
static void mprobe(int count, int step) { trips(count, step, plain_send, match_and_receive); }
static void test(int count, int step) { trips(count, step, plain_send, poll_receive); }
static void issend(int count, int step) { trips(count, step, synchronous_send, plain_receive); }
static void bsend(int count, int step) { trips(count, step, buffered_send, plain_receive); }

static void replace(int count, int step) {
    stamp(in, count, step + rank);
    MPI_Sendrecv_replace(in, count, MPI_DOUBLE, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in, count, step + peer));
}

static void to_oneself(int count, int step) {
    stamp(out, count, step);
    MPI_Sendrecv(out, count, MPI_DOUBLE, rank, 0, in, count, MPI_DOUBLE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void persistent(int count, int step) {
    stamp(out, count, step);
    MPI_Startall(2, plans);
    MPI_Waitall(2, plans, MPI_STATUSES_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void waitany(int count, int step) {
    MPI_Request requests[2 * SEVERAL];
    for (int i = 0; i < SEVERAL; i++) MPI_Irecv(in + i * count, count, MPI_DOUBLE, peer, i, WORLD, &requests[i]);
    stamp(out, count, step);
    for (int i = 0; i < SEVERAL; i++) MPI_Isend(out, count, MPI_DOUBLE, peer, i, WORLD, &requests[SEVERAL + i]);
    for (int i = 0, index; i < 2 * SEVERAL; i++) {
        MPI_Waitany(2 * SEVERAL, requests, &index, MPI_STATUS_IGNORE);
        REQUIRE(index >= SEVERAL || stamped(in + index * count, count, step));
    }
}

/* The receives come in the reverse order, so all messages but one wait for theirs. */
static void unexpected(int count, int step) {
    MPI_Request requests[BURST];
    stamp(out, count, step);
    for (int i = 0; i < BURST; i++) MPI_Isend(out, count, MPI_DOUBLE, peer, i, WORLD, &requests[i]);
    for (int i = BURST - 1; i >= 0; i--) MPI_Recv(in, count, MPI_DOUBLE, peer, i, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void post_then_send(int count, int step) {
    MPI_Irecv(in, count, MPI_DOUBLE, peer, 0, WORLD, plans);
    stamp(out, count, step);
    plain_send(count);
    MPI_Wait(plans, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void testall(int count, int step) {
    MPI_Request requests[2 * SEVERAL];
    for (int i = 0; i < SEVERAL; i++) MPI_Irecv(in + i * count, count, MPI_DOUBLE, peer, i, WORLD, &requests[i]);
    stamp(out, count, step);
    for (int i = 0; i < SEVERAL; i++) MPI_Isend(out, count, MPI_DOUBLE, peer, i, WORLD, &requests[SEVERAL + i]);
    for (int is_done = 0; !is_done;) MPI_Testall(2 * SEVERAL, requests, &is_done, MPI_STATUSES_IGNORE);
    REQUIRE(stamped(in, SEVERAL * count, step));
}

static void issends(int count, int step) {
    MPI_Request requests[2 * SEVERAL];
    for (int i = 0; i < SEVERAL; i++) MPI_Irecv(in + i * count, count, MPI_DOUBLE, peer, i, WORLD, &requests[i]);
    stamp(out, count, step);
    for (int i = 0; i < SEVERAL; i++) MPI_Issend(out, count, MPI_DOUBLE, peer, i, WORLD, &requests[SEVERAL + i]);
    MPI_Waitall(2 * SEVERAL, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < SEVERAL; i++) REQUIRE(stamped(in + i * count, count, step));
}

static void one_way(int count, int step) {
    for (int i = 0; i < BURST; i++) {
        if (rank % 2)
            plain_receive(count);
        else
            stamp(out, count, step + i), plain_send(count);
        REQUIRE(rank % 2 == 0 || stamped(in, count, step + i));
    }
    MPI_Barrier(WORLD);
}

/* Ranks that do not know who sends to them, as in the assembly of a sparse matrix. */
static void sparse_exchange(int count, int step) {
    MPI_Request sending, all_sent;
    stamp(out, count, step);
    MPI_Issend(out, count, MPI_DOUBLE, peer, step & 1, WORLD, &sending);
    for (int is_there, has_sent = 0, is_done = 0; !is_done;) {
        MPI_Iprobe(MPI_ANY_SOURCE, step & 1, WORLD, &is_there, MPI_STATUS_IGNORE);
        if (is_there) MPI_Recv(in, count, MPI_DOUBLE, peer, step & 1, WORLD, MPI_STATUS_IGNORE);
        if (has_sent)
            MPI_Test(&all_sent, &is_done, MPI_STATUS_IGNORE);
        else if (MPI_Test(&sending, &has_sent, MPI_STATUS_IGNORE), has_sent)
            MPI_Ibarrier(WORLD, &all_sent);
    }
    REQUIRE(stamped(in, count, step));
}

/* A program that computes asks now and then whether any of its receives has ended. */
static MPI_Request awaited[SEVERAL];

static void test_in_vain(int count, int step) {
    int index, is_done;
    (void)step;
    if (count == 1)
        MPI_Test(awaited, &is_done, MPI_STATUS_IGNORE);
    else
        MPI_Testany(count, awaited, &index, &is_done, MPI_STATUS_IGNORE);
    REQUIRE(!is_done);
}

/* The halo of a grid that is cut along just one axis, and does not wrap round. */
static void halo_with_edges(int count, int step) {
    MPI_Request requests[12];
    stamp(out, count, step);
    for (int side = 0; side < 6; side++) {
        int neighbour = side == 0 ? peer : MPI_PROC_NULL;
        MPI_Irecv(in + side * count, count, MPI_DOUBLE, neighbour, side, WORLD, &requests[2 * side]);
        MPI_Isend(out, count, MPI_DOUBLE, neighbour, side, WORLD, &requests[2 * side + 1]);
    }
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void polls(void) {
    for (int i = 0; i < SEVERAL; i++) MPI_Irecv(in + i, 1, MPI_DOUBLE, peer, BURST + i, WORLD, &awaited[i]);
    measure("test_in_vain", test_in_vain, 1, 1);
    measure("testany_of_8_in_vain", test_in_vain, SEVERAL, 1);
    for (int i = 0; i < SEVERAL; i++) MPI_Cancel(&awaited[i]), MPI_Wait(&awaited[i], MPI_STATUS_IGNORE);
}

static void messages(void) {
    MPI_Buffer_attach(malloc(MAX_BYTES), MAX_BYTES);
    measure_up_to("probe", probe, MEDIUM);
    measure_up_to("mprobe", mprobe, MEDIUM);
    measure_up_to("test", test, SHORT);
    measure_up_to("issend", issend, MEDIUM);
    measure_up_to("bsend", bsend, LONG);
    measure_up_to("sendrecv_replace", replace, LONG);
    measure_up_to("to_oneself", to_oneself, MEDIUM);
    measure_up_to("waitany", waitany, MEDIUM);
    measure_up_to("unexpected", unexpected, MEDIUM);
    measure_size("unexpected", unexpected, EAGER);
    measure_size("post_then_send", post_then_send, LONG);
    measure_size("testall", testall, EAGER);
    measure_up_to("issends", issends, MEDIUM);
    measure_up_to("one_way", one_way, LONG);
    measure_size("one_way", one_way, LARGE);
    measure_size("halo_with_edges", halo_with_edges, SHORT);
    measure_up_to("sparse_exchange", sparse_exchange, SHORT);
    MPI_Recv_init(in, MEDIUM, MPI_DOUBLE, peer, 0, WORLD, &plans[0]);
    MPI_Send_init(out, MEDIUM, MPI_DOUBLE, peer, 0, WORLD, &plans[1]);
    measure_size("persistent", persistent, MEDIUM);
    MPI_Request_free(&plans[0]), MPI_Request_free(&plans[1]);
}

/* Each of the types begins with a double. */
static void typed(int count, int step) {
    out[0] = step;
    MPI_Sendrecv(out, count, type, peer, 0, in, count, type, peer, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(in[0] == step);
}

static void measure_type(const char *name, int count) {
    MPI_Type_commit(&type);
    measure(name, typed, count, 1);
    MPI_Type_free(&type);
}

static void new_indexed(int count, int step) {
    MPI_Type_indexed(BLOCKS, lengths, starts, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    typed(count, step);
    MPI_Type_free(&type);
}

static void pack_values(int count, int step) {
    int end = 0, position = 0;
    stamp(out, count, step);
    for (int i = 0; i < count; i++) MPI_Pack(out + i, 1, MPI_DOUBLE, in + count, MAX_BYTES, &end, WORLD);
    for (int i = 0; i < count; i++) MPI_Unpack(in + count, end, &position, in + i, 1, MPI_DOUBLE, WORLD);
    REQUIRE(stamped(in, count, step));
}

static void datatypes(void) {
    MPI_Datatype fields[] = {MPI_DOUBLE, MPI_INT, MPI_CHAR};
    MPI_Type_create_struct(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 32, 40}, fields, &type);
    measure_type("structs_200", 200);
    for (int i = 0; i < BLOCKS; i++) lengths[i] = 1 + i * 7 % 3, starts[i] = i * 9 + i * i % 5;
    MPI_Type_indexed(BLOCKS, lengths, starts, MPI_DOUBLE, &type);
    measure_type("indexed_500", 1);
    measure("new_indexed_500", new_indexed, 1, 1);
    MPI_Type_create_subarray(3, (int[]){34, 34, 34}, (int[]){32, 32, 2}, (int[]){0, 0, 0}, MPI_ORDER_C, MPI_DOUBLE,
                             &type);
    measure_type("subarray_face", 1);
    MPI_Type_contiguous(3, MPI_DOUBLE, &type);
    measure_type("contiguous_3", 1);
    MPI_Type_vector(4, 1, 3, MPI_DOUBLE, &type);
    measure_type("short_vectors_200", 200);
    measure("pack_16_values", pack_values, 16, 1);
}

static void ibarrier(int count, int step) {
    (void)count, (void)step;
    MPI_Ibarrier(WORLD, plans);
    MPI_Wait(plans, MPI_STATUS_IGNORE);
}

static void ibcast(int count, int step) {
    if (rank == step % size) stamp(in, count, step);
    MPI_Ibcast(in, count, MPI_DOUBLE, step % size, WORLD, plans);
    MPI_Wait(plans, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void ialltoall(int count, int step) {
    stamp(out + peer * count, count, step);
    MPI_Ialltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, WORLD, plans);
    MPI_Wait(plans, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in + peer * count, count, step));
}

static void persistent_allreduce(int count, int step) {
    stamp(out, count, step);
    MPI_Start(plans);
    MPI_Wait(plans, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void allgatherv(int count, int step) {
    for (int i = 0; i < size; i++) counts[i] = count, places[i] = i * count;
    stamp(out, count, step);
    MPI_Allgatherv(out, count, MPI_DOUBLE, in, counts, places, MPI_DOUBLE, WORLD);
    REQUIRE(stamped(in + peer * count, count, step));
}

static void reduce_scatter(int count, int step) {
    for (int i = 0; i < size; i++) counts[i] = count, stamp(out + i * count, count, step);
    MPI_Reduce_scatter(out, in, counts, MPI_DOUBLE, MPI_MAX, WORLD);
    REQUIRE(stamped(in, count, step));
}

static void minloc(int count, int step) {
    int *pairs = (int *)out;
    pairs[0] = step, pairs[1] = rank;
    MPI_Allreduce(pairs, in, count, MPI_2INT, MPI_MINLOC, WORLD);
    REQUIRE(memcmp(in, (int[]){step, 0}, 2 * sizeof *pairs) == 0);
}

static void maxloc(int count, int step) {
    struct {
        double value;
        int index;
    } own = {step, rank}, best;
    MPI_Allreduce(&own, &best, count, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    REQUIRE(best.value == step && best.index == 0);
}

/* Each rank finds where its part of a whole begins. The barrier keeps the first from running ahead. */
static void exscan(int count, int step) {
    stamp(out, count, step);
    MPI_Exscan(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
    REQUIRE(rank == 0 || stamped(in, count, (double)step * rank));
}

static void greater(void *left, void *right, int *count, MPI_Datatype *datatype) {
    double *from = left, *to = right;
    (void)datatype;
    for (int i = 0; i < *count; i++) to[i] = from[i] > to[i] ? from[i] : to[i];
}

static void user_allreduce(int count, int step) {
    stamp(out, count, step);
    MPI_Allreduce(out, in, count, MPI_DOUBLE, operation, WORLD);
    REQUIRE(stamped(in, count, step));
}

static void ialltoall_in_place(int count, int step) {
    stamp(in + peer * count, count, step);
    MPI_Ialltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, count, MPI_DOUBLE, WORLD, plans);
    MPI_Wait(plans, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in + peer * count, count, step));
}

static void neighbours(int count, int step) {
    stamp(out, count, step), stamp(out + count, count, step);
    MPI_Neighbor_alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, ring);
    REQUIRE(stamped(in, count, step) && stamped(in + count, count, step));
}

static void alone(int count, int step) {
    stamp(out, count, step);
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
    REQUIRE(stamped(in, count, step));
}

static void collectives(void) {
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    measure("ibarrier", ibarrier, 0, 1);
    measure_up_to("ibcast", ibcast, LONG);
    measure_up_to("ialltoall", ialltoall, MEDIUM);
    measure_up_to("allgatherv", allgatherv, MEDIUM);
    measure_up_to("reduce_scatter", reduce_scatter, MEDIUM);
    measure_size("minloc", minloc, 2000);
    measure("maxloc_of_a_double", maxloc, 1, 1);
    measure_size("exscan", exscan, SHORT);
    MPI_Op_create(greater, 1, &operation);
    measure_up_to("user_allreduce", user_allreduce, LONG);
    MPI_Op_free(&operation);
    measure_size("ialltoall_in_place", ialltoall_in_place, SHORT);
    measure_up_to("neighbor_alltoall", neighbours, MEDIUM);
    measure_up_to("allreduce_alone", alone, SHORT);
    MPI_Allreduce_init(out, in, SHORT, MPI_DOUBLE, MPI_MAX, WORLD, MPI_INFO_NULL, plans);
    measure_size("persistent_allreduce", persistent_allreduce, SHORT);
    MPI_Request_free(plans);
    MPI_Comm_free(&ring);
}

static double *exposed;

static void locked_get(int count, int step) {
    (void)step;
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
    MPI_Get(in, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, win);
    MPI_Win_unlock(peer, win);
    REQUIRE(stamped(in, count, peer));
}

static void put_in_groups(int count, int step) {
    stamp(out, count, step);
    MPI_Win_post(partner, 0, win), MPI_Win_start(partner, 0, win);
    MPI_Put(out, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, win);
    MPI_Win_complete(win), MPI_Win_wait(win);
    REQUIRE(stamped(exposed, count, step));
}

static void accumulate(int count, int step) {
    stamp(out, count, step);
    MPI_Get_accumulate(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, MPI_MAX, win);
    MPI_Win_flush(peer, win);
    REQUIRE(in[0] <= step || in[0] == peer);
}

static void many_puts(int count, int step) {
    for (int i = 0; i < BURST; i++) {
        stamp(out + i * count, count, step);
        MPI_Put(out + i * count, count, MPI_DOUBLE, peer, i * count, count, MPI_DOUBLE, win);
    }
    MPI_Win_flush(peer, win);
}

static void flushed_put(int count, int step) {
    stamp(out, count, step);
    MPI_Put(out, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, win);
    MPI_Win_flush(peer, win);
}

static void new_window(int count, int step) {
    MPI_Win_create(in, count * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD, &win);
    stamp(out, count, step);
    MPI_Win_fence(0, win);
    MPI_Put(out, count, MPI_DOUBLE, peer, 0, count, MPI_DOUBLE, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    REQUIRE(stamped(in, count, step));
}

static void measure_on(const char *flavor, const char *stem, Case *run, int longest) {
    char name[40];
    snprintf(name, sizeof name, "%s_%s", flavor, stem);
    measure_up_to(name, run, longest);
}

static void measure_window(const char *flavor) {
    MPI_Win_fence(0, win);
    stamp(exposed, LONG, rank);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    measure_on(flavor, "locked_get", locked_get, MEDIUM);
    measure_on(flavor, "put_in_groups", put_in_groups, SHORT);
    MPI_Win_lock_all(0, win);
    measure_on(flavor, "accumulate", accumulate, LONG);
    measure_on(flavor, "puts", many_puts, SHORT);
    measure_on(flavor, "flushed_put", flushed_put, SHORT);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void windows(void) {
    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &peer, &partner);
    MPI_Win_allocate(LONG * sizeof *exposed, sizeof *exposed, MPI_INFO_NULL, WORLD, &exposed, &win);
    measure_window("allocated");
    REQUIRE(exposed = calloc(LONG, sizeof *exposed));
    MPI_Win_create(exposed, LONG * sizeof *exposed, sizeof *exposed, MPI_INFO_NULL, WORLD, &win);
    measure_window("created");
    measure("new_window", new_window, SHORT, 1);
    MPI_Group_free(&partner), MPI_Group_free(&all);
}

int main(int argc, char **argv) {
    only = argc > 2 ? argv[2] : NULL;
    round_seconds = 0.01;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    peer = rank ^ 1;
    REQUIRE(size % 2 == 0 && size <= MOST && (out = calloc(2, MAX_BYTES)) && (in = calloc(2, MAX_BYTES)));
    messages(), polls(), datatypes(), collectives(), windows();
    return MPI_Finalize();
}
