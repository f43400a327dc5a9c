/* Under PORTALS4_DOUBLE_UDP, the faults of Sandia's library over UDP. The packets still go by TCP. */
#include "double.h"

#include <netinet/in.h>

/* Each datagram begins with the library's own structure. */
enum { HEADER = 1784, MOST_PAYLOAD = 65507 - HEADER };

/* As there, the interface's process id is the port of a UDP socket, whose room is the system's default. */
int open_datagrams(const struct ni *ni) {
    if (!getenv("PORTALS4_DOUBLE_UDP")) return -1;
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_addr.s_addr = htonl(ni->id.phys.nid), .sin_port = htons(ni->id.phys.pid)};
    int datagrams = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (bind(datagrams, (struct sockaddr *)&address, sizeof address)) misuse("PtlNIInit", "its UDP port is taken");
    return datagrams;
}

/* What a socket has no room for is lost for good. That takes bad timing there, so this assumes the worst: every other
 * rank sends as much to one peer, which does not run meanwhile. */
void charge(const struct operation *operation, bool starts) {
    struct ni *ni = operation->source ? operation->source->object.ni : NULL;
    if (!ni || ni->datagrams < 0) return;
    /* Linux charges the buffers of a datagram's fragments, which take half as much again. */
    size_t cost = (HEADER + operation->request.payload) * 3 / 2;
    int room = 0;
    getsockopt(ni->datagrams, SOL_SOCKET, SO_RCVBUF, &room, &(socklen_t){sizeof room});
    ni->charged = starts ? ni->charged + cost : ni->charged - cost;
    if (ni->charged * (ni->physical ? 1 : ni->size - 1) > (size_t)room)
        misuse("PtlPut", "over UDP, such a burst can be lost");
}

/* Each later datagram starts as far past the last one's start as it is long itself. */
void append_payload(struct bytes *out, const struct ni *ni, const char *payload, size_t length) {
    size_t most = ni->datagrams < 0 ? length : MOST_PAYLOAD, offset = 0;
    for (size_t left = length, piece; left > 0; left -= piece) {
        piece = left < most ? left : most;
        if (left < length) offset += piece;
        append_bytes(out, payload + offset, piece);
    }
}
