/* Carries packets between interfaces. A node id is an IPv4 address, a process id is a TCP port, and each interface has
 * a thread that plays the network card. Answers return on the request's connection, in order. */
#include "double.h"

#include <errno.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { CHUNK = 1 << 16, SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC, FLUSH_MILLISECONDS = 5000 };

static size_t length_of(const struct bytes *bytes) { return bytes->end - bytes->start; }

static void reserve(struct bytes *bytes, size_t more) {
    if (bytes->end + more <= bytes->room) return;
    size_t length = length_of(bytes), room = 2 * length + more;
    char *data = allocate(room);
    if (length > 0) memcpy(data, bytes->data + bytes->start, length);
    free(bytes->data);
    *bytes = (struct bytes){.data = data, .end = length, .room = room};
}

static void consume(struct bytes *bytes, size_t length) {
    bytes->start += length;
    if (bytes->start == bytes->end) bytes->start = bytes->end = 0;
}

void append_bytes(struct bytes *bytes, const void *data, size_t length) {
    if (length == 0) return;
    reserve(bytes, length);
    memcpy(bytes->data + bytes->end, data, length);
    bytes->end += length;
}

static struct connection *adopt(struct ni *ni, int socket) {
    if (socket < 0) misuse("socket", strerror(errno));
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = allocate(sizeof *connection);
    connection->socket = socket;
    TAILQ_INIT(&connection->unsent);
    TAILQ_INIT(&connection->unanswered);
    LIST_INSERT_HEAD(&ni->connections, connection, link);
    return connection;
}

static struct operation *pop(struct operations *operations) {
    struct operation *first = TAILQ_FIRST(operations);
    if (first) TAILQ_REMOVE(operations, first, link);
    return first;
}

static void hang_up(struct connection *connection) {
    struct operation *operation;
    while ((operation = pop(&connection->unanswered)))
        complete(operation, &(struct packet){.failure = PTL_NI_UNDELIVERABLE}, "");
    while ((operation = pop(&connection->unsent))) fail_unsent(operation);
    if (connection->home) *connection->home = NULL;
    LIST_REMOVE(connection, link);
    close(connection->socket);
    free(connection->in.data);
    free(connection->out.data);
    free(connection);
}

static struct connection *connection_to(const struct ni *ni, ptl_process_t target) {
    if (!ni->physical) return ni->peers[target.rank];
    struct connection *each = LIST_FIRST(&ni->connections);
    while (each && !(each->is_outgoing && !memcmp(&each->peer, &target, sizeof target))) each = LIST_NEXT(each, link);
    return each;
}

static struct connection *connect_to(struct ni *ni, ptl_process_t target) {
    struct connection *connection = adopt(ni, socket(AF_INET, SOCK_STREAM | SOCKET_FLAGS, 0));
    connection->is_outgoing = true;
    connection->peer = ni->physical ? target : ni->map[target.rank];
    if (!ni->physical) {
        connection->home = &ni->peers[target.rank];
        *connection->home = connection;
    }
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_addr.s_addr = htonl(connection->peer.phys.nid),
                                  .sin_port = htons(connection->peer.phys.pid)};
    /* A failure shows as a hang-up in `poll`. */
    (void)connect(connection->socket, (struct sockaddr *)&address, sizeof address);
    return connection;
}

void submit(struct ni *ni, struct operation *operation) {
    charge(operation, true);
    struct connection *connection = connection_to(ni, operation->target);
    if (!connection) connection = connect_to(ni, operation->target);
    TAILQ_INSERT_TAIL(&connection->unsent, operation, link);
    eventfd_write(ni->alarm, 1);
}

/* Each of these two says whether the connection is still good. */
static bool read_packets(struct ni *ni, struct connection *connection) {
    struct bytes *in = &connection->in;
    reserve(in, CHUNK);
    ssize_t length = recv(connection->socket, in->data + in->end, in->room - in->end, 0);
    if (length <= 0) return length < 0 && errno == EAGAIN;
    in->end += length;
    struct packet packet;
    while (length_of(in) >= sizeof packet) {
        memcpy(&packet, in->data + in->start, sizeof packet);
        if (length_of(in) - sizeof packet < packet.payload) break;
        const char *payload = in->data + in->start + sizeof packet;
        if (packet.is_answer ? TAILQ_EMPTY(&connection->unanswered)
                             : packet.payload != (packet.type == PTL_EVENT_GET ? 0 : packet.length))
            return false;
        if (packet.is_answer)
            complete(pop(&connection->unanswered), &packet, payload);
        else
            deliver(ni, &packet, payload, &connection->out);
        consume(in, sizeof packet + packet.payload);
    }
    return true;
}

