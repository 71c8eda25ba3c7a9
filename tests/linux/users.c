// Users, groups and permissions. Each case says what holds for root and what for anyone else.
#include "harness.h"
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>

enum { USER = 60001, GROUP = 60002, EXTRA_GROUP = 60003, STRANGER = 60004 };

static bool is_root(void) { return geteuid() == 0; }

static void give_up_root(void) {
    if (is_root()) {
        OK(chown(".", USER, GROUP));
        OK(setgroups(1, &(gid_t){EXTRA_GROUP}));
        OK(setgid(GROUP));
        OK(setuid(USER));
    }
}

CASE(ids_agree) {
    uid_t real, effective, saved;
    OK(getresuid(&real, &effective, &saved));
    CHECK(real == getuid() && effective == geteuid() && saved == effective);
    OK(getresgid(&real, &effective, &saved));
    CHECK(real == getgid() && effective == getegid() && saved == effective);
    OK(setuid(getuid()));
    OK(setresgid(-1, -1, -1));
    EQ(getpwnam("root")->pw_uid, 0);
}

// libcap counts the capabilities this way as it loads.
CASE(the_capability_list_has_an_end) {
    OK(prctl(PR_CAPBSET_READ, CAP_CHOWN));
    FAILS(prctl(PR_CAPBSET_READ, 63), EINVAL);
}

CASE(root_is_given_up_for_good) {
    give_up_root();
    FAILS(setuid(0), EPERM);
    FAILS(seteuid(0), EPERM);
    FAILS(setreuid(-1, 0), EPERM);
    FAILS(setgid(STRANGER), EPERM);
    FAILS(setregid(STRANGER, -1), EPERM);
    FAILS(setgroups(0, NULL), EPERM);
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}));
    FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 101}), EPERM);
}

CASE(the_saved_id_leads_back_to_root) {
    if (!is_root()) {
        FAILS(seteuid(STRANGER), EPERM);
        return;
    }
    OK(chmod(".", 0755));
    OK(fchmod(file_with("secret", ""), 0600));
    OK(seteuid(USER));
    CHECK(getuid() == 0 && geteuid() == USER);
    FAILS(open("secret", O_RDONLY), EACCES);
    OK(access("secret", R_OK));
    OK(seteuid(0));
    OK(open("secret", O_RDONLY));
}

CASE(chown_in_every_form) {
    int fd = file_with("a", "");
    OK(symlink("a", "link"));
    OK(chown("a", -1, -1));
    FAILS(chown("missing", -1, -1), ENOENT);
    if (!is_root()) {
        FAILS(chown("a", STRANGER, -1), EPERM);
        FAILS(fchown(fd, -1, STRANGER), EPERM);
        return;
    }
    OK(chown("link", USER, -1));
    OK(fchown(fd, -1, GROUP));
    OK(lchown("link", STRANGER, -1));
    OK(fchownat(AT_FDCWD, "link", -1, EXTRA_GROUP, AT_SYMLINK_NOFOLLOW));
    CHECK(status_of("a").st_uid == USER && status_of("a").st_gid == GROUP);
    CHECK(status_of("link").st_uid == STRANGER && status_of("link").st_gid == EXTRA_GROUP);
}

CASE(file_modes_bind_all_but_root) {
    OK(close(OK(open("locked", O_WRONLY | O_CREAT, 0))));
    EQ(access("locked", R_OK | W_OK), is_root() ? 0 : -1);
    give_up_root();
    put(OK(open("a", O_WRONLY | O_CREAT, 0466)), "the creator may write");
    CHECK(status_of("a").st_uid == geteuid() && status_of("a").st_gid == getegid());
    OK(open("a", O_RDONLY));
    FAILS(open("a", O_RDWR), EACCES);
    FAILS(truncate("a", 0), EACCES);
    FAILS(access("a", W_OK), EACCES);
    FAILS(open("locked", O_RDONLY), EACCES);
    FAILS(chown("a", STRANGER, -1), EPERM);
    OK(unlink("locked"));
}

CASE(folder_modes) {
    give_up_root();
    OK(mkdir("folder", 0700));
    file_with("folder/a", "text");
    OK(chmod("folder", 0100));
    SAME(contents("folder/a"), "text");
    FAILS(open("folder", O_RDONLY), EACCES);
    FAILS(creat("folder/b", 0644), EACCES);
    FAILS(mkdir("folder/b", 0755), EACCES);
    FAILS(mkdir("folder/a", 0755), EEXIST);
    FAILS(unlink("folder/a"), EACCES);
    FAILS(rename("folder/a", "b"), EACCES);
    OK(chmod("folder", 0600));
    FAILS(access("folder/a", F_OK), EACCES);
    FAILS(chdir("folder"), EACCES);
    OK(chmod("folder", 0700));
}

CASE(supplementary_groups_grant_access) {
    gid_t groups[2];
    int fd = file_with("a", "text");
    if (!is_root()) {
        FAILS(setgroups(1, &(gid_t){EXTRA_GROUP}), EPERM);
        return;
    }
    OK(fchown(fd, STRANGER, EXTRA_GROUP));
    OK(fchmod(fd, 0640));
    give_up_root();
    EQ(getgroups(0, NULL), 1);
    EQ(getgroups(2, groups), 1);
    EQ(groups[0], EXTRA_GROUP);
    SAME(contents("a"), "text");
    FAILS(open("a", O_WRONLY), EACCES);
    FAILS(chmod("a", 0666), EPERM);
    FAILS(utimes("a", (struct timeval[]){{1, 0}, {1, 0}}), EPERM);
}

CASE(a_sticky_folder_protects_the_files_of_others) {
    int expected = is_root() ? -1 : 0;
    OK(mkdir("shared", 0755));
    OK(chmod("shared", 01777));
    file_with("shared/first", "");
    give_up_root();
    file_with("shared/second", "");
    OK(unlink("shared/second"));
    EQ(unlink("shared/first"), expected);
    CHECK(expected == 0 || errno == EPERM);
}

CASE(only_the_same_user_may_signal) {
    int expected = is_root() ? -1 : 0;
    FORKED(child) {
        give_up_root();
        EQ(kill(getppid(), 0), expected);
        CHECK(expected == 0 || errno == EPERM);
    }
    EXITS(child, 0);
}

static void *check_id_when_told(void *pipe) {
    get(((struct pipe_ends *)pipe)->reader);
    CHECK(!is_root());
    return NULL;
}

CASE(a_change_of_user_reaches_every_thread) {
    struct pipe_ends pipe = new_pipe(0);
    pthread_t thread = start_thread(check_id_when_told, &pipe);
    give_up_root();
    put(pipe.writer, "x");
    join(thread);
}
