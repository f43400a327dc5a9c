/* The variables, the faults that they call for, and the log. */
#include "shim.h"
#include <stdio.h>
#include <unistd.h>

uint64_t modes;
int mr_modes;
struct fi_pci_attr nics[MAX_NICS];
int nic_count, contexts;
long busy_seconds, lockable_kib;
atomic_int held;

static char fail_call[32], target_provider[64], log_path[4096];
static unsigned fail_at;
static int fail_errno;
static atomic_uint calls;

static const struct {
    const char *name;
    uint64_t mode;
    int mr_mode;
} known[] = {
    {"context", FI_CONTEXT, 0},
    {"context2", FI_CONTEXT2, 0},
    {"msg_prefix", FI_MSG_PREFIX, 0},
    {"async_iov", FI_ASYNC_IOV, 0},
    {"rx_cq_data", FI_RX_CQ_DATA, 0},
    {"notify_flags_only", FI_NOTIFY_FLAGS_ONLY, 0},
    {"restricted_comp", FI_RESTRICTED_COMP, 0},
    {"mr_local", 0, FI_MR_LOCAL},
    {"mr_raw", 0, FI_MR_RAW},
    {"mr_virt_addr", 0, FI_MR_VIRT_ADDR},
    {"mr_allocated", 0, FI_MR_ALLOCATED},
    {"mr_prov_key", 0, FI_MR_PROV_KEY},
    {"mr_mmu_notify", 0, FI_MR_MMU_NOTIFY},
    {"mr_rma_event", 0, FI_MR_RMA_EVENT},
    {"mr_endpoint", 0, FI_MR_ENDPOINT},
    {"mr_hmem", 0, FI_MR_HMEM},
    {"mr_collective", 0, FI_MR_COLLECTIVE},
};

void broken(const char *rule) {
    fprintf(stderr, "libfabric shim: broken rule: %s\n", rule);
    abort();
}

static void add_mode(const char *name) {
    bool found = false;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(name, known[i].name) && strcmp(name, "all")) continue;
        modes |= known[i].mode;
        mr_modes |= known[i].mr_mode;
        found = true;
    }
    expect(found, "OFI_SHIM_MODES holds only known modes");
}

static void add_nic(const char *address) {
    expect(nic_count < MAX_NICS, "OFI_SHIM_NICS holds at most 8 addresses");
    struct fi_pci_attr *pci = &nics[nic_count++];
    int fields =
        sscanf(address, "%hx:%hhx:%hhx.%hhx", &pci->domain_id, &pci->bus_id, &pci->device_id, &pci->function_id);
    expect(fields == 4, "OFI_SHIM_NICS holds addresses such as 0000:3b:00.0");
}

static void for_each(const char *list, void (*add)(const char *)) {
    char copy[512], *rest;
    snprintf(copy, sizeof copy, "%s", list);
    for (const char *word = strtok_r(copy, ",", &rest); word; word = strtok_r(NULL, ",", &rest)) add(word);
}

void ofi_shim_set(const char *name, const char *value) {
    calls = 0;
    if (!strcmp(name, "OFI_SHIM_FAIL")) {
        fail_call[0] = 0;
        expect(!*value || sscanf(value, "%31[a-z_]:%u:%d", fail_call, &fail_at, &fail_errno) == 3,
               "OFI_SHIM_FAIL is CALL:N:ERRNO");
    } else if (!strcmp(name, "OFI_SHIM_PROVIDER")) {
        snprintf(target_provider, sizeof target_provider, "%s", value);
    } else if (!strcmp(name, "OFI_SHIM_MODES")) {
        modes = mr_modes = 0;
        for_each(value, add_mode);
    } else if (!strcmp(name, "OFI_SHIM_NICS")) {
        nic_count = 0;
        for_each(value, add_nic);
    } else if (!strcmp(name, "OFI_SHIM_HARDWARE")) {
        choose_hardware(value);
    } else if (!strcmp(name, "OFI_SHIM_CONTEXTS")) {
        contexts = atoi(value);
    } else if (!strcmp(name, "OFI_SHIM_MEMLOCK")) {
        lockable_kib = atol(value);
    } else if (!strcmp(name, "OFI_SHIM_BUSY")) {
        busy_seconds = atol(value);
    } else {
        expect(!strcmp(name, "OFI_SHIM_LOG"), "ofi_shim_set takes a known variable");
        snprintf(log_path, sizeof log_path, "%s", value);
    }
}

int ofi_shim_held(void) { return held; }

__attribute__((constructor)) static void read_environment(void) {
    const char *names[] = {"OFI_SHIM_FAIL",    "OFI_SHIM_PROVIDER", "OFI_SHIM_MODES",
                           "OFI_SHIM_NICS",    "OFI_SHIM_HARDWARE", "OFI_SHIM_CONTEXTS",
                           "OFI_SHIM_MEMLOCK", "OFI_SHIM_BUSY",     "OFI_SHIM_LOG"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value) ofi_shim_set(names[i], value);
    }
}

bool is_target(const char *provider) {
    size_t len = strlen(target_provider);
    return !len || (provider && !strncmp(provider, target_provider, len) && (!provider[len] || provider[len] == ';'));
}

/* Gives the status that this call is to fail with, or 0. */
int fault(const char *call, bool target) {
    if (!target || (strcmp(fail_call, call) && strcmp(fail_call, "any"))) return 0;
    unsigned count = ++calls;
    if (fail_at && count != fail_at) return 0;
    journal("fail", call, count, NULL);
    return -fail_errno;
}

void journal(const char *event, const char *call, unsigned number, const char *nic) {
    if (!*log_path) return;
    FILE *file = fopen(log_path, "ae");
    expect(file, "OFI_SHIM_LOG can be written");
    fprintf(file, "%d %s %s %u%s%s\n", getpid(), event, call, number, nic ? " " : "", nic ? nic : "");
    fclose(file);
}