static bool write_packets(struct connection *connection) {
    struct bytes *out = &connection->out;
    while (length_of(out) < CHUNK && !TAILQ_EMPTY(&connection->unsent)) transmit(connection, pop(&connection->unsent));
    if (length_of(out) == 0) return true;
    ssize_t length = send(connection->socket, out->data + out->start, length_of(out), MSG_NOSIGNAL);
    if (length > 0) consume(out, length);
    return length > 0 || errno == EAGAIN;
}

static void turn(struct ni *ni) {
    size_t count = 2;
    for (const struct connection *each = LIST_FIRST(&ni->connections); each; each = LIST_NEXT(each, link)) count++;
    struct pollfd watched[count];
    watched[0] = (struct pollfd){.fd = ni->alarm, .events = POLLIN};
    watched[1] = (struct pollfd){.fd = ni->listener, .events = POLLIN};
    /* Other threads only add connections, at the head, so the list from here on stays as it is. */
    struct connection *first = LIST_FIRST(&ni->connections), *connection = first;
    for (size_t index = 2; index < count; index++, connection = LIST_NEXT(connection, link)) {
        bool has_output = length_of(&connection->out) > 0 || !TAILQ_EMPTY(&connection->unsent);
        watched[index] = (struct pollfd){.fd = connection->socket, .events = POLLIN | (has_output ? POLLOUT : 0)};
    }
    pthread_mutex_unlock(&lock);
    poll(watched, count, -1);
    pthread_mutex_lock(&lock);

    if (watched[0].revents) eventfd_read(ni->alarm, &(eventfd_t){0});
    if (watched[1].revents) adopt(ni, accept4(ni->listener, NULL, NULL, SOCKET_FLAGS));
    for (size_t index = 2; index < count; index++) {
        connection = first;
        first = LIST_NEXT(connection, link);
        short ready = watched[index].revents;
        if (ready && !((ready == POLLOUT || read_packets(ni, connection)) && write_packets(connection)))
            hang_up(connection);
    }
}

static void *run(void *argument) {
    struct ni *ni = argument;
    pthread_mutex_lock(&lock);
    while (!ni->closing) turn(ni);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* On the port in the interface's process id, or any if that is 0. */
static bool listen_on_device(struct ni *ni) {
    const char *device = getenv("PTL_IFACE_NAME");
    struct ifreq request = {0};
    strncpy(request.ifr_name, device ? device : "lo", IFNAMSIZ - 1);
    if (ioctl(ni->listener, SIOCGIFADDR, &request)) return false;
    struct sockaddr_in address;
    memcpy(&address, &request.ifr_addr, sizeof address);
    address.sin_port = htons(ni->id.phys.pid);
    socklen_t length = sizeof address;
    struct sockaddr *generic = (struct sockaddr *)&address;
    if (bind(ni->listener, generic, length) || listen(ni->listener, SOMAXCONN) ||
        getsockname(ni->listener, generic, &length))
        return false;
    ni->id.phys.nid = ntohl(address.sin_addr.s_addr);
    ni->id.phys.pid = ntohs(address.sin_port);
    return true;
}

bool open_wire(struct ni *ni) {
    ni->listener = socket(AF_INET, SOCK_STREAM | SOCKET_FLAGS, 0);
    ni->alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool opened = ni->alarm >= 0 && listen_on_device(ni) && !pthread_create(&ni->thread, NULL, run, ni);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    ni->datagrams = opened ? open_datagrams(ni) : -1;
    if (!opened) {
        int cause = errno;
        close(ni->listener);
        close(ni->alarm);
        errno = cause;
    }
    return opened;
}

static bool is_flushed(const struct ni *ni) {
    for (const struct connection *each = LIST_FIRST(&ni->connections); each; each = LIST_NEXT(each, link)) {
        int queued = 0;
        ioctl(each->socket, SIOCOUTQ, &queued);
        if (queued > 0 || length_of(&each->out) > 0) return false;
    }
    return true;
}

void close_wire(struct ni *ni) {
    /* What has been reported as sent must still arrive. */
    for (int waited = 0; waited < FLUSH_MILLISECONDS && !is_flushed(ni); waited++) {
        pthread_mutex_unlock(&lock);
        usleep(1000);
        pthread_mutex_lock(&lock);
    }
    ni->closing = true;
    eventfd_write(ni->alarm, 1);
    pthread_mutex_unlock(&lock);
    pthread_join(ni->thread, NULL);
    pthread_mutex_lock(&lock);
    while (!LIST_EMPTY(&ni->connections)) hang_up(LIST_FIRST(&ni->connections));
    if (ni->datagrams >= 0) close(ni->datagrams);
    close(ni->listener);
    close(ni->alarm);
}
