// TCP over IPv4 loopback.
#include "connections.h"
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>

CASE(both_ends_know_both_addresses) {
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof peer;
    int listener = new_listener(0);
    int client = new_socket(0);
    EQ(address_of(client).sin_port, 0);
    OK(connect_to(client, listener));
    int server = OK(accept4(listener, &peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    CHECK(size == sizeof peer && peer.sin_family == AF_INET);
    EQ(peer.sin_port, address_of(client).sin_port);
    EQ(peer.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    OK(getpeername(client, &peer, &size));
    EQ(peer.sin_port, address_of(server).sin_port);
    CHECK(fcntl(server, F_GETFL) & O_NONBLOCK);
    EQ(fcntl(server, F_GETFD), FD_CLOEXEC);
    size = 2;
    peer.sin_port = 0;
    OK(getsockname(server, &peer, &size));
    CHECK(size == sizeof peer && peer.sin_port == 0);
}

CASE(receive_flags) {
    char text[8] = {0};
    int waiting = 0;
    struct connection ends = new_connection();
    FAILS(recv(ends.server, text, 1, MSG_DONTWAIT), EAGAIN);
    put(ends.client, "abc");
    EQ(recv(ends.server, text, 7, MSG_PEEK), 3);
    OK(ioctl(ends.server, FIONREAD, &waiting));
    EQ(waiting, 3);
    FORKED(child) {
        nap();
        put(ends.client, "defg");
    }
    EQ(recv(ends.server, text, 7, MSG_WAITALL), 7);
    SAME(text, "abcdefg");
    EXITS(child, 0);
}

CASE(messages_vectors_and_files) {
    char head[3] = {0};
    char tail[8] = {0};
    struct iovec out[] = {{"a", 1}, {"bc", 2}};
    struct iovec in[] = {{head, 2}, {tail, 7}};
    struct connection ends = new_connection();
    EQ(sendmsg(ends.client, &(struct msghdr){.msg_iov = out, .msg_iovlen = 2}, 0), 3);
    EQ(writev(ends.client, out, 2), 3);
    EQ(sendfile(ends.client, file_with("a", "xyz"), NULL, 100), 3);
    EQ(recvmsg(ends.server, &(struct msghdr){.msg_iov = in, .msg_iovlen = 2}, MSG_WAITALL), 9);
    SAME(head, "ab");
    SAME(tail, "cabcxyz");
}

CASE(a_large_stream_arrives_in_order) {
    long size = 8 << 20;
    char *bytes = map_anonymous(size, MAP_PRIVATE);
    char part[30000];
    for (long i = 0; i < size; i++) {
        bytes[i] = (char)(i % 251);
    }
    struct connection ends = new_connection();
    FORKED(child) {
        EQ(write(ends.client, bytes, size), size);
    }
    OK(close(ends.client));
    long total = 0;
    for (int length; (length = OK(read(ends.server, part, sizeof part))) > 0; total += length) {
        EQ(memcmp(part, bytes + total, length), 0);
    }
    EQ(total, size);
    EXITS(child, 0);
}

CASE(a_full_connection_drains) {
    char block[PAGE];
    struct connection ends = new_connection();
    OK(fcntl(ends.client, F_SETFL, O_NONBLOCK));
    for (long left = fill(ends.client); left > 0;) {
        left -= OK(read(ends.server, block, sizeof block));
    }
    EQ(poll_one(ends.client, POLLOUT, -1), POLLOUT);
}

CASE(half_close) {
    struct connection ends = new_connection();
    put(ends.client, "request");
    OK(shutdown(ends.client, SHUT_WR));
    FAILS(send(ends.client, "x", 1, MSG_NOSIGNAL), EPIPE);
    EQ(poll_one(ends.server, POLLRDHUP, -1), POLLRDHUP);
    SAME(get(ends.server), "request");
    SAME(get(ends.server), "");
    put(ends.server, "reply");
    OK(close(ends.server));
    EQ(poll_one(ends.client, 0, -1), POLLHUP);
    SAME(get(ends.client), "reply");
    SAME(get(ends.client), "");
}

CASE(writing_to_a_closed_peer) {
    struct connection ends = new_connection();
    OK(close(ends.server));
    SAME(get(ends.client), "");
    put(ends.client, "accepted");
    EQ(poll_one(ends.client, 0, -1), POLLERR | POLLHUP);
    handle(SIGPIPE, note_signal, 0);
    FAILS(write(ends.client, "x", 1), EPIPE);
    FAILS(send(ends.client, "x", 1, MSG_NOSIGNAL), EPIPE);
    EQ(signals_seen, 1);
}

CASE(closing_with_unread_data_resets) {
    char byte;
    struct connection ends = new_connection();
    put(ends.client, "unread");
    EQ(poll_one(ends.server, POLLIN, -1), POLLIN);
    OK(close(ends.server));
    FAILS(read(ends.client, &byte, 1), ECONNRESET);
    EQ(read(ends.client, &byte, 1), 0);
}

CASE(closing_without_lingering_resets) {
    char byte;
    struct connection ends = new_connection();
    OK(setsockopt(ends.server, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, 8));
    OK(close(ends.server));
    FAILS(read(ends.client, &byte, 1), ECONNRESET);
}

CASE(closing_a_listener_resets_its_queue) {
    char byte;
    int listener = new_listener(0);
    int client = new_socket(0);
    OK(connect_to(client, listener));
    EQ(poll_one(listener, POLLIN, -1), POLLIN);
    OK(close(listener));
    FAILS(read(client, &byte, 1), ECONNRESET);
}

CASE(connecting_without_blocking) {
    int listener = new_listener(SOCK_NONBLOCK);
    int client = new_socket(SOCK_NONBLOCK);
    FAILS(accept(listener, NULL, NULL), EAGAIN);
    EQ(poll_one(listener, POLLIN | POLLOUT, 0), 0);
    FAILS(connect_to(client, listener), EINPROGRESS);
    EQ(poll_one(client, POLLOUT, -1), POLLOUT);
    EQ(option(client, SOL_SOCKET, SO_ERROR), 0);
    EQ(poll_one(listener, POLLIN, -1), POLLIN);
    EQ(fcntl(OK(accept(listener, NULL, NULL)), F_GETFL) & O_NONBLOCK, 0);
}

CASE(a_refused_connection) {
    int deaf = bound_socket(SOCK_STREAM);
    int client = new_socket(SOCK_NONBLOCK);
    FAILS(connect_to(new_socket(0), deaf), ECONNREFUSED);
    FAILS(connect_to(client, deaf), EINPROGRESS);
    EQ(poll_one(client, POLLOUT, -1), POLLOUT | POLLERR | POLLHUP);
    EQ(option(client, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
    EQ(option(client, SOL_SOCKET, SO_ERROR), 0);
}

CASE(an_address_is_reused_only_when_asked) {
    int listener = new_socket(0);
    int next = new_socket(0);
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(next, SOL_SOCKET, SO_REUSEADDR, 1);
    OK(bind_to(listener, loopback()));
    OK(listen(listener, 1));
    struct sockaddr_in address = address_of(listener);
    FAILS(bind_to(next, address), EADDRINUSE);
    connect_through(listener);
    OK(close(listener));
    FAILS(bind_to(new_socket(0), address), EADDRINUSE);
    OK(bind_to(next, address));
    OK(listen(next, 1));
}

CASE(calls_in_the_wrong_state) {
    char byte;
    struct sockaddr_in address = loopback();
    int fresh = new_socket(0);
    int listener = new_listener(0);
    FAILS(read(fresh, &byte, 1), ENOTCONN);
    FAILS(send(fresh, "x", 1, MSG_NOSIGNAL), EPIPE);
    FAILS(getpeername(fresh, &address, &(socklen_t){sizeof address}), ENOTCONN);
    FAILS(shutdown(new_socket(0), SHUT_RDWR), ENOTCONN);
    FAILS(accept(fresh, NULL, NULL), EINVAL);
    FAILS(bind(fresh, &address, 4), EINVAL);
    FAILS(bind_to(listener, loopback()), EINVAL);
    FAILS(connect_to(connect_through(listener).client, listener), EISCONN);
    FAILS(lseek(fresh, 0, SEEK_SET), ESPIPE);
    FAILS(listen(file_with("a", ""), 1), ENOTSOCK);
    FAILS(socket(1000, SOCK_STREAM, 0), EAFNOSUPPORT);
    FAILS(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP), EPROTONOSUPPORT);
}

CASE(options_read_back) {
    int settings[][3] = {{SOL_SOCKET, SO_REUSEADDR, 1},         {SOL_SOCKET, SO_KEEPALIVE, 1},
                         {IPPROTO_TCP, TCP_NODELAY, 1},         {IPPROTO_TCP, TCP_KEEPIDLE, 30},
                         {IPPROTO_TCP, TCP_KEEPINTVL, 10},      {IPPROTO_TCP, TCP_KEEPCNT, 3},
                         {IPPROTO_TCP, TCP_USER_TIMEOUT, 20000}};
    int fd = new_socket(0);
    for (int i = 0; i < COUNT(settings); i++) {
        set_option(fd, settings[i][0], settings[i][1], settings[i][2]);
        EQ(option(fd, settings[i][0], settings[i][1]), settings[i][2]);
    }
    set_option(fd, SOL_SOCKET, SO_SNDBUF, 16384);
    EQ(option(fd, SOL_SOCKET, SO_SNDBUF), 32768);
    EQ(option(fd, SOL_SOCKET, SO_TYPE), SOCK_STREAM);
    EQ(option(fd, SOL_SOCKET, SO_DOMAIN), AF_INET);
    EQ(option(new_listener(0), SOL_SOCKET, SO_ACCEPTCONN), 1);
    FAILS(setsockopt(fd, SOL_SOCKET, 12345, &fd, sizeof fd), ENOPROTOOPT);
    FAILS(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &fd, 1), EINVAL);
}

CASE(waits_end_by_timeout_or_signal) {
    char byte;
    struct connection ends = new_connection();
    struct timeval limit = {0, 20000};
    OK(setsockopt(ends.client, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit));
    FAILS(read(ends.client, &byte, 1), EAGAIN);
    tick(note_signal, 0);
    FAILS(read(ends.server, &byte, 1), EINTR);
    FAILS(accept(new_listener(0), NULL, NULL), EINTR);
}

CASE(shutdown_wakes_a_blocked_reader) {
    struct connection ends = new_connection();
    FORKED(child) {
        SAME(get(ends.server), "");
    }
    nap();
    OK(shutdown(ends.server, SHUT_RDWR));
    EXITS(child, 0);
}

CASE(each_arrival_is_an_edge) {
    struct connection ends = new_connection();
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {0}};
    int epoll = OK(epoll_create1(0));
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends.server, &event));
    EQ(epoll_wait(epoll, &event, 1, -1), 1);
    EQ(event.events, EPOLLOUT);
    EQ(epoll_wait(epoll, &event, 1, 0), 0);
    for (int i = 0; i < 2; i++) {
        put(ends.client, "x");
        EQ(epoll_wait(epoll, &event, 1, -1), 1);
        EQ(event.events, EPOLLIN | EPOLLOUT);
    }
    OK(close(ends.client));
    EQ(epoll_wait(epoll, &event, 1, -1), 1);
    EQ(event.events, EPOLLIN | EPOLLOUT | EPOLLRDHUP);
}

