package check

// The SQLSTATEs that only Roskva could have brought upon transactions that share no row.
const serializationFailure, deadlockDetected = "40001", "40P01"

// DoesNoHarm checks P8, for a deployment of several regions.
func DoesNoHarm(h History) Verdict {
	v := Verdict{Promise: "P8", Title: "It does no harm"}
	if len(h.Statements) == 0 {
		return v.unchecked("It is about the application's own SQL, which Roskva's clients do not see.")
	}
	for _, s := range h.Statements {
		if !s.InFollower && (s.Code == serializationFailure || s.Code == deadlockDetected) {
			v.violatedf("a transaction that shares no row with another failed in %s: %s", s.Region, s.Err)
		} else if h.OnlyControllersLost && s.Err != "" {
			v.violatedf("only controllers were lost, and a transaction failed in %s: %s", s.Region, s.Err)
		}
	}
	for _, w := range h.Writes {
		if h.OnlyControllersLost && !w.Acknowledged() {
			v.violatedf("only controllers were lost, and the write of %s failed: %s", w.ID, w.Err)
		}
	}
	return v.judgedf("%d transactions of the application's own were tried on replicated tables.", len(h.Statements))
}
