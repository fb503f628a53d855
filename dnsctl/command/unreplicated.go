package command

import (
	"fmt"
	"strings"

	"github.com/roskva/roskva/failover/routing"
)

// unreplicated is the application's tables whose rows a failover leaves behind.
type unreplicated struct {
	// Tables names the first of them, and Count counts them all.
	Tables []string `json:"unreplicated"`
	Count  int      `json:"unreplicated_count"`
}

// unreplicatedOf goes by the primary's tables. If that region does not answer, the heir's are the best guess.
func unreplicatedOf(status routing.Status, heir string) unreplicated {
	row := status.Row(status.Primary)
	if !row.Led() && len(row.Unreplicated) == 0 {
		row = status.Row(heir)
	}
	return unreplicated{Tables: append([]string{}, row.Unreplicated...), Count: max(row.UnreplicatedCount, len(row.Unreplicated))}
}

// String is a paragraph for the operator, or "" if there are no such tables.
func (u unreplicated) String() string {
	if u.Count == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("These tables are not replicated, so their rows do not follow the primary:\n")
	for _, table := range u.Tables {
		fmt.Fprintf(&out, "  %s\n", oneLine(table))
	}
	if more := u.Count - len(u.Tables); more > 0 {
		fmt.Fprintf(&out, "  and %d more\n", more)
	}
	out.WriteString("`roskva track --replicate TABLE` copies a table's rows to every region.\n")
	return out.String()
}
