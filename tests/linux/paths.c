// Folders, names and links.
#include "harness.h"
#include <dirent.h>
#include <linux/openat2.h>

CASE(making_and_removing_folders) {
    OK(mkdir("a", 0777));
    EQ(status_of("a").st_mode, S_IFDIR | 0755);
    OK(mkdirat(OK(open("a", O_RDONLY)), "b/", 0700));
    FAILS(mkdir("a", 0777), EEXIST);
    FAILS(mkdir("/", 0777), EEXIST);
    FAILS(mkdir("missing/a", 0777), ENOENT);
    FAILS(rmdir("a"), ENOTEMPTY);
    FAILS(rmdir("a/b/."), EINVAL);
    OK(unlinkat(AT_FDCWD, "a/b", AT_REMOVEDIR));
    OK(rmdir("a/"));
    FAILS(rmdir("a"), ENOENT);
}

CASE(unlinking) {
    file_with("file", "");
    OK(mkdir("folder", 0755));
    OK(symlink("folder", "link"));
    FAILS(unlink("folder"), EISDIR);
    FAILS(rmdir("file"), ENOTDIR);
    FAILS(rmdir("link"), ENOTDIR);
    FAILS(unlink("file/"), ENOTDIR);
    FAILS(unlinkat(AT_FDCWD, "file", 1), EINVAL);
    OK(unlink("link"));
    OK(unlinkat(AT_FDCWD, "file", 0));
    FAILS(unlink("file"), ENOENT);
    OK(access("folder", F_OK));
}

CASE(rename_replaces_atomically) {
    int old = file_with("a", "old");
    file_with("b", "new");
    ino_t inode = status_of("b").st_ino;
    OK(rename("b", "a"));
    SAME(contents("a"), "new");
    SAME(get(old), "old");
    FAILS(access("b", F_OK), ENOENT);
    OK(mkdir("folder", 0755));
    OK(renameat(AT_FDCWD, "a", OK(open("folder", O_RDONLY)), "c"));
    OK(rename("folder/c", "folder/c"));
    EQ(status_of("folder/c").st_ino, inode);
}

CASE(rename_errors) {
    file_with("file", "");
    OK(mkdir("empty", 0755));
    OK(mkdir("full", 0755));
    OK(mkdir("full/inner", 0755));
    FAILS(rename("missing", "a"), ENOENT);
    FAILS(rename("file", "empty"), EISDIR);
    FAILS(rename("empty", "file"), ENOTDIR);
    FAILS(rename("full", "full/inner/a"), EINVAL);
    CHECK(rename("empty", "full") == -1 && (errno == ENOTEMPTY || errno == EEXIST));
    FAILS(renameat2(AT_FDCWD, "full", AT_FDCWD, "empty", RENAME_NOREPLACE), EEXIST);
    OK(renameat2(AT_FDCWD, "file", AT_FDCWD, "moved", RENAME_NOREPLACE));
    OK(rename("full", "empty"));
    OK(access("empty/inner", F_OK));
}

CASE(open_folders_follow_a_rename) {
    char path[PATH_MAX];
    OK(mkdir("a", 0755));
    OK(mkdir("parent", 0755));
    file_with("a/file", "text");
    file_with("parent/sibling", "near");
    int top = OK(open(".", O_RDONLY));
    int folder = OK(open("a", O_RDONLY));
    OK(fchdir(folder));
    OK(renameat(top, "a", top, "parent/b"));
    SAME(get(OK(openat(folder, "file", O_RDONLY))), "text");
    SAME(contents("../sibling"), "near");
    CHECK(strstr(getcwd(path, sizeof path), "/parent/b"));
}

CASE(hard_links) {
    int fd = file_with("a", "text");
    OK(link("a", "b"));
    OK(symlink("a", "soft"));
    OK(linkat(AT_FDCWD, "soft", AT_FDCWD, "c", AT_SYMLINK_FOLLOW));
    OK(linkat(AT_FDCWD, "soft", AT_FDCWD, "d", 0));
    CHECK(S_ISLNK(status_of("d").st_mode));
    EQ(status_of("a").st_nlink, 3);
    EQ(status_of("a").st_ino, status_of("c").st_ino);
    OK(rename("a", "b"));
    OK(unlink("a"));
    put(fd, "T");
    SAME(contents("b"), "Text");
    EQ(status_of("b").st_nlink, 2);
    FAILS(link("b", "c"), EEXIST);
    FAILS(link(".", "e"), EPERM);
}

CASE(symbolic_links) {
    char part[4] = "....";
    OK(symlink("some/target", "a"));
    OK(symlinkat("a", AT_FDCWD, "b"));
    SAME(link_target("a"), "some/target");
    EQ(status_of("a").st_size, 11);
    EQ(status_of("a").st_mode, S_IFLNK | 0777);
    EQ(readlinkat(AT_FDCWD, "a", part, 3), 3);
    EQ(memcmp(part, "som.", 4), 0);
    FAILS(access("b", F_OK), ENOENT);
    FAILS(symlink("x", "a"), EEXIST);
    FAILS(symlink("", "c"), ENOENT);
    FAILS(readlink(".", part, 4), EINVAL);
}

