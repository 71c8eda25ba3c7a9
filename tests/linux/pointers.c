// Bad pointers get EFAULT. The calls are made raw, since the C library reads some pointers itself.
#include "sockets.h"
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#define FAULTS(...) FAILS(syscall(__VA_ARGS__), EFAULT)

static char *page_with(int protection) {
    char *page = map_anonymous(PAGE, MAP_PRIVATE);
    OK(mprotect(page, PAGE, protection));
    return page;
}

static void with_each_bad_pointer(void (*try_calls)(void *bad)) {
    char *forbidden = page_with(PROT_NONE);
    char *unmapped = page_with(PROT_READ);
    OK(munmap(unmapped, PAGE));
    void *pointers[] = {(void *)8, forbidden, unmapped, (void *)(1UL << 62), (void *)-PAGE};
    for (int i = 0; i < COUNT(pointers); i++) {
        try_calls(pointers[i]);
    }
}

static void try_paths(void *bad) {
    struct stat status;
    int calls[] = {SYS_open,  SYS_creat, SYS_access, SYS_chdir,    SYS_mkdir, SYS_rmdir,
                   SYS_chmod, SYS_chown, SYS_unlink, SYS_truncate, SYS_execve};
    for (int i = 0; i < COUNT(calls); i++) {
        FAULTS(calls[i], bad, 0L, 0L);
    }
    file_with("a", "");
    FAULTS(SYS_openat, AT_FDCWD, bad, O_RDONLY);
    FAULTS(SYS_stat, bad, &status);
    FAULTS(SYS_rename, "a", bad);
    FAULTS(SYS_link, "a", bad);
    FAULTS(SYS_symlink, bad, "b");
    FAULTS(SYS_execve, "/bin/false", bad, NULL);
    FAULTS(SYS_execve, "/bin/false", (char *[]){"false", bad, NULL}, NULL);
}

CASE(paths) { with_each_bad_pointer(try_paths); }

static void try_files(void *bad) {
    int fd = file_with("a", "text");
    FAULTS(SYS_read, fd, bad, 4L);
    FAULTS(SYS_write, fd, bad, 4L);
    FAULTS(SYS_pread64, fd, bad, 4L, 0L);
    FAULTS(SYS_pwrite64, fd, bad, 4L, 0L);
    FAULTS(SYS_readv, fd, bad, 1L);
    FAULTS(SYS_writev, fd, &(struct iovec){bad, 4}, 1L);
    FAULTS(SYS_fstat, fd, bad);
    FAULTS(SYS_statx, AT_FDCWD, "a", 0, STATX_SIZE, bad);
    FAULTS(SYS_statfs, "a", bad);
    FAULTS(SYS_getcwd, bad, PAGE);
    FAULTS(SYS_readlink, "/proc/self/exe", bad, 64L);
    FAULTS(SYS_getdents64, OK(open(".", O_RDONLY)), bad, 1024L);
    FAULTS(SYS_utimensat, AT_FDCWD, "a", bad, 0);
    FAULTS(SYS_fcntl, fd, F_SETLK, bad);
    FAULTS(SYS_ioctl, fd, FIONBIO, bad);
    SAME(get(fd), "text");
}

CASE(files) { with_each_bad_pointer(try_files); }

static void try_waits(void *bad) {
    int epoll = OK(epoll_create1(0));
    int ready = OK(eventfd(1, 0));
    FAULTS(SYS_epoll_ctl, epoll, EPOLL_CTL_ADD, ready, bad);
    OK(epoll_ctl(epoll, EPOLL_CTL_ADD, ready, &(struct epoll_event){EPOLLIN, {0}}));
    FAULTS(SYS_epoll_wait, epoll, bad, 1, 0);
    FAULTS(SYS_poll, bad, 1L, 0);
    FAULTS(SYS_select, 1, bad, NULL, NULL, NULL);
    FAULTS(SYS_ppoll, NULL, 0L, bad, NULL, 8L);
    FAULTS(SYS_futex, bad, FUTEX_WAIT_PRIVATE, 0, NULL);
    FAULTS(SYS_nanosleep, bad, NULL);
    FAULTS(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, bad, NULL);
    FAULTS(SYS_rt_sigsuspend, bad, 8L);
    FAULTS(SYS_rt_sigtimedwait, bad, NULL, NULL, 8L);
    FORKED(child) {
    }
    FAULTS(SYS_wait4, child, bad, 0, NULL);
}

