// Makes the system calls of the family that its argument names, with no C library. It checks
// nothing: every argument, result and copied byte goes into the digest.
// Built as tour.c is.
#define _GNU_SOURCE
#include "call.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#define LONGS(...) ((long[]){__VA_ARGS__})

enum { PAGE = 4096, NUMBERS = 512, MS = 1000000, READ_WRITE = PROT_READ | PROT_WRITE };

static long out[PAGE];
static int pair[2];

static long new_file(const char *path) {
    long file = CALL(open, path, O_RDWR | O_CREAT, 0644);
    CALL(write, file, "0123456789", 10);
    return file;
}

static void on_signal(void) { CALL(getpid, 0); }

static __attribute__((naked)) void return_from_handler(void) { __asm__("mov $15, %eax; syscall"); }

static void handle(int signal) {
    CALL(rt_sigaction, signal, LONGS((long)on_signal, RESTORER, (long)return_from_handler, 0), 0,
         8);
}

static void files(void) {
    long file = new_file("a");
    long other = new_file("b");
    CALL(pwritev, file, LONGS((long)"abc", 3), 1, 20);
    CALL(preadv, file, LONGS((long)out, 64), 1, 2);
    CALL(lseek, file, 1, SEEK_SET);
    CALL(sendfile, other, file, 0, 4);
    CALL(copy_file_range, file, 0, other, 0, 4);
    CALL(pipe, pair);
    CALL(splice, file, 0, pair[1], 0, 4);
    CALL(read, pair[0], out, 64);
    CALL(fallocate, file, 0, 0, PAGE);
    CALL(ftruncate, other, 3);
    CALL(sync_file_range, file, 0, 0, SYNC_FILE_RANGE_WRITE);
    CALL(fdatasync, file);
    CALL(fsync, other);
    CALL(sync, 0);
}

static void paths(void) {
    new_file("a");
    CALL(mkdir, "d", 0755);
    CALL(link, "a", "d/b");
    CALL(symlink, "../a", "d/c");
    CALL(mknod, "d/p", S_IFIFO | 0600);
    CALL(readlink, "d/c", out, 64);
    CALL(rename, "d/b", "d/e");
    CALL(chdir, "d");
    CALL(getcwd, out, 64);
    CALL(getdents64, CALL(open, ".", O_RDONLY), out, PAGE);
    CALL(unlink, "e");
    CALL(chroot, ".");
    CALL(access, "/c", F_OK);
}

static void attributes(void) {
    long file = new_file("a");
    CALL(umask, 077);
    CALL(chmod, "a", 04711);
    CALL(fchown, file, 5, 6);
    CALL(utimensat, AT_FDCWD, "a", LONGS(1, 2, 3, UTIME_NOW));
    CALL(setxattr, "a", "user.x", "y", 1);
    CALL(getxattr, "a", "user.x", out, 64);
    CALL(listxattr, "a", out, 64);
    CALL(stat, "a", out);
    CALL(statx, AT_FDCWD, "/dev/null", 0, STATX_ALL, out);
    CALL(fstatfs, file, out);
}

static void descriptors(void) {
    long file = new_file("a");
    CALL(dup3, CALL(dup, file), 40, O_CLOEXEC);
    CALL(fcntl, 40, F_GETFL);
    CALL(ioctl, 40, FIONREAD, out);
    CALL(flock, file, LOCK_EX);
    CALL(fcntl, file, F_OFD_SETLK, LONGS(F_WRLCK, 2, 3, 0));
    CALL(fcntl, new_file("a"), F_GETLK, LONGS(F_RDLCK, 0, 0, 0));
    CALL(fstat, CALL(memfd_create, "m"), out);
    CALL(close_range, 4, 50);
}

static void polling(void) {
    long counter = CALL(eventfd2, 1);
    long set = CALL(epoll_create1, 0);
    long watches = CALL(inotify_init1, 0);
    CALL(inotify_add_watch, watches, ".", IN_ALL_EVENTS);
    new_file("a");
    CALL(rename, "a", "b");
    CALL(epoll_ctl, set, EPOLL_CTL_ADD, counter, LONGS(EPOLLIN, 1));
    CALL(epoll_ctl, set, EPOLL_CTL_ADD, watches, LONGS(EPOLLIN | EPOLLET, 2));
    CALL(epoll_wait, set, out, 4, 1);
    CALL(read, watches, out, PAGE);
    CALL(select, 8, LONGS(1L << counter), 0, 0, LONGS(0, 5));
    CALL(read, counter, out, 8);
    CALL(poll, (&(struct pollfd){(int)counter, POLLIN, 0}), 1, 1);
}

