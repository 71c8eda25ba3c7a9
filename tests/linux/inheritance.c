// Priority-inheritance futexes, and the mutexes that are made of them.
#include "harness.h"
#include <linux/futex.h>
#include <sched.h>

enum { THREADS = 4, ROUNDS = 200 };

static atomic_uint word, other_word;
static pthread_mutex_t mutex;
static long guarded;

static long futex(atomic_uint *address, int operation, int value, const void *timeout) {
    return syscall(SYS_futex, address, operation, value, timeout, &other_word, 0);
}

static void make_mutex(int robustness) {
    pthread_mutexattr_t attributes;
    EQ(pthread_mutexattr_init(&attributes), 0);
    EQ(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT), 0);
    EQ(pthread_mutexattr_setrobust(&attributes, robustness), 0);
    EQ(pthread_mutex_init(&mutex, &attributes), 0);
}

static void await_waiter(atomic_uint *address) {
    while (!(*address & FUTEX_WAITERS)) {
        sched_yield();
    }
}

CASE(the_word_names_the_owner) {
    FAILS(futex(&word, FUTEX_UNLOCK_PI, 0, NULL), EPERM);
    OK(futex(&word, FUTEX_TRYLOCK_PI, 0, NULL));
    EQ(word, gettid());
    FAILS(futex(&word, FUTEX_LOCK_PI, 0, NULL), EDEADLK);
    OK(futex(&word, FUTEX_UNLOCK_PI, 0, NULL));
    EQ(word, 0);
    word = FUTEX_TID_MASK;
    FAILS(futex(&word, FUTEX_LOCK_PI, 0, NULL), ESRCH);
}

static void *count(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        EQ(pthread_mutex_lock(&mutex), 0);
        long seen = guarded;
        sched_yield();
        guarded = seen + 1;
        EQ(pthread_mutex_unlock(&mutex), 0);
    }
    return NULL;
}

CASE(a_mutex_excludes_even_under_signals) {
    pthread_t threads[THREADS];
    make_mutex(PTHREAD_MUTEX_STALLED);
    for (int i = 0; i < THREADS; i++) {
        threads[i] = start_thread(count, NULL);
    }
    mask_signal(SIG_BLOCK, SIGALRM);
    tick(note_signal, 0);
    for (int i = 0; i < THREADS; i++) {
        join(threads[i]);
    }
    EQ(guarded, THREADS * ROUNDS);
}

static void *time_out(void *unused) {
    struct timespec deadline = from_ns(now_ns(CLOCK_REALTIME) + 20 * MS);
    mask_signal(SIG_UNBLOCK, SIGALRM);
    FAILS(futex(&word, FUTEX_TRYLOCK_PI, 0, NULL), EAGAIN);
    FAILS(futex(&word, FUTEX_LOCK_PI, 0, &deadline), ETIMEDOUT);
    return NULL;
}

CASE(a_wait_ends_at_its_deadline_and_not_at_a_signal) {
    word = gettid();
    mask_signal(SIG_BLOCK, SIGALRM);
    tick(note_signal, 0);
    join(start_thread(time_out, NULL));
}

static void *die_holding(void *unused) {
    EQ(pthread_mutex_lock(&mutex), 0);
    word = 1;
    await_waiter((atomic_uint *)&mutex);
    return NULL;
}

CASE(a_waiter_gets_the_mutex_of_a_dead_owner) {
    make_mutex(PTHREAD_MUTEX_ROBUST);
    pthread_t thread = start_thread(die_holding, NULL);
    while (!word) {
        sched_yield();
    }
    EQ(pthread_mutex_lock(&mutex), EOWNERDEAD);
    EQ(pthread_mutex_consistent(&mutex), 0);
    EQ(pthread_mutex_unlock(&mutex), 0);
    join(thread);
}

// It gives up its own lock if that would be a deadlock, and says whether it did.
static bool take_the_other(atomic_uint *own, atomic_uint *other) {
    bool is_refused = futex(other, FUTEX_LOCK_PI, 0, NULL) != 0;
    CHECK(!is_refused || errno == EDEADLK);
    CHECK(is_refused || (*other & FUTEX_TID_MASK) == (unsigned)gettid());
    OK(futex(own, FUTEX_UNLOCK_PI, 0, NULL));
    return is_refused;
}

static void *cross(void *unused) {
    other_word = gettid();
    return take_the_other(&other_word, &word) ? &word : NULL;
}

CASE(a_cycle_is_refused) {
    word = gettid();
    pthread_t thread = start_thread(cross, NULL);
    await_waiter(&word);
    bool is_refused = take_the_other(&word, &other_word);
    CHECK(join(thread) || is_refused);
}

static void *await_condition(void *unused) {
    OK(futex(&word, FUTEX_WAIT_REQUEUE_PI, 0, NULL));
    EQ(other_word & FUTEX_TID_MASK, gettid());
    return NULL;
}

CASE(a_requeued_waiter_wakes_with_the_lock) {
    other_word = gettid();
    pthread_t thread = start_thread(await_condition, NULL);
    while (OK(futex(&word, FUTEX_CMP_REQUEUE_PI, 1, NULL)) == 0) {
        sched_yield();
    }
    OK(futex(&other_word, FUTEX_UNLOCK_PI, 0, NULL));
    join(thread);
}
