// Command porcupine times Porcupine on each history that it is given. For each it prints the
// verdict and the seconds that the check took, without the parsing.
package main

import (
	"fmt"
	"hash/maphash"
	"log"
	"math"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// An access has its answer in it. Both of Porcupine's data sets fit a register of strings.
type access struct {
	f, key, value, old string
	isUnknown          bool
}

var (
	logLine = regexp.MustCompile(`- (\d+)\s+:(\w+)\s+:(\w+)()\s+(?:\[(\w+) )?([\w:-]+)`)
	ednLine = regexp.MustCompile(`:process (\d+), :type :(\w+), :f :(\w+), :key "(.*)", :value ()"?([^"}]*)`)
	seed    = maphash.MakeSeed()
)

func step(state, input, _ any) (bool, any) {
	held, op := state.(string), input.(access)
	switch op.f {
	case "read", "get":
		return op.value == held, state
	case "append":
		return true, held + op.value
	case "cas":
		if op.old != held {
			return op.isUnknown, state
		}
	}
	return true, op.value
}

func byKey(history []porcupine.Operation) (parts [][]porcupine.Operation) {
	places := map[string]int{}
	for _, op := range history {
		key := op.Input.(access).key
		if _, isKnown := places[key]; !isKnown {
			places[key], parts = len(parts), append(parts, nil)
		}
		parts[places[key]] = append(parts[places[key]], op)
	}
	return parts
}

// Failed operations and unanswered reads are left out, as Elsewhen leaves them out.
func parse(text string, pattern *regexp.Regexp) (history []porcupine.Operation) {
	open := map[string]porcupine.Operation{}
	for place, fields := range pattern.FindAllStringSubmatch(text, -1) {
		process, kind := fields[1], fields[2]
		value := strings.TrimPrefix(fields[6], "nil")
		this := access{f: fields[3], key: fields[4], old: fields[5], value: value}
		op := open[process]
		switch {
		case kind == "invoke":
			this.isUnknown = true
			open[process] = porcupine.Operation{Input: this, Call: int64(place), Return: math.MaxInt64}
		case kind == "ok":
			history = append(history, porcupine.Operation{Input: this, Call: op.Call, Return: int64(place)})
		case kind == "info" && this.f != "read":
			history = append(history, op)
		}
	}
	return history
}

func main() {
	model := porcupine.Model{
		Partition: byKey,
		Init:      func() any { return "" },
		Step:      step,
		Hash:      func(state any) uint64 { return maphash.String(seed, state.(string)) },
	}
	for _, path := range os.Args[1:] {
		text, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		pattern := ednLine
		if strings.HasSuffix(path, ".log") {
			pattern = logLine
		}
		history := parse(string(text), pattern)
		start := time.Now()
		isValid := porcupine.CheckOperations(model, history)
		fmt.Println(isValid, time.Since(start).Seconds())
	}
}
