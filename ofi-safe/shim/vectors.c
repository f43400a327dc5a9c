/* The modes of the calls that take I/O vectors and flags. */
#include "shim.h"

enum { MOST_PARTS = 16 };

struct parts {
    struct iovec ranges[MOST_PARTS];
    void *descriptors[MOST_PARTS];
};

/* Only the first range of a message has a prefix. */
static void check_parts(struct parts *to, struct fid_ep *ep, const struct iovec *ranges, void **descriptors,
                        size_t count, uint64_t access) {
    expect(count <= MOST_PARTS, "an operation has at most 16 parts");
    for (size_t i = 0; i < count; i++) {
        struct iovec *range = &to->ranges[i];
        *range = ranges[i];
        to->descriptors[i] = check_local(ep, range->iov_base, range->iov_len, descriptors[i], access);
        if (i == 0 && access & (FI_SEND | FI_RECV)) range->iov_base = payload(range->iov_base, &range->iov_len);
    }
}

/* `more` changes `copy` further. */
#define VECTORED(table, name, type, access, more)                                                                      \
    static ssize_t table##_##name(struct fid_ep *ep, const struct type *message, uint64_t flags) {                     \
        struct parts parts;                                                                                            \
        struct type copy = *message;                                                                                   \
        check_parts(&parts, ep, copy.msg_iov, copy.desc, copy.iov_count, access);                                      \
        copy.msg_iov = parts.ranges;                                                                                   \
        copy.desc = parts.descriptors;                                                                                 \
        more;                                                                                                          \
        take(copy.context);                                                                                            \
        return posted(copy.context, REAL(ep, table)->name(ep, &copy, flags));                                          \
    }

#define TRANSLATE(type)                                                                                                \
    expect(copy.rma_iov_count == 1, "an operation has one remote range");                                              \
    struct type remote = *copy.rma_iov;                                                                                \
    translate_remote(&remote.addr, &remote.key);                                                                       \
    copy.rma_iov = &remote

VECTORED(msg, sendmsg, fi_msg, FI_SEND, )
VECTORED(msg, recvmsg, fi_msg, FI_RECV, )
VECTORED(tagged, sendmsg, fi_msg_tagged, FI_SEND, )
VECTORED(tagged, recvmsg, fi_msg_tagged, FI_RECV, )
VECTORED(rma, readmsg, fi_msg_rma, FI_READ, TRANSLATE(fi_rma_iov))
VECTORED(rma, writemsg, fi_msg_rma, FI_WRITE, TRANSLATE(fi_rma_iov))

#define DESCRIPTOR(array, desc, access)                                                                                \
    &(void *) { check_local(ep, (array)->addr, (array)->count *element_size(copy.datatype), *(desc), access) }

#define ATOMIC(call)                                                                                                   \
    struct fi_msg_atomic copy = *message;                                                                              \
    copy.desc = DESCRIPTOR(copy.msg_iov, copy.desc, FI_WRITE);                                                         \
    TRANSLATE(fi_rma_ioc);                                                                                             \
    take(copy.context);                                                                                                \
    return posted(copy.context, REAL(ep, atomic)->call)

static ssize_t atomic_write(struct fid_ep *ep, const struct fi_msg_atomic *message, uint64_t flags) {
    ATOMIC(writemsg(ep, &copy, flags));
}

static ssize_t atomic_fetch(struct fid_ep *ep, const struct fi_msg_atomic *message, struct fi_ioc *old, void **old_desc,
                            size_t old_count, uint64_t flags) {
    ATOMIC(readwritemsg(ep, &copy, old, DESCRIPTOR(old, old_desc, FI_READ), old_count, flags));
}

static ssize_t atomic_compare(struct fid_ep *ep, const struct fi_msg_atomic *message, const struct fi_ioc *with,
                              void **with_desc, size_t with_count, struct fi_ioc *old, void **old_desc,
                              size_t old_count, uint64_t flags) {
    ATOMIC(compwritemsg(ep, &copy, with, DESCRIPTOR(with, with_desc, FI_WRITE), with_count, old,
                        DESCRIPTOR(old, old_desc, FI_READ), old_count, flags));
}

void watch_vectors(struct fid_ep *ep) {
    if (ep->msg) {
        ep->msg->sendmsg = msg_sendmsg;
        ep->msg->recvmsg = msg_recvmsg;
    }
    if (ep->tagged) {
        ep->tagged->sendmsg = tagged_sendmsg;
        ep->tagged->recvmsg = tagged_recvmsg;
    }
    if (ep->rma) {
        ep->rma->readmsg = rma_readmsg;
        ep->rma->writemsg = rma_writemsg;
    }
    if (ep->atomic) {
        ep->atomic->writemsg = atomic_write;
        ep->atomic->readwritemsg = atomic_fetch;
        ep->atomic->compwritemsg = atomic_compare;
    }
}
