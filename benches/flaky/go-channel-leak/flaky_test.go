// A worker whose caller has given up waits for ever to hand over its answer.
package flaky

import (
	"os"
	"sync"
	"testing"
	"time"
)

var mended = os.Getenv("MENDED") != ""

func lookUp(workers *sync.WaitGroup, key string) string {
	answers := make(chan string)
	if mended {
		answers = make(chan string, 1)
	}
	workers.Add(1)
	go func() {
		defer workers.Done()
		answers <- key + "'s value"
	}()
	limit := time.NewTimer(100 * time.Millisecond)
	defer limit.Stop()
	select {
	case answer := <-answers:
		return answer
	case <-limit.C:
		return "the default"
	}
}

func TestNoWorkerIsLeft(t *testing.T) {
	var workers sync.WaitGroup
	if lookUp(&workers, "colour") == "" {
		t.Fatal("there is no value")
	}
	waitFor(t, &workers)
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