static void sockets(void) {
    struct sockaddr_in6 address = {AF_INET6, 0x0101, 0, IN6ADDR_LOOPBACK_INIT, 0};
    long listener = CALL(socket, AF_INET6, SOCK_STREAM);
    long client = CALL(socket, AF_INET6, SOCK_STREAM);
    CALL(bind, listener, &address, sizeof address);
    CALL(listen, listener, 1);
    CALL(connect, client, &address, sizeof address);
    long server = CALL(accept, listener, out, LONGS(64));
    CALL(sendto, client, "abc", 3);
    CALL(shutdown, client, SHUT_WR);
    CALL(recvfrom, server, out, 64, MSG_WAITALL);
    CALL(getsockopt, server, SOL_SOCKET, SO_RCVBUF, out, LONGS(4));
    CALL(socketpair, AF_UNIX, SOCK_DGRAM, 0, pair);
    long *rights = LONGS(20, SOL_SOCKET | (long)SCM_RIGHTS << 32, server);
    CALL(sendmsg, pair[0], LONGS(0, 0, (long)LONGS((long)"x", 1), 1, (long)rights, 24, 0));
    CALL(recvmsg, pair[1], LONGS(0, 0, (long)LONGS((long)out, 8), 1, (long)(out + 1), 64, 0));
    CALL(ioctl, server, SIOCGIFCONF, LONGS(PAGE, (long)out));
}

