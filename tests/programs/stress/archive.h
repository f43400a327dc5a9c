/* The passive-target step of the stress program. Each rank's window holds records of several lengths, which all ranks
 * write and read under locks alone: there is no flush and no barrier between the window's start and its end. */
#include "traffic.h"

enum { RECORDS = 4, MOST_RANKS = 64 };
static const int RECORD_LENGTHS[RECORDS] = {32, 3 * KIB, 48 * KIB, 320 * KIB};

/* A record begins with this, and the rest of it follows from it. */
struct stamp {
    int writer, version;
};

/* A window has a count of its visits and then the records. */
struct archive {
    MPI_Win win;
    unsigned char *base;
    int is_created;
    /* The model: this rank's latest version, the latest that it knows each writer to have given each record of each
     * target, and the visits that all ranks have drawn for each target. */
    int version, (*known)[RECORDS][MOST_RANKS];
    long visits[MOST_RANKS];
};

static inline MPI_Aint place_of(int record) {
    return record == 0 ? (MPI_Aint)sizeof(long) : place_of(record - 1) + RECORD_LENGTHS[record - 1];
}

static inline int seed_of(struct stamp stamp) { return stamp.version * MOST_RANKS + stamp.writer; }

static inline void compose(unsigned char *bytes, int record, struct stamp stamp) {
    memcpy(bytes, &stamp, sizeof stamp);
    fill(bytes + sizeof stamp, RECORD_LENGTHS[record] - sizeof stamp, seed_of(stamp));
}

/* A record is whole, and no older than what this rank has seen or written there. */
static inline void check_record(struct archive *archive, const unsigned char *bytes, int target, int record) {
    struct stamp stamp;
    memcpy(&stamp, bytes, sizeof stamp);
    CHECK(is_filled(bytes + sizeof stamp, RECORD_LENGTHS[record] - sizeof stamp, seed_of(stamp)));
    CHECK(stamp.writer >= 0 && stamp.writer < size);
    int *known = &archive->known[target][record][stamp.writer];
    CHECK(stamp.writer == rank ? stamp.version == *known : stamp.version >= *known);
    *known = stamp.version;
}

static inline struct archive *open_archive(int is_created) {
    struct archive *archive = zeroed(1, sizeof *archive);
    CHECK(size <= MOST_RANKS);
    archive->is_created = is_created;
    archive->known = zeroed(size, sizeof *archive->known);
    if (is_created) {
        MPI_Alloc_mem(place_of(RECORDS), MPI_INFO_NULL, &archive->base);
        MPI_Win_create(archive->base, place_of(RECORDS), 1, MPI_INFO_NULL, WORLD, &archive->win);
    } else {
        MPI_Win_allocate(place_of(RECORDS), 1, MPI_INFO_NULL, WORLD, &archive->base, &archive->win);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, archive->win);
    *(long *)archive->base = 0;
    for (int i = 0; i < RECORDS; i++) compose(archive->base + place_of(i), i, (struct stamp){rank, 0});
    MPI_Win_unlock(rank, archive->win);
    MPI_Barrier(WORLD);
    return archive;
}

static inline void close_archive(struct archive *archive) {
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, archive->win);
    EQUAL(*(long *)archive->base, archive->visits[rank]);
    MPI_Win_unlock(rank, archive->win);
    MPI_Win_free(&archive->win);
    if (archive->is_created) MPI_Free_mem(archive->base);
    free(archive->known);
    free(archive);
}

enum visit { WRITE, EXCHANGE, GET_ALONE, GET_SHARING, GET_UNDER_ALL, REQUESTED_GET, FETCH, VISITS };

static inline void visit(struct lane *lane, struct archive *archive, enum visit kind, int target, int record) {
    MPI_Win win = archive->win;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Aint at = place_of(record);
    int length = RECORD_LENGTHS[record], writes = kind <= EXCHANGE, stores = kind == WRITE && target == rank;
    long one = 1, ticket = -1;
    struct stamp stamp = {rank, archive->version += writes};
    if (writes) compose(lane->out, record, stamp);

    if (kind == GET_UNDER_ALL) MPI_Win_lock_all(0, win);
    if (kind != GET_UNDER_ALL) MPI_Win_lock(kind <= GET_ALONE ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, win);
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, target, 0, MPI_SUM, win);
    if (stores)
        memcpy(archive->base + at, lane->out, length);
    else if (kind == WRITE)
        MPI_Put(lane->out, length, MPI_BYTE, target, at, length, MPI_BYTE, win);
    else if (kind == EXCHANGE || kind == FETCH)
        MPI_Get_accumulate(lane->out, length, MPI_BYTE, lane->in, length, MPI_BYTE, target, at, length, MPI_BYTE,
                           writes ? MPI_REPLACE : MPI_NO_OP, win);
    else if (kind == REQUESTED_GET)
        MPI_Rget(lane->in, length, MPI_BYTE, target, at, length, MPI_BYTE, win, &request);
    else
        MPI_Get(lane->in, length, MPI_BYTE, target, at, length, MPI_BYTE, win);
    kind == GET_UNDER_ALL ? MPI_Win_unlock_all(win) : MPI_Win_unlock(target, win);
    wait_for(&request);

    CHECK(ticket >= 0);
    if (kind != WRITE) check_record(archive, lane->in, target, record);
    if (writes) archive->known[target][record][rank] = stamp.version;
}

/* All ranks visit one record a few times, each in its own ways. */
static inline void transact(struct lane *lane, int seed) {
    struct archive *archive = lane->archives[seed % 2];
    int target = draw(lane, size), record = draw(lane, RECORDS), visits = size * (1 + draw(lane, 6));
    archive->visits[target] += visits;
    for (int i = 0; i < visits; i++) {
        enum visit kind = draw(lane, 3) ? draw(lane, VISITS) : WRITE;
        if (i % size == rank) visit(lane, archive, kind, target, record);
    }
}
