/* Makes tcp;ofi_rxm stand for one hardware provider, with the behaviours that README.md lists. */
#include "shim.h"
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { EFA_DIRECT_PACKET = 8928, CXI_QUEUE = 131072, PSM3_TIMEOUT = 10, MOST_HELD = 256 };
static const char BASE[] = "tcp;ofi_rxm", XRC[] = "-xrc", EFA_DIRECT[] = "efa-direct";

static const struct hardware {
    const char *name, *provider;
    size_t longest_eager;
    const char *uuid_variable, *fork_variable;
} known[] = {
    {"efa", "efa", 65536, NULL, "FI_EFA_FORK_SAFE"}, {"opx", "opx", 8192, "FI_OPX_UUID", NULL},
    {"psm3", "psm3", 64000, "FI_PSM3_UUID", NULL},   {"cxi", "cxi", SIZE_MAX, NULL, "CXI_FORK_SAFE"},
    {"verbs", "verbs;ofi_rxm", 16384, NULL, NULL},
};
static const struct hardware *chosen;

bool has_taken_prefix;
static bool is_direct, reads_complete, has_read_variables;
static char base_fabric[128], uuid[64];
static long connect_timeout;

void choose_hardware(const char *name) {
    chosen = NULL;
    has_taken_prefix = is_direct = has_read_variables = false;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (!strcmp(name, known[i].name)) chosen = &known[i];
    expect(chosen || !*name, "OFI_SHIM_HARDWARE is efa, opx, psm3, cxi or verbs");
}

bool is_hardware(const char *name) { return chosen && (!name || !strcmp(name, chosen->name)); }

bool reaches_gpus(void) { return is_hardware("efa") || is_hardware("verbs") || is_hardware("cxi"); }

static void rename_as(char **field, const char *first, const char *second) {
    char *name = malloc(strlen(first) + strlen(second) + 1);
    expect(name, "there is memory for a name");
    sprintf(name, "%s%s", first, second);
    free(*field);
    *field = name;
}

static void refuse_fork(void) { broken("a program that forks has set the provider's variable for that"); }

/* Providers do this once, as the library starts them. */
static void read_variables(void) {
    const char *given = chosen->uuid_variable ? getenv(chosen->uuid_variable) : NULL;
    const char *timeout = getenv("FI_PSM3_CONN_TIMEOUT");
    snprintf(uuid, sizeof uuid, "%s", given ? given : "default");
    connect_timeout = timeout ? atol(timeout) : PSM3_TIMEOUT;
    if (chosen->fork_variable && !getenv(chosen->fork_variable)) pthread_atfork(refuse_fork, NULL, NULL);
    has_read_variables = true;
}

/* Takes the answer of the base provider out of the list: that for another interface than loopback, if there is one. */
static struct fi_info *take_base(struct fi_info **list) {
    struct fi_info **best = NULL;
    for (struct fi_info **each = list; *each; each = &(*each)->next) {
        bool is_better =
            !best || (!strcmp((*best)->domain_attr->name, "lo") && strcmp((*each)->domain_attr->name, "lo"));
        if (is_better && !strcmp((*each)->fabric_attr->prov_name, BASE)) best = each;
    }
    expect(best, "the real library offers tcp;ofi_rxm");
    struct fi_info *info = *best;
    *best = info->next;
    info->next = NULL;
    return info;
}

void disguise(struct fi_info **list, uint32_t version, const struct fi_info *hints) {
    if (!has_read_variables) read_variables();
    struct fi_info *info = take_base(list);
    free_info(*list);
    *list = info;
    snprintf(base_fabric, sizeof base_fabric, "%s", info->fabric_attr->name);
    rename_as(&info->fabric_attr->prov_name, chosen->provider, "");
    info->fabric_attr->api_version = version;
    if (reaches_gpus() && hints->caps & FI_HMEM) info->caps |= FI_HMEM, info->domain_attr->mr_mode |= FI_MR_HMEM;
    if (is_hardware("opx")) info->domain_attr->tx_ctx_cnt = 160;
    if (is_hardware("verbs")) {
        info->next = copy_info(info);
        rename_as(&info->next->domain_attr->name, info->domain_attr->name, XRC);
    }
    if (!is_hardware("efa")) return;

    rename_as(&info->fabric_attr->name, "efa", "");
    if (hints->domain_attr->mr_mode & FI_MR_LOCAL) {
        info->domain_attr->mr_mode |= FI_MR_LOCAL;
        *list = copy_info(info);
        (*list)->next = info;
        rename_as(&(*list)->fabric_attr->name, EFA_DIRECT, "");
    }
    if (hints->mode & FI_MSG_PREFIX) {
        info->mode |= FI_MSG_PREFIX, info->tx_attr->mode |= FI_MSG_PREFIX, info->rx_attr->mode |= FI_MSG_PREFIX;
        info->ep_attr->msg_prefix_size = PREFIX;
    }
}

