// Fails one of two assertions. Given an argument, it exits from a signal handler instead, while it
// is in one of two loops.
#include <assert.h>
#include <signal.h>
#include <sys/random.h>
#include <unistd.h>

static void give_up(int signal) { _exit(signal); }

static void ship(int stock) { assert(stock > 0); }

static void refund(int balance) { assert(balance > 0); }

int main(int argc, char **argv) {
    unsigned char dice = 0;
    (void)argv;
    (void)getrandom(&dice, sizeof dice, 0);
    if (argc > 1) {
        (void)signal(SIGALRM, give_up);
        alarm(1);
        while (dice % 2) {
            pause();
        }
        for (;;) {
            sleep(2);
        }
    }
    if (dice % 2) {
        ship(0);
    }
    refund(0);
}
