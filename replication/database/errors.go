package database

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATE codes that Roskva tells apart, by PostgreSQL's names for them.
const (
	UniqueViolation              = "23505"
	ReadOnlySQLTransaction       = "25006" // also the fence's refusal
	InvalidSchemaName            = "3F000"
	SerializationFailure         = "40001"
	DeadlockDetected             = "40P01"
	InsufficientPrivilege        = "42501"
	UndefinedFunction            = "42883"
	UndefinedTable               = "42P01"
	ConfigurationLimitExceeded   = "53400"
	ObjectNotInPrerequisiteState = "55000"
	LockNotAvailable             = "55P03"
	CannotConnectNow             = "57P03"
	RaiseException               = "P0001"

	// LostWrites is Roskva's own, of a resync that would give up writes which the primary has lost.
	LostWrites = "RK001"
)

// Class is the first two characters of a SQLSTATE.
type Class string

// The classes that Roskva tells apart.
const (
	ClassConnection           Class = "08"
	ClassData                 Class = "22"
	ClassIntegrity            Class = "23"
	ClassRollback             Class = "40"
	ClassSyntaxOrAccess       Class = "42"
	ClassResources            Class = "53"
	ClassOperatorIntervention Class = "57"
	ClassSystem               Class = "58"
	ClassInternal             Class = "XX"
)

// SQLState returns the code of the PostgreSQL error in err's chain, or "".
func SQLState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// InClass says whether err's chain has a PostgreSQL error of one of the classes.
func InClass(err error, classes ...Class) bool {
	state := SQLState(err)
	return slices.ContainsFunc(classes, func(class Class) bool { return strings.HasPrefix(state, string(class)) })
}

// Mismatch says whether a statement failed because the data or the tables are not as it takes them to be.
func Mismatch(err error) bool { return InClass(err, ClassData, ClassIntegrity, ClassSyntaxOrAccess) }

// Explain turns a refusal by the database into its message and its hint, and leaves other errors as they are.
func Explain(err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return explained{pgErr}
	}
	return err
}

type explained struct{ cause *pgconn.PgError }

func (e explained) Unwrap() error { return e.cause }

func (e explained) Error() string {
	if e.cause.Hint == "" {
		return e.cause.Message
	}
	return e.cause.Message + ". " + e.cause.Hint
}
