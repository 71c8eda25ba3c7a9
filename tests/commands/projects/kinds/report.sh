#!/bin/sh
# Usage: report NAME KIND HIT CONDITION
report() {
    case $2 in
    Always) type=always must_hit=true ;;
    AlwaysOrUnreachable) type=always must_hit=false ;;
    Sometimes) type=sometimes must_hit=true ;;
    Reachable) type=reachability must_hit=true ;;
    Unreachable) type=reachability must_hit=false ;;
    esac
    printf '{"antithesis_assert": {"id": "%s", "message": "%s", "display_type": "%s", "assert_type": "%s", "must_hit": %s, "hit": %s, "condition": %s}}\n' \
        "$1" "$1" "$2" "$type" "$must_hit" "$3" "$4" >>"$ANTITHESIS_OUTPUT_DIR/sdk.jsonl"
}

if [ "$(od -An -N1 -tu1 /dev/urandom)" -lt 128 ]; then heads=true; else heads=false; fi
report "good: always true" Always true true
report "good: skipped" AlwaysOrUnreachable false false
report "good: sometimes heads" Sometimes true "$heads"
report "good: reached on heads" Reachable "$heads" "$heads"
report "good: avoided" Unreachable false false
report "unmet: never checked" Always false false
report "unmet: never true" Sometimes true false
report "unmet: never reached" Reachable false false
if [ -z "$SAFE" ]; then
    report "broken: always heads" Always true "$heads"
    report "broken: heads if checked" AlwaysOrUnreachable true "$heads"
    report "broken: reached" Unreachable true false
fi
