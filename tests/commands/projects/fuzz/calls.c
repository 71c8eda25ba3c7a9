// Makes random system calls with awkward arguments. Usage: calls FIRST_SEED SEEDS
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALLS = 500, NUMBERS = 460, WORDS = 512, PATIENCE_US = 2000, LIFE_US = 500000 };

static uint64_t state;
static uint64_t *words;
// Shared by all rounds, many of which end early by their own calls.
static long *made;

static uint64_t draw(uint64_t bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % bound;
}

static uint64_t argument(void) {
    static const char *const paths[] = {"", ".", "file", "new", "/proc/self", "/dev/ptmx", "a/b"};
    switch (draw(12)) {
    case 0:
        return (uint64_t)1 << draw(64);
    case 1:
        return ((uint64_t)1 << draw(64)) - 1;
    case 2:
        return -draw(3) - (draw(4) == 0 ? 100 : 0);
    case 3:
        return (uint64_t)paths[draw(sizeof paths / sizeof *paths)];
    case 4:
    case 5:
    case 6:
        return (uint64_t)&words[draw(2) ? 0 : draw(WORDS)];
    case 7:
        return 0;
    default:
        return draw(16);
    }
}

// These would only end the round early, or end its parent.
static int is_spared(long number) {
    return number == SYS_exit || number == SYS_exit_group || number == SYS_kill ||
           number == SYS_tkill || number == SYS_tgkill || number == SYS_prlimit64 ||
           number == SYS_rt_sigqueueinfo || number == SYS_rt_tgsigqueueinfo || number == SYS_fork ||
           number == SYS_vfork || number == SYS_rt_sigreturn;
}

static void ignore(int signal) { (void)signal; }

static void round_of_calls(void) {
    int pair[2];
    words = mmap(NULL, WORDS * sizeof *words, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
    close_range(0, ~0U, 0);
    unlink("new");
    unlink("file");
    open("file", O_RDWR | O_CREAT, 0600);
    open(".", O_RDONLY);
    open("/dev/ptmx", O_RDWR);
    if (pipe(pair) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0)
        _exit(1);
    socket(AF_INET, SOCK_STREAM, 0);
    socket(AF_INET6, SOCK_DGRAM, 0);
    epoll_create1(0);
    eventfd(0, 0);
    timerfd_create(CLOCK_MONOTONIC, 0);
    inotify_init();
    memfd_create("memory", MFD_ALLOW_SEALING);
    // A call that blocks is interrupted.
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    ualarm(PATIENCE_US, PATIENCE_US);
    for (int call = 0; call < CALLS; call++) {
        for (int word = 0; word < 16; word++)
            words[word] = argument();
        long number = (long)draw(NUMBERS);
        uint64_t all[6];
        ++*made;
        for (int index = 0; index < 6; index++)
            all[index] = argument();
        if (!is_spared(number))
            syscall(number, all[0], all[1], all[2], all[3], all[4], all[5]);
    }
    _exit(0);
}

int main(int count, char **arguments) {
    struct utsname system;
    // On a real kernel, these calls could do harm.
    if (count != 3 || uname(&system) != 0 || !strstr(system.release, "elsewhen"))
        return 2;
    long first = strtol(arguments[1], NULL, 10);
    // Far from the other mappings, which random calls write over.
    made = mmap((void *)0x712345000, sizeof *made, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (long seed = first; seed < first + strtol(arguments[2], NULL, 10); seed++) {
        state = (uint64_t)seed * 0x9e3779b97f4a7c15U;
        pid_t child = fork();
        if (child == 0) {
            setsid();
            round_of_calls();
        }
        usleep(LIFE_US);
        kill(child, SIGKILL);
        kill(-child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    printf("%ld calls\n", *made);
    return 0;
}
