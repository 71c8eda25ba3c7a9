// What a container answers otherwise than a host. These cases run only in the simulator.
#include "harness.h"
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/timex.h>

CASE(dockers_profile_refuses_these) {
    FAILS(unshare(CLONE_FILES), EPERM);
    FAILS(syscall(SYS_clone, (long)CLONE_NEWUSER, 0L), EPERM);
    FAILS(syscall(SYS_io_uring_setup, 1, (char[128]){0}), EPERM);
    FAILS(syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0L), EPERM);
    FAILS(personality(ADDR_NO_RANDOMIZE), EPERM);
    FAILS(adjtimex(&(struct timex){.modes = ADJ_STATUS}), EPERM);
    FAILS(syscall(SYS_set_mempolicy_home_node + 1), ENOSYS);
}

CASE(all_memory_is_on_node_zero) {
    unsigned long mask = 0;
    int value = -1;
    char *page = map_anonymous(PAGE, MAP_PRIVATE);
    OK(syscall(SYS_get_mempolicy, NULL, &mask, 65L, NULL, (long)MPOL_F_MEMS_ALLOWED));
    EQ(mask, 1);
    FAILS(syscall(SYS_set_mempolicy, MPOL_BIND, &(long){2}, 65L), EINVAL);
    OK(syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &(long){3}, 65L));
    OK(syscall(SYS_get_mempolicy, &value, &mask, 65L, NULL, 0L));
    CHECK(value == MPOL_INTERLEAVE && mask == 1);
    OK(syscall(SYS_mbind, page, PAGE, (long)MPOL_PREFERRED, &mask, 65L, MPOL_MF_MOVE));
    FAILS(syscall(SYS_mbind, PAGE, PAGE, (long)MPOL_BIND, &mask, 65L, 0), EFAULT);
    OK(syscall(SYS_get_mempolicy, &value, NULL, 0L, page, (long)(MPOL_F_NODE | MPOL_F_ADDR)));
    EQ(value, 0);
    int statuses[2];
    OK(syscall(SYS_move_pages, 0, 2L, (void *[]){page, NULL}, NULL, statuses, 0));
    CHECK(statuses[0] == 0 && statuses[1] == -EFAULT);
    EQ(syscall(SYS_migrate_pages, 0, 65L, &mask, &mask), 0);
}
