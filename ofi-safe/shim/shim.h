/* What the files of the shim share. README.md describes the whole. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_tagged.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#pragma GCC visibility push(hidden)

enum { PREFIX = 24, RAW_KEY = 16, MAX_NICS = 8, MAX_PARENTS = 16, MAX_TABLES = 5 };

/* library.c */
uint32_t real_version(void);
struct fi_info *copy_info(const struct fi_info *info);
void free_info(struct fi_info *info);

/* settings.c */
extern uint64_t modes;
extern int mr_modes;
extern struct fi_pci_attr nics[MAX_NICS];
extern int nic_count, contexts;
extern long busy_seconds, lockable_kib;
extern atomic_int held;
__attribute__((noreturn)) void broken(const char *rule);
#define expect(holds, rule)                                                                                            \
    do {                                                                                                               \
        if (!(holds)) broken(rule);                                                                                    \
    } while (0)
bool is_target(const char *provider);
int fault(const char *call, bool target);
void journal(const char *event, const char *call, unsigned number, const char *nic);

/* objects.c: an object is the provider's own, with its tables swapped for edited copies. */
struct object {
    struct fi_ops ops; /* First, so that fid->ops leads here. */
    struct fi_ops *real;
    const char *call;
    unsigned number;
    bool target;
    atomic_int children;
    struct object *parents[MAX_PARENTS];
    const struct object *port; /* The endpoint that has the address. */
    int context;               /* The descriptor that holds one of OFI_SHIM_CONTEXTS, or 0. */
    struct table {
        void **slot, *real;
    } tables[MAX_TABLES];
};

static inline struct object *object_of(const void *fid) { return (struct object *)((const struct fid *)fid)->ops; }
struct object *track(struct fid *fid, const char *call, struct object *parent);
void depend(struct object *child, struct object *parent);
void *edit_table(void *fid, void *slot, size_t size);
void *real_table(const void *fid, const void *slot);
#define EDIT(fid, table) edit_table(fid, &(fid)->table, sizeof *(fid)->table)
#define REAL(fid, table) ((const struct fi_ops_##table *)real_table(fid, &(fid)->table))
/* The variable is named for its kind of object. */
#define REAL_OPS(fid) ((const struct fi_ops_##fid *)real_table(fid, &(fid)->ops))
/* Evaluates to the status of `call`, unless it is this call's turn to fail. */
#define UNLESS_FAULT(name, fid, call) (fault(name, object_of(fid)->target) ?: (call))
void watch_fabric(struct fid_fabric *fabric, bool target);

/* memory.c */
void watch_memory(struct fid_domain *domain);
void *check_local(const struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t access);
void *behind_gpu(const void *buf, size_t len, const void *desc);
void translate_remote(uint64_t *addr, uint64_t *key);

/* transfers.c */
void watch_transfers(struct fid_ep *ep);
void watch_completions(struct fid_cq *cq);
void *take(void *context);
ssize_t posted(void *context, ssize_t status);
void *payload(const void *buf, size_t *len);
size_t element_size(enum fi_datatype type);

/* vectors.c: adds to the tables that watch_transfers has copied. */
void watch_vectors(struct fid_ep *ep);

/* hardware.c */
struct held_send {
    struct fid_ep *ep;
    const void *buf;
    size_t len;
    void *desc;
    fi_addr_t peer;
    void *context;
};
extern bool has_taken_prefix;
void choose_hardware(const char *name);
/* With NULL, whether it is any. */
bool is_hardware(const char *name);
bool reaches_gpus(void);
void disguise(struct fi_info **list, uint32_t version, const struct fi_info *hints);
void unmask_fabric(struct fi_fabric_attr *attr);
void open_hardware(const struct fi_info *info);
void unmask(struct fi_info *info);
void check_queue(const struct fi_cq_attr *attr);
void check_connect(void);
int take_context(int *context);
void *read_context(void *context);
ssize_t send_or_hold(struct held_send send);
/* Starts the sends that are held, and the writes that are due; or, given an endpoint that closes, drops its own. */
void release_sends(const void *closing);

/* writes.c: the first goes in front of watch_transfers, and the second is a part of release_sends. */
void watch_writes(struct fid_ep *ep);
void release_writes(const void *closing);

/* cache.c: gives where the NIC would find the pages that a range has had since the cache last heard of it. */
uintptr_t cached_pages(uintptr_t start, uintptr_t end);

#pragma GCC visibility pop
