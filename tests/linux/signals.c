// Sending, blocking, waiting for and handling signals.
#include "harness.h"

static struct pipe_ends channel;
static sigset_t mask_in_handler;
static stack_t stack_in_handler;
static char *handler_frame;
static atomic_int handling_thread;

static void look_around(int signal, siginfo_t *info, void *context) {
    sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
    sigaltstack(NULL, &stack_in_handler);
    handler_frame = __builtin_frame_address(0);
    handling_thread = gettid();
}

static bool is_pending(int signal) {
    sigset_t set;
    OK(sigpending(&set));
    return sigismember(&set, signal);
}

static bool is_blocked(int signal) {
    sigset_t set;
    OK(sigprocmask(SIG_BLOCK, NULL, &set));
    return sigismember(&set, signal);
}

CASE(default_actions) {
    int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGUSR1, SIGTERM, SIGRTMIN};
    for (int i = 0; i < COUNT(fatal); i++) {
        FORKED(child) {
            pause();
        }
        OK(kill(child, fatal[i]));
        DIES(child, fatal[i]);
    }
    int harmless[] = {SIGCHLD, SIGURG, SIGWINCH, SIGCONT};
    for (int i = 0; i < COUNT(harmless); i++) {
        OK(raise(harmless[i]));
    }
}

CASE(handlers_learn_the_sender) {
    handle(SIGUSR1, note_signal, 0);
    OK(kill(getpid(), SIGUSR1));
    EQ(last_signal.si_signo, SIGUSR1);
    EQ(last_signal.si_code, SI_USER);
    EQ(last_signal.si_pid, getpid());
    EQ(last_signal.si_uid, getuid());
    OK(tgkill(getpid(), gettid(), SIGUSR1));
    EQ(last_signal.si_code, SI_TKILL);
    OK(syscall(SYS_tkill, gettid(), SIGUSR1));
    OK(sigqueue(getpid(), SIGUSR1, (union sigval){42}));
    EQ(last_signal.si_code, SI_QUEUE);
    EQ(last_signal.si_value.sival_int, 42);
    EQ(signals_seen, 4);
}

CASE(bad_requests) {
    struct sigaction ignore = {.sa_handler = SIG_IGN};
    sigset_t all;
    sigfillset(&all);
    FAILS(sigaction(SIGKILL, &ignore, NULL), EINVAL);
    FAILS(sigaction(SIGSTOP, &ignore, NULL), EINVAL);
    FAILS(syscall(SYS_rt_sigaction, 65, NULL, NULL, 8), EINVAL);
    FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 4), EINVAL);
    FAILS(sigprocmask(42, &all, NULL), EINVAL);
    FAILS(kill(getpid(), 65), EINVAL);
    FAILS(kill(INT_MAX, 0), ESRCH);
    FAILS(tgkill(getpid(), INT_MAX, 0), ESRCH);
    OK(sigprocmask(SIG_SETMASK, &all, NULL));
    CHECK(is_blocked(SIGTERM) && !is_blocked(SIGKILL) && !is_blocked(SIGSTOP));
}

