// A store does a short piece of upkeep every second. When one goes wrong, it falls back to another
// way of getting a good checkpoint, which takes many pieces.
//
// The bug: the last fallback rewrites the only copy in place. It takes four faults in order, each
// during a piece: a crash in a checkpoint, a stall in the rebuild, a step of the wall clock in the
// download, and a crash in the salvage.
#include "../common.h"

enum { PIECE_MS = 13, PIECES = 30, LEASE_MS = 1000, SKEW_MS = 20 };
enum mode { CHECKPOINT, REBUILD, DOWNLOAD, SALVAGE };

static const char *const TASKS[] = {"writing a checkpoint", "rebuilding from the journal",
                                    "downloading the archive", "salvaging the data file"};
static struct { int mode, piece, in_progress; } state;
static int control;

static void save(void) { must(pwrite(control, &state, sizeof state, 0)); }

static void enter(enum mode mode, const char *reason) {
    LOG("%s", reason);
    state.mode = mode;
    state.piece = 0;
}

static void recover(void) {
    must(read(control, &state, sizeof state));
    always(!(state.in_progress && state.mode == SALVAGE), "one good copy of the data is left");
    if (state.in_progress && state.mode == CHECKPOINT)
        enter(REBUILD, "warning: the checkpoint is torn, discarding it");
    state.in_progress = false;
    save();
    LOG("ready to accept connections");
}

static void do_piece(void) {
    LOG("%s, piece %d", TASKS[state.mode], state.piece);
    state.in_progress = !(MENDED && state.mode == SALVAGE); // Mended, it salvages into a copy.
    save();
    int64_t start = now_ms(), wall_start = clock_us(CLOCK_REALTIME) / 1000;
    sleep_ms(PIECE_MS);
    int64_t took = now_ms() - start, wall_took = clock_us(CLOCK_REALTIME) / 1000 - wall_start;

    if (state.mode == REBUILD && took > LEASE_MS)
        enter(DOWNLOAD, "warning: the lease on the journal expired, so it may be recycled");
    else if (state.mode == DOWNLOAD && labs(wall_took - took) > SKEW_MS)
        enter(SALVAGE, "error: the archive refused our signature, request time too skewed");
    else if (++state.piece == PIECES)
        enter(CHECKPOINT, "the checkpoint is complete");
    state.in_progress = false;
    save();
}

int main(void) {
    control = must(open("/data/control", O_RDWR | O_CREAT | O_DSYNC, 0644));
    recover();
    for (;;) {
        sleep_ms(750 + random_below(500));
        do_piece();
    }
}
