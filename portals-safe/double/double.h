/* What the files of the test double share. One lock guards all of it. */
#ifndef DOUBLE_H
#define DOUBLE_H

#include <portals4.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#pragma GCC visibility push(hidden)

enum { PORTALS = 64, MAX_HEADERS = 1 << 16, MAX_MESSAGE = 1 << 30, MAX_ATOMIC = 512, MAX_TRIGGERS = 1024 };

enum kind { NI = 1, EQ, CT, MD, LE, ME };

struct object {
    enum kind kind;
    ptl_handle_any_t handle;
    struct ni *ni;
    /* How many objects and operations depend on this one. */
    long users;
};

struct eq {
    struct object object;
    size_t capacity, first, count;
    bool overflowed;
    struct notice {
        ptl_event_t event;
        /* The entry whose handle is dead once the program has read this; or 0. */
        ptl_handle_any_t retires;
    } * ring;
};

struct ct {
    struct object object;
    ptl_ct_event_t value;
    /* How many triggers wait for it. */
    int waiting;
};

struct md {
    struct object object;
    ptl_md_t description;
    struct eq *eq;
    struct ct *ct;
};

/* A list entry is a match entry that matches everything. Its users are the unexpected headers that lie in it. */
struct entry {
    struct object object;
    TAILQ_ENTRY(entry) link;
    ptl_me_t description;
    struct portal *portal;
    struct ct *ct;
    ptl_list_t list;
    void *user;
    ptl_size_t used;
    bool linked;
};

struct unexpected {
    TAILQ_ENTRY(unexpected) link;
    struct entry *holder;
    ptl_event_t event;
};

TAILQ_HEAD(entries, entry);
TAILQ_HEAD(headers, unexpected);

struct portal {
    bool allocated, disabled;
    ptl_pt_index_t index;
    unsigned options;
    struct eq *eq;
    struct entries lists[2];
    struct headers unexpected;
};

/* A request or its answer; `payload` bytes follow it on the wire. */
struct packet {
    uint64_t payload, length, offset, bits, header, operand;
    ptl_process_t initiator;
    uint32_t portal, uid;
    ptl_event_kind_t type;
    uint8_t is_answer, wants_answer, op, datatype, failure, list, padding[1];
};

struct operation {
    TAILQ_ENTRY(operation) link;
    struct packet request;
    struct md *source, *result;
    ptl_size_t source_offset, result_offset;
    ptl_ack_req_t ack;
    ptl_process_t target;
    void *user;
};
TAILQ_HEAD(operations, operation);

/* What happens when `ct` reaches the threshold: the operation starts or, without one, `changed` is added to or set. */
struct trigger {
    TAILQ_ENTRY(trigger) link;
    struct ct *ct, *changed;
    ptl_size_t threshold;
    struct operation *operation;
    ptl_ct_event_t value;
    bool sets;
};
TAILQ_HEAD(triggers, trigger);

struct bytes {
    char *data;
    size_t start, end, room;
};

struct connection {
    LIST_ENTRY(connection) link;
    int socket;
    /* Where a logical interface keeps it, if this side has opened it. */
    struct connection **home;
    /* Whom it leads to, if this side has opened it. */
    bool is_outgoing;
    ptl_process_t peer;
    struct bytes in, out;
    struct operations unsent, unanswered;
};

LIST_HEAD(connections, connection);

struct ni {
    struct object object;
    bool matching, physical, closing, lost_events;
    ptl_process_t id, *map;
    ptl_size_t size, sent;
    ptl_rank_t rank;
    long in_flight, headers, bundles;
    struct triggers triggers;
    ptl_sr_value_t status[3];
    struct portal portals[PORTALS];
    int listener, alarm;
    /* Under PORTALS4_DOUBLE_UDP: the socket, or else -1; and what the puts in flight would take of a peer's. */
    int datagrams;
    size_t charged;
    pthread_t thread;
    struct connection **peers;
    struct connections connections;
};

/* objects.c */
extern pthread_mutex_t lock;
extern pthread_cond_t progress;
const char *enter(const char *call);
void leave(const char **call);
/* Holds the lock until the function returns, and checks that the library is initialised. */
#define ENTER() __attribute__((cleanup(leave))) const char *call = enter(__func__)
#define REQUIRE(condition, mistake) ((condition) ? (void)0 : misuse(call, mistake))
_Noreturn void misuse(const char *call, const char *mistake);
bool must_fail(const char *call);
void *allocate(size_t size);
void *create(enum kind kind, struct ni *ni, size_t size);
void *find(const char *call, ptl_handle_any_t handle, enum kind kind);
void *depend_on(const char *call, ptl_handle_any_t handle, enum kind kind, const struct ni *ni);
void let_go(void *object);
void destroy(const char *call, struct object *object);
void destroy_children(const struct ni *ni);
void begin_retiring(struct object *object);
bool is_retiring(ptl_handle_any_t handle);
void retire(ptl_handle_any_t handle);

/* events.c */
void post(struct eq *eq, ptl_event_t event, ptl_handle_any_t retires);
void count(struct ct *ct, const ptl_event_t *event, bool bytes);
void change(struct ct *ct, ptl_ct_event_t value, bool sets);

/* triggers.c */
int arm(const char *call, const struct ni *ni, struct trigger trigger, ptl_handle_ct_t ct);
void fire(struct ct *ct);
void cancel(struct ni *ni, const struct ct *ct);

/* portals.c */
struct portal *find_portal(const char *call, struct ni *ni, ptl_pt_index_t index);

/* entries.c */
void deliver(struct ni *ni, const struct packet *request, const char *payload, struct bytes *out);
void discard_headers(struct portal *portal);

/* initiator.c */
void transmit(struct connection *connection, struct operation *operation);
void complete(struct operation *operation, const struct packet *answer, const char *payload);
void fail_unsent(struct operation *operation);
void discard(struct operation *operation);

/* atomics.c */
size_t element_size(ptl_datatype_t datatype);
void combine(const struct packet *request, char *target, const char *source, size_t length);

/* udp.c */
int open_datagrams(const struct ni *ni);
void charge(const struct operation *operation, bool starts);
void append_payload(struct bytes *out, const struct ni *ni, const char *payload, size_t length);

/* wire.c */
bool open_wire(struct ni *ni);
void close_wire(struct ni *ni);
void submit(struct ni *ni, struct operation *operation);
void append_bytes(struct bytes *bytes, const void *data, size_t length);

#pragma GCC visibility pop

#endif
