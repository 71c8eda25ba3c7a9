// Unix sockets.
#include "sockets.h"
#include <stddef.h>
#include <sys/un.h>

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

static const struct sockaddr_un named = {AF_UNIX, "socket"};

static int new_socket(int type) { return OK(socket(AF_UNIX, type, 0)); }

static int named_socket(int type) {
    int fd = new_socket(type);
    OK(bind(fd, &named, sizeof named));
    return fd;
}

CASE(a_stream_pair) {
    int ends[2];
    struct stat status;
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    put(ends[0], "one");
    put(ends[0], "two");
    SAME(get(ends[1]), "onetwo");
    OK(fstat(ends[0], &status));
    CHECK(S_ISSOCK(status.st_mode));
    OK(shutdown(ends[0], SHUT_WR));
    SAME(get(ends[1]), "");
    put(ends[1], "last");
    OK(close(ends[1]));
    EQ(poll_one(ends[0], POLLIN, 0), POLLIN | POLLHUP);
    SAME(get(ends[0]), "last");
    FAILS(send(ends[0], "x", 1, MSG_NOSIGNAL), EPIPE);
}

CASE(a_stream_pair_fills_up) {
    int ends[2];
    char block[PAGE];
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    long left = fill(ends[0]);
    EQ(poll_one(ends[0], POLLOUT, 0), 0);
    while (left > 0) {
        left -= OK(read(ends[1], block, sizeof block));
    }
    FAILS(read(ends[1], block, 1), EAGAIN);
    EQ(poll_one(ends[0], POLLOUT, 0), POLLOUT);
}

CASE(message_pairs_keep_bounds) {
    int types[] = {SOCK_DGRAM, SOCK_SEQPACKET};
    for (int i = 0; i < COUNT(types); i++) {
        int ends[2];
        char byte;
        OK(socketpair(AF_UNIX, types[i], 0, ends));
        put(ends[0], "one");
        put(ends[0], "two");
        EQ(read(ends[1], &byte, 1), 1);
        SAME(get(ends[1]), "two");
    }
}

CASE(a_server_on_a_path) {
    struct ucred peer;
    struct sockaddr_un address;
    socklen_t size = sizeof address;
    int listener = named_socket(SOCK_STREAM);
    OK(listen(listener, 1));
    EQ(status_of("socket").st_mode, S_IFSOCK | 0755);
    FORKED(child) {
        int client = new_socket(SOCK_STREAM);
        OK(connect(client, &named, sizeof named));
        OK(getpeername(client, &address, &size));
        EQ(size, PATH_OFFSET + sizeof "socket");
        SAME(address.sun_path, "socket");
        put(client, "hello");
    }
    int server = OK(accept(listener, &address, &size));
    EQ(size, PATH_OFFSET);
    OK(getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}));
    CHECK(peer.pid == child && peer.uid == geteuid());
    SAME(get(server), "hello");
    EXITS(child, 0);
}

CASE(the_path_outlives_the_socket) {
    int client = new_socket(SOCK_STREAM);
    FAILS(connect(client, &named, sizeof named), ENOENT);
    int listener = named_socket(SOCK_STREAM);
    FAILS(connect(client, &named, sizeof named), ECONNREFUSED);
    FAILS(connect(new_socket(SOCK_DGRAM), &named, sizeof named), EPROTOTYPE);
    OK(close(listener));
    FAILS(connect(client, &named, sizeof named), ECONNREFUSED);
    FAILS(bind(new_socket(SOCK_STREAM), &named, sizeof named), EADDRINUSE);
    FAILS(open("socket", O_RDONLY), ENXIO);
    OK(unlink("socket"));
    OK(listen(named_socket(SOCK_STREAM), 1));
    OK(connect(client, &named, sizeof named));
}

CASE(an_abstract_name_ends_with_its_socket) {
    struct sockaddr_un address = {AF_UNIX, ""};
    CHECK(getcwd(address.sun_path + 1, sizeof address.sun_path - 1));
    socklen_t size = PATH_OFFSET + 1 + strlen(address.sun_path + 1);
    int listener = new_socket(SOCK_STREAM);
    OK(bind(listener, &address, size));
    OK(listen(listener, 1));
    OK(connect(new_socket(SOCK_STREAM), &address, size));
    FAILS(bind(new_socket(SOCK_STREAM), &address, size), EADDRINUSE);
    OK(close(listener));
    OK(bind(new_socket(SOCK_STREAM), &address, size));
}

CASE(an_automatic_name_receives_replies) {
    char text[8];
    struct sockaddr_un sender = {AF_UNIX, "x"};
    socklen_t size = sizeof sender;
    int server = named_socket(SOCK_DGRAM);
    int client = new_socket(SOCK_DGRAM);
    FAILS(write(client, "x", 1), ENOTCONN);
    OK(bind(client, &sender, PATH_OFFSET));
    EQ(sendto(client, "ping", 4, 0, &named, sizeof named), 4);
    EQ(recvfrom(server, text, sizeof text, 0, &sender, &size), 4);
    CHECK(size == PATH_OFFSET + 6 && sender.sun_path[0] == 0);
    EQ(sendto(server, "pong", 4, 0, &sender, size), 4);
    SAME(get(client), "pong");
}
