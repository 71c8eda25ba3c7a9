// Cases that fail on purpose, to prove that the harness notices.
#include "harness.h"

CASE(holds) { EQ(getpid(), gettid()); }

CASE(wrong_value) { EQ(strlen("two"), 2); }

CASE(wrong_errno) { FAILS(open("missing", O_RDONLY), EACCES); }

CASE(fails_in_a_child) {
    FORKED(child) {
        OK(close(UNOPENED));
    }
    EXITS(child, 0);
}

CASE(crashes) { abort(); }
