// Reading and changing a file's mode and times.
#include "harness.h"
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <utime.h>

static long modified_ns(const char *path) {
    struct timespec time = status_of(path).st_mtim;
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void backdate(const char *path) {
    OK(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0));
}

CASE(stat_in_every_form) {
    struct stat forms[5];
    int fd = file_with("a", "text");
    OK(symlink("a", "link"));
    OK(syscall(SYS_stat, "link", &forms[0]));
    OK(syscall(SYS_lstat, "a", &forms[1]));
    OK(syscall(SYS_fstat, fd, &forms[2]));
    OK(fstatat(AT_FDCWD, "link", &forms[3], 0));
    OK(fstatat(fd, "", &forms[4], AT_EMPTY_PATH));
    for (int i = 0; i < COUNT(forms); i++) {
        EQ(forms[i].st_mode, S_IFREG | 0644);
        EQ(forms[i].st_size, 4);
        EQ(forms[i].st_nlink, 1);
        EQ(forms[i].st_uid, geteuid());
        EQ(forms[i].st_ino, forms[0].st_ino);
        EQ(forms[i].st_dev, forms[0].st_dev);
        CHECK(forms[i].st_blksize >= 512);
    }
    OK(syscall(SYS_lstat, "link", &forms[1]));
    CHECK(S_ISLNK(forms[1].st_mode) && forms[1].st_ino != forms[0].st_ino);
    FAILS(fstatat(fd, "", &forms[0], 0), ENOENT);
    FAILS(fstatat(AT_FDCWD, "a", &forms[0], 1), EINVAL);
    FAILS(syscall(SYS_fstat, UNOPENED, &forms[0]), EBADF);
}

CASE(statx_agrees_with_stat) {
    struct statx status;
    int fd = file_with("a", "text");
    OK(symlink("a", "link"));
    OK(statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status));
    CHECK(status.stx_mask & STATX_SIZE);
    EQ(status.stx_size, 4);
    EQ(status.stx_mode, S_IFREG | 0644);
    EQ(status.stx_ino, status_of("a").st_ino);
    EQ(status.stx_mtime.tv_sec * SECOND + status.stx_mtime.tv_nsec, modified_ns("a"));
    OK(statx(AT_FDCWD, "link", AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_TYPE, &status));
    CHECK(S_ISLNK(status.stx_mode));
    FAILS(statx(AT_FDCWD, "missing", 0, STATX_TYPE, &status), ENOENT);
}

CASE(file_system_figures) {
    struct statfs by_path;
    struct statfs by_descriptor;
    OK(statfs(".", &by_path));
    OK(fstatfs(OK(open(".", O_RDONLY)), &by_descriptor));
    EQ(by_path.f_type, by_descriptor.f_type);
    CHECK(by_path.f_bsize >= 512 && by_path.f_namelen >= NAME_MAX);
    CHECK(by_path.f_bavail > 0 && by_path.f_bavail <= by_path.f_blocks);
    FAILS(statfs("missing", &by_path), ENOENT);
}

CASE(chmod_in_every_form) {
    int fd = file_with("a", "");
    OK(symlink("a", "link"));
    OK(chmod("link", 0600));
    EQ(status_of("a").st_mode, S_IFREG | 0600);
    OK(fchmod(fd, 04711));
    EQ(status_of("a").st_mode, S_IFREG | 04711);
    OK(fchmodat(AT_FDCWD, "a", 0666, 0));
    EQ(status_of("a").st_mode, S_IFREG | 0666);
    OK(fchmodat(AT_FDCWD, "a", 0640, AT_SYMLINK_NOFOLLOW));
    EQ(status_of("a").st_mode, S_IFREG | 0640);
    FAILS(chmod("missing", 0600), ENOENT);
}

CASE(creation_mask) {
    EQ(umask(077), 022);
    OK(creat("file", 0666));
    OK(mkdir("folder", 0777));
    EQ(status_of("file").st_mode & 07777, 0600);
    EQ(status_of("folder").st_mode & 07777, 0700);
    FORKED(child) {
        EQ(umask(0), 077);
    }
    EXITS(child, 0);
    EQ(umask(0), 077);
}

CASE(access_in_every_form) {
    int fd = file_with("a", "");
    OK(symlink("missing", "dangling"));
    OK(access("a", R_OK | W_OK));
    FAILS(access("a", X_OK), EACCES);
    OK(fchmod(fd, 0700));
    OK(syscall(SYS_faccessat, AT_FDCWD, "a", X_OK));
    OK(faccessat(AT_FDCWD, "a", X_OK, AT_EACCESS));
    OK(faccessat(AT_FDCWD, "dangling", F_OK, AT_SYMLINK_NOFOLLOW));
    FAILS(access("a", 8), EINVAL);
}

CASE(setting_times_in_old_forms) {
    file_with("a", "");
    OK(syscall(SYS_utime, "a", &(struct utimbuf){10, 20}));
    EQ(modified_ns("a"), 20 * SECOND);
    OK(syscall(SYS_utimes, "a", (struct timeval[]){{30, 0}, {40, 0}}));
    EQ(modified_ns("a"), 40 * SECOND);
    OK(syscall(SYS_futimesat, AT_FDCWD, "a", (struct timeval[]){{50, 0}, {60, 0}}));
    EQ(modified_ns("a"), 60 * SECOND);
    OK(syscall(SYS_utime, "a", NULL));
    CHECK(modified_ns("a") > 60 * SECOND);
}

CASE(setting_times) {
    int fd = file_with("a", "");
    OK(symlink("a", "link"));
    OK(futimens(fd, (struct timespec[]){{10, 0}, {20, 0}}));
    EQ(status_of("a").st_atime, 10);
    OK(utimensat(AT_FDCWD, "link", (struct timespec[]){{1, 0}, {2, 0}}, AT_SYMLINK_NOFOLLOW));
    EQ(modified_ns("link"), 2 * SECOND);
    OK(futimens(fd, (struct timespec[]){{0, UTIME_NOW}, {0, UTIME_OMIT}}));
    EQ(modified_ns("a"), 20 * SECOND);
    CHECK(status_of("a").st_atime > 10);
    FAILS(futimens(fd, (struct timespec[]){{0, SECOND}, {0, 0}}), EINVAL);
}

CASE(changes_move_the_modification_time) {
    long start = now_ns(CLOCK_REALTIME) - 2 * SECOND;
    int fd = file_with("a", "text");
    backdate("a");
    OK(fchmod(fd, 0600));
    SAME(get(fd), "text");
    EQ(modified_ns("a"), SECOND);
    put(fd, "more");
    CHECK(modified_ns("a") >= start);
    backdate("a");
    OK(ftruncate(fd, 1));
    CHECK(modified_ns("a") >= start);
    backdate(".");
    OK(unlink("a"));
    CHECK(modified_ns(".") >= start);
}

// ls and cp ask for these, and accept either answer.
CASE(absent_extended_attributes) {
    char value[64];
    file_with("a", "");
    CHECK(getxattr("a", "user.none", value, 64) == -1 && (errno == ENODATA || errno == ENOTSUP));
    CHECK(lgetxattr("a", "user.none", value, 64) == -1 && (errno == ENODATA || errno == ENOTSUP));
    FAILS(getxattr("missing", "user.none", value, 64), ENOENT);
}
