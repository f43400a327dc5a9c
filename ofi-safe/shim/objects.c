/* Opening, binding and closing: each can fail, and nothing closes before what depends on it. */
#include "shim.h"
#include <unistd.h>

void depend(struct object *child, struct object *parent) {
    int i = 0;
    while (i < MAX_PARENTS && child->parents[i]) i++;
    expect(i < MAX_PARENTS, "an object has at most 16 parents");
    child->parents[i] = parent;
    parent->children++;
}

void *edit_table(void *fid, void *slot, size_t size) {
    struct table *table = object_of(fid)->tables;
    while (table->slot) table++;
    *table = (struct table){slot, *(void **)slot};
    /* A newer library has longer tables. Each starts with its size. */
    if (*(size_t *)table->real > size) size = *(size_t *)table->real;
    void *copy = malloc(size);
    expect(copy, "there is memory for a table");
    return *table->slot = memcpy(copy, table->real, size);
}

void *real_table(const void *fid, const void *slot) {
    const struct table *table = object_of(fid)->tables;
    while (table->slot != slot) table++;
    return table->real;
}

static int close_object(struct fid *fid) {
    struct object *object = object_of(fid);
    expect(!object->children, "an object closes after those that depend on it");
    release_sends(fid);
    for (struct table *table = object->tables; table < object->tables + MAX_TABLES && table->slot; table++) {
        free(*table->slot);
        *table->slot = table->real;
    }
    fid->ops = object->real;
    int status = fi_close(fid);
    if (status) {
        journal("stuck", object->call, object->number, NULL);
        return status;
    }
    journal("close", object->call, object->number, NULL);
    for (int i = 0; i < MAX_PARENTS && object->parents[i]; i++) object->parents[i]->children--;
    if (object->context) close(object->context);
    free(object);
    held--;
    return 0;
}

static struct object *track_on(struct fid *fid, const char *call, struct object *parent, const char *nic) {
    static atomic_uint numbers;
    struct object *object = calloc(1, sizeof *object);
    expect(object, "there is memory for an object");
    *object = (struct object){.ops = *fid->ops, .real = fid->ops, .call = call, .number = ++numbers};
    object->ops.close = close_object;
    fid->ops = &object->ops;
    if (parent) {
        object->target = parent->target;
        depend(object, parent);
    }
    held++;
    journal("open", call, object->number, nic);
    return object;
}

struct object *track(struct fid *fid, const char *call, struct object *parent) {
    return track_on(fid, call, parent, NULL);
}

static int bind_endpoint(struct fid *ep, struct fid *other, uint64_t flags) {
    /* Providers bind objects of their own too. */
    if (other->ops->close != close_object) return object_of(ep)->real->bind(ep, other, flags);
    int status = UNLESS_FAULT("fi_ep_bind", ep, object_of(ep)->real->bind(ep, other, flags));
    if (!status) depend(object_of(ep), object_of(other));
    return status;
}

static int control_endpoint(struct fid *ep, int command, void *arg) {
    if (command != FI_ENABLE) return object_of(ep)->real->control(ep, command, arg);
    int status = UNLESS_FAULT("fi_enable", ep, object_of(ep)->real->control(ep, command, arg));
    /* Providers choose their data calls as late as this. */
    if (!status && (modes || mr_modes || is_hardware(NULL)) && ep->fclass != FI_CLASS_SEP) {
        watch_transfers((struct fid_ep *)ep);
        watch_writes((struct fid_ep *)ep);
    }
    return status;
}

static void watch_endpoint(struct fid_ep *ep, const char *call, struct object *parent) {
    struct object *object = track(&ep->fid, call, parent);
    object->port = parent->port ? parent->port : object;
    object->ops.bind = bind_endpoint;
    object->ops.control = control_endpoint;
}

static int open_tx(struct fid_ep *ep, int index, struct fi_tx_attr *attr, struct fid_ep **tx, void *context) {
    int status = UNLESS_FAULT("fi_tx_context", ep, REAL_OPS(ep)->tx_ctx(ep, index, attr, tx, context));
    if (!status) watch_endpoint(*tx, "fi_tx_context", object_of(ep));
    return status;
}

