// Processes that share more than memory, and one process that looks into another.
#include "harness.h"
#include <elf.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>

static pid_t start_sharing(int (*run)(void *), int flags, void *argument) {
    enum { STACK_BYTES = 64 * PAGE };
    return OK(clone(run, map_anonymous(STACK_BYTES, MAP_PRIVATE) + STACK_BYTES, flags, argument));
}

static int status_of_any(pid_t pid) {
    int status = 0;
    EQ(waitpid(pid, &status, __WALL), pid);
    return status;
}

static int change_surroundings(void *unused) {
    OK(dup2(file_with("a", "text"), UNOPENED));
    OK(chdir("folder"));
    umask(077);
    return 0;
}

CASE(descriptors_and_folders_are_shared_as_asked) {
    OK(mkdir("folder", 0700));
    EQ(status_of_any(start_sharing(change_surroundings, CLONE_FILES, NULL)), 0);
    SAME(get(UNOPENED), "text");
    OK(close(UNOPENED));
    OK(access("a", F_OK));
    EQ(status_of_any(start_sharing(change_surroundings, CLONE_FS, NULL)), 0);
    FAILS(close(UNOPENED), EBADF);
    OK(access("../a", F_OK));
    EQ(umask(0), 077);
}

static int run_true(void *unused) { return execl("/bin/true", "true", NULL); }

CASE(a_new_program_gets_a_table_of_its_own) {
    struct pipe_ends pipe = new_pipe(O_CLOEXEC);
    EQ(status_of_any(start_sharing(run_true, CLONE_FILES, NULL)), 0);
    put(pipe.writer, "open");
    SAME(get(pipe.reader), "open");
}

static void attach(pid_t tid) {
    OK(ptrace(PTRACE_ATTACH, tid, 0L, 0L));
    EQ(status_of_any(tid), W_STOPCODE(SIGSTOP));
}

static atomic_int spinner, may_trace;
static atomic_long spins;

static void *spin(void *unused) {
    for (spinner = gettid(); may_trace >= 0; spins++) {
        sched_yield();
    }
    return NULL;
}

static int stop_the_world(void *local) {
    struct user_regs_struct registers;
    char extended[4 * PAGE];
    struct iovec vector = {extended, sizeof extended};
    while (!may_trace) {
        sched_yield();
    }
    attach(getppid());
    attach(spinner);
    long before = spins;
    nap();
    EQ(spins, before);
    OK(ptrace(PTRACE_GETREGS, getppid(), 0L, &registers));
    CHECK((uintptr_t)local - registers.rsp < PAGE);
    OK(ptrace(PTRACE_GETREGSET, spinner, (long)NT_X86_XSTATE, &vector));
    CHECK(vector.iov_len >= 832 && vector.iov_len < sizeof extended);
    // The end of a tracer detaches the other.
    OK(ptrace(PTRACE_DETACH, spinner, 0L, 0L));
    FAILS(ptrace(PTRACE_DETACH, spinner, 0L, 0L), ESRCH);
    return 0;
}

CASE(a_helper_stops_every_thread_of_its_parent) {
    int local = 0;
    pthread_t thread = start_thread(spin, NULL);
    while (!spinner) {
        sched_yield();
    }
    FAILS(ptrace(PTRACE_ATTACH, spinner, 0L, 0L), EPERM);
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED;
    pid_t helper = start_sharing(stop_the_world, flags, &local);
    // A kernel without Yama refuses this, and does not need it.
    prctl(PR_SET_PTRACER, (long)helper);
    may_trace = 1;
    EQ(status_of_any(helper), 0);
    may_trace = -1;
    join(thread);
}

static void exit_with_signal(int signal, siginfo_t *info, void *context) { _exit(signal); }

CASE(a_tracer_decides_what_becomes_of_signals) {
    siginfo_t info;
    handle(SIGUSR2, exit_with_signal, 0);
    FORKED(child) {
        while (true) {
            pause();
        }
    }
    FAILS(ptrace(PTRACE_CONT, child, 0L, 0L), ESRCH);
    attach(child);
    FAILS(ptrace(PTRACE_ATTACH, child, 0L, 0L), EPERM);
    OK(ptrace(PTRACE_CONT, child, 0L, 0L));
    const long replacements[] = {0, SIGUSR2};
    for (int i = 0; i < COUNT(replacements); i++) {
        OK(kill(child, SIGTERM));
        EQ(status_of_any(child), W_STOPCODE(SIGTERM));
        OK(ptrace(PTRACE_GETSIGINFO, child, 0L, &info));
        EQ(info.si_pid, getpid());
        OK(ptrace(PTRACE_CONT, child, 0L, replacements[i]));
    }
    EXITS(child, SIGUSR2);
}

CASE(a_tracer_hears_of_the_end_of_a_stranger) {
    struct pipe_ends pipe = new_pipe(0);
    FORKED(child) {
        FORKED(grandchild) {
            pause();
        }
        dprintf(pipe.writer, "%d", grandchild);
        DIES(grandchild, SIGKILL);
    }
    pid_t stranger = (pid_t)strtol(get(pipe.reader), NULL, 10);
    attach(stranger);
    OK(kill(stranger, SIGKILL));
    EQ(status_of_any(stranger), SIGKILL);
    EXITS(child, 0);
    FAILS(wait(NULL), ECHILD);
}

CASE(memory_is_copied_between_processes) {
    char *page = map_anonymous(2 * PAGE, MAP_PRIVATE);
    char copy[8] = "";
    char *text = memcpy(page + PAGE - 8, "theirs!", 8);
    OK(munmap(page + PAGE, PAGE));
    FORKED(child) {
        pause();
    }
    struct iovec own = {"changed and cut", 16};
    struct iovec theirs[] = {{text, 8}, {text + 8, 8}};
    attach(child);
    EQ(ptrace(PTRACE_PEEKDATA, child, text, 0L), *(long *)text);
    EQ(process_vm_writev(child, &own, 1, theirs, 2, 0), 8);
    EQ(process_vm_readv(child, &(struct iovec){copy, 7}, 1, theirs, 1, 0), 7);
    SAME(copy, "changed");
    SAME(text, "theirs!");
    FAILS(process_vm_readv(child, &(struct iovec){copy, 7}, 1, theirs + 1, 1, 0), EFAULT);
    OK(kill(child, SIGKILL));
    DIES(child, SIGKILL);
}
