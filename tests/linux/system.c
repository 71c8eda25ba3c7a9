// What programs learn about themselves and the machine: /proc, /sys, /dev and a few calls.
#include "harness.h"
#include <dirent.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

static long number_after(const char *path, const char *label) {
    char *found = strstr(contents(path), label);
    CHECK(found);
    return strtol(found + strlen(label), NULL, 10);
}

static char *numbered(const char *prefix, int number) {
    static char path[64];
    snprintf(path, sizeof path, "%s%d", prefix, number);
    return path;
}

static int entries_in(const char *path) {
    struct dirent **entries;
    return OK(scandir(path, &entries, NULL, NULL)) - 2;
}

CASE(names_and_sizes) {
    struct utsname names;
    struct sysinfo figures;
    OK(uname(&names));
    SAME(names.sysname, "Linux");
    SAME(names.machine, "x86_64");
    CHECK(names.nodename[0] && strtol(names.release, NULL, 10) >= 5);
    OK(sysinfo(&figures));
    CHECK(figures.totalram > 0 && figures.freeram <= figures.totalram && figures.procs > 0);
    CHECK(number_after("/proc/meminfo", "MemTotal:") > 0);
}

CASE(random_bytes_differ) {
    long values[5] = {0};
    EQ(getrandom(&values[0], 8, 0), 8);
    EQ(getrandom(&values[1], 8, GRND_NONBLOCK), 8);
    EQ(read(OK(open("/dev/urandom", O_RDONLY)), &values[2], 8), 8);
    EQ(read(OK(open("/dev/random", O_RDONLY)), &values[3], 8), 8);
    for (int i = 0; i < COUNT(values); i++) {
        for (int j = 0; j < i; j++) {
            CHECK(values[i] != values[j]);
        }
    }
    FAILS(getrandom(values, 8, 0x100), EINVAL);
}

CASE(null_zero_and_full) {
    long value = 1;
    int null = OK(open("/dev/null", O_RDWR | O_CREAT | O_TRUNC, 0666));
    put(null, "text");
    SAME(get(null), "");
    EQ(lseek(null, 10, SEEK_SET), 0);
    EQ(poll_one(null, POLLIN | POLLOUT, 0), POLLIN | POLLOUT);
    EQ(status_of("/dev/null").st_mode, S_IFCHR | 0666);
    EQ(status_of("/dev/null").st_rdev, makedev(1, 3));
    CHECK(!isatty(null));
    EQ(read(OK(open("/dev/zero", O_RDONLY)), &value, 8), 8);
    EQ(value, 0);
    FAILS(write(OK(open("/dev/full", O_WRONLY)), "x", 1), ENOSPC);
}

CASE(own_executable_and_folder) {
    char folder[PATH_MAX];
    EQ(strtol(link_target("/proc/self"), NULL, 10), getpid());
    EQ(link_target("/proc/self/exe")[0], '/');
    SAME(basename(link_target("/proc/self/exe")), program_invocation_short_name);
    EQ(memcmp(get(OK(open("/proc/self/exe", O_RDONLY))), "\177ELF", 4), 0);
    SAME(link_target("/proc/self/cwd"), getcwd(folder, sizeof folder));
    SAME(contents("/proc/self/cmdline"), program_invocation_name);
}

CASE(descriptors_are_listed) {
    char path[PATH_MAX];
    int before = entries_in("/proc/self/fd");
    int fd = file_with("a", "text");
    EQ(entries_in("/proc/self/fd"), before + 1);
    SAME(link_target(numbered("/proc/self/fd/", fd)), realpath("a", path));
    EQ(strncmp(link_target(numbered("/proc/self/fd/", new_pipe(0).reader)), "pipe:[", 6), 0);
    FAILS(access(numbered("/proc/self/fd/", UNOPENED), F_OK), ENOENT);
}

CASE(descriptors_can_be_reopened) {
    struct pipe_ends pipe = new_pipe(0);
    int fd = file_with("a", "text");
    SAME(get(fd), "text");
    OK(unlink("a"));
    SAME(contents(numbered("/dev/fd/", fd)), "text");
    put(OK(open(numbered("/dev/fd/", pipe.writer), O_WRONLY)), "piped");
    OK(dup2(pipe.reader, STDIN_FILENO));
    SAME(get(OK(open("/dev/stdin", O_RDONLY))), "piped");
}

CASE(own_status) {
    char expected[64];
    OK(prctl(PR_SET_NAME, "a name"));
    snprintf(expected, sizeof expected, "%d (a name) R %d %d ", getpid(), getppid(), getpgrp());
    char *line = contents("/proc/self/stat");
    EQ(strncmp(line, expected, strlen(expected)), 0);
    int fields = 2;
    for (char *space = strchr(line, ')'); (space = strchr(space + 1, ' '));) {
        fields++;
    }
    CHECK(fields >= 52);
    EQ(number_after("/proc/self/status", "\nPid:"), getpid());
    EQ(number_after("/proc/self/status", "\nThreads:"), 1);
    SAME(contents("/proc/self/comm"), "a name\n");
}

CASE(a_child_is_listed_until_it_is_reaped) {
    FORKED(child) {
        pause();
    }
    CHECK(S_ISDIR(status_of(numbered("/proc/", child)).st_mode));
    OK(kill(child, SIGKILL));
    DIES(child, SIGKILL);
    FAILS(access(numbered("/proc/", child), F_OK), ENOENT);
}

