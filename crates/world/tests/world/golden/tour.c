// Uses threads, processes, signals, clocks, files and sockets for ever, with no C library.
// Built with: cc -Os -static -nostdlib -fno-stack-protector -s -Wl,-z,noseparate-code -o tour
// tour.c
#include "call.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

enum { PORT = 0x0101, FIRST_NODE = 0x0a000002, NODES = 3, STACK_BYTES = 1 << 14 };

static volatile long counter;
static volatile int turn;

// The race on `counter` makes the schedule show in the output.
static void race(void) {
    for (int step = 0; step < 2000; step++) {
        counter = counter * 3 + step;
    }
}

static void second_thread(void) {
    for (;;) {
        CALL(futex, &turn, FUTEX_WAIT_PRIVATE, turn);
        race();
    }
}

static void start_thread(void) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    long stack = CALL(mmap, 0, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1) + STACK_BYTES;
    long number = __NR_clone;
    __asm__ volatile("syscall; test %%eax, %%eax; jnz 1f; call *%%rbx; 1:"
                     : "+a"(number)
                     : "D"(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD),
                       "S"(stack), "b"(second_thread)
                     : "rcx", "r11", "memory");
}

static void on_child(void) { counter++; }

static __attribute__((naked)) void return_from_handler(void) { __asm__("mov $15, %eax; syscall"); }

static void use_a_child(void) {
    int ends[2] = {0};
    long value = 0;
    CALL(pipe, ends);
    if (CALL(fork, 0) == 0) {
        CALL(getrandom, &value, sizeof value);
        CALL(write, ends[1], &value, sizeof value);
        CALL(exit_group, 0);
    }
    CALL(read, ends[0], &value, sizeof value);
    CALL(wait4, -1);
    CALL(close, ends[0]);
    CALL(close, ends[1]);
    counter ^= value;
}

static void use_the_disk(void) {
    long file = CALL(open, "/tmp/log", O_RDWR | O_CREAT | O_APPEND, 0600);
    long last = 0;
    CALL(pread64, file, &last, sizeof last, CALL(lseek, file, 0, SEEK_END) - sizeof last);
    CALL(write, file, &counter, sizeof counter);
    if (last % 2) {
        CALL(fsync, file);
    }
    CALL(close, file);
}

static struct sockaddr_in address_of(unsigned host) {
    return (struct sockaddr_in){AF_INET, PORT, {__builtin_bswap32(host)}, {0}};
}

static long bound(int type) {
    struct sockaddr_in any = address_of(0);
    long socket = CALL(socket, AF_INET, type | SOCK_NONBLOCK);
    int yes = 1;
    CALL(setsockopt, socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    CALL(bind, socket, &any, sizeof any);
    return socket;
}

static void use_the_network(long listener, long datagrams) {
    struct sockaddr_in peer = address_of(FIRST_NODE + (unsigned long)counter % NODES);
    long value = 0;
    CALL(sendto, datagrams, &counter, sizeof counter, 0, &peer, sizeof peer);
    while (CALL(read, datagrams, &value, sizeof value) > 0) {
        counter += value;
    }
    long stream = CALL(socket, AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
    struct pollfd connected = {(int)stream, POLLOUT, 0};
    CALL(connect, stream, &peer, sizeof peer);
    CALL(poll, &connected, 1, 100);
    CALL(sendto, stream, &counter, sizeof counter, MSG_NOSIGNAL);
    CALL(close, stream);
    while ((stream = CALL(accept4, listener, 0, 0, SOCK_NONBLOCK)) >= 0) {
        CALL(read, stream, &value, sizeof value);
        CALL(close, stream);
    }
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker looks for this name.
__attribute__((force_align_arg_pointer)) void _start(void) {
    long action[] = {(long)on_child, RESTORER | SA_RESTART, (long)return_from_handler, 0};
    CALL(rt_sigaction, SIGCHLD, action, 0, 8);
    long listener = bound(SOCK_STREAM);
    long datagrams = bound(SOCK_DGRAM);
    CALL(listen, listener, 64);
    start_thread();
    for (;; turn++) {
        CALL(futex, &turn, FUTEX_WAKE_PRIVATE, 1);
        race();
        use_a_child();
        use_the_disk();
        use_the_network(listener, datagrams);
        struct timespec now = {0};
        CALL(clock_gettime, CLOCK_REALTIME, &now);
        CALL(nanosleep, (&(struct timespec){0, 50000000 + now.tv_nsec % 1000000}));
        char line[] = {(char)('a' + (unsigned long)counter % 26), '\n'};
        CALL(write, 1, line, sizeof line);
    }
}
