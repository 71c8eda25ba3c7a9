// Settings that programs make at their start, and read back.
#include "harness.h"
#include <asm/prctl.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/timex.h>
#include <sys/utsname.h>

enum { ONE_THREAD = 1, BEST_EFFORT = 2 << 13, NOBODY = 60001 };

CASE(a_child_inherits_slack_and_the_priority_on_the_disk) {
    OK(prctl(PR_SET_TIMERSLACK, 1234L));
    OK(syscall(SYS_ioprio_set, ONE_THREAD, 0, BEST_EFFORT | 6));
    FAILS(syscall(SYS_ioprio_set, ONE_THREAD, 0, 5 << 13), EINVAL);
    FAILS(syscall(SYS_ioprio_get, 9, 0), EINVAL);
    FORKED(child) {
        EQ(prctl(PR_GET_TIMERSLACK), 1234);
        EQ(syscall(SYS_ioprio_get, ONE_THREAD, 0), BEST_EFFORT | 6);
    }
    EXITS(child, 0);
}

CASE(the_policy_and_niceness_go_together) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice, priority;
        uint64_t times[3];
    } wanted = {.size = sizeof wanted, .policy = SCHED_BATCH, .nice = 19}, found;
    OK(syscall(SYS_sched_setattr, 0, &wanted, 0));
    EQ(sched_getscheduler(0), SCHED_BATCH);
    EQ(getpriority(PRIO_PROCESS, 0), 19);
    OK(syscall(SYS_sched_getattr, 0, &found, sizeof found, 0));
    CHECK(found.size == sizeof found && found.policy == SCHED_BATCH && found.nice == 19);
    FAILS(syscall(SYS_sched_getattr, 0, &found, 8, 0), EINVAL);
}

CASE(a_personality_changes_the_name_of_the_machine) {
    struct utsname names;
    OK(personality(PER_LINUX32));
    EQ(personality(0xffffffff), PER_LINUX32);
    OK(uname(&names));
    SAME(names.machine, "i686");
}

// Only root can act as another user.
CASE(files_have_a_user_of_their_own) {
    uid_t own = geteuid();
    uid_t expected = own == 0 ? NOBODY : own;
    OK(chmod(".", 0777));
    OK(close(OK(open("private", O_CREAT | O_WRONLY, 0600))));
    EQ(setfsuid(NOBODY), own);
    EQ(setfsuid(-1), expected);
    EQ(open("private", O_RDONLY) >= 0, expected == own);
    file_with("a", "");
    EQ(status_of("a").st_uid, expected);
    OK(setresuid(-1, own, -1));
    EQ(setfsuid(-1), own);
    EQ(setfsgid(-1), getegid());
}

CASE(the_gs_base_is_unused) {
    unsigned long base = 1;
    OK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base));
    EQ(base, 0);
}

CASE(only_the_real_clock_has_a_discipline) {
    OK(clock_adjtime(CLOCK_REALTIME, &(struct timex){0}));
    FAILS(clock_adjtime(CLOCK_MONOTONIC, &(struct timex){0}), EOPNOTSUPP);
}
