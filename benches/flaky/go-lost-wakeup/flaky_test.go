// A waiter looks at the flag before it takes the lock, and so may sleep through the only signal.
package flaky

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var mended = os.Getenv("MENDED") != ""

type gate struct {
	mu   sync.Mutex
	cond *sync.Cond
	open atomic.Bool
}

func (g *gate) wait() {
	if g.open.Load() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !mended || !g.open.Load() {
		g.cond.Wait()
	}
}

func (g *gate) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open.Store(true)
	g.cond.Broadcast()
}

func TestWaiterIsReleased(t *testing.T) {
	g := &gate{}
	g.cond = sync.NewCond(&g.mu)
	var group sync.WaitGroup
	group.Add(2)
	go func() { defer group.Done(); g.release() }()
	go func() { defer group.Done(); g.wait() }()
	waitFor(t, &group)
}

func waitFor(t *testing.T, group *sync.WaitGroup) {
	done := make(chan struct{})
	go func() { group.Wait(); close(done) }()
	limit := time.NewTimer(5 * time.Second)
	defer limit.Stop()
	select {
	case <-done:
	case <-limit.C:
		t.Fatal("the goroutines are stuck")
	}
}
