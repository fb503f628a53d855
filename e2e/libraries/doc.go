// Package libraries holds one suite of scenarios that the Go and the TypeScript library must both pass, on real nodes.
//
// Each library runs in a driver: a process that takes one JSON command a line on standard input, and prints one JSON
// event a line. The Go driver is the test binary itself. The TypeScript one is client/js/test/driver.mjs; its runs, and
// those that need nginx, have the build tag "check".
//
// Commands run concurrently. Each but "token" has an integer "n", and is answered by one {"event":"result","n":N},
// with "error":{"code","status","detail"} if it failed.
//
//	op        fields                        result
//	start     urls, store (a file, or "")   makes the client, and connects
//	token     token                         none: it answers a "token" event
//	watch     objects: {id: V or null}      for null, the store's version is used if it has one
//	unwatch   ids
//	put       id, value (text), if_match?,  version, durability
//	          durability?
//	get       id, min_version?              version, value
//	delete    id                            version
//	publish   ids                           versions
//	list      prefix                        ids, of all pages
//	transfer  from, to, amount              versions; by the retrying helper, on JSON numbers, with absent as 0
//	begin     session, value, ttl?          ticket; starts a session whose state is the text, under the name "session"
//	import    session, ticket
//	read      session                       value, ticket
//	save      session, value                ticket
//	end       session
//	crowd     urls, token, ids              makes a further client for each of ids, which watches it
//	census                                  members: the state, region, id and last signalled version of each of those
//	close                                   closes the client, saves the store, answers, and exits
//
// With "session", a watch, put or get is made through that session. Such a watch must be the driver's only one.
//
//	event     fields
//	status    state (connecting, live or stale), region
//	signal    id, version (null for unknown)
//	refused   id, code
//	token     none: the token callback, the only source of credentials, waits for the next "token" command
package libraries
