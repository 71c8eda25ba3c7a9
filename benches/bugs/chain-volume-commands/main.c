// A block volume serves random reads and writes, with a rare administrative command among them.
// It logs nothing, so only the code that it runs shows how far it has come.
//
// The bug: flattening a clone copies only its newest extent from the snapshot. It takes five
// commands in order to lose data: snapshot, clone, grow, flatten, and drop the snapshot.
#include "../common.h"

enum { EXTENT = 1024, MAX_BLOCKS = 4 * EXTENT, COMMAND_ODDS = 6000 };
enum { SNAPSHOT, CLONE, GROW, FLATTEN, DROP_SNAPSHOT };

static uint8_t blocks[MAX_BLOCKS], snapshot[MAX_BLOCKS], expected[MAX_BLOCKS];
static bool shared[MAX_BLOCKS], has_snapshot, is_clone;
static int size = EXTENT;

static void take_snapshot(void) {
    memcpy(snapshot, blocks, sizeof snapshot);
    has_snapshot = true;
}

// The volume goes back to the snapshot, and shares each block until that is written.
static void clone_snapshot(void) {
    memcpy(expected, snapshot, sizeof expected);
    memset(shared, true, size);
    is_clone = true;
}

static void flatten(void) {
    for (int block = MENDED ? 0 : size - EXTENT; block < size; block++) {
        if (shared[block])
            blocks[block] = snapshot[block];
        shared[block] = false;
    }
    is_clone = false;
}

static void drop_snapshot(void) {
    memset(snapshot, 0, sizeof snapshot);
    has_snapshot = false;
}

static void read_or_write(bool is_write) {
    int block = random_below(size);
    if (is_write) {
        blocks[block] = expected[block] = random_below(256);
        shared[block] = false;
    } else {
        uint8_t value = shared[block] ? snapshot[block] : blocks[block];
        always(value == expected[block], "a block reads as it was written");
    }
}

int main(void) {
    memset(blocks, 0xff, size);
    memset(expected, 0xff, size);
    for (;; sleep_ms(100)) {
        uint32_t command = random_below(COMMAND_ODDS);
        if (command == SNAPSHOT && !has_snapshot)
            take_snapshot();
        else if (command == CLONE && has_snapshot && !is_clone)
            clone_snapshot();
        else if (command == GROW && is_clone && size < MAX_BLOCKS) // Only clones are thin.
            size += EXTENT;
        else if (command == FLATTEN && is_clone)
            flatten();
        else if (command == DROP_SNAPSHOT && has_snapshot && !is_clone)
            drop_snapshot();
        else
            read_or_write(command % 4 == 0);
    }
}
