// Socket options, and what a program can see of their effects.
#include "connections.h"
#include <linux/errqueue.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/udp.h>

enum { ESTABLISHED = 1, FIN_WAIT2 = 5, CLOSED = 7, CLOSE_WAIT = 8, LISTENING = 10 };

static struct tcp_info info_of(int fd) {
    struct tcp_info info = {0};
    OK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    return info;
}

static void await_state(int fd, int state) {
    while (info_of(fd).tcpi_state != state) {
        nap();
    }
}

static int unsent(int fd) {
    int count = -1;
    OK(ioctl(fd, SIOCOUTQNSD, &count));
    return count;
}

// Receives a message, and gives the data of its first control message, which must be of this kind.
static void *control_of(int fd, int flags, int level, int type) {
    static struct cmsghdr room[16];
    char text[4];
    struct msghdr message = {.msg_iov = &(struct iovec){text, sizeof text},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = sizeof room};
    OK(recvmsg(fd, &message, flags));
    EQ(message.msg_flags & MSG_ERRQUEUE, flags & MSG_ERRQUEUE);
    CHECK(message.msg_controllen > 0);
    EQ(room->cmsg_level, level);
    EQ(room->cmsg_type, type);
    return CMSG_DATA(room);
}

CASE(a_listener_tells_its_queue) {
    EQ(info_of(new_socket(0)).tcpi_state, CLOSED);
    int listener = new_listener(0);
    OK(connect_to(new_socket(0), listener));
    EQ(poll_one(listener, POLLIN, -1), POLLIN);
    struct tcp_info info = info_of(listener);
    EQ(info.tcpi_state, LISTENING);
    EQ(info.tcpi_unacked, 1);
    EQ(info.tcpi_sacked, 16);
}

CASE(a_connection_tells_its_state_and_its_bytes) {
    struct connection ends = new_connection();
    put(ends.client, "hello");
    SAME(get(ends.server), "hello");
    put(ends.server, "hi");
    SAME(get(ends.client), "hi");
    struct tcp_info info = info_of(ends.client);
    EQ(info.tcpi_state, ESTABLISHED);
    EQ(info.tcpi_bytes_sent - info.tcpi_bytes_retrans, 5);
    EQ(info.tcpi_bytes_acked, 6);
    EQ(info.tcpi_bytes_received, 2);
    CHECK(info.tcpi_rtt > 0 && info.tcpi_rto >= 200000 && info.tcpi_snd_cwnd > 0);
    OK(shutdown(ends.client, SHUT_WR));
    await_state(ends.server, CLOSE_WAIT);
    await_state(ends.client, FIN_WAIT2);
    OK(close(ends.server));
    await_state(ends.client, CLOSED);
}

CASE(a_deferred_connection_is_accepted_with_its_data) {
    int listener = new_listener(SOCK_NONBLOCK);
    set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 100);
    EQ(option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT), 127);
    int client = new_socket(0);
    OK(connect_to(client, listener));
    nap();
    FAILS(accept(listener, NULL, NULL), EAGAIN);
    put(client, "request");
    EQ(poll_one(listener, POLLIN, -1), POLLIN);
    SAME(get(OK(accept(listener, NULL, NULL))), "request");
}

CASE(a_cork_holds_a_partial_frame_for_a_while) {
    struct connection ends = new_connection();
    set_option(ends.client, IPPROTO_TCP, TCP_CORK, 1);
    long start = now_ns(CLOCK_MONOTONIC);
    put(ends.client, "held");
    SAME(get(ends.server), "held");
    CHECK(now_ns(CLOCK_MONOTONIC) - start > 150 * MS);
    put(ends.client, "freed");
    set_option(ends.client, IPPROTO_TCP, TCP_CORK, 0);
    EQ(unsent(ends.client), 0);
    SAME(get(ends.server), "freed");
    EQ(send(ends.client, "last", 4, MSG_MORE), 4);
    OK(close(ends.client));
    SAME(get(ends.server), "last");
}

CASE(a_read_waits_for_the_low_water_mark) {
    struct connection ends = new_connection();
    set_option(ends.server, SOL_SOCKET, SO_RCVLOWAT, 4);
    put(ends.client, "ab");
    EQ(poll_one(ends.server, POLLIN, 20), 0);
    FORKED(writer) {
        nap();
        put(ends.client, "cdef");
    }
    SAME(get(ends.server), "abcdef");
    EXITS(writer, 0);
}

CASE(few_bytes_wait_unsent_under_a_low_water_mark) {
    struct connection ends = new_connection();
    set_option(ends.client, IPPROTO_TCP, TCP_NOTSENT_LOWAT, PAGE);
    OK(fcntl(ends.client, F_SETFL, O_NONBLOCK));
    long total = fill(ends.client);
    CHECK(unsent(ends.client) < 128 * 1024);
    while (total > 0) {
        static char block[16 * PAGE];
        total -= OK(read(ends.server, block, sizeof block));
    }
    EQ(poll_one(ends.client, POLLOUT, -1), POLLOUT);
}

CASE(the_segment_size_is_the_smaller_of_two) {
    int listener = bound_socket(SOCK_STREAM);
    EQ(option(listener, IPPROTO_TCP, TCP_MAXSEG), 536);
    FAILS(setsockopt(listener, IPPROTO_TCP, TCP_MAXSEG, &(int){7}, 4), EINVAL);
    set_option(listener, IPPROTO_TCP, TCP_MAXSEG, 1000);
    OK(listen(listener, 1));
    int size = option(connect_through(listener).client, IPPROTO_TCP, TCP_MAXSEG);
    CHECK(size > 900 && size <= 1000);
}

