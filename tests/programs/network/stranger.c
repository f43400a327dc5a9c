/* Frames without the job's key are dropped. Each rank plays the stranger to itself, on loopback, with the tcp provider.
 */
#include "check.h"
#include <netinet/in.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

/* The only socket that listens is the library's. */
static struct sockaddr_storage own_address(void) {
    struct sockaddr_storage address = {0};
    for (int file = 0, listens = 0;; file++) {
        CHECK(file < 1000);
        getsockopt(file, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (listens) getsockname(file, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        if (address.ss_family == AF_INET || address.ss_family == AF_INET6) return address;
    }
}

static void expect_nothing(void) {
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

int main(void) {
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *peers;
    struct fid_cq *queue;
    struct fid_ep *endpoint;
    struct fi_cq_entry done;
    fi_addr_t target;
    start();
    struct sockaddr_storage address = own_address();
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->addr_format = address.ss_family == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
    EQUAL(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info), 0);
    EQUAL(fi_fabric(info->fabric_attr, &fabric, NULL) || fi_domain(fabric, info, &domain, NULL), 0);
    EQUAL(fi_av_open(domain, &(struct fi_av_attr){0}, &peers, NULL), 0);
    EQUAL(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &queue, NULL), 0);
    EQUAL(fi_endpoint(domain, info, &endpoint, NULL) || fi_ep_bind(endpoint, &peers->fid, 0), 0);
    EQUAL(fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV) || fi_enable(endpoint), 0);
    EQUAL(fi_av_insert(peers, &address, 1, &target, 0, NULL), 1);

    /* But for its key, this is the first packet from the previous rank: taken, it would displace the real one. */
    static uint64_t frame[MIB / 8];
    frame[1] = previous, frame[2] = 1ull << 32;
    const int lengths[] = {0, 7, 40, 48, 4 * KIB, MIB};
    for (int i = 0; i < LENGTH(lengths); i++) {
        ssize_t result;
        while ((result = fi_send(endpoint, frame, lengths[i], NULL, target, NULL)) == -FI_EAGAIN)
            fi_cq_read(queue, NULL, 0), expect_nothing();
        EQUAL(result, 0);
        while ((result = fi_cq_read(queue, &done, 1)) == -FI_EAGAIN) expect_nothing();
        EQUAL(result, 1);
    }
    MPI_Barrier(WORLD);
    for (int bytes = 1; bytes <= MIB; bytes *= 16) pass_round(bytes);
    expect_nothing();
    return finish();
}
