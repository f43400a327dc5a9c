/* Logs each fi_writemsg. For efa, whose packets take ways of their own, it also lets later messages pass the write. */
#include "shim.h"
#include <time.h>

enum { MOST_HELD = 256, DELAY_US = 2000 };

/* The program keeps their threads apart. */
static struct held_write {
    struct fid_ep *ep;
    struct fi_msg_rma msg;
    struct iovec local;
    struct fi_rma_iov remote;
    void *desc;
    uint64_t flags;
    long due;
} held_writes[MOST_HELD];
static int held_count;

/* The shim's own call for the modes, which is the same for every endpoint. */
static ssize_t (*write_now)(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags);

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static ssize_t hold(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags) {
    if (held_count == MOST_HELD) return -FI_EAGAIN;
    held_writes[held_count++] =
        (struct held_write){ep, *msg, *msg->msg_iov, *msg->rma_iov, *msg->desc, flags, microseconds() + DELAY_US};
    return 0;
}

static ssize_t write_or_hold(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags) {
    bool is_late = is_hardware("efa") && msg->iov_count == 1 && msg->rma_iov_count == 1;
    ssize_t status = (is_late ? hold : write_now)(ep, msg, flags);
    if (!status) journal("write", flags & FI_DELIVERY_COMPLETE ? "delivered" : "unconfirmed", 0, NULL);
    return status;
}

void watch_writes(struct fid_ep *ep) {
    if (!ep->rma) return;
    write_now = ep->rma->writemsg;
    ep->rma->writemsg = write_or_hold;
}

void release_writes(const void *closing) {
    int kept = 0;
    for (int i = 0; i < held_count; i++) {
        struct held_write write = held_writes[i];
        write.msg.msg_iov = &write.local, write.msg.rma_iov = &write.remote, write.msg.desc = &write.desc;
        if (closing ? closing != write.ep : microseconds() < write.due || write_now(write.ep, &write.msg, write.flags))
            held_writes[kept++] = held_writes[i];
    }
    if (held_count) held_count = kept;
}
