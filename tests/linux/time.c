// Clocks, sleeps and timers.
#include "harness.h"
#include <sys/times.h>
#include <sys/timex.h>
#include <x86intrin.h>

static timer_t new_timer(struct sigevent event) {
    timer_t timer;
    OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
    return timer;
}

static void arm(timer_t timer, int flags, long first_ns, long interval_ns) {
    struct itimerspec setting = {from_ns(interval_ns), from_ns(first_ns)};
    OK(timer_settime(timer, flags, &setting, NULL));
}

CASE(the_discipline_of_the_clock_can_be_read) {
    struct timex state = {0};
    long before = now_ns(CLOCK_REALTIME) / SECOND;
    CHECK(OK(syscall(SYS_adjtimex, &state)) <= TIME_ERROR);
    CHECK(state.time.tv_sec >= before && state.time.tv_sec <= now_ns(CLOCK_REALTIME) / SECOND);
    CHECK(state.tick >= 9000 && state.tick <= 11000);
    EQ(state.tolerance, 500L << 16);
    FAILS(syscall(SYS_adjtimex, NULL), EFAULT);
}

CASE(a_coarse_clock_moves_in_steps_behind_the_fine_one) {
    struct timespec step;
    struct timespec reading;
    OK(clock_getres(CLOCK_MONOTONIC_COARSE, &step));
    CHECK(step.tv_nsec >= MS);
    long first = now_ns(CLOCK_MONOTONIC_COARSE);
    while (now_ns(CLOCK_MONOTONIC_COARSE) == first) {
    }
    OK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC_COARSE, &reading));
    long next = reading.tv_sec * SECOND + reading.tv_nsec;
    CHECK(next - first > step.tv_nsec / 2 && next <= now_ns(CLOCK_MONOTONIC));
}

CASE(every_clock_advances) {
    clockid_t clocks[] = {CLOCK_REALTIME,           CLOCK_MONOTONIC,        CLOCK_MONOTONIC_RAW,
                          CLOCK_REALTIME_COARSE,    CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME,
                          CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
    struct timespec resolution;
    for (int i = 0; i < COUNT(clocks); i++) {
        OK(clock_getres(clocks[i], &resolution));
        CHECK(resolution.tv_sec == 0 && resolution.tv_nsec > 0);
        for (long start = now_ns(clocks[i]); now_ns(clocks[i]) <= start;) {
        }
    }
    FAILS(clock_gettime(1000, &resolution), EINVAL);
}

CASE(the_old_calls_agree_with_the_new) {
    struct timeval day;
    time_t stored = 0;
    long before = now_ns(CLOCK_REALTIME);
    OK(syscall(SYS_gettimeofday, &day, NULL));
    long seconds = syscall(SYS_time, &stored);
    long after = now_ns(CLOCK_REALTIME);
    long microseconds = day.tv_sec * 1000000 + day.tv_usec;
    CHECK(before / 1000 <= microseconds && microseconds <= after / 1000);
    CHECK(before / SECOND - 1 <= seconds && seconds <= after / SECOND);
    EQ(stored, seconds);
    CHECK(seconds > 1500000000);
}

CASE(the_cycle_counter_advances) {
    unsigned long long start = __rdtsc();
    nap();
    CHECK(__rdtsc() > start);
}

CASE(sleeping_uses_no_processor_time) {
    long used = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    long start = now_ns(CLOCK_MONOTONIC);
    OK(syscall(SYS_nanosleep, &(struct timespec){0, 300 * MS}, NULL));
    CHECK(now_ns(CLOCK_PROCESS_CPUTIME_ID) - used < now_ns(CLOCK_MONOTONIC) - start - 100 * MS);
}

CASE(processor_time_is_accounted) {
    struct rusage usage;
    struct tms ticks;
    FORKED(child) {
        do {
            OK(getrusage(RUSAGE_SELF, &usage));
        } while (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec < 40000);
    }
    EXITS(child, 0);
    OK(getrusage(RUSAGE_CHILDREN, &usage));
    CHECK(timerisset(&usage.ru_utime) || timerisset(&usage.ru_stime));
    CHECK(times(&ticks) != -1);
    CHECK(ticks.tms_cutime + ticks.tms_cstime >= 2);
    FAILS(getrusage(42, &usage), EINVAL);
}

CASE(sleeps_last_until_their_deadline) {
    clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME};
    for (int i = 0; i < COUNT(clocks); i++) {
        long start = now_ns(clocks[i]);
        EQ(clock_nanosleep(clocks[i], 0, &(struct timespec){0, 10 * MS}, NULL), 0);
        CHECK(now_ns(clocks[i]) >= start + 10 * MS);
        struct timespec deadline = from_ns(start + 30 * MS);
        EQ(clock_nanosleep(clocks[i], TIMER_ABSTIME, &deadline, NULL), 0);
        CHECK(now_ns(clocks[i]) >= start + 30 * MS);
        EQ(clock_nanosleep(clocks[i], TIMER_ABSTIME, &deadline, NULL), 0);
    }
    FAILS(nanosleep(&(struct timespec){0, SECOND}, NULL), EINVAL);
    FAILS(nanosleep(&(struct timespec){-1, 0}, NULL), EINVAL);
}

