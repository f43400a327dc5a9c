/* The functions that libfabric exports. */
#define _GNU_SOURCE
#include "shim.h"
#include <dlfcn.h>
#include <stdio.h>

static void *library;

/* This runs while the shim loads, so that the program's loader can undo what the real library does to signals. */
__attribute__((constructor)) static void load(void) {
    const char *path = getenv("OFI_SHIM_LIBRARY");
    /* Its calls to itself must not come to a shim that is preloaded. */
    library = dlopen(path && *path ? path : "libfabric.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    expect(library, "OFI_SHIM_LIBRARY names a libfabric, or the package libfabric1 is installed");
}

#define NEXT(name, version) ((__typeof__(&name))dlvsym(library, #name, "FABRIC_" version))

uint32_t real_version(void) { return NEXT(fi_version, "1.0")(); }

struct fi_info *copy_info(const struct fi_info *info) {
    struct fi_info *copy = NEXT(fi_dupinfo, "1.3")(info);
    expect(copy, "there is memory for an info");
    return copy;
}

void free_info(struct fi_info *info) { NEXT(fi_freeinfo, "1.3")(info); }

uint32_t fi_version(void) { return is_hardware(NULL) ? FI_VERSION(2, 6) : real_version(); }

const char *fi_strerror(int errnum) { return NEXT(fi_strerror, "1.0")(errnum); }

struct fi_info *fi_dupinfo(const struct fi_info *info) {
    if (fault("fi_dupinfo", is_target(NULL))) return NULL;
    struct fi_info *copy = NEXT(fi_dupinfo, "1.3")(info);
    held += copy != NULL;
    return copy;
}

void fi_freeinfo(struct fi_info *info) {
    held -= info != NULL;
    NEXT(fi_freeinfo, "1.3")(info);
}

/* The made-up NICs are static, so every copy of an info shares them. */
static int keep_nic(struct fid *nic) { return nic ? 0 : -FI_EINVAL; }

static int share_nic(struct fid *nic, int command, void *arg) {
    if (command != FI_DUP) return -FI_ENOSYS;
    *(struct fid **)arg = nic;
    return 0;
}

static struct fid_nic *made_up_nic(int index) {
    static struct fi_ops ops = {.size = sizeof ops, .close = keep_nic, .control = share_nic};
    static struct fi_link_attr link = {.mtu = 4096, .speed = 100000000000, .state = FI_LINK_UP};
    static struct {
        struct fid_nic nic;
        struct fi_device_attr device;
        struct fi_bus_attr bus;
        char name[16];
    } all[MAX_NICS];
    snprintf(all[index].name, sizeof all[index].name, "shim%d", index);
    all[index].device.name = all[index].name;
    all[index].bus = (struct fi_bus_attr){FI_BUS_PCI, {nics[index]}};
    all[index].nic = (struct fid_nic){{FI_CLASS_NIC, NULL, &ops}, &all[index].device, &all[index].bus, &link, NULL};
    return &all[index].nic;
}

/* Gives the last of the copies. */
static struct fi_info *repeat_for_each_nic(struct fi_info *info) {
    for (int i = 0; i < nic_count; i++) {
        if (i > 0) {
            struct fi_info *copy = copy_info(info);
            copy->next = info->next;
            info = info->next = copy;
        }
        if (info->nic) fi_close(&info->nic->fid);
        info->nic = made_up_nic(i);
    }
    return info;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **list) {
    int status = fault("fi_getinfo", is_target(NULL));
    if (status) return status;
    struct fi_info *plain = hints ? NEXT(fi_dupinfo, "1.3")(hints) : NULL;
    if (plain && (modes || mr_modes)) {
        if (modes & ~hints->mode || mr_modes & ~hints->domain_attr->mr_mode) status = -FI_ENODATA;
        /* The provider must demand nothing itself, or a mode would be applied twice. */
        plain->mode = plain->domain_attr->mr_mode = 0;
    }
    if (plain && is_hardware(NULL) && plain->caps & FI_HMEM) {
        if (!reaches_gpus() || !(hints->domain_attr->mr_mode & FI_MR_HMEM)) status = -FI_ENODATA;
        plain->caps &= ~FI_HMEM;
    }
    uint32_t asked = is_hardware(NULL) && version > real_version() ? real_version() : version;
    if (!status) status = NEXT(fi_getinfo, "1.3")(asked, node, service, flags, plain, list);
    NEXT(fi_freeinfo, "1.3")(plain);
    if (status) return status;
    held++;
    if (is_hardware(NULL)) disguise(list, version, hints);
    for (struct fi_info *info = *list; info; info = repeat_for_each_nic(info)->next) {
        info->mode |= modes;
        info->tx_attr->mode |= modes;
        info->rx_attr->mode |= modes;
        info->domain_attr->mr_mode |= mr_modes;
        if (modes & FI_MSG_PREFIX) info->ep_attr->msg_prefix_size = PREFIX;
        if (mr_modes & FI_MR_RAW) info->domain_attr->mr_key_size = RAW_KEY;
    }
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
    bool target = is_target(attr->prov_name);
    int status = fault("fi_fabric", target);
    unmask_fabric(attr);
    if (!status) status = NEXT(fi_fabric, "1.1")(attr, fabric, context);
    if (!status) watch_fabric(*fabric, target);
    return status;
}