CASE(own_mappings) {
    char expected[64];
    char *pages = map_anonymous(3 * PAGE, MAP_PRIVATE);
    uintptr_t start = (uintptr_t)pages + PAGE;
    OK(mprotect(pages + PAGE, PAGE, PROT_READ));
    snprintf(expected, sizeof expected, "%08lx-%08lx r--p 00000000 ", start, start + PAGE);
    CHECK(strstr(contents("/proc/self/maps"), expected));
    CHECK(strstr(contents("/proc/self/maps"), "[stack]\n"));
    CHECK(strstr(contents("/proc/self/smaps"), expected));
    CHECK(strstr(contents("/proc/self/smaps"), "\nPrivate_Dirty:"));
}

CASE(the_stack_is_found_through_the_mappings) {
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    EQ(pthread_attr_getstack(&attributes, &bottom, &size), 0);
    CHECK((uintptr_t)&size - (uintptr_t)bottom < size);
}

static long resident_kibibytes(void) {
    return strtol(strchr(contents("/proc/self/statm"), ' '), NULL, 10) * (PAGE >> 10);
}

CASE(only_touched_memory_is_resident) {
    const long size = 64L << 20, most = 48L << 10;
    struct rusage usage;
    char *pages = map_anonymous(size, MAP_PRIVATE);
    long before = resident_kibibytes();
    CHECK(before > 0 && before < most);
    for (long at = 0; at < size; at += PAGE) {
        pages[at] = 1;
    }
    CHECK(resident_kibibytes() > before + most);
    CHECK(number_after("/proc/self/status", "\nRssAnon:") > most);
    CHECK(number_after("/proc/self/smaps_rollup", "\nRss:") > most);
    OK(munmap(pages, size));
    CHECK(number_after("/proc/self/status", "\nVmRSS:") < most);
    CHECK(number_after("/proc/self/status", "\nVmHWM:") > most);
    OK(getrusage(RUSAGE_SELF, &usage));
    CHECK(usage.ru_maxrss > most);
}

CASE(a_parent_learns_the_peak_of_its_child) {
    const long size = 32L << 20;
    struct rusage of_child, of_all;
    FORKED(child) {
        memset(map_anonymous(size, MAP_PRIVATE), 1, size);
    }
    EQ(wait4(child, NULL, 0, &of_child), child);
    OK(getrusage(RUSAGE_CHILDREN, &of_all));
    CHECK(of_child.ru_maxrss > 24L << 10 && of_all.ru_maxrss == of_child.ru_maxrss);
}

CASE(a_sleep_is_a_voluntary_switch) {
    long before = number_after("/proc/self/status", "\nvoluntary_ctxt_switches:");
    struct rusage usage;
    nap();
    CHECK(number_after("/proc/self/status", "\nvoluntary_ctxt_switches:") > before);
    OK(getrusage(RUSAGE_THREAD, &usage));
    CHECK(usage.ru_nvcsw > before);
}

CASE(writes_are_counted) {
    int fd = file_with("a", "");
    long bytes = number_after("/proc/self/io", "wchar:");
    long calls = number_after("/proc/self/io", "syscw:");
    put(fd, "seven b");
    EQ(number_after("/proc/self/io", "wchar:"), bytes + 7);
    EQ(number_after("/proc/self/io", "syscw:"), calls + 1);
}

CASE(details_of_a_descriptor) {
    int fd = OK(open("a", O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0600));
    put(fd, "four");
    EQ(number_after(numbered("/proc/self/fdinfo/", fd), "pos:"), 4);
    char *flags = strstr(contents(numbered("/proc/self/fdinfo/", fd)), "flags:");
    const int shown = O_ACCMODE | O_APPEND | O_CLOEXEC | O_CREAT;
    EQ(strtol(flags + strlen("flags:"), NULL, 8) & shown, O_WRONLY | O_APPEND | O_CLOEXEC);
    FAILS(access(numbered("/proc/self/fdinfo/", UNOPENED), F_OK), ENOENT);
}

CASE(a_lock_is_listed) {
    char expected[64];
    OK(flock(file_with("a", ""), LOCK_EX));
    snprintf(expected, sizeof expected, "FLOCK  ADVISORY  WRITE %d ", getpid());
    CHECK(strstr(contents("/proc/locks"), expected));
}

CASE(a_thread_has_no_threads_of_its_own) {
    OK(access("/proc/thread-self/fd", F_OK));
    FAILS(access("/proc/thread-self/task", F_OK), ENOENT);
}

CASE(own_auxiliary_vector) {
    unsigned long pair[2] = {0};
    int fd = OK(open("/proc/self/auxv", O_RDONLY));
    while (pair[0] != AT_ENTRY) {
        EQ(read(fd, pair, sizeof pair), sizeof pair);
    }
    EQ(pair[1], getauxval(AT_ENTRY));
}

CASE(kernel_settings) {
    CHECK(number_after("/proc/sys/net/core/somaxconn", "") >= 128);
    CHECK(strspn(contents("/proc/sys/vm/overcommit_memory"), "012") == 1);
    EQ(number_after("/proc/sys/kernel/ngroups_max", ""), 65536);
    CHECK(strstr(contents("/proc/filesystems"), "nodev\tproc\n"));
    CHECK(strstr(contents("/proc/self/mountinfo"), " /proc "));
    EQ(contents("/sys/devices/system/cpu/online")[0], '0');
    CHECK(contents("/sys/devices/system/clocksource/clocksource0/current_clocksource")[0]);
    FAILS(open("/proc/sys/no_such_setting", O_RDONLY), ENOENT);
}

// A kernel built without huge pages has neither file.
CASE(huge_page_settings) {
    if (chdir("/sys/kernel/mm/transparent_hugepage") != 0) {
        EQ(errno, ENOENT);
        return;
    }
    EQ(number_after("hpage_pmd_size", ""), 2 << 20);
    CHECK(strchr(contents("enabled"), '['));
}