CASE(a_receive_can_discard) {
    struct connection ends = new_connection();
    put(ends.client, "junk,text");
    EQ(syscall(SYS_recvfrom, ends.server, NULL, 5, MSG_TRUNC, NULL, NULL), 5);
    SAME(get(ends.server), "text");
}

CASE(a_peek_can_wait_for_all) {
    char text[8];
    struct connection ends = new_connection();
    put(ends.client, "one");
    FORKED(child) {
        nap();
        put(ends.client, "two");
    }
    EQ(recv(ends.server, text, 6, MSG_PEEK | MSG_WAITALL), 6);
    EXITS(child, 0);
    OK(close(ends.client));
    EQ(recv(ends.server, text, 8, MSG_PEEK | MSG_WAITALL), 6);
}

CASE(a_lingering_close_waits_for_the_peer_or_for_its_time) {
    struct connection ends = new_connection();
    OK(setsockopt(ends.client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 1}, 8));
    OK(fcntl(ends.client, F_SETFL, O_NONBLOCK));
    fill(ends.client);
    long start_ns = now_ns(CLOCK_MONOTONIC);
    OK(close(ends.client));
    CHECK(now_ns(CLOCK_MONOTONIC) - start_ns > SECOND / 2);

    // This close would outlast the case, if the peer's reading did not end it.
    ends = new_connection();
    OK(setsockopt(ends.client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 1000}, 8));
    OK(fcntl(ends.client, F_SETFL, O_NONBLOCK));
    FORKED(reader) {
        static char bytes[1 << 16];
        OK(close(ends.client));
        nap();
        nap();
        while (OK(read(ends.server, bytes, sizeof bytes)) > 0) {
        }
        pause();
    }
    nap();
    fill(ends.client);
    OK(close(ends.client));
    OK(kill(reader, SIGKILL));
    DIES(reader, SIGKILL);
}