static int open_rx(struct fid_ep *ep, int index, struct fi_rx_attr *attr, struct fid_ep **rx, void *context) {
    int status = UNLESS_FAULT("fi_rx_context", ep, REAL_OPS(ep)->rx_ctx(ep, index, attr, rx, context));
    if (!status) watch_endpoint(*rx, "fi_rx_context", object_of(ep));
    return status;
}

/* Takes out what fi_getinfo has added. The caller's info is its own copy, which it does not read again. */
static struct fi_info *undemand(struct fi_info *info) {
    unmask(info);
    info->mode &= ~modes;
    info->tx_attr->mode &= ~modes;
    info->rx_attr->mode &= ~modes;
    info->domain_attr->mr_mode &= ~mr_modes;
    if (modes & FI_MSG_PREFIX) info->ep_attr->msg_prefix_size = 0;
    if (mr_modes & FI_MR_RAW) info->domain_attr->mr_key_size = sizeof(uint64_t);
    return info;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
    int claim, status = take_context(&claim);
    if (status) return status;
    status = UNLESS_FAULT("fi_endpoint", domain, REAL_OPS(domain)->endpoint(domain, undemand(info), ep, context));
    if (status && claim) close(claim);
    if (status) return status;
    watch_endpoint(*ep, "fi_endpoint", object_of(domain));
    object_of(*ep)->context = claim;
    return 0;
}

static int open_scalable(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
    int status =
        UNLESS_FAULT("fi_scalable_ep", domain, REAL_OPS(domain)->scalable_ep(domain, undemand(info), ep, context));
    if (status) return status;
    watch_endpoint(*ep, "fi_scalable_ep", object_of(domain));
    struct fi_ops_ep *ops = EDIT(*ep, ops);
    ops->tx_ctx = open_tx;
    ops->rx_ctx = open_rx;
    return 0;
}

static int insert(struct fid_av *av, const void *name, size_t count, fi_addr_t *addr, uint64_t flags, void *context) {
    check_connect();
    return UNLESS_FAULT("fi_av_insert", av, REAL_OPS(av)->insert(av, name, count, addr, flags, context));
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av, void *context) {
    int status = UNLESS_FAULT("fi_av_open", domain, REAL_OPS(domain)->av_open(domain, attr, av, context));
    if (status) return status;
    track(&(*av)->fid, "fi_av_open", object_of(domain));
    struct fi_ops_av *ops = EDIT(*av, ops);
    ops->insert = insert;
    return 0;
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context) {
    check_queue(attr);
    int status = UNLESS_FAULT("fi_cq_open", domain, REAL_OPS(domain)->cq_open(domain, attr, cq, context));
    if (status) return status;
    track(&(*cq)->fid, "fi_cq_open", object_of(domain));
    expect(!modes || attr->format == FI_CQ_FORMAT_TAGGED, "under the shim's modes, a queue has the tagged format");
    if (modes || is_hardware(NULL)) watch_completions(*cq);
    return 0;
}

static int open_counter(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **cntr, void *context) {
    int status = UNLESS_FAULT("fi_cntr_open", domain, REAL_OPS(domain)->cntr_open(domain, attr, cntr, context));
    if (!status) track(&(*cntr)->fid, "fi_cntr_open", object_of(domain));
    return status;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    open_hardware(info);
    int status = UNLESS_FAULT("fi_domain", fabric, REAL_OPS(fabric)->domain(fabric, undemand(info), domain, context));
    if (status) return status;
    track_on(&(*domain)->fid, "fi_domain", object_of(fabric), nic_count ? info->nic->device_attr->name : NULL);
    struct fi_ops_domain *ops = EDIT(*domain, ops);
    ops->av_open = open_av;
    ops->cq_open = open_cq;
    ops->cntr_open = open_counter;
    ops->endpoint = open_endpoint;
    ops->scalable_ep = open_scalable;
    watch_memory(*domain);
    return 0;
}

void watch_fabric(struct fid_fabric *fabric, bool target) {
    track(&fabric->fid, "fi_fabric", NULL)->target = target;
    struct fi_ops_fabric *ops = EDIT(fabric, ops);
    ops->domain = open_domain;
}
