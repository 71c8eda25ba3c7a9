// A ledger that answers one line on each connection:
//
//	deposit ID ACCOUNT AMOUNT    gives the new balance; an ID counts once
//	balance ACCOUNT
//	total
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/antithesishq/antithesis-sdk-go/assert"
	"github.com/antithesishq/antithesis-sdk-go/lifecycle"
)

type deposit struct {
	id, account string
	amount      int
}

type ledger struct {
	sync.Mutex
	journal  *os.File
	balances map[string]int
	applied  map[string]bool
	total    int
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func parse(line string) (d deposit, ok bool) {
	_, err := fmt.Sscanf(line, "deposit %s %s %d\n", &d.id, &d.account, &d.amount)
	return d, err == nil && d.amount > 0
}

func (l *ledger) credit(d deposit) {
	l.balances[d.account] += d.amount
	l.total += d.amount
}

func open(path string) *ledger {
	journal := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	l := &ledger{journal: journal, balances: map[string]int{}, applied: map[string]bool{}}
	for line := range bytes.Lines(must(os.ReadFile(path))) {
		d, ok := parse(string(line))
		assert.AlwaysOrUnreachable(ok, "the journal is whole", nil)
		l.credit(d)
		// The planted bug: a restart forgets which deposits have been applied.
		l.applied[d.id] = os.Getenv("MENDED") != ""
	}
	return l
}

func (l *ledger) answer(line string) any {
	l.Lock()
	defer l.Unlock()
	if account, ok := strings.CutPrefix(line, "balance "); ok {
		return l.balances[strings.TrimSpace(account)]
	}
	if line == "total\n" {
		return l.total
	}
	d, ok := parse(line)
	if !ok {
		return "refused"
	}
	assert.Sometimes(l.applied[d.id], "a deposit arrives twice", nil)
	if !l.applied[d.id] {
		must(must(l.journal.WriteString(line)), l.journal.Sync())
		l.applied[d.id] = true
		l.credit(d)
	}
	return l.balances[d.account]
}

func main() {
	l := open("/data/journal")
	listener := must(net.Listen("tcp", ":7000"))
	lifecycle.SetupComplete(map[string]any{"total": l.total})
	for {
		connection := must(listener.Accept())
		go func() {
			defer connection.Close()
			if line, err := bufio.NewReader(connection).ReadString('\n'); err == nil {
				fmt.Fprintln(connection, l.answer(line))
			}
		}()
	}
}
