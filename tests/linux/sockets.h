// Helpers for the socket programs. They only reach sockets that the case itself has bound.
#pragma once
#include "harness.h"
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

static inline struct sockaddr_in loopback(void) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline struct sockaddr_in address_of(int fd) {
    struct sockaddr_in address = {0};
    OK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    return address;
}

static inline int bind_to(int fd, struct sockaddr_in address) {
    return bind(fd, (struct sockaddr *)&address, sizeof address);
}

static inline int connect_to(int fd, int peer) {
    struct sockaddr_in address = address_of(peer);
    return connect(fd, (struct sockaddr *)&address, sizeof address);
}

static inline int bound_socket(int type) {
    int fd = OK(socket(AF_INET, type, 0));
    OK(bind_to(fd, loopback()));
    return fd;
}

static inline int option(int fd, int level, int name) {
    int value = -1;
    OK(getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}));
    return value;
}

static inline void set_option(int fd, int level, int name, int value) {
    OK(setsockopt(fd, level, name, &value, sizeof value));
}

static inline long send_to(int fd, int peer, const void *bytes, size_t size) {
    struct sockaddr_in address = address_of(peer);
    return sendto(fd, bytes, size, 0, &address, sizeof address);
}