CASE(blocked_signals_wait_and_merge) {
    handle(SIGUSR1, note_signal, 0);
    mask_signal(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    raise(SIGUSR1);
    CHECK(is_pending(SIGUSR1) && signals_seen == 0);
    FORKED(child) {
        CHECK(is_blocked(SIGUSR1) && !is_pending(SIGUSR1));
    }
    EXITS(child, 0);
    mask_signal(SIG_UNBLOCK, SIGUSR1);
    EQ(signals_seen, 1);
}

CASE(ignoring_discards_a_pending_signal) {
    mask_signal(SIG_BLOCK, SIGTERM);
    raise(SIGTERM);
    signal(SIGTERM, SIG_IGN);
    CHECK(!is_pending(SIGTERM));
    raise(SIGTERM);
    CHECK(is_pending(SIGTERM));
}

CASE(real_time_signals_queue_in_order) {
    siginfo_t info;
    sigset_t set = mask_signal(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < 3; i++) {
        OK(sigqueue(getpid(), SIGRTMIN, (union sigval){i}));
    }
    for (int i = 0; i < 3; i++) {
        EQ(sigtimedwait(&set, &info, &(struct timespec){0}), SIGRTMIN);
        EQ(info.si_value.sival_int, i);
    }
    FAILS(sigtimedwait(&set, &info, &(struct timespec){0, MS}), EAGAIN);
}

CASE(the_mask_during_a_handler) {
    struct sigaction action = {.sa_sigaction = look_around, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR2);
    OK(sigaction(SIGUSR1, &action, NULL));
    raise(SIGUSR1);
    CHECK(sigismember(&mask_in_handler, SIGUSR1) && sigismember(&mask_in_handler, SIGUSR2));
    CHECK(!is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
    handle(SIGUSR1, look_around, SA_NODEFER);
    raise(SIGUSR1);
    CHECK(!sigismember(&mask_in_handler, SIGUSR1));
}

CASE(a_handler_can_reset_itself) {
    struct sigaction old;
    handle(SIGUSR1, note_signal, (int)SA_RESETHAND);
    OK(sigaction(SIGUSR1, NULL, &old));
    CHECK(old.sa_sigaction == note_signal && (old.sa_flags & SA_RESETHAND));
    raise(SIGUSR1);
    EQ(signals_seen, 1);
    OK(sigaction(SIGUSR1, NULL, &old));
    CHECK(old.sa_handler == SIG_DFL);
}

static void raise_another(int signal, siginfo_t *info, void *context) {
    raise(SIGUSR2);
    EQ(signals_seen, 1);
    EQ(info->si_signo, SIGUSR1);
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGHUP);
}

CASE(handlers_nest_and_set_the_mask_to_return_to) {
    handle(SIGUSR1, raise_another, 0);
    handle(SIGUSR2, note_signal, 0);
    raise(SIGUSR1);
    CHECK(is_blocked(SIGHUP));
}

CASE(alternate_stack) {
    stack_t stack = {map_anonymous(16 * PAGE, MAP_PRIVATE), 0, 16 * PAGE};
    OK(sigaltstack(NULL, &stack_in_handler));
    EQ(stack_in_handler.ss_flags, SS_DISABLE);
    FAILS(sigaltstack(&(stack_t){stack.ss_sp, 0, 100}, NULL), ENOMEM);
    OK(sigaltstack(&stack, NULL));
    handle(SIGUSR1, look_around, SA_ONSTACK);
    raise(SIGUSR1);
    EQ(stack_in_handler.ss_flags, SS_ONSTACK);
    CHECK((uintptr_t)handler_frame - (uintptr_t)stack.ss_sp < stack.ss_size);
    EQ((uintptr_t)handler_frame % 16, 0);
    handle(SIGUSR1, look_around, 0);
    raise(SIGUSR1);
    EQ(stack_in_handler.ss_flags, 0);
}

static void write_on_third_tick(int signal, siginfo_t *info, void *context) {
    if (++signals_seen == 3) {
        put(channel.writer, "x");
    }
}

CASE(calls_restart_when_asked) {
    channel = new_pipe(0);
    tick(write_on_third_tick, SA_RESTART);
    SAME(get(channel.reader), "x");
    FORKED(child) {
        nap();
    }
    EQ(waitpid(child, NULL, 0), child);
}

CASE(calls_are_interrupted_otherwise) {
    long size = 1 << 22;
    char *bytes = map_anonymous(size, MAP_PRIVATE);
    channel = new_pipe(0);
    FORKED(child) {
        pause();
    }
    tick(note_signal, 0);
    FAILS(read(channel.reader, bytes, 1), EINTR);
    FAILS(waitpid(child, NULL, 0), EINTR);
    EQ(write(channel.writer, bytes, size), fcntl(channel.writer, F_GETPIPE_SZ));
    OK(kill(child, SIGKILL));
    DIES(child, SIGKILL);
}

CASE(suspending_and_waiting) {
    siginfo_t info;
    sigset_t none;
    sigemptyset(&none);
    handle(SIGUSR1, note_signal, SA_RESTART);
    mask_signal(SIG_BLOCK, SIGUSR1);
    sigset_t awaited = mask_signal(SIG_BLOCK, SIGTERM);
    FORKED(first) {
        OK(kill(getppid(), SIGUSR1));
    }
    FAILS(sigsuspend(&none), EINTR);
    CHECK(signals_seen == 1 && is_blocked(SIGUSR1));
    EXITS(first, 0);
    FORKED(second) {
        nap();
        OK(kill(getppid(), SIGTERM));
    }
    EQ(sigwaitinfo(&awaited, &info), SIGTERM);
    EQ(info.si_pid, second);
    EXITS(second, 0);
}

static void *spin_until_signalled(void *id) {
    mask_signal(SIG_UNBLOCK, SIGUSR1);
    while (!handling_thread) {
    }
    EQ(handling_thread, gettid());
    return NULL;
}

CASE(signals_find_the_right_thread) {
    handle(SIGURG, look_around, 0);
    handle(SIGUSR1, look_around, 0);
    pthread_t thread = start_thread(spin_until_signalled, NULL);
    EQ(pthread_kill(thread, SIGURG), 0);
    join(thread);
    handling_thread = 0;
    mask_signal(SIG_BLOCK, SIGUSR1);
    thread = start_thread(spin_until_signalled, NULL);
    OK(kill(getpid(), SIGUSR1));
    join(thread);
}

CASE(a_child_signals_its_end) {
    siginfo_t info;
    sigset_t set = mask_signal(SIG_BLOCK, SIGCHLD);
    FORKED(child) {
        _exit(3);
    }
    EQ(sigwaitinfo(&set, &info), SIGCHLD);
    EQ(info.si_code, CLD_EXITED);
    EQ(info.si_pid, child);
    EQ(info.si_status, 3);
    EQ(waitpid(child, NULL, WNOHANG), child);
}

CASE(ignored_children_leave_no_zombie) {
    signal(SIGCHLD, SIG_IGN);
    FORKED(child) {
        nap();
    }
    FAILS(wait(NULL), ECHILD);
}

CASE(stop_and_continue) {
    int status;
    channel = new_pipe(0);
    handle(SIGCHLD, note_signal, SA_NOCLDSTOP | SA_RESTART);
    FORKED(child) {
        SAME(get(channel.reader), "x");
    }
    nap();
    OK(kill(child, SIGSTOP));
    EQ(waitpid(child, &status, WUNTRACED), child);
    EQ(status, W_STOPCODE(SIGSTOP));
    EQ(waitpid(child, &status, WUNTRACED | WNOHANG), 0);
    OK(kill(child, SIGCONT));
    EQ(waitpid(child, &status, WCONTINUED), child);
    CHECK(WIFCONTINUED(status));
    EQ(signals_seen, 0);
    put(channel.writer, "x");
    EXITS(child, 0);
}

CASE(a_stopped_process_only_dies_of_kill) {
    FORKED(child) {
        raise(SIGSTOP);
    }
    EQ(waitpid(child, NULL, WUNTRACED), child);
    OK(kill(child, SIGTERM));
    nap();
    EQ(waitpid(child, NULL, WNOHANG), 0);
    OK(kill(child, SIGKILL));
    DIES(child, SIGKILL);
}
