// Exercises what Go's runtime asks of Linux. The output is the same on every machine.
package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func goroutines() {
	var group sync.WaitGroup
	sizes := make(chan int)
	for i := 0; i < 200; i++ {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			time.Sleep(time.Duration(i) * time.Microsecond)
			sizes <- len(strings.Repeat("x", i<<10))
		}(i)
	}
	go func() { group.Wait(); close(sizes) }()
	total := 0
	for size := range sizes {
		total += size
	}
	fmt.Println("goroutines:", total)
}

// With one processor, only a signal takes it from a loop that calls nothing.
func preemption() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var spinning, stop atomic.Bool
	go func() {
		for spinning.Store(true); !stop.Load(); {
		}
	}()
	for !spinning.Load() {
		runtime.Gosched()
	}
	runtime.GC()
	stop.Store(true)
	fmt.Println("preempted")
}

func network() {
	listener := must(net.Listen("tcp4", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		server := must(listener.Accept())
		defer server.Close()
		fmt.Fprint(server, must(io.Copy(io.Discard, server)))
	}()
	client := must(net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr)))
	defer client.Close()
	client.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	_, err := client.Read(make([]byte, 1))
	fmt.Println("deadline:", errors.Is(err, os.ErrDeadlineExceeded))
	client.SetReadDeadline(time.Time{})
	must(client.Write(make([]byte, 1<<20)))
	client.CloseWrite()
	fmt.Println("received:", string(must(io.ReadAll(client))))
	fmt.Println("loopback:", must(net.InterfaceByName("lo")).Flags&net.FlagLoopback)
}

func processes() {
	command := exec.Command("tr", "a-z", "A-Z")
	command.Stdin = strings.NewReader("child")
	fmt.Println("output:", string(must(command.Output())))
	fmt.Println("failure:", exec.Command("sh", "-c", "exit 3").Run())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	must(exec.Command("sh", "-c", "kill -USR1 $PPID").Output())
	fmt.Println("signal:", <-signals)
}

var nowhere *int

func nilPointer() {
	defer func() { fmt.Println("recovered:", recover()) }()
	fmt.Println(*nowhere)
}

func main() {
	goroutines()
	preemption()
	network()
	processes()
	nilPointer()
}
