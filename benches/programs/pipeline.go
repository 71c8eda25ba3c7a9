// Sends records through JSON and a channel, and counts them.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"runtime"
	"strconv"
)

type record struct {
	ID   int
	Name string
	Tags []string
}

func encode(messages chan<- []byte) {
	defer close(messages)
	for i := 0; i < 400000; i++ {
		tags := []string{"t" + strconv.Itoa(i%7), "t" + strconv.Itoa(i%101)}
		message, err := json.Marshal(record{i, fmt.Sprintf("user-%d", i%977), tags})
		if err != nil {
			log.Fatal(err)
		}
		messages <- message
	}
}

func main() {
	// On more processors, idle threads spin, and the native time would depend on their number.
	runtime.GOMAXPROCS(1)
	messages := make(chan []byte, 64)
	go encode(messages)
	totals := map[string]int{}
	for message := range messages {
		var decoded record
		if err := json.Unmarshal(message, &decoded); err != nil {
			log.Fatal(err)
		}
		for _, tag := range decoded.Tags {
			totals[tag] += decoded.ID + len(decoded.Name)
		}
	}
	fmt.Println(totals)
}