static void memory(void) {
    long pages = CALL(mmap, 0, 4 * PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    long shared = CALL(mmap, 0, PAGE, READ_WRITE, MAP_SHARED, new_file("a"));
    CALL(brk, CALL(brk, 0) + PAGE);
    CALL(mprotect, pages + PAGE, PAGE, PROT_READ);
    CALL(madvise, pages, PAGE, MADV_DONTNEED);
    CALL(mremap, pages, PAGE, 8 * PAGE, MREMAP_MAYMOVE);
    CALL(getrandom, shared, 8);
    CALL(msync, shared, PAGE, MS_SYNC);
    CALL(mincore, shared, PAGE, out);
    CALL(munmap, shared, PAGE);
    CALL(read, CALL(open, "/proc/self/maps", O_RDONLY), out, PAGE);
}

static void ipc(void) {
    long segment = CALL(shmget, IPC_PRIVATE, PAGE, 0600);
    CALL(shmdt, CALL(shmat, segment));
    CALL(shmctl, segment, IPC_STAT, out);
    long set = CALL(semget, IPC_PRIVATE, 2, 0600);
    CALL(semop, set, (&(struct sembuf){1, 3, SEM_UNDO}), 1);
    CALL(semtimedop, set, (&(struct sembuf){0, -1, 0}), 1, LONGS(0, MS));
    CALL(semctl, set, 0, GETALL, out);
    long queue = CALL(msgget, IPC_PRIVATE, 0600);
    CALL(msgsnd, queue, LONGS(7, 8), 8);
    CALL(msgrcv, queue, out, 64);
}

static void processes(void) {
    long child = CALL(fork, 0);
    if (child == 0) {
        CALL(setsid, 0);
        CALL(set_tid_address, out);
        CALL(execve, "/proc/self/exe", LONGS((long)"child", (long)"users", 0));
    }
    CALL(waitid, P_PIDFD, CALL(pidfd_open, child), out, WEXITED, out + 32);
    CALL(futex, pair, FUTEX_WAIT, 0, LONGS(0, MS));
    CALL(prctl, PR_GET_NAME, out);
    CALL(prlimit64, 0, 7, LONGS(9, 99), out);
    CALL(sched_getaffinity, 0, 8, out);
    CALL(sched_yield, 0);
    CALL(getrusage, 0, out);
}

static void users(void) {
    CALL(setgroups, 2, LONGS(5));
    CALL(setregid, 3, 4);
    CALL(setresuid, 1, 2, 0);
    CALL(getresuid, out, out + 1, out + 2);
    CALL(capget, LONGS(0x20080522), out);
    CALL(open, "/dev/new", O_CREAT, 0600);
}

static void signals(void) {
    handle(SIGUSR1);
    CALL(sigaltstack, LONGS((long)out, 0, sizeof out));
    CALL(tgkill, CALL(getpid, 0), CALL(gettid, 0), SIGUSR1);
    CALL(rt_sigprocmask, SIG_BLOCK, LONGS(-1), out, 8);
    CALL(kill, 0, SIGUSR1);
    CALL(kill, 0, SIGUSR2);
    CALL(rt_sigpending, out, 8);
    CALL(read, CALL(signalfd, -1, LONGS(1 << (SIGUSR2 - 1)), 8), out, 128);
    CALL(rt_sigsuspend, LONGS(0), 8);
    CALL(rt_sigtimedwait, LONGS(-1), out, LONGS(0, MS), 8);
}

static void clocks(void) {
    handle(SIGALRM);
    for (int clock = CLOCK_REALTIME; clock <= CLOCK_BOOTTIME; clock++) {
        CALL(clock_gettime, clock, out);
    }
    CALL(gettimeofday, out);
    CALL(timer_create, CLOCK_MONOTONIC, 0, pair);
    CALL(timer_settime, pair[0], 0, LONGS(0, 0, 0, MS));
    CALL(nanosleep, LONGS(1, 0), out);
    CALL(setitimer, 0, LONGS(0, 0, 0, 500));
    CALL(pause, 0);
    long timer = CALL(timerfd_create, CLOCK_REALTIME);
    CALL(timerfd_settime, timer, 0, LONGS(0, MS, 0, MS));
    CALL(read, timer, out, 8);
}

static void terminals(void) {
    long master = CALL(open, "/dev/ptmx", O_RDWR);
    CALL(ioctl, master, TIOCSPTLCK, LONGS(0));
    long slave = CALL(ioctl, master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
    CALL(ioctl, slave, TCGETS, out);
    CALL(write, master, "ab\177c\r", 5);
    CALL(read, slave, out, 64);
    CALL(read, master, out, 64);
    CALL(close, master);
    CALL(write, slave, "x", 1);
}

static void machine(void) {
    static const char *const folders[] = {"/proc", "/proc/self", "/proc/sys/kernel", "/dev"};
    CALL(uname, out);
    CALL(sysinfo, out);
    for (unsigned index = 0; index < sizeof folders / sizeof *folders; index++) {
        long folder = CALL(open, folders[index], O_RDONLY);
        char *entry = (char *)(out + PAGE / 2);
        char *end = entry + CALL(getdents64, folder, entry, PAGE);
        for (; entry < end; entry += *(short *)(entry + 16)) {
            CALL(read, CALL(openat, folder, entry + 19, O_RDONLY | O_NONBLOCK), out, PAGE);
        }
    }
}

// Each number is tried in a process of its own, so a call that is added or refused anew shows.
static void numbers(void) {
    for (long number = 0; number < NUMBERS; number++) {
        if (CALL(fork, 0) == 0) {
            CALL(alarm, 1);
            call6(number, -2, -2, -2, -2, -2, -2);
            CALL(exit_group, 0);
        }
        CALL(wait4, -1, out);
    }
}

static int are_equal(const char *one, const char *other) {
    return *one == *other && (*one == 0 || are_equal(one + 1, other + 1));
}

#define FAMILY(name)                                                                               \
    { #name, name }

__attribute__((used)) static void start(const char *wanted) {
    static const struct {
        const char *name;
        void (*run)(void);
    } families[] = {FAMILY(files),     FAMILY(paths),   FAMILY(attributes), FAMILY(descriptors),
                    FAMILY(polling),   FAMILY(sockets), FAMILY(memory),     FAMILY(ipc),
                    FAMILY(processes), FAMILY(users),   FAMILY(signals),    FAMILY(clocks),
                    FAMILY(terminals), FAMILY(machine), FAMILY(numbers)};
    CALL(chdir, "/tmp");
    for (unsigned index = 0; index < sizeof families / sizeof *families; index++) {
        if (are_equal(families[index].name, wanted)) {
            families[index].run();
            CALL(write, 1, "done\n", 5);
        }
    }
    CALL(exit_group, 0);
}

__asm__(".globl _start; _start: mov 16(%rsp), %rdi; call start");
