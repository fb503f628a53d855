package libraries

import (
	"os"
	"sync"
	"testing"

	"github.com/roskva/roskva/e2e/rig"
)

// driverArgument makes the test binary the Go library's driver.
const driverArgument = "go-driver"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == driverArgument {
		driveGo(os.Stdin, os.Stdout)
		return
	}
	rig.Main(m)
}

// library is the command line of a driver.
type library []string

func goLibrary() library { return library{must(os.Executable()), driverArgument} }

func TestGoLibrary(t *testing.T) {
	suite(t, goLibrary(), scenario{"a node with 1,000 clients restarts", thousandClients})
}

type scenario struct {
	name string
	run  func(*stage)
}

// suite runs every scenario. Those that break a cluster take turns on it; more are further such ones.
func suite(t *testing.T, lib library, more ...scenario) {
	var clusters sync.WaitGroup
	defer clusters.Wait()
	clusters.Go(func() {
		t.Run("one region", func(t *testing.T) {
			s := newStage(t, lib, 3, "east")
			s.together(
				scenario{"the object API", objectAPI},
				scenario{"watch and unwatch", watchAndUnwatch},
				scenario{"a change between read and registration", changeBeforeRegistration},
				scenario{"a version that never comes", versionThatNeverComes},
				scenario{"a refused id", refusedID},
				scenario{"own writes", ownWrites},
				scenario{"a lost reply", lostReply},
				scenario{"concurrent transfers", concurrentTransfers},
				scenario{"a restart from the store", restartFromStore},
				scenario{"two processes with one token", sharedToken},
				scenario{"a relay stops forwarding", silentRelay},
				scenario{"a redirect to an unknown host", redirectToStranger},
				scenario{"a session", sessionAPI},
				scenario{"a session in a new process", sessionInNewProcess},
				scenario{"a session's lost replies", sessionLosesReplies},
				scenario{"a session runs out", sessionRunsOut},
				scenario{"the token is renewed", tokenRenewal},
				scenario{"the token is refused", tokenRefused},
				scenario{"the token expires during sleep", tokenExpiresAsleep},
			)
			s.inTurn(append([]scenario{
				{"10,000 registrations resume", resumeWithoutResending},
				{"stale and back", staleAndBack},
				{"the state is wiped", stateWiped},
			}, more...)...)
		})
	})
	clusters.Go(func() {
		t.Run("two regions", func(t *testing.T) {
			newStage(t, lib, 1, "east", "west").inTurn(
				scenario{"a region sends its clients away", regionSendsClientsAway},
				scenario{"a session stays with its draining region", sessionStaysWhileDraining},
				scenario{"a session leaves a region that is cut off", sessionLeavesCutOffRegion},
				scenario{"a session outlives its region", sessionOutlivesRegion},
				scenario{"a region is killed", regionKilled},
			)
		})
	})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