CASE(resolution) {
    OK(mkdir("a", 0755));
    OK(mkdir("a/b", 0755));
    file_with("a/file", "text");
    OK(symlink("a/b", "deep"));
    OK(symlink("../file", "a/b/up"));
    OK(symlink("/dev", "absolute"));
    SAME(contents("./a//b/.././file"), "text");
    SAME(contents("deep/../file"), "text");
    SAME(contents("deep/up"), "text");
    CHECK(S_ISCHR(status_of("absolute/null").st_mode));
    CHECK(S_ISDIR(status_of("deep/").st_mode));
    EQ(status_of("/..").st_ino, status_of("/").st_ino);
    FAILS(access("missing/../a", F_OK), ENOENT);
    FAILS(access("a/file/..", F_OK), ENOTDIR);
}

CASE(resolution_limits) {
    char name[PATH_MAX + 1] = {0};
    OK(symlink("b", "a"));
    OK(symlink("a", "b"));
    FAILS(open("a", O_RDONLY), ELOOP);
    memset(name, 'x', NAME_MAX);
    OK(mkdir(name, 0755));
    name[NAME_MAX] = 'x';
    FAILS(mkdir(name, 0755), ENAMETOOLONG);
    memset(name, '/', PATH_MAX);
    FAILS(open(name, O_RDONLY), ENAMETOOLONG);
    file_with("\xff any\nbytes", "text");
    SAME(contents("\xff any\nbytes"), "text");
}

CASE(current_folder) {
    char path[PATH_MAX];
    int file = file_with("file", "");
    FAILS(chdir("file"), ENOTDIR);
    FAILS(fchdir(file), ENOTDIR);
    FAILS(chdir("missing"), ENOENT);
    FAILS(syscall(SYS_getcwd, path, 2), ERANGE);
    OK(mkdir("gone", 0755));
    OK(chdir("gone"));
    OK(rmdir("../gone"));
    FAILS(syscall(SYS_getcwd, path, sizeof path), ENOENT);
    FAILS(open("new", O_WRONLY | O_CREAT, 0644), ENOENT);
    OK(chdir("/"));
    EQ(syscall(SYS_getcwd, path, sizeof path), 2);
    SAME(path, "/");
}

CASE(listing) {
    struct dirent **entries;
    file_with("file", "");
    OK(mkdir("folder", 0755));
    OK(symlink("file", "link"));
    const char *names[] = {".", "..", "file", "folder", "link"};
    EQ(scandir(".", &entries, NULL, alphasort), COUNT(names));
    for (int i = 0; i < COUNT(names); i++) {
        SAME(entries[i]->d_name, names[i]);
        int type = entries[i]->d_type;
        CHECK(type == DT_UNKNOWN || type == (int)IFTODT(status_of(names[i]).st_mode));
    }
    EQ(entries[2]->d_ino, status_of("file").st_ino);
}

CASE(listing_in_both_forms) {
    char buffer[PAGE];
    int file = file_with("file", "");
    int folder = OK(open(".", O_RDONLY));
    FAILS(getdents64(file, buffer, sizeof buffer), ENOTDIR);
    FAILS(getdents64(folder, buffer, 8), EINVAL);
    EQ(getdents64(folder, buffer, sizeof buffer), 3 * 24);
    EQ(getdents64(folder, buffer, sizeof buffer), 0);
    EQ(syscall(SYS_getdents, OK(open(".", O_RDONLY)), buffer, sizeof buffer), 3 * 24);
    CHECK(memmem(buffer, 72, "file", 5));
}

CASE(removing_while_listing_misses_nothing) {
    enum { FILES = 1200 };
    char name[64];
    for (int i = 0; i < FILES; i++) {
        snprintf(name, sizeof name, "a-name-long-enough-to-need-several-reads-%d", i);
        OK(close(file_with(name, "")));
    }
    DIR *folder = opendir(".");
    int removed = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        removed += unlink(entry->d_name) == 0;
    }
    EQ(removed, FILES);
    rewinddir(folder);
    CHECK(readdir(folder) && readdir(folder) && !readdir(folder));
}

static long open_within(int folder, const char *path, int limits) {
    return syscall(SYS_openat2, folder, path, &(struct open_how){.resolve = limits},
                   sizeof(struct open_how));
}

CASE(a_walk_can_be_confined) {
    OK(mkdir("d", 0700));
    file_with("a", "outer");
    file_with("d/a", "inner");
    OK(symlink("/a", "d/absolute"));
    OK(symlink("a", "d/relative"));
    int folder = OK(open("d", O_PATH));
    SAME(get(OK(open_within(folder, "../a", 0))), "outer");
    SAME(get(OK(open_within(folder, "absolute", RESOLVE_IN_ROOT))), "inner");
    SAME(get(OK(open_within(folder, "/relative", RESOLVE_IN_ROOT))), "inner");
    SAME(get(OK(open_within(folder, "relative", RESOLVE_BENEATH))), "inner");
    FAILS(open_within(folder, "../a", RESOLVE_BENEATH), EXDEV);
    FAILS(open_within(folder, "absolute", RESOLVE_BENEATH), EXDEV);
    FAILS(open_within(folder, "relative", RESOLVE_NO_SYMLINKS), ELOOP);
    FAILS(open_within(folder, "/proc/self/cwd", RESOLVE_NO_MAGICLINKS), ELOOP);
    FAILS(open_within(folder, "/proc/self", RESOLVE_NO_XDEV), EXDEV);
    FAILS(open_within(folder, "a", RESOLVE_BENEATH | RESOLVE_IN_ROOT), EINVAL);
    FAILS(syscall(SYS_openat2, folder, "a", (long[]){O_RDONLY, 0600, 0}, 24L), EINVAL);
    FAILS(syscall(SYS_openat2, folder, "a", (long[64]){[63] = 1}, 512L), E2BIG);
}
