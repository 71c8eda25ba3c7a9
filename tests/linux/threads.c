// Threads, futexes and preemption.
#include "harness.h"
#include <asm/prctl.h>
#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>

enum { THREADS = 4, ROUNDS = 20000, WAITING_BITS = 2 };

static atomic_int word;
static atomic_int other_word;
static _Thread_local int own_value = 7;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long guarded;

static long futex(atomic_int *address, int operation, int value, const void *timeout, int last) {
    return syscall(SYS_futex, address, operation, value, timeout, &other_word, last);
}

static void run_all(void *(*run)(void *)) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        threads[i] = start_thread(run, &numbers[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        join(threads[i]);
    }
}

static void *change_shared_state(void *result) {
    CHECK(gettid() != getpid());
    EQ(own_value, 7);
    own_value = 8;
    *(int *)result = file_with("a", "text");
    OK(chdir("/"));
    umask(077);
    return result;
}

CASE(threads_share_all_but_local_storage) {
    int fd = -1;
    own_value = 1;
    EQ(join(start_thread(change_shared_state, &fd)), &fd);
    EQ(own_value, 1);
    SAME(get(fd), "text");
    EQ(status_of(".").st_ino, status_of("/").st_ino);
    EQ(umask(0), 077);
}

static void *count(void *number) {
    for (int i = 0; i < ROUNDS; i++) {
        word++;
        pthread_mutex_lock(&mutex);
        guarded++;
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

CASE(mutexes_and_atomics_lose_no_update) {
    run_all(count);
    EQ(guarded, THREADS * ROUNDS);
    EQ(word, THREADS * ROUNDS);
}

static void *take_turns(void *number) {
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < 50; i++) {
        while (guarded % THREADS != *(int *)number) {
            pthread_cond_wait(&changed, &mutex);
        }
        guarded++;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&mutex);
    return NULL;
}

CASE(condition_variables_lose_no_wakeup) {
    run_all(take_turns);
    EQ(guarded, THREADS * 50);
}

static void *spin_for_turns(void *number) {
    for (int i = 0; i < 3; i++) {
        while (word % THREADS != *(int *)number) {
        }
        word++;
    }
    return NULL;
}

CASE(spin_loops_are_preempted) {
    run_all(spin_for_turns);
    EQ(word, THREADS * 3);
}

CASE(a_spinning_process_lets_a_sleeper_wake) {
    atomic_int *flag = (atomic_int *)map_anonymous(PAGE, MAP_SHARED);
    FORKED(child) {
        usleep(1000);
        *flag = 1;
    }
    while (!*flag) {
    }
    EXITS(child, 0);
}

CASE(futex_timeouts_and_errors) {
    FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 1, NULL, 0), EAGAIN);
    EQ(futex(&word, FUTEX_WAKE_PRIVATE, 1, NULL, 0), 0);
    long start = now_ns(CLOCK_MONOTONIC);
    FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 10 * MS}, 0), ETIMEDOUT);
    CHECK(now_ns(CLOCK_MONOTONIC) >= start + 10 * MS);
    struct timespec deadline = from_ns(start + 30 * MS);
    FAILS(futex(&word, FUTEX_WAIT_BITSET_PRIVATE, 0, &deadline, -1), ETIMEDOUT);
    CHECK(now_ns(CLOCK_MONOTONIC) >= start + 30 * MS);
    start = now_ns(CLOCK_REALTIME);
    deadline = from_ns(start + 10 * MS);
    FAILS(futex(&word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &deadline, -1), ETIMEDOUT);
    CHECK(now_ns(CLOCK_REALTIME) >= start + 10 * MS);
    FAILS(futex(&word, FUTEX_WAIT_BITSET, 0, NULL, 0), EINVAL);
    FAILS(syscall(SYS_futex, (char *)&word + 1, FUTEX_WAKE, 1), EINVAL);
    tick(note_signal, 0);
    FAILS(futex(&word, FUTEX_WAIT_PRIVATE, 0, NULL, 0), EINTR);
}

static void *wait_on_word(void *unused) {
    EQ(futex(&word, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, WAITING_BITS), 0);
    return NULL;
}

// Requeueing counts the threads that it moves, which proves that they were waiting.
static void move_waiters_to_other_word(long waiters) {
    while (waiters > 0) {
        waiters -= OK(futex(&word, FUTEX_CMP_REQUEUE_PRIVATE, 0, (void *)INT_MAX, 0));
        usleep(1000);
    }
}

CASE(futex_requeue_and_wake_counts) {
    pthread_t threads[3];
    for (int i = 0; i < COUNT(threads); i++) {
        threads[i] = start_thread(wait_on_word, NULL);
    }
    FAILS(futex(&word, FUTEX_CMP_REQUEUE_PRIVATE, 0, (void *)1, 1), EAGAIN);
    move_waiters_to_other_word(COUNT(threads));
    EQ(futex(&word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, 0), 0);
    EQ(futex(&other_word, FUTEX_WAKE_PRIVATE, 1, NULL, 0), 1);
    EQ(futex(&other_word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, 0), 2);
    for (int i = 0; i < COUNT(threads); i++) {
        join(threads[i]);
    }
}

