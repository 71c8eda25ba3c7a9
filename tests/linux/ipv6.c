// IPv6 on loopback, alone and beside IPv4.
#include "sockets.h"

static struct sockaddr_in6 name_of(int fd, int (*ask)(int, __SOCKADDR_ARG, socklen_t *)) {
    struct sockaddr_in6 address = {0};
    socklen_t size = sizeof address;
    OK(ask(fd, (struct sockaddr *)&address, &size));
    EQ(size, sizeof address);
    return address;
}

static const char *text_of(struct sockaddr_in6 address) {
    static char text[INET6_ADDRSTRLEN];
    return inet_ntop(AF_INET6, &address.sin6_addr, text, sizeof text);
}

static int bound_at(int type, const char *host) {
    struct sockaddr_in6 address = {.sin6_family = AF_INET6};
    EQ(inet_pton(AF_INET6, host, &address.sin6_addr), 1);
    int fd = OK(socket(AF_INET6, type, 0));
    set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    OK(bind(fd, (struct sockaddr *)&address, sizeof address));
    return fd;
}

static int connected_to(int type, int peer) {
    struct sockaddr_in6 address = name_of(peer, getsockname);
    int fd = OK(socket(AF_INET6, type, 0));
    OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    return fd;
}

CASE(a_stream) {
    int listener = bound_at(SOCK_STREAM, "::1");
    OK(listen(listener, 1));
    int client = connected_to(SOCK_STREAM, listener);
    int server = OK(accept(listener, NULL, NULL));
    SAME(text_of(name_of(server, getpeername)), "::1");
    EQ(option(server, SOL_SOCKET, SO_DOMAIN), AF_INET6);
    put(client, "text");
    SAME(get(server), "text");
}

CASE(a_datagram) {
    int server = bound_at(SOCK_DGRAM, "::1");
    put(connected_to(SOCK_DGRAM, server), "text");
    SAME(get(server), "text");
}

CASE(a_mapped_address_serves_ipv4) {
    int listener = bound_at(SOCK_STREAM, "::ffff:127.0.0.1");
    OK(listen(listener, 1));
    struct sockaddr_in address = loopback();
    address.sin_port = name_of(listener, getsockname).sin6_port;
    FAILS(bind_to(OK(socket(AF_INET, SOCK_STREAM, 0)), address), EADDRINUSE);
    OK(connect(OK(socket(AF_INET, SOCK_STREAM, 0)), (struct sockaddr *)&address, sizeof address));
    int server = OK(accept(listener, NULL, NULL));
    SAME(text_of(name_of(server, getpeername)), "::ffff:127.0.0.1");
    FAILS(setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int)), EINVAL);
}
