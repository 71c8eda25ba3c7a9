// Forking, waiting, groups, sessions and limits.
#include "harness.h"
#include <sys/prctl.h>

CASE(fork_copies_memory_and_shares_files) {
    static int global = 1;
    pid_t parent = getpid();
    int fd = file_with("a", "");
    FORKED(child) {
        CHECK(getppid() == parent && getpid() != parent);
        EQ(global++, 1);
        put(fd, "child ");
        OK(close(fd));
        OK(chdir("/"));
    }
    global = 5;
    EXITS(child, 0);
    EQ(global, 5);
    put(fd, "parent");
    SAME(contents("a"), "child parent");
}

CASE(the_old_fork_and_exit_calls) {
    pid_t child = OK(syscall(SYS_fork));
    if (child == 0) {
        syscall(SYS_exit, 0x107);
    }
    EXITS(child, 7);
}

CASE(vfork_shares_memory_until_the_child_ends) {
    static volatile int shared;
    // NOLINTBEGIN(*vfork,*Vfork): posix_spawn reports its errors through this sharing.
    pid_t child = vfork();
    if (child == 0) {
        nap();
        shared = 1;
        _exit(4);
    }
    // NOLINTEND(*vfork,*Vfork)
    EQ(shared, 1);
    EXITS(child, 4);
}

CASE(wait4_selects_children) {
    int status;
    struct rusage usage;
    FAILS(wait(NULL), ECHILD);
    FORKED(slow) {
        pause();
    }
    FORKED(quick) {
        _exit(2);
    }
    EQ(wait4(-1, &status, 0, &usage), quick);
    EQ(status, W_EXITCODE(2, 0));
    FAILS(waitpid(quick, NULL, 0), ECHILD);
    FAILS(waitpid(getpid(), NULL, 0), ECHILD);
    EQ(waitpid(slow, NULL, WNOHANG), 0);
    FAILS(waitpid(slow, NULL, WEXITED), EINVAL);
    OK(kill(slow, SIGKILL));
    EQ(waitpid(0, NULL, 0), slow);
}

CASE(waitid_can_leave_the_zombie) {
    siginfo_t info = {.si_pid = 1};
    FORKED(child) {
        pause();
    }
    OK(waitid(P_ALL, 0, &info, WEXITED | WNOHANG));
    EQ(info.si_pid, 0);
    OK(kill(child, SIGTERM));
    OK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
    CHECK(info.si_pid == child && info.si_signo == SIGCHLD);
    CHECK(info.si_code == CLD_KILLED && info.si_status == SIGTERM);
    OK(kill(child, 0));
    FAILS(waitid(P_PID, child, &info, 0), EINVAL);
    OK(waitid(P_PGID, getpgrp(), &info, WEXITED));
    FAILS(kill(child, 0), ESRCH);
}

CASE(hundreds_of_children_come_and_go) {
    for (int i = 0; i < 300; i++) {
        FORKED(child) {
            _exit(i % 50);
        }
        EXITS(child, i % 50);
    }
}

CASE(an_orphan_gets_a_new_parent) {
    struct pipe_ends pipe = new_pipe(0);
    FORKED(child) {
        pid_t first_parent = getpid();
        FORKED(orphan) {
            while (getppid() == first_parent) {
                nap();
            }
            put(pipe.writer, "adopted");
        }
    }
    EXITS(child, 0);
    SAME(get(pipe.reader), "adopted");
    FAILS(wait(NULL), ECHILD);
}

CASE(a_child_can_die_with_its_parent) {
    struct pipe_ends alive = new_pipe(0);
    FORKED(child) {
        struct pipe_ends ready = new_pipe(0);
        FORKED(grandchild) {
            OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
            put(ready.writer, "x");
            pause();
        }
        get(ready.reader);
    }
    OK(close(alive.writer));
    SAME(get(alive.reader), "");
    EXITS(child, 0);
}

CASE(a_group_is_signalled_together) {
    FORKED(leader) {
        pause();
    }
    FORKED(member) {
        pause();
    }
    EQ(getpgid(member), getpgrp());
    FAILS(setpgid(member, leader), EPERM);
    OK(setpgid(leader, 0));
    OK(setpgid(member, leader));
    EQ(getpgid(member), leader);
    FAILS(waitpid(0, NULL, WNOHANG), ECHILD);
    OK(kill(-leader, SIGTERM));
    OK(waitpid(-leader, NULL, 0));
    OK(waitpid(-leader, NULL, 0));
    FAILS(getpgid(member), ESRCH);
    handle(SIGUSR1, note_signal, 0);
    OK(kill(0, SIGUSR1));
    EQ(signals_seen, 1);
}

CASE(sessions) {
    FAILS(setsid(), EPERM);
    FORKED(child) {
        EQ(getsid(0), getsid(getppid()));
        FAILS(setpgid(getppid(), 0), ESRCH);
        EQ(setsid(), getpid());
        CHECK(getsid(0) == getpid() && getpgrp() == getpid());
        FAILS(setpgid(0, getppid()), EPERM);
        FAILS(open("/dev/tty", O_RDWR), ENXIO);
    }
    EXITS(child, 0);
}

CASE(limits_are_kept_and_inherited) {
    struct rlimit limit;
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++) {
        OK(syscall(SYS_getrlimit, resource, &limit));
        CHECK(limit.rlim_cur <= limit.rlim_max);
    }
    OK(syscall(SYS_setrlimit, RLIMIT_NOFILE, &(struct rlimit){100, 200}));
    FORKED(child) {
        OK(prlimit(0, RLIMIT_NOFILE, &(struct rlimit){200, 200}, &limit));
        CHECK(limit.rlim_cur == 100 && limit.rlim_max == 200);
    }
    EXITS(child, 0);
    EQ(sysconf(_SC_OPEN_MAX), 100);
    FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 100}), EINVAL);
    FAILS(getrlimit(1000, &limit), EINVAL);
}

CASE(the_descriptor_limit_is_enforced) {
    int ends[2];
    int last = file_with("a", "");
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200}));
    for (int next; (next = dup(last)) >= 0;) {
        last = next;
    }
    CHECK(errno == EMFILE && last == 199);
    FAILS(open("a", O_RDONLY), EMFILE);
    FAILS(dup2(last, 200), EBADF);
    OK(close(last));
    FAILS(pipe(ends), EMFILE);
    EQ(open("a", O_RDONLY), last);
}

CASE(priority_can_be_lowered) {
    OK(setpriority(PRIO_PROCESS, 0, 19));
    FORKED(child) {
        EQ(getpriority(PRIO_PROCESS, 0), 19);
    }
    EXITS(child, 0);
}

CASE(an_unknown_call_is_refused) { FAILS(syscall(9999), ENOSYS); }
