// Helpers for the programs that make TCP connections over loopback.
#pragma once
#include "sockets.h"

struct connection {
    int client, server;
};

static inline int new_socket(int flags) { return OK(socket(AF_INET, SOCK_STREAM | flags, 0)); }

static inline int new_listener(int flags) {
    int fd = bound_socket(SOCK_STREAM | flags);
    OK(listen(fd, 16));
    return fd;
}

static inline struct connection connect_through(int listener) {
    int client = new_socket(0);
    OK(connect_to(client, listener));
    return (struct connection){client, OK(accept(listener, NULL, NULL))};
}

static inline struct connection new_connection(void) { return connect_through(new_listener(0)); }
