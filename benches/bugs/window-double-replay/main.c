// A ledger appends deposits to a journal, and now and then folds the journal into a snapshot.
//
// The bug: recovery replays the whole journal, even entries that the snapshot holds. A crash after
// the new snapshot is in place, but before the journal is emptied, counts those deposits twice.
#include "../common.h"

enum { DEPOSIT = 10, JOURNAL_LIMIT = 25 };

static struct { int64_t last_entry, balance; } ledger;

static int recover(int journal) {
    int snapshot = open("/data/snapshot", O_RDONLY), entries = 0;
    if (snapshot >= 0) {
        must(read(snapshot, &ledger, sizeof ledger));
        close(snapshot);
    }
    for (int64_t entry; read(journal, &entry, sizeof entry) == sizeof entry; entries++) {
        if (MENDED && entry <= ledger.last_entry)
            continue;
        ledger.last_entry = entry;
        ledger.balance += DEPOSIT;
    }
    LOG("replayed %d entries, balance %ld", entries, ledger.balance);
    return entries;
}

static void compact(int journal) {
    int snapshot = must(open("/data/snapshot.new", O_WRONLY | O_CREAT | O_TRUNC, 0644));
    must(write(snapshot, &ledger, sizeof ledger));
    must(fsync(snapshot));
    close(snapshot);
    must(rename("/data/snapshot.new", "/data/snapshot"));
    int folder = must(open("/data", O_RDONLY));
    must(fsync(folder));
    close(folder);
    must(ftruncate(journal, 0));
    must(fsync(journal));
    LOG("compacted up to entry %ld", ledger.last_entry);
}

int main(void) {
    int journal = must(open("/data/journal", O_RDWR | O_CREAT | O_APPEND, 0644));
    int entries = recover(journal);
    always(ledger.balance == ledger.last_entry * DEPOSIT, "each deposit counts once");
    for (;;) {
        sleep_ms(50 + random_below(100));
        ledger.last_entry++;
        ledger.balance += DEPOSIT;
        must(write(journal, &ledger.last_entry, sizeof ledger.last_entry));
        must(fsync(journal));
        if (++entries >= JOURNAL_LIMIT) {
            compact(journal);
            entries = 0;
        }
    }
}
