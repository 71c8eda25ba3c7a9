// The harness of the conformance programs. Each program is one file of CASEs that pass on real
// Linux. A case runs in its own process, process group and scratch folder.
//
//     ./files                 runs every case
//     ./files NAME            runs one
//
// No case measures how fast anything is: a nap only makes one order of events likely.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L
#define MS 1000000L
#define SECOND 1000000000L
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { CASES_MAX = 64, CASE_SECONDS_MAX = 60, REPORTED = 99, UNOPENED = 250 };

static struct {
    const char *name;
    void (*run)(void);
} cases[CASES_MAX];
static const char *running;

#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void list_##name(void) {                                   \
        cases[__COUNTER__] = (__typeof__(cases[0])){#name, name};                                  \
    }                                                                                              \
    static void name(void)

static inline long require(bool holds, long value, const char *file, int line, const char *text) {
    if (!holds) {
        int error = errno;
        dprintf(STDOUT_FILENO, "FAILED %s: %s:%d, %s (got %ld), errno %d (%s)\n", running,
                basename(file), line, text, value, error, strerror(error));
        _exit(REPORTED);
    }
    return value;
}

// The fence makes the compiler reload whatever a signal handler has written.
#define JUDGE(expression, test, text)                                                              \
    ({                                                                                             \
        atomic_signal_fence(memory_order_seq_cst);                                                 \
        long got_ = (long)(expression);                                                            \
        require(test, got_, __FILE__, __LINE__, text);                                             \
    })
#define CHECK(condition) JUDGE(condition, got_ != 0, #condition)
#define EQ(actual, expected) JUDGE(actual, got_ == (long)(expected), #actual " == " #expected)
#define SAME(actual, expected) JUDGE(strcmp(actual, expected), got_ == 0, #actual " is " #expected)
#define FAILS(call, error) JUDGE(call, got_ == -1 && errno == (error), #call " fails with " #error)
// Requires that a call succeeds, and gives its result.
#define OK(call) ({ (int)JUDGE(call, got_ >= 0, #call); })

// Runs the block that follows in a new process, whose id goes to the new variable `child`.
#define FORKED(child)                                                                              \
    pid_t(child) = OK(fork());                                                                     \
    if ((child) == 0)                                                                              \
        for (;; _exit(0))
#define EXITS(child, code) EQ(wait_status(child), W_EXITCODE(code, 0))
#define DIES(child, signal) EQ(wait_status(child) & ~WCOREFLAG, signal)

static inline int wait_status(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) != child) {
        EQ(errno, EINTR);
    }
    return status;
}

static inline void nap(void) { usleep(20000); }

static inline long now_ns(clockid_t clock) {
    struct timespec now;
    OK(clock_gettime(clock, &now));
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec from_ns(long ns) {
    return (struct timespec){ns / SECOND, ns % SECOND};
}

static inline void put(int fd, const char *text) {
    EQ(write(fd, text, strlen(text)), strlen(text));
}

// The text of one read. It lasts until this thread's next call.
static inline char *get(int fd) {
    static _Thread_local char text[PAGE];
    text[OK(read(fd, text, sizeof text - 1))] = 0;
    return text;
}

// Creates a file, and leaves it open for reading and writing at its start.
static inline int file_with(const char *path, const char *text) {
    int fd = OK(open(path, O_RDWR | O_CREAT | O_TRUNC, 0644));
    EQ(pwrite(fd, text, strlen(text), 0), strlen(text));
    return fd;
}

static inline char *contents(const char *path) {
    static char text[256 * 1024];
    int fd = OK(open(path, O_RDONLY));
    size_t size = 0;
    for (int part; (part = OK(read(fd, text + size, sizeof text - 1 - size))) > 0;) {
        size += part;
    }
    text[size] = 0;
    OK(close(fd));
    return text;
}

static inline char *link_target(const char *path) {
    static char target[PATH_MAX];
    target[OK(readlink(path, target, sizeof target - 1))] = 0;
    return target;
}

static inline struct stat status_of(const char *path) {
    struct stat status;
    OK(lstat(path, &status));
    return status;
}

struct pipe_ends {
    int reader, writer;
};

static inline struct pipe_ends new_pipe(int flags) {
    int ends[2];
    OK(pipe2(ends, flags));
    return (struct pipe_ends){ends[0], ends[1]};
}

// Writes to a non-blocking descriptor until it is full, and gives the number of bytes.
static inline long fill(int fd) {
    static const char block[PAGE];
    long total = 0;
    for (long part; (part = write(fd, block, sizeof block)) > 0;) {
        total += part;
    }
    EQ(errno, EAGAIN);
    return total;
}

static inline int poll_one(int fd, int events, int timeout_ms) {
    struct pollfd watched = {fd, (short)events, 0};
    OK(poll(&watched, 1, timeout_ms));
    return watched.revents;
}

static inline char *map_anonymous(long size, int sharing) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    EQ(pthread_create(&thread, NULL, run, argument), 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    EQ(pthread_join(thread, &result), 0);
    return result;
}

static atomic_int signals_seen;
static siginfo_t last_signal;

static inline void note_signal(int signal, siginfo_t *info, void *context) {
    last_signal = *info;
    signals_seen++;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    OK(sigaction(signal, &action, NULL));
}

static inline sigset_t mask_signal(int how, int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    OK(sigprocmask(how, &set, NULL));
    return set;
}

// SIGALRM repeats, so that one is sure to arrive during the next blocking call.
static inline void tick(void (*handler)(int, siginfo_t *, void *), int flags) {
    handle(SIGALRM, handler, flags);
    OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL));
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *place) {
    return remove(path);
}

// Undoes whatever the program inherited from its parent.
static inline void enter_case(const char *folder) {
    sigset_t none;
    sigemptyset(&none);
    OK(sigprocmask(SIG_SETMASK, &none, NULL));
    for (int number = 1; number <= SIGSYS; number++) {
        signal(number, SIG_DFL);
    }
    OK(setpgid(0, 0));
    OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    OK(chdir(folder));
    umask(022);
    close(UNOPENED);
}

static inline bool passes(void (*run)(void)) {
    char folder[] = "/tmp/conformance-XXXXXX";
    CHECK(mkdtemp(folder));
    FORKED(child) {
        enter_case(folder);
        run();
    }
    int status = 0;
    alarm(CASE_SECONDS_MAX);
    bool ended = waitpid(child, &status, 0) == child;
    alarm(0);
    if (!ended || status != 0) {
        kill(-child, SIGKILL);
    }
    if (!ended) {
        wait_status(child);
        dprintf(STDOUT_FILENO, "FAILED %s: did not end\n", running);
    } else if (status == 0) {
        dprintf(STDOUT_FILENO, "ok %s\n", running);
    } else if (status != W_EXITCODE(REPORTED, 0)) {
        dprintf(STDOUT_FILENO, "FAILED %s: wait status %#x\n", running, status);
    }
    OK(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
    return ended && status == 0;
}

int main(int argc, char **argv) {
    int ran = 0;
    int failed = 0;
    running = "harness";
    handle(SIGALRM, note_signal, 0);
    for (int i = 0; i < CASES_MAX && cases[i].name; i++) {
        if (argc < 2 || strcmp(argv[1], cases[i].name) == 0) {
            running = cases[i].name;
            failed += !passes(cases[i].run);
            ran++;
        }
    }
    if (ran == 0) {
        dprintf(STDERR_FILENO, "%s: no such case\n", argv[0]);
        return 2;
    }
    return failed > 0;
}
