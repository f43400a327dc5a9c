/* The modes of operations and completions, on top of a provider that demands none. */
#include "shim.h"

/* Marks the empty message that stands for a write's data under FI_RX_CQ_DATA. */
#define WRITE_MARK (1ULL << 63)

typedef struct fid_ep *ep_t;

static size_t context_words(void) { return modes & FI_CONTEXT2 ? 8 : modes & FI_CONTEXT ? 4 : 0; }

void *take(void *context) {
    uintptr_t *words = context;
    for (size_t i = 0; i < context_words(); i++) {
        expect(words && words[i] != ~(uintptr_t)&words[i], "each operation in flight has a context of its own");
        words[i] = ~(uintptr_t)&words[i];
    }
    return context;
}

static void give_back(void *context) {
    uintptr_t *words = context;
    for (size_t i = 0; words && i < context_words(); i++) {
        expect(words[i] == ~(uintptr_t)&words[i], "a context is left alone until its operation ends");
        words[i] = 0;
    }
}

ssize_t posted(void *context, ssize_t status) {
    if (status) give_back(context);
    return status;
}

void *payload(const void *buf, size_t *len) {
    if (!(modes & FI_MSG_PREFIX) && !has_taken_prefix) return (void *)buf;
    expect(*len >= PREFIX, "a message has room for the prefix");
    *len -= PREFIX;
    return (char *)memset((void *)buf, 0xee, PREFIX) + PREFIX;
}

#define LIST(...) __VA_ARGS__

/* A message call that completes. `params` and `args` are what it has between the descriptor and the context. */
#define MESSAGE(table, name, qualifier, access, params, args)                                                          \
    static ssize_t table##_##name(ep_t ep, qualifier void *buf, size_t len, void *desc, LIST params, void *context) {  \
        desc = check_local(ep, buf, len, desc, access);                                                                \
        buf = payload(buf, &len);                                                                                      \
        return posted(context, REAL(ep, table)->name(ep, buf, len, desc, LIST args, take(context)));                   \
    }

#define INJECTION(table, name, params, args)                                                                           \
    static ssize_t table##_##name(ep_t ep, const void *buf, size_t len, LIST params) {                                 \
        buf = payload(buf, &len);                                                                                      \
        return REAL(ep, table)->name(ep, buf, len, LIST args);                                                         \
    }

#define RMA(name, qualifier, access, reported)                                                                         \
    static ssize_t rma_##name(ep_t ep, qualifier void *buf, size_t len, void *desc, fi_addr_t peer, uint64_t addr,     \
                              uint64_t key, void *context) {                                                           \
        translate_remote(&addr, &key);                                                                                 \
        void *place = behind_gpu(buf, len, desc);                                                                      \
        desc = check_local(ep, buf, len, desc, access);                                                                \
        return posted(context, REAL(ep, rma)->name(ep, place, len, desc, peer, addr, key, reported(take(context))));   \
    }

MESSAGE(msg, recv, , FI_RECV, (fi_addr_t peer), (peer))
MESSAGE(msg, senddata, const, FI_SEND, (uint64_t data, fi_addr_t peer), (data, peer))
MESSAGE(tagged, recv, , FI_RECV, (fi_addr_t peer, uint64_t tag, uint64_t ignore), (peer, tag, ignore))
MESSAGE(tagged, send, const, FI_SEND, (fi_addr_t peer, uint64_t tag), (peer, tag))
MESSAGE(tagged, senddata, const, FI_SEND, (uint64_t data, fi_addr_t peer, uint64_t tag), (data, peer, tag))
INJECTION(msg, inject, (fi_addr_t peer), (peer))
INJECTION(msg, injectdata, (uint64_t data, fi_addr_t peer), (data, peer))
INJECTION(tagged, inject, (fi_addr_t peer, uint64_t tag), (peer, tag))
INJECTION(tagged, injectdata, (uint64_t data, fi_addr_t peer, uint64_t tag), (data, peer, tag))
RMA(read, , FI_READ, read_context)
RMA(write, const, FI_WRITE, )

static ssize_t msg_send(ep_t ep, const void *buf, size_t len, void *desc, fi_addr_t peer, void *context) {
    desc = check_local(ep, buf, len, desc, FI_SEND);
    buf = payload(buf, &len);
    return posted(context, send_or_hold((struct held_send){ep, buf, len, desc, peer, take(context)}));
}

static ssize_t rma_inject(ep_t ep, const void *buf, size_t len, fi_addr_t peer, uint64_t addr, uint64_t key) {
    translate_remote(&addr, &key);
    return REAL(ep, rma)->inject(ep, buf, len, peer, addr, key);
}

static ssize_t rma_writedata(ep_t ep, const void *buf, size_t len, void *desc, uint64_t data, fi_addr_t peer,
                             uint64_t addr, uint64_t key, void *context) {
    if (modes & FI_RX_CQ_DATA) {
        ssize_t status = rma_write(ep, buf, len, desc, peer, addr, key, context);
        expect(status || !REAL(ep, msg)->injectdata(ep, "", 0, data | WRITE_MARK, peer),
               "there is room to send a write's data");
        return status;
    }
    translate_remote(&addr, &key);
    desc = check_local(ep, buf, len, desc, FI_WRITE);
    return posted(context, REAL(ep, rma)->writedata(ep, buf, len, desc, data, peer, addr, key, take(context)));
}