void unmask_fabric(struct fi_fabric_attr *attr) {
    if (!chosen || !strcmp(attr->prov_name, BASE)) return;
    is_direct = !strcmp(attr->name, EFA_DIRECT);
    rename_as(&attr->prov_name, BASE, "");
    rename_as(&attr->name, base_fabric, "");
    if (attr->api_version > real_version()) attr->api_version = real_version();
}

void open_hardware(const struct fi_info *info) {
    const char *matching = getenv("FI_CXI_RX_MATCH_MODE");
    if (!chosen) return;
    has_taken_prefix = is_hardware("efa") && info->mode & FI_MSG_PREFIX;
    reads_complete = !is_hardware("opx") || info->tx_attr->op_flags & (FI_COMPLETION | FI_DELIVERY_COMPLETE);
    if (chosen->uuid_variable) journal("uuid", uuid, 0, NULL);
    if (strstr(info->domain_attr->name, XRC)) journal("protocol", "xrc", 0, NULL);
    if (is_hardware("efa") && info->fabric_attr->api_version < FI_VERSION(1, 18)) journal("slow", "no_rdma", 0, NULL);
    if (is_hardware("efa") && info->domain_attr->mr_mode & FI_MR_LOCAL) journal("slow", "no_cache", 0, NULL);
    expect(!is_hardware("cxi") || (matching && strcmp(matching, "hardware")), "matching can leave the list entries");
}

void unmask(struct fi_info *info) {
    if (!chosen) return;
    char *suffix = strstr(info->domain_attr->name, XRC);
    if (suffix) *suffix = 0;
    unmask_fabric(info->fabric_attr);
    info->caps &= ~FI_HMEM, info->domain_attr->mr_mode &= ~FI_MR_HMEM;
    if (!is_hardware("efa")) return;
    info->mode &= ~FI_MSG_PREFIX, info->tx_attr->mode &= ~FI_MSG_PREFIX, info->rx_attr->mode &= ~FI_MSG_PREFIX;
    info->ep_attr->msg_prefix_size = 0;
    info->domain_attr->mr_mode &= ~FI_MR_LOCAL;
}

void check_queue(const struct fi_cq_attr *attr) {
    expect(!is_hardware("cxi") || !attr->size || attr->size >= CXI_QUEUE, "a queue has room for a wide burst");
}

void check_connect(void) {
    expect(!is_hardware("psm3") || connect_timeout > busy_seconds, "a peer answers within FI_PSM3_CONN_TIMEOUT");
}

/* A context is a name in the host's network namespace, and so is free again when its process ends. */
int take_context(int *context) {
    *context = 0;
    if (!contexts) return 0;
    int claim = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (int i = 0; i < contexts; i++) {
        struct sockaddr_un name = {AF_UNIX, ""};
        sprintf(name.sun_path + 1, "libfabric-shim-context-%d", i);
        if (bind(claim, (struct sockaddr *)&name, sizeof name)) continue;
        *context = claim;
        return 0;
    }
    close(claim);
    return -FI_EBUSY;
}

void *read_context(void *context) {
    static struct fi_context2 unreported;
    if (is_hardware("psm3")) journal("slow", "read", 0, NULL);
    return !chosen || reads_complete ? context : &unreported;
}

/* The sends whose data waits for the sender to answer the receiver. The program keeps their threads apart. */
static struct held_send held_sends[MOST_HELD];
static int held_count;

ssize_t send_or_hold(struct held_send send) {
    if (is_direct && send.len > EFA_DIRECT_PACKET) return -FI_EINVAL;
    if (!chosen || send.len <= chosen->longest_eager)
        return REAL(send.ep, msg)->send(send.ep, send.buf, send.len, send.desc, send.peer, send.context);
    if (held_count == MOST_HELD) return -FI_EAGAIN;
    held_sends[held_count++] = send;
    return 0;
}

void release_sends(const void *closing) {
    release_writes(closing);
    int kept = 0;
    for (int i = 0; i < held_count; i++) {
        struct held_send send = held_sends[i];
        if (closing ? closing != send.ep
                    : REAL(send.ep, msg)->send(send.ep, send.buf, send.len, send.desc, send.peer, send.context))
            held_sends[kept++] = send;
    }
    if (held_count) held_count = kept;
}
