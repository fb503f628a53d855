package proc

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// signalWhenOrphaned does nothing, as macOS has no such signal. Callers record each ID, and Kill it on their next run.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}

func inspect(pid int) (info, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return info{}, false
	}
	return describe(row), true
}

func processTable() []info {
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]info, len(rows))
	for i := range rows {
		table[i] = describe(&rows[i])
	}
	return table
}

func describe(row *unix.KinfoProc) info {
	const zombie = 5 // SZOMB in sys/proc.h
	born := row.Proc.P_starttime
	return info{
		ID:      ID{PID: int(row.Proc.P_pid), Born: fmt.Sprintf("%d.%06d", born.Sec, born.Usec)},
		parent:  int(row.Eproc.Ppid),
		command: unix.ByteSliceToString(row.Proc.P_comm[:]),
		ended:   row.Proc.P_stat == zombie,
	}
}