CASE(waits) { with_each_bad_pointer(try_waits); }

static void try_process_calls(void *bad) {
    FAULTS(SYS_uname, bad);
    FAULTS(SYS_sysinfo, bad);
    FAULTS(SYS_getrandom, bad, 8L, 0);
    FAULTS(SYS_clock_gettime, CLOCK_REALTIME, bad);
    FAULTS(SYS_gettimeofday, bad, NULL);
    FAULTS(SYS_time, bad);
    FAULTS(SYS_setitimer, ITIMER_REAL, bad, NULL);
    FAULTS(SYS_getrusage, RUSAGE_SELF, bad);
    FAULTS(SYS_prlimit64, 0, RLIMIT_NOFILE, bad, NULL);
    FAULTS(SYS_sched_getaffinity, 0, 1024L, bad);
    FAULTS(SYS_rt_sigaction, SIGUSR1, bad, NULL, 8L);
    FAULTS(SYS_rt_sigprocmask, SIG_BLOCK, NULL, bad, 8L);
    FAULTS(SYS_sigaltstack, bad, NULL);
}

CASE(process_calls) { with_each_bad_pointer(try_process_calls); }

static void try_sockets(void *bad) {
    int ends[2];
    int fd = OK(socket(AF_INET, SOCK_STREAM, 0));
    FAULTS(SYS_bind, fd, bad, 16);
    FAULTS(SYS_connect, fd, bad, 16);
    FAULTS(SYS_getsockname, fd, bad, &(socklen_t){16});
    FAULTS(SYS_setsockopt, fd, SOL_SOCKET, SO_KEEPALIVE, bad, 4);
    FAULTS(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, ends, bad);
    FAULTS(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, bad);
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    FAULTS(SYS_sendto, ends[0], bad, 4L, 0, NULL, 0);
    FAULTS(SYS_sendmsg, ends[0], bad, 0);
    put(ends[0], "text");
    FAULTS(SYS_recvmsg, ends[1], bad, 0);
    FAULTS(SYS_recvfrom, ends[1], bad, 4L, 0, NULL, NULL);
}

CASE(sockets) { with_each_bad_pointer(try_sockets); }

CASE(a_failed_call_loses_nothing) {
    char *read_only = page_with(PROT_READ);
    struct pipe_ends pipe = new_pipe(0);
    put(pipe.writer, "kept");
    FAULTS(SYS_read, pipe.reader, read_only, 4L);
    SAME(get(pipe.reader), "kept");
    int next = OK(dup(pipe.reader));
    OK(close(next));
    FAULTS(SYS_pipe2, read_only, 0);
    EQ(dup(pipe.reader), next);
}

CASE(pointers_at_the_edge_of_a_mapping) {
    char *end = map_anonymous(2 * PAGE, MAP_PRIVATE) + PAGE;
    OK(mprotect(end, PAGE, PROT_NONE));
    int fd = file_with("a", "text");
    memcpy(end - 2, "a", 2);
    OK(syscall(SYS_access, end - 2, F_OK));
    end[-1] = 'a';
    FAULTS(SYS_access, end - 2, F_OK);
    FAULTS(SYS_fstat, fd, end - 8);
    EQ(syscall(SYS_read, fd, end - 4, 100L), 4);
    EQ(syscall(SYS_write, fd, end, 0L), 0);
}

CASE(a_mapping_past_the_end_of_its_file) {
    char *mapped = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, file_with("a", "text"), 0);
    FAULTS(SYS_write, new_pipe(0).writer, mapped + PAGE, 4L);
}