CASE(futex_bitsets_select_waiters) {
    pthread_t thread = start_thread(wait_on_word, NULL);
    move_waiters_to_other_word(1);
    EQ(futex(&other_word, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, ~WAITING_BITS), 0);
    EQ(futex(&other_word, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, WAITING_BITS), 1);
    join(thread);
}

CASE(a_shared_futex_is_found_at_any_address) {
    int fd = file_with("a", "");
    OK(ftruncate(fd, PAGE));
    sem_t *here = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    OK(sem_init(here, true, 0));
    FORKED(child) {
        nap();
        OK(sem_post(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)));
    }
    OK(sem_wait(here));
    EXITS(child, 0);
}

static void *lock_and_leave(void *lock) {
    EQ(pthread_mutex_lock(lock), 0);
    return NULL;
}

CASE(a_robust_mutex_outlives_its_owner) {
    pthread_mutex_t *lock = (pthread_mutex_t *)map_anonymous(PAGE, MAP_SHARED);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    EQ(pthread_mutex_init(lock, &attributes), 0);
    join(start_thread(lock_and_leave, lock));
    EQ(pthread_mutex_lock(lock), EOWNERDEAD);
    EQ(pthread_mutex_consistent(lock), 0);
    EQ(pthread_mutex_unlock(lock), 0);
    struct pipe_ends locked = new_pipe(0);
    FORKED(child) {
        lock_and_leave(lock);
        put(locked.writer, "x");
        nap();
        raise(SIGKILL);
    }
    get(locked.reader);
    EQ(pthread_mutex_lock(lock), EOWNERDEAD);
    DIES(child, SIGKILL);
}

static void *block_forever(void *unused) {
    get(new_pipe(0).reader);
    abort();
}

static void *exit_with_five(void *unused) { _exit(5); }

CASE(one_thread_ends_the_whole_process) {
    FORKED(child) {
        start_thread(block_forever, NULL);
        start_thread(exit_with_five, NULL);
        block_forever(NULL);
    }
    EXITS(child, 5);
}

static void *outlive(void *leader) {
    join(*(pthread_t *)leader);
    _exit(6);
}

CASE(a_process_outlives_its_first_thread) {
    static pthread_t leader;
    FORKED(child) {
        leader = pthread_self();
        start_thread(outlive, &leader);
        pthread_exit(NULL);
    }
    EXITS(child, 6);
}

CASE(a_blocked_thread_can_be_cancelled) {
    pthread_t thread = start_thread(block_forever, NULL);
    nap();
    EQ(pthread_cancel(thread), 0);
    CHECK(join(thread) == PTHREAD_CANCELED);
}

static void *fork_here(void *child_id) {
    FORKED(child) {
        EQ(gettid(), getpid());
    }
    *(pid_t *)child_id = child;
    return NULL;
}

CASE(any_thread_waits_for_a_child_of_another) {
    pid_t child = 0;
    join(start_thread(fork_here, &child));
    EXITS(child, 0);
}

static int store_and_end(void *unused) {
    other_word = 9;
    return 0;
}

CASE(the_old_clone_call_starts_a_thread) {
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    char *stack = map_anonymous(16 * PAGE, MAP_PRIVATE | MAP_STACK) + 16 * PAGE;
    pid_t stored = 0;
    word = 1;
    int thread = OK(clone(store_and_end, stack, flags, NULL, &stored, NULL, &word));
    EQ(stored, thread);
    while (word) {
        futex(&word, FUTEX_WAIT, 1, NULL, 0);
    }
    EQ(other_word, 9);
    FAILS(clone(store_and_end, stack, CLONE_VM | CLONE_THREAD, NULL), EINVAL);
}

CASE(thread_registration) {
    uintptr_t base = 0;
    OK(syscall(SYS_arch_prctl, ARCH_GET_FS, &base));
    EQ(base, pthread_self());
    EQ(syscall(SYS_set_tid_address, NULL), gettid());
    FAILS(syscall(SYS_set_robust_list, NULL, 1L), EINVAL);
}

static void *rename_thread(void *name) {
    OK(prctl(PR_SET_NAME, "a-name-that-is-too-long"));
    OK(prctl(PR_GET_NAME, name));
    return NULL;
}

CASE(each_thread_has_a_name) {
    char name[16];
    OK(prctl(PR_SET_NAME, "first"));
    join(start_thread(rename_thread, name));
    SAME(name, "a-name-that-is-");
    OK(prctl(PR_GET_NAME, name));
    SAME(name, "first");
}

CASE(processors) {
    cpu_set_t allowed;
    unsigned processor = UINT_MAX;
    OK(sched_yield());
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    CHECK(CPU_COUNT(&allowed) >= 1 && CPU_COUNT(&allowed) <= sysconf(_SC_NPROCESSORS_ONLN));
    OK(syscall(SYS_getcpu, &processor, NULL, NULL));
    CHECK(CPU_ISSET(processor, &allowed));
    CHECK(CPU_ISSET(OK(sched_getcpu()), &allowed));
    FAILS(syscall(SYS_sched_getaffinity, 0, 1, &allowed), EINVAL);
}
