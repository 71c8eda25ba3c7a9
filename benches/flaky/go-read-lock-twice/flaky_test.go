// A reader takes its lock again, and so waits behind a writer that waits for it.
package flaky

import (
	"os"
	"sync"
	"testing"
	"time"
)

var mended = os.Getenv("MENDED") != ""

type registry struct {
	mu    sync.RWMutex
	names []string
}

func (r *registry) size() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.names)
}

func (r *registry) isEmpty() bool {
	if !mended {
		r.mu.RLock()
		defer r.mu.RUnlock()
	}
	return r.size() == 0
}

func (r *registry) add(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = append(r.names, name)
}

func TestReaderAndWriterFinish(t *testing.T) {
	r := &registry{}
	var group sync.WaitGroup
	group.Add(2)
	go func() { defer group.Done(); r.isEmpty() }()
	go func() { defer group.Done(); r.add("a") }()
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