#define TARGET fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype type, enum fi_op op, void *context
#define ELEMENTS(buf, desc, access) buf, check_local(ep, buf, count *element_size(type), desc, access)

size_t element_size(enum fi_datatype type) {
    return type == FI_FLOAT ? 4 : type == FI_DOUBLE ? 8 : (size_t)1 << type / 2;
}

static ssize_t atomic_write(ep_t ep, const void *buf, size_t count, void *desc, TARGET) {
    translate_remote(&addr, &key);
    desc = check_local(ep, buf, count * element_size(type), desc, FI_WRITE);
    return posted(context, REAL(ep, atomic)->write(ep, buf, count, desc, peer, addr, key, type, op, take(context)));
}

static ssize_t atomic_fetch(ep_t ep, const void *buf, size_t count, void *desc, void *old, void *old_desc, TARGET) {
    translate_remote(&addr, &key);
    desc = check_local(ep, buf, count * element_size(type), desc, FI_WRITE);
    return posted(context, REAL(ep, atomic)
                               ->readwrite(ep, buf, count, desc, ELEMENTS(old, old_desc, FI_READ), peer, addr, key,
                                           type, op, take(context)));
}

static ssize_t atomic_compare(ep_t ep, const void *buf, size_t count, void *desc, const void *with, void *with_desc,
                              void *old, void *old_desc, TARGET) {
    translate_remote(&addr, &key);
    desc = check_local(ep, buf, count * element_size(type), desc, FI_WRITE);
    return posted(context, REAL(ep, atomic)
                               ->compwrite(ep, buf, count, desc, ELEMENTS(with, with_desc, FI_WRITE),
                                           ELEMENTS(old, old_desc, FI_READ), peer, addr, key, type, op, take(context)));
}

void watch_transfers(ep_t ep) {
    if (ep->msg) {
        struct fi_ops_msg *msg = EDIT(ep, msg);
        msg->recv = msg_recv;
        msg->send = msg_send;
        msg->senddata = msg_senddata;
        msg->inject = msg_inject;
        msg->injectdata = msg_injectdata;
    }
    if (ep->tagged) {
        struct fi_ops_tagged *tagged = EDIT(ep, tagged);
        tagged->recv = tagged_recv;
        tagged->send = tagged_send;
        tagged->senddata = tagged_senddata;
        tagged->inject = tagged_inject;
        tagged->injectdata = tagged_injectdata;
    }
    if (ep->rma) {
        struct fi_ops_rma *rma = EDIT(ep, rma);
        rma->read = rma_read;
        rma->write = rma_write;
        rma->writedata = rma_writedata;
        rma->inject = rma_inject;
    }
    if (ep->atomic) {
        struct fi_ops_atomic *atomic = EDIT(ep, atomic);
        atomic->write = atomic_write;
        atomic->readwrite = atomic_fetch;
        atomic->compwrite = atomic_compare;
    }
    watch_vectors(ep);
}

static ssize_t completed(void *buf, ssize_t count) {
    for (ssize_t i = 0; i < count; i++) {
        struct fi_cq_tagged_entry *entry = (struct fi_cq_tagged_entry *)buf + i;
        if (!(entry->flags & FI_REMOTE_WRITE)) give_back(entry->op_context);
        if (modes & FI_MSG_PREFIX && entry->flags & FI_RECV) entry->len += PREFIX;
        if (modes & FI_RX_CQ_DATA && entry->flags & FI_REMOTE_CQ_DATA && entry->data & WRITE_MARK) {
            entry->flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
            entry->data &= ~WRITE_MARK;
        }
        if (modes & FI_NOTIFY_FLAGS_ONLY) entry->flags &= FI_REMOTE_READ | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
    }
    return count;
}

/* Some providers read through the queue's own table, which would show an entry to the shim twice. */
static _Thread_local int depth;
#define ONCE(buf, call)                                                                                                \
    (depth++ ? (void)0 : release_sends(NULL), count = (call), --depth ? (ssize_t)count : completed(buf, count))

static ssize_t cq_read(struct fid_cq *cq, void *buf, size_t count) {
    return ONCE(buf, REAL_OPS(cq)->read(cq, buf, count));
}

static ssize_t cq_readfrom(struct fid_cq *cq, void *buf, size_t count, fi_addr_t *from) {
    return ONCE(buf, REAL_OPS(cq)->readfrom(cq, buf, count, from));
}

static ssize_t cq_sread(struct fid_cq *cq, void *buf, size_t count, const void *cond, int timeout) {
    return ONCE(buf, REAL_OPS(cq)->sread(cq, buf, count, cond, timeout));
}

static ssize_t cq_sreadfrom(struct fid_cq *cq, void *buf, size_t count, fi_addr_t *from, const void *cond,
                            int timeout) {
    return ONCE(buf, REAL_OPS(cq)->sreadfrom(cq, buf, count, from, cond, timeout));
}

static ssize_t cq_readerr(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags) {
    ssize_t count = REAL_OPS(cq)->readerr(cq, entry, flags);
    /* An error entry starts as a tagged one does. */
    return completed(entry, count);
}

void watch_completions(struct fid_cq *cq) {
    struct fi_ops_cq *ops = EDIT(cq, ops);
    ops->read = cq_read;
    ops->readfrom = cq_readfrom;
    ops->sread = cq_sread;
    ops->sreadfrom = cq_sreadfrom;
    ops->readerr = cq_readerr;
}
