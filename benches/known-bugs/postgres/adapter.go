// An adapter for list-append on PostgreSQL. With the argument "maintain", it does chores instead.
package main

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"strings"
	"time"
)

const tables = 3

var schema = `CREATE EXTENSION IF NOT EXISTS amcheck;
	CREATE TABLE IF NOT EXISTS lists# (id bigint PRIMARY KEY, second bigint, elements text)
		WITH (fillfactor = ` + os.Getenv("FILL_FACTOR") + `);
	CREATE INDEX IF NOT EXISTS lists#_second ON lists# (second)`

// A refusal is the server's own error: its SQLSTATE, and then its message.
type refusal string

func (r refusal) Error() string { return string(r) }

var (
	server net.Conn
	input  *bufio.Reader
)

// choose asks the kernel, so that a branch of a timeline makes its own choices.
func choose(count int) int {
	number, _ := rand.Int(rand.Reader, big.NewInt(int64(count)))
	return int(number.Int64())
}

// exchange sends a message, and returns the first column of each row in the answer.
func exchange(kind, body string) (rows []string, err error) {
	server.Write(append(binary.BigEndian.AppendUint32([]byte(kind), uint32(len(body)+4)), body...))
	for head := make([]byte, 5); head[0] != 'Z'; {
		_, lost := io.ReadFull(input, head)
		data := make([]byte, max(binary.BigEndian.Uint32(head[1:]), 4)-4)
		if lost == nil {
			_, lost = io.ReadFull(input, data)
		}
		if lost != nil {
			server.Close()
			server = nil
			return nil, errors.New("the connection was lost")
		}
		switch head[0] {
		case 'D':
			rows = append(rows, string(data[6:]))
		case 'E':
			_, code, _ := strings.Cut(string(data), "\x00C")
			fields := strings.Split(code, "\x00")
			err = refusal(fields[0] + " " + fields[1][1:])
		}
	}
	return rows, err
}

func query(statement string) (rows []string, err error) {
	if server == nil {
		if server, err = net.Dial("tcp", "db:5432"); err != nil {
			return nil, errors.New("no connection")
		}
		input = bufio.NewReader(server)
		if _, err = exchange("", "\x00\x03\x00\x00user\x00postgres\x00\x00"); err != nil {
			return nil, err
		}
	}
	return exchange("Q", statement+"\x00")
}

func on(table int, statement string) ([]string, error) {
	return query(strings.ReplaceAll(statement, "#", fmt.Sprint(table)))
}

// perform finds the row by either of its keys. An append is an upsert, or an update or an insert.
func perform(step []any) error {
	key := int(step[1].(float64))
	where := fmt.Sprintf(" WHERE %s = %d", []string{"id", "second"}[choose(2)], key)
	if step[0] == "r" {
		rows, err := on(key%tables, "SELECT elements FROM lists#"+where)
		step[2] = json.RawMessage("[" + strings.Join(rows, ",") + "]")
		return err
	}
	element := int(step[2].(float64))
	insert := fmt.Sprintf("INSERT INTO lists# VALUES (%d, %d, '%d')", key, key, element)
	set := fmt.Sprintf(" SET elements = lists#.elements || ',%d'", element)
	if choose(2) == 0 {
		insert += " ON CONFLICT (id) DO UPDATE" + set
	} else if rows, err := on(key%tables, "UPDATE lists#"+set+where+" RETURNING id"); err != nil || rows != nil {
		return err
	}
	_, err := on(key%tables, insert)
	return err
}

func transact(f string, steps [][]any) (ending string, err error) {
	_, err = query("BEGIN ISOLATION LEVEL SERIALIZABLE")
	for table := 0; f == "setup" && table < tables && err == nil; table++ {
		_, err = on(table, schema)
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		err = perform(steps[i])
	}
	if err != nil {
		if server != nil {
			query("ROLLBACK")
		}
		return "fail", err
	}
	if _, err = query("COMMIT"); err == nil {
		return "ok", nil
	} else if strings.HasPrefix(err.Error(), "40001") {
		return "fail", err
	}
	return "info", err
}

// maintain runs a chore on some table, and then checks that table's indexes against its rows.
func maintain() {
	chores := []string{
		"VACUUM lists#", "VACUUM FREEZE lists#", "VACUUM FULL lists#", "ANALYZE lists#", "CHECKPOINT",
		"REINDEX TABLE lists#", "REINDEX TABLE CONCURRENTLY lists#",
		"REINDEX INDEX CONCURRENTLY lists#_second",
	}
	const indexes = " FROM pg_index WHERE indrelid = 'lists#'::regclass AND "
	for hasPassed := false; ; {
		time.Sleep(time.Duration(choose(1000)) * time.Millisecond)
		table := choose(tables)
		// A concurrent build that was cut short leaves an invalid index behind.
		invalid, _ := on(table, "SELECT indexrelid::regclass"+indexes+"NOT indisvalid")
		for _, index := range invalid {
			query("DROP INDEX CONCURRENTLY " + index)
		}
		on(table, chores[choose(len(chores))])
		_, err := on(table, "SELECT bt_index_check(indexrelid, true)"+indexes+"indisvalid")
		if err == nil && !hasPassed {
			hasPassed = true
			report(true, "")
		} else if err != nil && strings.HasPrefix(err.Error(), "XX") {
			report(false, err.Error())
		}
	}
}

func report(holds bool, details string) {
	path := os.Getenv("ANTITHESIS_OUTPUT_DIR") + "/sdk.jsonl"
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	json.NewEncoder(file).Encode(map[string]any{"antithesis_assert": map[string]any{
		"display_type": "Always", "message": "amcheck passes", "condition": holds, "details": details,
	}})
}

func main() {
	if len(os.Args) > 1 {
		maintain()
	}
	for requests, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var request struct {
			F     string
			Value [][]any
		}
		if requests.Decode(&request) != nil {
			return
		}
		if ending, err := transact(request.F, request.Value); err != nil {
			answers.Encode(map[string]any{"type": ending, "error": err.Error()})
		} else {
			answers.Encode(map[string]any{"type": ending, "value": request.Value})
		}
	}
}
