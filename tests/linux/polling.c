// poll, select, eventfd and epoll.
#include "harness.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>

static int control(int epoll, int operation, int fd, unsigned events) {
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

static int watching(int fd, unsigned events) {
    int epoll = OK(epoll_create1(EPOLL_CLOEXEC));
    OK(control(epoll, EPOLL_CTL_ADD, fd, events));
    return epoll;
}

static unsigned next_events(int epoll, int timeout_ms) {
    struct epoll_event event;
    return OK(epoll_wait(epoll, &event, 1, timeout_ms)) ? event.events : 0;
}

static pid_t write_soon(int fd) {
    FORKED(child) {
        nap();
        put(fd, "x");
    }
    return child;
}

CASE(poll_reports_each_entry) {
    struct pipe_ends pipe = new_pipe(0);
    struct pollfd entries[] = {{pipe.reader, POLLIN, -1},
                               {pipe.writer, POLLIN | POLLOUT, -1},
                               {-1, POLLIN, -1},
                               {UNOPENED, POLLIN, -1},
                               {file_with("a", ""), POLLIN | POLLOUT, -1}};
    int expected[] = {0, POLLOUT, 0, POLLNVAL, POLLIN | POLLOUT};
    EQ(poll(entries, COUNT(entries), -1), 3);
    for (int i = 0; i < COUNT(entries); i++) {
        EQ(entries[i].revents, expected[i]);
    }
}

CASE(poll_reports_closed_ends) {
    struct pipe_ends pipe = new_pipe(0);
    pid_t child = write_soon(pipe.writer);
    EQ(poll_one(pipe.reader, POLLIN, -1), POLLIN);
    EXITS(child, 0);
    OK(close(pipe.writer));
    EQ(poll_one(pipe.reader, POLLIN, 0), POLLIN | POLLHUP);
    SAME(get(pipe.reader), "x");
    EQ(poll_one(pipe.reader, 0, 0), POLLHUP);
    pipe = new_pipe(0);
    OK(close(pipe.reader));
    EQ(poll_one(pipe.writer, POLLOUT, 0), POLLOUT | POLLERR);
}

CASE(select_rewrites_its_sets) {
    struct pipe_ends pipe = new_pipe(0);
    fd_set readable = {0};
    fd_set writable = {0};
    FD_SET(pipe.reader, &readable);
    FD_SET(pipe.writer, &writable);
    EQ(syscall(SYS_select, pipe.writer + 1, &readable, &writable, NULL, NULL), 1);
    CHECK(!FD_ISSET(pipe.reader, &readable) && FD_ISSET(pipe.writer, &writable));
    pid_t child = write_soon(pipe.writer);
    FD_SET(pipe.reader, &readable);
    EQ(pselect(pipe.reader + 1, &readable, NULL, NULL, NULL, NULL), 1);
    EXITS(child, 0);
    OK(close(pipe.reader));
    FAILS(select(pipe.reader + 1, &readable, NULL, NULL, NULL), EBADF);
    FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
}

CASE(timeouts_pass_in_full) {
    struct timeval left = {0, 10000};
    long start = now_ns(CLOCK_MONOTONIC);
    EQ(poll(NULL, 0, 10), 0);
    EQ(ppoll(NULL, 0, &(struct timespec){0, 10 * MS}, NULL), 0);
    EQ(syscall(SYS_select, 0, NULL, NULL, NULL, &left), 0);
    EQ(left.tv_usec, 0);
    EQ(pselect(0, NULL, NULL, NULL, &(struct timespec){0, 10 * MS}, NULL), 0);
    EQ(next_events(OK(epoll_create(1)), 10), 0);
    CHECK(now_ns(CLOCK_MONOTONIC) - start >= 50 * MS);
    FAILS(ppoll(NULL, 0, &(struct timespec){0, -1}, NULL), EINVAL);
}

CASE(waits_are_never_restarted) {
    struct epoll_event event;
    tick(note_signal, SA_RESTART);
    FAILS(poll(NULL, 0, -1), EINTR);
    FAILS(select(0, NULL, NULL, NULL, NULL), EINTR);
    FAILS(epoll_wait(OK(epoll_create1(0)), &event, 1, -1), EINTR);
}

CASE(waits_swap_the_signal_mask) {
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    handle(SIGUSR1, note_signal, 0);
    mask_signal(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
    raise(SIGUSR1);
    FAILS(pselect(0, NULL, NULL, NULL, NULL, &none), EINTR);
    raise(SIGUSR1);
    FAILS(epoll_pwait(OK(epoll_create1(0)), &event, 1, -1, &none), EINTR);
    raise(SIGUSR1);
    EQ(signals_seen, 3);
}

CASE(eventfd_adds_up) {
    eventfd_t value;
    int fd = OK(eventfd(2, EFD_NONBLOCK | EFD_CLOEXEC));
    OK(eventfd_write(fd, 5));
    FAILS(read(fd, &value, 4), EINVAL);
    OK(eventfd_read(fd, &value));
    EQ(value, 7);
    FAILS(eventfd_read(fd, &value), EAGAIN);
    EQ(poll_one(fd, POLLIN | POLLOUT, 0), POLLOUT);
    FAILS(eventfd_write(fd, UINT64_MAX), EINVAL);
    OK(eventfd_write(fd, UINT64_MAX - 1));
    FAILS(eventfd_write(fd, 1), EAGAIN);
    EQ(poll_one(fd, POLLIN | POLLOUT, 0), POLLIN);
    EQ(poll_one(OK(syscall(SYS_eventfd, 1)), POLLIN, 0), POLLIN);
}

CASE(eventfd_as_a_semaphore) {
    eventfd_t value;
    int fd = OK(eventfd(0, EFD_SEMAPHORE));
    FORKED(child) {
        nap();
        OK(eventfd_write(fd, 2));
    }
    for (int i = 0; i < 2; i++) {
        OK(eventfd_read(fd, &value));
        EQ(value, 1);
    }
    EQ(poll_one(fd, POLLIN, 0), 0);
    EXITS(child, 0);
}

CASE(epoll_level_triggered) {
    struct pipe_ends pipe = new_pipe(0);
    int epoll = watching(pipe.reader, EPOLLIN);
    EQ(next_events(epoll, 0), 0);
    pid_t child = write_soon(pipe.writer);
    EQ(next_events(epoll, -1), EPOLLIN);
    EQ(next_events(epoll, 0), EPOLLIN);
    SAME(get(pipe.reader), "x");
    EQ(next_events(epoll, 0), 0);
    EXITS(child, 0);
    OK(close(pipe.writer));
    EQ(next_events(epoll, 0), EPOLLHUP);
}

CASE(epoll_edge_triggered) {
    eventfd_t value;
    int fd = OK(eventfd(1, 0));
    int epoll = watching(fd, EPOLLIN | EPOLLET);
    EQ(next_events(epoll, 0), EPOLLIN);
    EQ(next_events(epoll, 0), 0);
    OK(eventfd_write(fd, 1));
    EQ(next_events(epoll, 0), EPOLLIN);
    OK(control(epoll, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLET));
    EQ(next_events(epoll, 0), EPOLLIN);
    OK(eventfd_write(fd, 1));
    OK(eventfd_read(fd, &value));
    EQ(next_events(epoll, 0), 0);
}

CASE(epoll_one_shot) {
    int fd = OK(eventfd(1, 0));
    int epoll = watching(fd, EPOLLIN | EPOLLONESHOT);
    EQ(next_events(epoll, 0), EPOLLIN);
    OK(eventfd_write(fd, 1));
    EQ(next_events(epoll, 0), 0);
    OK(control(epoll, EPOLL_CTL_MOD, fd, EPOLLOUT));
    EQ(next_events(epoll, 0), EPOLLOUT);
    OK(epoll_ctl(epoll, EPOLL_CTL_DEL, fd, NULL));
    EQ(next_events(epoll, 0), 0);
}

CASE(epoll_nested) {
    struct pipe_ends pipe = new_pipe(0);
    int inner = watching(pipe.reader, EPOLLIN);
    int outer = watching(inner, EPOLLIN);
    pid_t child = write_soon(pipe.writer);
    EQ(next_events(outer, -1), EPOLLIN);
    EQ(poll_one(outer, POLLIN, 0), POLLIN);
    SAME(get(pipe.reader), "x");
    EQ(next_events(outer, 0), 0);
    FAILS(control(inner, EPOLL_CTL_ADD, outer, EPOLLIN), ELOOP);
    EXITS(child, 0);
}

CASE(epoll_forgets_a_file_at_its_last_close) {
    int fd = OK(eventfd(1, 0));
    int copy = OK(dup(fd));
    int epoll = watching(fd, EPOLLIN);
    OK(close(fd));
    EQ(next_events(epoll, 0), EPOLLIN);
    OK(close(copy));
    EQ(next_events(epoll, 0), 0);
    EQ(eventfd(0, 0), fd);
    OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
}

CASE(epoll_takes_turns_and_keeps_data) {
    struct epoll_event events[4];
    int epoll = OK(epoll_create1(0));
    for (int i = 0; i < 3; i++) {
        struct epoll_event event = {EPOLLIN, {.u64 = 1UL << (40 + i)}};
        OK(epoll_ctl(epoll, EPOLL_CTL_ADD, OK(eventfd(1, 0)), &event));
    }
    for (int i = 0; i < 3; i++) {
        EQ(epoll_wait(epoll, &events[i], 1, 0), 1);
    }
    EQ(events[0].data.u64 | events[1].data.u64 | events[2].data.u64, 7UL << 40);
    EQ(epoll_wait(epoll, events, 4, 0), 3);
}

CASE(epoll_wakes_for_a_file_added_meanwhile) {
    int epoll = OK(epoll_create1(0));
    int fd = OK(eventfd(1, 0));
    FORKED(child) {
        nap();
        OK(control(epoll, EPOLL_CTL_ADD, fd, EPOLLIN));
    }
    EQ(next_events(epoll, -1), EPOLLIN);
    EXITS(child, 0);
}

CASE(epoll_errors) {
    struct epoll_event event;
    struct pipe_ends pipe = new_pipe(0);
    int epoll = watching(pipe.reader, EPOLLIN);
    FAILS(control(epoll, EPOLL_CTL_ADD, pipe.reader, EPOLLIN), EEXIST);
    FAILS(control(epoll, EPOLL_CTL_MOD, pipe.writer, EPOLLIN), ENOENT);
    FAILS(control(epoll, EPOLL_CTL_DEL, pipe.writer, 0), ENOENT);
    FAILS(control(epoll, EPOLL_CTL_ADD, file_with("a", ""), EPOLLIN), EPERM);
    FAILS(control(epoll, EPOLL_CTL_ADD, OK(open("/dev/null", O_RDONLY)), EPOLLIN), EPERM);
    FAILS(control(epoll, EPOLL_CTL_ADD, epoll, EPOLLIN), EINVAL);
    FAILS(control(epoll, EPOLL_CTL_ADD, UNOPENED, EPOLLIN), EBADF);
    FAILS(epoll_wait(pipe.reader, &event, 1, 0), EINVAL);
    FAILS(epoll_wait(epoll, &event, 0, 0), EINVAL);
    FAILS(epoll_create(0), EINVAL);
}