CASE(an_interrupted_sleep_tells_what_is_left) {
    struct timespec left = {0};
    tick(note_signal, SA_RESTART);
    FAILS(nanosleep(&(struct timespec){1000, 0}, &left), EINTR);
    CHECK(left.tv_sec > 900 && left.tv_sec <= 1000);
    FAILS(nanosleep(&(struct timespec){LONG_MAX, 0}, NULL), EINTR);
}

CASE(alarms) {
    struct itimerval setting;
    EQ(alarm(1000), 0);
    OK(getitimer(ITIMER_REAL, &setting));
    CHECK(setting.it_value.tv_sec > 900 && !timerisset(&setting.it_interval));
    FORKED(child) {
        EQ(alarm(1), 0);
        pause();
    }
    DIES(child, SIGALRM);
    CHECK(alarm(0) > 900);
    EQ(alarm(0), 0);
}

CASE(an_interval_timer_repeats) {
    struct itimerval old;
    long start = now_ns(CLOCK_MONOTONIC);
    tick(note_signal, 0);
    while (signals_seen < 3) {
        FAILS(pause(), EINTR);
    }
    CHECK(now_ns(CLOCK_MONOTONIC) - start >= 15 * MS);
    OK(setitimer(ITIMER_REAL, &(struct itimerval){0}, &old));
    EQ(old.it_interval.tv_usec, 5000);
    int seen = signals_seen;
    nap();
    EQ(signals_seen, seen);
    FAILS(setitimer(42, &old, NULL), EINVAL);
}

CASE(a_posix_timer_carries_its_value) {
    siginfo_t info;
    struct itimerspec left;
    sigset_t set = mask_signal(SIG_BLOCK, SIGUSR1);
    timer_t timer = new_timer((struct sigevent){.sigev_signo = SIGUSR1, .sigev_value = {42}});
    long deadline = now_ns(CLOCK_MONOTONIC) + 10 * MS;
    arm(timer, TIMER_ABSTIME, deadline, 0);
    EQ(sigwaitinfo(&set, &info), SIGUSR1);
    CHECK(now_ns(CLOCK_MONOTONIC) >= deadline);
    EQ(info.si_code, SI_TIMER);
    EQ(info.si_value.sival_int, 42);
    OK(timer_gettime(timer, &left));
    EQ(left.it_value.tv_sec + left.it_value.tv_nsec, 0);
    OK(timer_delete(timer));
    FAILS(timer_gettime(timer, &left), EINVAL);
}

CASE(a_posix_timer_defaults_to_the_alarm_signal) {
    timer_t timer;
    sigset_t set = mask_signal(SIG_BLOCK, SIGALRM);
    OK(timer_create(CLOCK_REALTIME, NULL, &timer));
    arm(timer, 0, MS, MS);
    nap();
    EQ(sigwaitinfo(&set, NULL), SIGALRM);
    CHECK(timer_getoverrun(timer) >= 10);
}

CASE(a_posix_timer_can_be_silent_or_disarmed) {
    struct itimerspec left;
    timer_t silent = new_timer((struct sigevent){.sigev_notify = SIGEV_NONE});
    timer_t fatal = new_timer((struct sigevent){.sigev_signo = SIGTERM});
    arm(silent, 0, MS, 0);
    arm(fatal, 0, 1000 * SECOND, 0);
    nap();
    OK(timer_gettime(fatal, &left));
    CHECK(left.it_value.tv_sec > 900 && left.it_value.tv_sec < 1000);
    FORKED(child) {
        FAILS(timer_gettime(fatal, &left), EINVAL);
    }
    EXITS(child, 0);
    arm(fatal, 0, 0, 0);
    OK(timer_gettime(fatal, &left));
    EQ(left.it_value.tv_sec, 0);
}
