// A test takes it for granted that two lines run within the life of a lease.
package flaky

import (
	"os"
	"testing"
	"time"
)

var mended = os.Getenv("MENDED") != ""

type lease struct {
	now   func() time.Time
	until time.Time
}

func (l *lease) renew() { l.until = l.now().Add(200 * time.Millisecond) }

func (l *lease) isHeld() bool { return l.now().Before(l.until) }

func TestRenewedLeaseIsHeld(t *testing.T) {
	l := &lease{now: time.Now}
	if start := time.Now(); mended {
		l.now = func() time.Time { return start }
	}
	l.renew()
	if !l.isHeld() {
		t.Fatal("the lease has run out")
	}
}
