// Descriptors that tell of events: signalfd, timerfd, pidfd and inotify.
#include "harness.h"
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

static struct signalfd_siginfo next_signal(int fd) {
    struct signalfd_siginfo info;
    EQ(read(fd, &info, sizeof info), sizeof info);
    return info;
}

CASE(signalfd_takes_blocked_signals) {
    sigset_t set = mask_signal(SIG_BLOCK, SIGUSR1);
    int fd = OK(signalfd(-1, &set, SFD_NONBLOCK));
    struct signalfd_siginfo info;
    FAILS(read(fd, &info, sizeof info), EAGAIN);
    OK(sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 7}));
    EQ(poll_one(fd, POLLIN, 0), POLLIN);
    FAILS(read(fd, &info, sizeof info - 1), EINVAL);
    info = next_signal(fd);
    EQ(info.ssi_signo, SIGUSR1);
    EQ(info.ssi_code, SI_QUEUE);
    EQ(info.ssi_int, 7);
    EQ(info.ssi_pid, getpid());
    EQ(poll_one(fd, POLLIN, 0), 0);
}

CASE(signalfd_wakes_epoll_when_a_child_ends) {
    sigset_t set = mask_signal(SIG_BLOCK, SIGUSR1);
    int fd = OK(signalfd(-1, &set, 0));
    set = mask_signal(SIG_BLOCK, SIGCHLD);
    EQ(signalfd(fd, &set, 0), fd);
    int epoll = OK(epoll_create1(0));
    struct epoll_event event = {.events = EPOLLIN};
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
    FORKED(child) {
        nap();
        _exit(3);
    }
    EQ(epoll_wait(epoll, &event, 1, -1), 1);
    struct signalfd_siginfo info = next_signal(fd);
    EQ(info.ssi_pid, child);
    EQ(info.ssi_status, 3);
    EXITS(child, 3);
}

CASE(timerfd_counts_expirations) {
    int fd = OK(timerfd_create(CLOCK_MONOTONIC, 0));
    long start = now_ns(CLOCK_MONOTONIC);
    OK(timerfd_settime(fd, 0, &(struct itimerspec){from_ns(2 * MS), from_ns(5 * MS)}, NULL));
    uint64_t count = 0;
    EQ(read(fd, &count, sizeof count), sizeof count);
    CHECK(count >= 1 && now_ns(CLOCK_MONOTONIC) >= start + 5 * MS);
    nap();
    EQ(read(fd, &count, sizeof count), sizeof count);
    CHECK(count >= 9);
    struct itimerspec old;
    OK(timerfd_settime(fd, 0, &(struct itimerspec){0}, &old));
    EQ(old.it_interval.tv_nsec, 2 * MS);
    EQ(poll_one(fd, POLLIN, 10), 0);
    FAILS(read(fd, &count, 4), EINVAL);
    FAILS(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0), EINVAL);
}

CASE(timerfd_takes_a_time_of_day) {
    int fd = OK(timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK));
    long due = now_ns(CLOCK_REALTIME) + 10 * MS;
    OK(timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){{0}, from_ns(due)}, NULL));
    EQ(poll_one(fd, POLLIN, -1), POLLIN);
    CHECK(now_ns(CLOCK_REALTIME) >= due);
    struct itimerspec left;
    OK(timerfd_gettime(fd, &left));
    EQ(left.it_value.tv_sec + left.it_value.tv_nsec, 0);
}

CASE(pidfd_signals_and_waits) {
    FORKED(child) {
        pause();
    }
    int fd = OK(syscall(SYS_pidfd_open, child, 0));
    EQ(poll_one(fd, POLLIN, 0), 0);
    OK(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0));
    EQ(poll_one(fd, POLLIN, -1), POLLIN);
    siginfo_t info;
    OK(waitid(P_PIDFD, fd, &info, WEXITED));
    EQ(info.si_status, SIGTERM);
    FAILS(syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0), ESRCH);
}

static struct inotify_event *next_event(int fd, unsigned mask, const char *name) {
    // Room for one event with a short name, and not for two.
    static _Alignas(struct inotify_event) char buffer[2 * sizeof(struct inotify_event)];
    memset(buffer, 0, sizeof buffer);
    OK(read(fd, buffer, sizeof buffer - (*name ? 0 : 1)));
    struct inotify_event *event = (struct inotify_event *)buffer;
    EQ(event->mask, mask);
    SAME(event->name, name);
    return event;
}

CASE(inotify_follows_a_folder) {
    int fd = OK(inotify_init1(IN_NONBLOCK));
    int watch = OK(inotify_add_watch(fd, ".", IN_ALL_EVENTS));
    int file = file_with("a", "text");
    OK(fchmod(file, 0600));
    OK(close(file));
    OK(rename("a", "b"));
    OK(unlink("b"));
    OK(mkdir("c", 0700));
    EQ(next_event(fd, IN_CREATE, "a")->wd, watch);
    next_event(fd, IN_OPEN, "a");
    next_event(fd, IN_MODIFY, "a");
    next_event(fd, IN_ATTRIB, "a");
    next_event(fd, IN_CLOSE_WRITE, "a");
    unsigned cookie = next_event(fd, IN_MOVED_FROM, "a")->cookie;
    EQ(next_event(fd, IN_MOVED_TO, "b")->cookie, cookie);
    next_event(fd, IN_DELETE, "b");
    next_event(fd, IN_CREATE | IN_ISDIR, "c");
    OK(inotify_rm_watch(fd, watch));
    next_event(fd, IN_IGNORED, "");
    EQ(poll_one(fd, POLLIN, 0), 0);
    FAILS(inotify_rm_watch(fd, watch), EINVAL);
}

CASE(inotify_follows_a_file_to_its_end) {
    OK(close(file_with("a", "")));
    int fd = OK(inotify_init());
    FAILS(inotify_add_watch(fd, "b", IN_MODIFY), ENOENT);
    FAILS(inotify_add_watch(fd, "a", IN_MODIFY | IN_ONLYDIR), ENOTDIR);
    OK(inotify_add_watch(fd, "a", IN_MODIFY | IN_MOVE_SELF | IN_DELETE_SELF));
    FORKED(child) {
        nap();
        OK(truncate("a", 1));
    }
    next_event(fd, IN_MODIFY, "");
    EXITS(child, 0);
    OK(rename("a", "b"));
    OK(unlink("b"));
    next_event(fd, IN_MOVE_SELF, "");
    next_event(fd, IN_DELETE_SELF, "");
    next_event(fd, IN_IGNORED, "");
}