CASE(congestion_control_has_a_name) {
    char name[16] = "";
    int fd = new_socket(0);
    OK(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
    FAILS(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "nothing", 7), ENOENT);
    OK(getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name}));
    SAME(name, "reno");
    FAILS(setsockopt(fd, IPPROTO_TCP, 9999, &(int){1}, 4), ENOPROTOOPT);
}

CASE(a_send_may_open_the_connection) {
    int listener = new_listener(0);
    struct sockaddr_in address = address_of(listener);
    set_option(listener, IPPROTO_TCP, TCP_FASTOPEN, 5);
    EQ(option(listener, IPPROTO_TCP, TCP_FASTOPEN), 5);
    EQ(sendto(new_socket(0), "early", 5, MSG_FASTOPEN, &address, sizeof address), 5);
    SAME(get(OK(accept(listener, NULL, NULL))), "early");
}

CASE(a_read_tells_what_is_left) {
    struct connection ends = new_connection();
    set_option(ends.server, IPPROTO_TCP, TCP_INQ, 1);
    put(ends.client, "0123456789");
    EQ(*(int *)control_of(ends.server, 0, IPPROTO_TCP, TCP_CM_INQ), 6);
}

CASE(a_port_may_wait_for_connect) {
    int fd = new_socket(0);
    set_option(fd, SOL_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    OK(bind_to(fd, loopback()));
    EQ(address_of(fd).sin_port, 0);
    OK(connect_to(fd, new_listener(0)));
    CHECK(address_of(fd).sin_port != 0);
}

CASE(a_socket_is_bound_to_a_device) {
    char name[16] = "";
    int fd = bound_socket(SOCK_DGRAM);
    FAILS(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "missing", 7), ENODEV);
    OK(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", 2));
    OK(getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, &(socklen_t){sizeof name}));
    SAME(name, "lo");
    EQ(send_to(fd, fd, "here", 4), 4);
    SAME(get(fd), "here");
}

CASE(a_datagram_has_a_time_and_a_destination) {
    int fd = bound_socket(SOCK_DGRAM);
    set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
    long before = now_ns(CLOCK_REALTIME);
    EQ(send_to(fd, fd, "x", 1), 1);
    struct timespec *time = control_of(fd, 0, SOL_SOCKET, SCM_TIMESTAMPNS);
    long arrived = time->tv_sec * SECOND + time->tv_nsec;
    CHECK(before <= arrived && arrived <= now_ns(CLOCK_REALTIME));
    set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 0);
    set_option(fd, SOL_IP, IP_RECVORIGDSTADDR, 1);
    EQ(send_to(fd, fd, "x", 1), 1);
    struct sockaddr_in *destination = control_of(fd, 0, SOL_IP, IP_ORIGDSTADDR);
    EQ(destination->sin_port, address_of(fd).sin_port);
}

CASE(datagrams_are_joined_and_cut) {
    int receiver = bound_socket(SOCK_DGRAM);
    int fd = bound_socket(SOCK_DGRAM);
    OK(connect_to(fd, receiver));
    EQ(send(fd, "one ", 4, MSG_MORE), 4);
    put(fd, "piece");
    SAME(get(receiver), "one piece");
    set_option(fd, SOL_UDP, UDP_CORK, 1);
    put(fd, "cor");
    put(fd, "ked");
    set_option(fd, SOL_UDP, UDP_CORK, 0);
    SAME(get(receiver), "corked");
    set_option(fd, SOL_UDP, UDP_SEGMENT, 3);
    put(fd, "abcde");
    SAME(get(receiver), "abc");
    SAME(get(receiver), "de");
}

CASE(a_refused_datagram_is_in_the_error_queue) {
    int fd = bound_socket(SOCK_DGRAM);
    // A socket that is connected to itself keeps its port, and refuses all others.
    int deaf = bound_socket(SOCK_DGRAM);
    OK(connect_to(deaf, deaf));
    set_option(fd, SOL_IP, IP_RECVERR, 1);
    FAILS(recv(fd, NULL, 0, MSG_ERRQUEUE), EAGAIN);
    EQ(send_to(fd, deaf, "lost", 4), 4);
    EQ(poll_one(fd, POLLIN, -1), POLLERR);
    struct sock_extended_err *error = control_of(fd, MSG_ERRQUEUE, SOL_IP, IP_RECVERR);
    CHECK(error->ee_errno == ECONNREFUSED && error->ee_origin == SO_EE_ORIGIN_ICMP);
    CHECK(error->ee_type == 3 && error->ee_code == 3);
    EQ(poll_one(fd, POLLIN, 0), 0);
}

CASE(a_send_without_a_copy_reports_its_end) {
    struct connection ends = new_connection();
    set_option(ends.client, SOL_SOCKET, SO_ZEROCOPY, 1);
    EQ(send(ends.client, "lent", 4, MSG_ZEROCOPY), 4);
    SAME(get(ends.server), "lent");
    EQ(poll_one(ends.client, 0, -1), POLLERR);
    struct sock_extended_err *done = control_of(ends.client, MSG_ERRQUEUE, SOL_IP, IP_RECVERR);
    CHECK(done->ee_origin == SO_EE_ORIGIN_ZEROCOPY && done->ee_info == 0 && done->ee_data == 0);
}

CASE(a_batch_ends_with_its_time) {
    struct mmsghdr messages[2] = {0};
    int fd = bound_socket(SOCK_DGRAM);
    EQ(send_to(fd, fd, "", 0), 0);
    EQ(recvmmsg(fd, messages, 2, 0, &(struct timespec){0, 0}), 1);
}
