package proc

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// signalWhenOrphaned holds for a child of another user too: Go asks for the signal after it has changed the user.
func signalWhenOrphaned(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }

func inspect(pid int) (info, bool) { return readStat(pid, bootID()) }

func processTable() []info {
	var table []info
	boot := bootID()
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if row, ok := readStat(pid, boot); ok {
				table = append(table, row)
			}
		}
	}
	return table
}

// bootID tells apart start times, which count from the boot.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// readStat parses /proc/PID/stat, as proc(5) describes it.
func readStat(pid int, boot string) (info, bool) {
	const state, parent, threads, startTime = 0, 1, 17, 19 // counted from the field after the command
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	stat := string(data)
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if err != nil || open < 0 || end < open {
		return info{}, false
	}
	fields := strings.Fields(stat[end+1:])
	if len(fields) <= startTime {
		return info{}, false
	}
	row := info{ID: ID{PID: pid, Born: boot + "/" + fields[startTime]}, command: stat[open+1 : end]}
	row.parent, _ = strconv.Atoi(fields[parent])
	// The first thread shows as a zombie while the others may still hold the process's files.
	count, _ := strconv.Atoi(fields[threads])
	row.ended = (fields[state] == "Z" || fields[state] == "X") && count <= 1
	return row, true
}
