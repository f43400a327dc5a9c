/* The mr_mode bits, on top of a provider that demands none. */
#include "shim.h"
#include <sys/mman.h>
#include <unistd.h>

/* Under FI_MR_VIRT_ADDR the provider's region starts here, so that an offset in it is an address less this. No memory
 * lies so low. */
enum { ORIGIN = 4096, LOWEST_ADDRESS = 65536 };

struct region {
    struct fid_mr mr, *real;
    uintptr_t start, end;
    uint64_t access, flags;
    const struct object *port;
    bool enabled, fresh;
};

/* The doubles of the GPU drivers keep a device's memory this far above its address. */
#define TWIN ((uintptr_t)1 << 46)

static atomic_long locked_bytes;

static bool is_on_gpu(const void *buf) { return (uintptr_t)buf >= TWIN / 4 && (uintptr_t)buf < TWIN; }

static bool usable(const struct region *region) { return region->enabled && region->fresh; }

static void publish(struct region *region) {
    region->mr.key = usable(region) && !(mr_modes & FI_MR_RAW) ? region->real->key : FI_KEY_NOTAVAIL;
}

static int close_region(struct fid *fid) {
    const struct region *region = (struct region *)fid;
    int status = fi_close(&region->real->fid);
    locked_bytes -= region->end - region->start;
    free(fid);
    return status;
}

static int bind_region(struct fid *fid, struct fid *other, uint64_t flags) {
    struct region *region = (struct region *)fid;
    int status = fault("fi_mr_bind", object_of(fid)->target);
    if (status) return status;
    if (other->fclass == FI_CLASS_CNTR) {
        expect(!(mr_modes & FI_MR_RMA_EVENT) || (region->flags & FI_RMA_EVENT && !region->enabled),
               "a counter is announced by FI_RMA_EVENT, and bound before the region is enabled");
        status = fi_mr_bind(region->real, other, flags);
    } else {
        expect(mr_modes & FI_MR_ENDPOINT && !region->enabled && !flags,
               "only a disabled region is bound to an endpoint");
        region->port = object_of(other)->port;
    }
    if (!status) depend(object_of(fid), object_of(other));
    return status;
}

static int give_raw_key(const struct region *region, struct fi_mr_raw_attr *attr) {
    expect(usable(region), "a region is enabled and refreshed before its key is taken");
    const uint64_t key[2] = {~region->real->key, region->real->key};
    bool fits = *attr->key_size >= RAW_KEY;
    *attr->key_size = RAW_KEY;
    if (!fits) return -FI_ETOOSMALL;
    memcpy(attr->raw_key, key, RAW_KEY);
    *attr->base_addr = mr_modes & FI_MR_VIRT_ADDR ? region->start : 0;
    return 0;
}

static int control_region(struct fid *fid, int command, void *arg) {
    struct region *region = (struct region *)fid;
    int status = -FI_ENOSYS;
    if (command == FI_GET_RAW_MR) return UNLESS_FAULT("fi_mr_raw_attr", fid, give_raw_key(region, arg));
    if (command == FI_ENABLE && !region->enabled) {
        expect(region->port || !(mr_modes & FI_MR_ENDPOINT), "a region is bound to an endpoint before it is enabled");
        status = fault("fi_mr_enable", object_of(fid)->target);
        region->enabled = !status;
    } else if (command == FI_REFRESH && mr_modes & FI_MR_MMU_NOTIFY) {
        status = fault("fi_mr_refresh", object_of(fid)->target);
        region->fresh = !status;
    }
    publish(region);
    return status;
}

static int open_region(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset, uint64_t key,
                       uint64_t flags, struct fid_mr **mr, void *context) {
    static struct fi_ops ops = {
        .size = sizeof ops, .close = close_region, .bind = bind_region, .control = control_region};
    static atomic_uint keys;
    const struct fid_domain *domain = (struct fid_domain *)fid;
    uintptr_t start = (uintptr_t)buf, end = start + len, page = start & -(uintptr_t)getpagesize();
    unsigned char resident;
    expect(!(mr_modes & FI_MR_ALLOCATED) || !mincore((void *)page, 1, &resident), "registered memory is mapped");
    if (mr_modes & FI_MR_PROV_KEY) key = ++keys;
    if (lockable_kib && locked_bytes + (long)len > lockable_kib << 10) return -FI_ENOMEM;
    /* Only the accesses of peers go by the region's own address. */
    bool is_cached = access & FI_REMOTE_READ && !is_on_gpu(buf);
    uintptr_t from = mr_modes & FI_MR_VIRT_ADDR ? ORIGIN : is_cached ? cached_pages(start, end) : start;
    if (is_on_gpu(buf)) from = start + TWIN;
    size_t span = mr_modes & FI_MR_VIRT_ADDR ? end - ORIGIN : len;
    struct fid_mr *real = NULL;
    int status = UNLESS_FAULT(
        "fi_mr_reg", fid, REAL(domain, mr)->reg(fid, (void *)from, span, access, offset, key, flags, &real, context));
    if (status) return status;

    struct region *region = malloc(sizeof *region);
    expect(region, "there is memory for a region");
    *region = (struct region){
        .mr = {{FI_CLASS_MR, context, &ops}, mr_modes & FI_MR_LOCAL || is_on_gpu(buf) ? region : fi_mr_desc(real), 0},
        .real = real,
        .start = start,
        .end = end,
        .access = access,
        .flags = flags,
        .enabled = !(mr_modes & FI_MR_ENDPOINT) && !(mr_modes & FI_MR_RMA_EVENT && flags & FI_RMA_EVENT),
        .fresh = !(mr_modes & FI_MR_MMU_NOTIFY),
    };
    locked_bytes += len;
    publish(region);
    track(&region->mr.fid, "fi_mr_reg", object_of(fid));
    *mr = &region->mr;
    return 0;
}

