/* The loop of ofi-safe/examples/pingpong.rs, written straight on libfabric: pingpong PROVIDER BYTES ROUNDS */
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TAG = 1, BATCH = 16 };

static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static struct fi_info *info;
static fi_addr_t peer;
static struct fi_context2 sending, receiving;
static bool sent, received;
static char *outgoing, *incoming;
static size_t bytes;
static int channel;

static void fail(const char *what, const char *why) {
    fprintf(stderr, "pingpong: %s: %s\n", what, why);
    exit(1);
}

static ssize_t check(const char *what, ssize_t status) {
    if (status < 0) fail(what, fi_strerror((int)-status));
    return status;
}
#define CHECK(call) check(#call, call)

static void open_player(const char *provider) {
    struct fi_info *hints = fi_allocinfo();
    outgoing = calloc(1, bytes + 1);
    incoming = calloc(1, bytes + 1);
    if (!hints || !outgoing || !incoming) fail("starting", "out of memory");
    hints->caps = FI_TAGGED;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup(provider);
    const char *node = strcmp(provider, "shm") ? "127.0.0.1" : NULL;
    CHECK(fi_getinfo(FI_VERSION(1, 9), node, NULL, node ? FI_SOURCE : 0, hints, &info));
    fi_freeinfo(hints);

    struct fi_av_attr av_attr = {.type = info->domain_attr->av_type, .count = 1};
    struct fi_cq_attr cq_attr = {.size = 258, .format = FI_CQ_FORMAT_TAGGED};
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_domain(fabric, info, &domain, NULL));
    CHECK(fi_av_open(domain, &av_attr, &av, NULL));
    CHECK(fi_cq_open(domain, &cq_attr, &cq, NULL));
    CHECK(fi_endpoint(domain, info, &ep, NULL));
    CHECK(fi_ep_bind(ep, &av->fid, 0));
    CHECK(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
    CHECK(fi_enable(ep));

    char name[256] = {0};
    size_t len = sizeof name;
    CHECK(fi_getname(&ep->fid, name, &len));
    if (write(channel, name, sizeof name) != sizeof name ||
        recv(channel, name, sizeof name, MSG_WAITALL) != sizeof name)
        fail("swapping addresses", "the other process has gone");
    if (CHECK(fi_av_insert(av, name, 1, &peer, 0, NULL)) != 1) fail("fi_av_insert", "the address was refused");
}

static void close_player(void) {
    struct fid *objects[] = {&ep->fid, &cq->fid, &av->fid, &domain->fid, &fabric->fid};
    for (size_t i = 0; i < sizeof objects / sizeof *objects; i++) CHECK(fi_close(objects[i]));
    fi_freeinfo(info);
    free(outgoing);
    free(incoming);
}

static bool hung_up(void) {
    char byte;
    return recv(channel, &byte, 1, MSG_DONTWAIT) == 0;
}

static void poll_queue(void) {
    static unsigned polls;
    if (++polls % (1 << 20) == 0 && hung_up()) fail("waiting", "the other process has gone");
    struct fi_cq_tagged_entry entries[BATCH];
    ssize_t count = fi_cq_read(cq, entries, BATCH);
    if (count == -FI_EAGAIN) return;
    check("fi_cq_read", count);
    for (ssize_t i = 0; i < count; i++) *(entries[i].op_context == &sending ? &sent : &received) = true;
}

static void send_message(void) {
    bool inject = bytes <= info->tx_attr->inject_size;
    ssize_t status;
    sent = inject;
    while ((status = inject ? fi_tinject(ep, outgoing, bytes, peer, TAG)
                            : fi_tsend(ep, outgoing, bytes, NULL, peer, TAG, &sending)) == -FI_EAGAIN)
        poll_queue();
    check("sending", status);
    while (!sent) poll_queue();
}

static void play(bool serves, long rounds) {
    for (long i = 0; i < rounds; i++) {
        received = false;
        CHECK(fi_trecv(ep, incoming, bytes, NULL, FI_ADDR_UNSPEC, TAG, 0, &receiving));
        if (serves) send_message();
        while (!received) poll_queue();
        if (!serves) send_message();
    }
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char **argv) {
    long rounds = argc == 4 ? atol(argv[3]) : 0;
    if (rounds <= 0) fail("usage", "pingpong PROVIDER BYTES ROUNDS");
    bytes = strtoul(argv[2], NULL, 10);
    int ends[2];
    pid_t copy = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ? -1 : fork();
    if (copy < 0) fail("starting the other process", strerror(errno));
    bool serves = copy > 0;
    channel = ends[serves];
    close(ends[!serves]);

    open_player(argv[1]);
    play(serves, (rounds + 9) / 10);
    double start = microseconds();
    play(serves, rounds);
    double half_trip = (microseconds() - start) / rounds / 2;
    if (serves) {
        int status;
        close(channel);
        if (waitpid(copy, &status, 0) < 0 || status) fail("ending", "the other process failed");
        printf("%.4f us one way, %zu bytes, %s\n", half_trip, bytes, info->fabric_attr->prov_name);
    } else {
        /* The last reply may need polling to leave. */
        while (!hung_up()) fi_cq_read(cq, NULL, 0);
    }
    close_player();
    return 0;
}
