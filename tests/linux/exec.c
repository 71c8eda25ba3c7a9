// Starting programs.
#include "harness.h"
#include <spawn.h>
#include <sys/auxv.h>

extern char **environ;

static char *const no_variables[] = {NULL};

static void executable_with(const char *path, const char *text) {
    OK(close(file_with(path, text)));
    OK(chmod(path, 0755));
}

static char *output_of(char *const arguments[], char *const variables[]) {
    FORKED(child) {
        OK(dup2(file_with("output", ""), STDOUT_FILENO));
        OK(execve(arguments[0], arguments, variables));
    }
    EXITS(child, 0);
    return contents("output");
}

static int try_exec(char *path) { return execve(path, (char *[]){path, NULL}, no_variables); }

static void become_shell(const char *script) { OK(execl("/bin/sh", "sh", "-c", script, NULL)); }

CASE(arguments_and_variables_arrive) {
    char *arguments[] = {"/bin/sh", "-c", "printf '[%s]' \"$@\" \"$A\"", "sh", "", "a b", NULL};
    SAME(output_of(arguments, (char *[]){"A=x=y", NULL}), "[][a b][x=y]");
    SAME(output_of((char *[]){"/usr/bin/env", NULL}, no_variables), "");
}

CASE(long_arguments) {
    char *text = map_anonymous(64 * PAGE, MAP_PRIVATE);
    char *arguments[] = {"/bin/sh", "-c", "echo ${#0}", text, NULL};
    memset(text, 'x', 100000);
    SAME(output_of(arguments, no_variables), "100000\n");
    memset(text, 'x', 32 * PAGE);
    FAILS(execve(arguments[0], arguments, no_variables), E2BIG);
}

CASE(interpreter_lines) {
    executable_with("plain", "#!/bin/sh\necho \"$0 $1\"\n");
    SAME(output_of((char *[]){"./plain", "a", NULL}, no_variables), "./plain a\n");
    executable_with("spaced", "#! /usr/bin/printf  [%s] <%s>  \n");
    SAME(output_of((char *[]){"./spaced", "a", NULL}, no_variables), "[./spaced] <a>");
    executable_with("nested", "#!./plain\n");
    SAME(output_of((char *[]){"./nested", NULL}, no_variables), "./plain ./nested\n");
}

CASE(failures_return_to_the_caller) {
    OK(close(file_with("data", "#!/bin/sh\n")));
    executable_with("text", "echo no interpreter line\n");
    executable_with("empty", "");
    executable_with("cut", "\177ELF\2\1\1");
    executable_with("orphan", "#!/no/such/interpreter\n");
    executable_with("windows", "#!/bin/sh\r\n");
    executable_with("loop", "#!./loop\n");
    int kept = OK(open("data", O_RDONLY | O_CLOEXEC));
    FAILS(try_exec("missing"), ENOENT);
    FAILS(try_exec("data"), EACCES);
    FAILS(try_exec("."), EACCES);
    FAILS(try_exec("data/a"), ENOTDIR);
    FAILS(try_exec("text"), ENOEXEC);
    FAILS(try_exec("empty"), ENOEXEC);
    FAILS(try_exec("cut"), ENOEXEC);
    FAILS(try_exec("orphan"), ENOENT);
    FAILS(try_exec("windows"), ENOENT);
    FAILS(try_exec("loop"), ELOOP);
    OK(fcntl(kept, F_GETFD));
}

CASE(descriptors_close_only_when_marked) {
    int fd = file_with("a", "");
    FORKED(child) {
        OK(dup2(fd, 8));
        OK(dup2(fd, 9));
        OK(fcntl(9, F_SETFD, FD_CLOEXEC));
        become_shell("echo kept >&8; test ! -e /proc/self/fd/9");
    }
    EXITS(child, 0);
    SAME(contents("a"), "kept\n");
}

CASE(handlers_reset_and_ignoring_stays) {
    handle(SIGUSR1, note_signal, 0);
    signal(SIGTERM, SIG_IGN);
    FORKED(child) {
        become_shell("kill -TERM $$; kill -USR1 $$");
    }
    DIES(child, SIGUSR1);
}

CASE(an_alarm_survives_exec) {
    FORKED(child) {
        alarm(1);
        OK(execl("/bin/sleep", "sleep", "1000", NULL));
    }
    DIES(child, SIGALRM);
}

static void *exec_here(void *unused) {
    become_shell("echo $$ > pid; exit 3");
    return NULL;
}

CASE(exec_from_a_thread_keeps_the_process_id) {
    FORKED(child) {
        join(start_thread(exec_here, NULL));
    }
    EXITS(child, 3);
    EQ(strtol(contents("pid"), NULL, 10), child);
}

CASE(vfork_resumes_at_exec) {
    struct pipe_ends pipe = new_pipe(O_CLOEXEC);
    // NOLINTBEGIN(*vfork,*Vfork): shells and Python do as much in the child.
    pid_t child = vfork();
    if (child == 0) {
        dup2(pipe.reader, STDIN_FILENO);
        become_shell("read code; exit $code");
    }
    // NOLINTEND(*vfork,*Vfork)
    put(pipe.writer, "9\n");
    EXITS(child, 9);
}

CASE(spawning) {
    pid_t child;
    posix_spawn_file_actions_t actions;
    char *arguments[] = {"sh", "-c", "echo spawned", NULL};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "a", O_WRONLY | O_CREAT, 0644);
    EQ(posix_spawn(&child, "/bin/sh", &actions, NULL, arguments, environ), 0);
    EXITS(child, 0);
    SAME(contents("a"), "spawned\n");
    EQ(posix_spawn(&child, "missing", NULL, NULL, arguments, environ), ENOENT);
    EQ(system("exit 3"), W_EXITCODE(3, 0));
}

CASE(a_program_written_at_run_time) {
    EQ(system("cp /bin/true program"), 0);
    EQ(system("./program"), 0);
    EQ(system("cat /bin/false > program"), 0);
    EQ(system("./program"), W_EXITCODE(1, 0));
}

CASE(exec_through_a_descriptor) {
    int fd = OK(open("/bin/sh", O_RDONLY | O_CLOEXEC));
    FORKED(child) {
        OK(fexecve(fd, (char *[]){"sh", "-c", "exit 8", NULL}, no_variables));
    }
    EXITS(child, 8);
}

CASE(the_auxiliary_vector) {
    EQ(getauxval(AT_PAGESZ), PAGE);
    EQ(getauxval(AT_CLKTCK), 100);
    EQ(getauxval(AT_UID), getuid());
    EQ(getauxval(AT_SECURE), 0);
    CHECK(getauxval(AT_RANDOM) && getauxval(AT_PHDR) && getauxval(AT_ENTRY));
    SAME((char *)getauxval(AT_PLATFORM), "x86_64");
    SAME((char *)getauxval(AT_EXECFN), program_invocation_name);
}