static int open_host_region(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
                            uint64_t key, uint64_t flags, struct fid_mr **mr, void *context) {
    expect(!is_on_gpu(buf), "a GPU's memory is registered with its interface");
    return open_region(fid, buf, len, access, offset, key, flags, mr, context);
}

static int open_gpu_region(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags, struct fid_mr **mr) {
    const struct iovec range = *attr->mr_iov;
    expect(attr->iface == FI_HMEM_CUDA || attr->iface == FI_HMEM_ROCR, "only a GPU's memory has attributes");
    /* Managed memory is refused so. */
    if (!is_on_gpu(range.iov_base)) return -FI_EINVAL;
    journal("gpu", attr->iface == FI_HMEM_CUDA ? "cuda" : "rocr", 0, NULL);
    return open_region(fid, range.iov_base, range.iov_len, attr->access, 0, attr->requested_key, flags, mr, NULL);
}

/* Gives where the provider finds a buffer. */
void *behind_gpu(const void *buf, size_t len, const void *desc) {
    const struct region *region = desc;
    uintptr_t start = (uintptr_t)buf;
    if (!is_on_gpu(buf)) return (void *)buf;
    expect(region && region->start <= start && start + len <= region->end, "a buffer on a GPU has its descriptor");
    return (void *)(start + TWIN);
}

/* A mapped key is the address of the provider's key, so a use after unmapping is a use after free. */
static int map_key(struct object *domain, const struct fi_mr_map_raw *map) {
    uint64_t raw[2];
    if (map->key_size != RAW_KEY) return -FI_EINVAL;
    memcpy(raw, map->raw_key, RAW_KEY);
    if (raw[0] != ~raw[1]) return -FI_EINVAL;
    uint64_t *key = malloc(sizeof *key);
    if (!key) return -FI_ENOMEM;
    *key = raw[1];
    *map->key = (uintptr_t)key;
    domain->children++;
    held++;
    return 0;
}

static int control_domain(struct fid *fid, int command, void *arg) {
    struct object *domain = object_of(fid);
    if (command == FI_MAP_RAW_MR) return UNLESS_FAULT("fi_mr_map_raw", fid, map_key(domain, arg));
    if (command != FI_UNMAP_KEY) return domain->real->control(fid, command, arg);
    free((void *)*(uintptr_t *)arg);
    domain->children--;
    held--;
    return 0;
}

void watch_memory(struct fid_domain *domain) {
    struct fi_ops_mr *ops = EDIT(domain, mr);
    ops->reg = open_host_region;
    if (reaches_gpus()) ops->regattr = open_gpu_region;
    if (mr_modes & FI_MR_RAW) object_of(domain)->ops.control = control_domain;
}

/* Gives the descriptor for the provider. */
void *check_local(const struct fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t access) {
    if (!(mr_modes & FI_MR_LOCAL)) return is_on_gpu(buf) ? NULL : desc;
    if (!len) return NULL;
    const struct region *region = desc;
    expect(region && usable(region), "a buffer has the descriptor of an enabled, refreshed region");
    expect(region->start <= (uintptr_t)buf && (uintptr_t)buf + len <= region->end, "a buffer is within its region");
    expect((region->access & access) == access, "a buffer is registered for its operation");
    expect(!region->port || region->port == object_of(ep)->port, "a region is used on its own endpoint");
    return NULL;
}

void translate_remote(uint64_t *addr, uint64_t *key) {
    if (mr_modes & FI_MR_RAW) *key = *(uint64_t *)*key;
    if (!(mr_modes & FI_MR_VIRT_ADDR)) return;
    expect(*addr >= LOWEST_ADDRESS, "the target is a virtual address");
    *addr -= ORIGIN;
}
