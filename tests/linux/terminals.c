// Pseudo-terminals.
#include "harness.h"
#include <pty.h>
#include <termios.h>
#include <utmp.h>

struct terminal {
    int master, slave;
};

static struct terminal new_terminal(tcflag_t off) {
    struct terminal it;
    struct termios settings;
    OK(openpty(&it.master, &it.slave, NULL, NULL, NULL));
    OK(tcgetattr(it.slave, &settings));
    settings.c_lflag &= ~off;
    OK(tcsetattr(it.slave, TCSANOW, &settings));
    return it;
}

// Linux may pass the text on in pieces.
static void expect(int fd, const char *text) {
    char all[PAGE] = "";
    for (size_t size = 0; size < strlen(text);) {
        size += OK(read(fd, all + size, sizeof all - 1 - size));
    }
    SAME(all, text);
}

CASE(lines_are_echoed_and_translated) {
    struct terminal it = new_terminal(0);
    CHECK(isatty(it.slave));
    SAME(ttyname(it.slave), ptsname(it.master));
    put(it.master, "in\r");
    SAME(get(it.slave), "in\n");
    expect(it.master, "in\r\n");
    put(it.slave, "out\n");
    expect(it.master, "out\r\n");
}

CASE(lines_are_edited) {
    struct terminal it = new_terminal(ECHO);
    put(it.master, "gone\025ab\177c");
    EQ(poll_one(it.slave, POLLIN, 10), 0);
    put(it.master, "\nnext\n\004");
    SAME(get(it.slave), "ac\n");
    SAME(get(it.slave), "next\n");
    SAME(get(it.slave), "");
}

CASE(raw_input_needs_no_line) {
    struct terminal it = new_terminal(ECHO | ICANON);
    put(it.master, "a\177");
    expect(it.slave, "a\177");
}

CASE(both_ends_see_the_size) {
    struct terminal it = new_terminal(0);
    struct winsize size = {.ws_row = 24, .ws_col = 80};
    OK(ioctl(it.master, TIOCSWINSZ, &size));
    size.ws_col = 0;
    OK(ioctl(it.slave, TIOCGWINSZ, &size));
    EQ(size.ws_col, 80);
}

CASE(the_master_sees_the_last_close) {
    struct terminal it = new_terminal(0);
    put(it.slave, "last");
    OK(close(it.slave));
    expect(it.master, "last");
    FAILS(read(it.master, &(char){0}, 1), EIO);
}

static pid_t log_in(struct terminal it) {
    FORKED(child) {
        OK(close(it.master));
        OK(login_tty(it.slave));
        EQ(tcgetpgrp(STDIN_FILENO), getpid());
        put(OK(open("/dev/tty", O_WRONLY)), "in");
        pause();
    }
    expect(it.master, "in");
    return child;
}

CASE(a_key_interrupts_the_foreground) {
    struct terminal it = new_terminal(0);
    pid_t child = log_in(it);
    put(it.master, "\003");
    DIES(child, SIGINT);
}

CASE(closing_the_master_hangs_up) {
    struct terminal it = new_terminal(0);
    pid_t child = log_in(it);
    OK(close(it.master));
    DIES(child, SIGHUP);
}
