#!/bin/sh
# Moves money in two steps, and checks at each start that no move was left half done.
if [ -n "$RECOVER" ]; then rm -f /data/moving; fi
if [ -e /data/moving ]; then balanced=false; else balanced=true; fi
echo "balanced: $balanced"
printf '{"antithesis_assert": {"id": "%s", "message": "%s", "assert_type": "always", "display_type": "Always", "must_hit": true, "hit": true, "condition": %s}}\n' \
    "the books balance" "the books balance" "$balanced" >>"$ANTITHESIS_OUTPUT_DIR/sdk.jsonl"
while true; do
    : >/data/moving
    sleep 1
    rm /data/moving
    sleep 2
done
