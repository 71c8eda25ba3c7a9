// Seccomp filters.
#include "harness.h"
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define INSTALL(flags, ...)                                                                        \
    ({                                                                                             \
        struct sock_filter code_[] = {__VA_ARGS__};                                                \
        install(flags, code_, COUNT(code_));                                                       \
    })

static long install(int flags, struct sock_filter *code, int count) {
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){count, code});
}

static long answer(int flags, int call, unsigned action) {
    return INSTALL(flags, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), RETURN(action),
                   RETURN(SECCOMP_RET_ALLOW));
}

static long probe(void) { return syscall(SYS_getppid); }

CASE(probes_get_the_errors_that_they_expect) {
    unsigned action = SECCOMP_RET_KILL_PROCESS;
    FAILS(syscall(SYS_seccomp, 0x777, 0, NULL), EINVAL);
    FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 30, NULL), EINVAL);
    FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL), EFAULT);
    FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL), EINVAL);
    FAILS(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, 0L, 0L, 0L), EFAULT);
    FAILS(prctl(0x77777777, 0L, 0L, 0L, 0L), EINVAL);
    OK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action));
    action = 0x12340000;
    FAILS(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action), EOPNOTSUPP);
}

CASE(bad_programs_are_refused) {
    const struct sock_filter bad[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64),
                                      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2),
                                      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
                                      BPF_STMT(BPF_LD | BPF_MEM, 0),
                                      BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0),
                                      BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, 3),
                                      BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 32),
                                      BPF_STMT(BPF_ST, 16),
                                      BPF_STMT(BPF_JMP | BPF_JA, 1),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_X, 0),
                                      BPF_STMT(0x100, 0)};
    for (int i = 0; i < COUNT(bad); i++) {
        FAILS(INSTALL(0, bad[i], RETURN(SECCOMP_RET_ALLOW)), EINVAL);
    }
    FAILS(INSTALL(0, LOAD(nr)), EINVAL);
    FAILS(install(0, NULL, 0), EINVAL);
}

CASE(a_filter_computes_with_the_arguments) {
    OK(INSTALL(
        0, LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
        RETURN(SECCOMP_RET_KILL_PROCESS), LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0), RETURN(SECCOMP_RET_ALLOW),
        LOAD(args[0]), BPF_STMT(BPF_ST, 3), LOAD(args[5]), BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_LD | BPF_MEM, 3), BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
        BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 2), BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, 1),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 100, 0, 1), BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
        BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO), BPF_STMT(BPF_RET | BPF_A, 0)));
    FAILS(syscall(SYS_getppid, 21, 0, 0, 0, 0, 7), 11);
    FAILS(syscall(SYS_getppid, 210, 0, 0, 0, 0, 7), 64);
    FORKED(child) {
        syscall(SYS_getppid, 1, 0, 0, 0, 0, 0);
    }
    DIES(child, SIGSYS);
}

CASE(the_harshest_answer_wins_and_then_the_newest) {
    OK(answer(0, SYS_getppid, SECCOMP_RET_LOG));
    CHECK(probe() > 0);
    OK(answer(0, SYS_getppid, SECCOMP_RET_TRACE));
    FAILS(probe(), ENOSYS);
    OK(answer(0, SYS_getppid, SECCOMP_RET_ERRNO | EXDEV));
    OK(answer(0, SYS_getppid, SECCOMP_RET_ALLOW));
    FAILS(probe(), EXDEV);
    OK(answer(0, SYS_getppid, SECCOMP_RET_ERRNO));
    EQ(probe(), 0);
    EQ(prctl(PR_GET_SECCOMP), SECCOMP_MODE_FILTER);
    FAILS(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT), EINVAL);
}

CASE(the_vdso_makes_no_call_that_a_filter_could_refuse) {
    OK(answer(0, SYS_getcpu, SECCOMP_RET_ERRNO | EXDEV));
    OK(getcpu(NULL, NULL));
    FAILS(syscall(SYS_getcpu, NULL, NULL, NULL), EXDEV);
}

static void emulate(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    EQ(registers[REG_RAX], SYS_getppid);
    EQ(registers[REG_RIP], info->si_call_addr);
    registers[REG_RAX] = 1234;
    last_signal = *info;
}

CASE(a_handler_answers_a_trapped_call) {
    handle(SIGSYS, emulate, 0);
    OK(answer(0, SYS_getppid, SECCOMP_RET_TRAP | 5));
    EQ(probe(), 1234);
    CHECK(last_signal.si_code == 1 && last_signal.si_errno == 5);
    CHECK(last_signal.si_syscall == SYS_getppid && last_signal.si_arch == AUDIT_ARCH_X86_64);
    FORKED(child) {
        mask_signal(SIG_BLOCK, SIGSYS);
        probe();
    }
    DIES(child, SIGSYS);
}

static void *probe_and_exit(void *unused) { _exit(probe() ? 1 : 2); }

CASE(a_thread_or_its_process_is_killed) {
    OK(answer(0, SYS_getppid, SECCOMP_RET_KILL_THREAD));
    join(start_thread(probe_and_exit, NULL));
    FORKED(child) {
        OK(answer(0, SYS_getppid, SECCOMP_RET_KILL_PROCESS));
        join(start_thread(probe_and_exit, NULL));
    }
    DIES(child, SIGSYS);
}

CASE(a_new_program_keeps_the_filters) {
    FORKED(child) {
        OK(answer(0, SYS_mkdir, SECCOMP_RET_KILL_PROCESS));
        execl("/bin/mkdir", "mkdir", "made", NULL);
    }
    DIES(child, SIGSYS);
    FAILS(access("made", F_OK), ENOENT);
}

static pthread_barrier_t meeting;

static void *follow_and_then_diverge(void *tid) {
    pthread_barrier_wait(&meeting);
    CHECK(probe() > 0);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    FAILS(probe(), EXDEV);
    OK(answer(0, SYS_getppid, SECCOMP_RET_ALLOW));
    *(pid_t *)tid = gettid();
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return NULL;
}

CASE(other_threads_get_filters_only_when_synchronised) {
    const int sync = SECCOMP_FILTER_FLAG_TSYNC;
    pid_t tid = 0;
    EQ(pthread_barrier_init(&meeting, NULL, 2), 0);
    pthread_t thread = start_thread(follow_and_then_diverge, &tid);
    OK(answer(0, SYS_getppid, SECCOMP_RET_ERRNO | EXDEV));
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    EQ(answer(sync, SYS_getppid, SECCOMP_RET_ALLOW), 0);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    EQ(answer(sync, SYS_getppid, SECCOMP_RET_ERRNO | EIO), tid);
    FAILS(answer(sync | SECCOMP_FILTER_FLAG_TSYNC_ESRCH, SYS_getppid, SECCOMP_RET_ERRNO), ESRCH);
    FAILS(probe(), EXDEV);
    pthread_barrier_wait(&meeting);
    join(thread);
}

// A container's own filter rules strict mode out.
CASE(strict_mode_allows_little_but_reads_and_writes) {
    if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER) {
        FAILS(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT), EINVAL);
        return;
    }
    struct pipe_ends pipe = new_pipe(0);
    FORKED(child) {
        OK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT));
        put(pipe.writer, "alive");
        probe();
    }
    DIES(child, SIGKILL);
    SAME(get(pipe.reader), "alive");
}
