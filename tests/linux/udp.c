// UDP over IPv4 loopback.
#include "sockets.h"

CASE(a_reply_reaches_an_unbound_sender) {
    char text[8];
    struct sockaddr_in sender = {0};
    socklen_t size = sizeof sender;
    int server = bound_socket(SOCK_DGRAM);
    int client = OK(socket(AF_INET, SOCK_DGRAM, 0));
    EQ(send_to(client, server, "ping", 4), 4);
    EQ(recvfrom(server, text, sizeof text, 0, &sender, &size), 4);
    EQ(sender.sin_port, address_of(client).sin_port);
    EQ(sendto(server, "pong", 4, 0, &sender, size), 4);
    SAME(get(client), "pong");
}

CASE(datagrams_keep_their_bounds) {
    char text[4];
    int waiting = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){text, 2}, .msg_iovlen = 1};
    int fd = bound_socket(SOCK_DGRAM);
    EQ(send_to(fd, fd, "truncated", 9), 9);
    EQ(recv(fd, text, 1, MSG_PEEK | MSG_TRUNC), 9);
    EQ(send_to(fd, fd, "", 0), 0);
    OK(ioctl(fd, FIONREAD, &waiting));
    EQ(waiting, 9);
    EQ(recvmsg(fd, &message, 0), 2);
    EQ(message.msg_flags, MSG_TRUNC);
    EQ(recv(fd, text, sizeof text, 0), 0);
    FAILS(recv(fd, text, sizeof text, MSG_DONTWAIT), EAGAIN);
    EQ(poll_one(fd, POLLIN | POLLOUT, 0), POLLOUT);
}

CASE(the_largest_datagram) {
    static char bytes[65508];
    int fd = bound_socket(SOCK_DGRAM);
    FAILS(send_to(fd, fd, bytes, 65508), EMSGSIZE);
    EQ(send_to(fd, fd, bytes, 65507), 65507);
    EQ(read(fd, bytes, sizeof bytes), 65507);
}

CASE(a_connected_socket_refuses_strangers) {
    char byte;
    int fd = bound_socket(SOCK_DGRAM);
    int peer = bound_socket(SOCK_DGRAM);
    int stranger = bound_socket(SOCK_DGRAM);
    OK(connect_to(fd, peer));
    OK(connect_to(peer, fd));
    OK(connect_to(stranger, fd));
    put(stranger, "stranger");
    FAILS(read(stranger, &byte, 1), ECONNREFUSED);
    put(peer, "peer");
    SAME(get(fd), "peer");
}

CASE(connecting_chooses_the_source_address) {
    int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
    OK(connect_to(fd, bound_socket(SOCK_DGRAM)));
    EQ(address_of(fd).sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    CHECK(address_of(fd).sin_port != 0);
}

// The resolver of glibc sends its queries this way.
CASE(several_datagrams_in_one_call) {
    struct iovec parts[] = {{"one", 3}, {"three", 5}};
    struct mmsghdr messages[] = {{{.msg_iov = &parts[0], .msg_iovlen = 1}, 0},
                                 {{.msg_iov = &parts[1], .msg_iovlen = 1}, 0}};
    int fd = bound_socket(SOCK_DGRAM);
    OK(connect_to(fd, fd));
    EQ(sendmmsg(fd, messages, 2, 0), 2);
    EQ(messages[1].msg_len, 5);
    EQ(strlen(get(fd)) + strlen(get(fd)), 8);
}

CASE(datagram_errors) {
    int fd = bound_socket(SOCK_DGRAM);
    FAILS(write(fd, "x", 1), EDESTADDRREQ);
    FAILS(listen(fd, 1), EOPNOTSUPP);
    FAILS(accept(fd, NULL, NULL), EOPNOTSUPP);
    FAILS(bind_to(OK(socket(AF_INET, SOCK_DGRAM, 0)), address_of(fd)), EADDRINUSE);
}

CASE(a_batch_waits_for_every_datagram_unless_one_will_do) {
    char text[4];
    struct mmsghdr one = {.msg_hdr = {.msg_iov = &(struct iovec){text, 4}, .msg_iovlen = 1}};
    struct mmsghdr batch[] = {one, one};
    int fd = bound_socket(SOCK_DGRAM);
    EQ(send_to(fd, fd, "a", 1), 1);
    EQ(recvmmsg(fd, batch, 2, MSG_WAITFORONE, NULL), 1);
    EQ(send_to(fd, fd, "b", 1), 1);
    FORKED(child) {
        nap();
        EQ(send_to(fd, fd, "cc", 2), 2);
    }
    EQ(recvmmsg(fd, batch, 2, 0, NULL), 2);
    EQ(batch[0].msg_len, 1);
    EQ(batch[1].msg_len, 2);
    EXITS(child, 0);
}

CASE(header_options_have_ranges) {
    int fd = bound_socket(SOCK_DGRAM);
    FAILS(setsockopt(fd, SOL_IP, IP_TTL, &(int){0}, 4), EINVAL);
    FAILS(setsockopt(fd, SOL_IP, IP_MULTICAST_TTL, &(int){256}, 4), EINVAL);
    FAILS(setsockopt(fd, SOL_IP, IP_MTU_DISCOVER, &(int){6}, 4), EINVAL);
    set_option(fd, SOL_IP, IP_TOS, 0x110);
    EQ(option(fd, SOL_IP, IP_TOS), 0x10);
}
