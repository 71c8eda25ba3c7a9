// A server signs tokens, and now and then replaces its key and the certificate for that key.
//
// The bug: each file is replaced atomically, but the pair is not. A crash while the certificate is
// being issued leaves the new key beside the old certificate.
#include "../common.h"

enum { TOKENS_PER_KEY = 60, ISSUE_MS = 8 };

// Gives 0, the built-in key or its certificate, until the first rotation.
static uint32_t load(const char *path) {
    uint32_t value = 0;
    int file = open(path, O_RDONLY);
    if (file >= 0) {
        must(read(file, &value, sizeof value));
        close(file);
    }
    return value;
}

static void replace(const char *path, uint32_t value) {
    int file = must(open("/data/new", O_WRONLY | O_CREAT | O_TRUNC, 0600));
    must(write(file, &value, sizeof value));
    must(fsync(file));
    close(file);
    must(rename("/data/new", path));
    int folder = must(open("/data", O_RDONLY));
    must(fsync(folder));
    close(folder);
}

static uint32_t certificate_for(uint32_t key) { return key * 2654435761; }

static uint32_t rotate(void) {
    uint32_t key = random_below(UINT32_MAX);
    replace("/data/key", key);
    sleep_ms(ISSUE_MS);
    replace("/data/certificate", certificate_for(key));
    LOG("rotated the key");
    return key;
}

int main(void) {
    uint32_t key = load("/data/key");
    if (MENDED && load("/data/certificate") != certificate_for(key))
        replace("/data/certificate", certificate_for(key));
    always(load("/data/certificate") == certificate_for(key), "the certificate matches the key");
    int audit = must(open("/data/audit", O_WRONLY | O_CREAT | O_APPEND, 0600));
    LOG("ready");
    for (int issued = 1;; issued++) {
        sleep_ms(50 + random_below(200));
        uint32_t token = key ^ issued;
        must(write(audit, &token, sizeof token));
        must(fsync(audit));
        if (issued % TOKENS_PER_KEY == 0)
            key = rotate();
    }
}
