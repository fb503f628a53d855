import { expect, test } from "vitest";
import type { Ticket } from "../src/index.js";
import { accept, east, later, outcome, pass, problem, serve, start, west, written, type Sent } from "./rig.js";

const ticket = (token: string, region = "east"): Ticket => ({
  id: "s",
  region,
  token,
  sealed: `seal-${token}`,
  expires_at: "",
});
const issue = (token: string, region?: string) => () => Response.json(ticket(token, region));
const gone = () => problem(410, "session_gone");
const ended = () => problem(410, "session_ended");
const done = () => new Response(null, { status: 204 });
const put = () => written(1);

/** Answers calls in turn, and all further ones as the last. It returns what tells of the calls so far. */
function script(...steps: ((sent: Sent) => Response | Promise<Response>)[]): () => string[] {
  const calls = serve((sent, count) => steps[Math.min(count, steps.length) - 1]?.(sent) ?? Response.error());
  return () =>
    calls.map(({ method, url, headers, body }) =>
      [method, url, headers["Roskva-Session"], body].filter(Boolean).join(" "),
    );
}

test("a session stays where other calls are sent away", async () => {
  const { client } = start({ urls: [east, west] });
  const calls = script(issue("t1"), () => Response.error(), put, issue("t2"), put);
  const session = await client.startSession(1, { ttlSeconds: 2 });
  await outcome(client.put("x", ""));
  await session.save(2);
  await session.objects.put("x", "");
  await client.put("x", "");
  expect(calls()).toEqual([
    `POST ${east}/v1/sessions {"state":1,"ttl_seconds":2}`,
    `PUT ${east}/v1/objects/x`,
    `PUT ${west}/v1/objects/x`,
    `PUT ${east}/v1/session t1 {"state":2}`,
    `PUT ${east}/v1/objects/x t2`,
    `PUT ${west}/v1/objects/x`,
  ]);
});

test("a session is restored when its region is silent, and its listener hears of each ticket", async () => {
  const session = start({ urls: [east, west] }).client.importSession(ticket("t1"));
  const heard: unknown[] = [];
  session.onChange((next) => heard.push(next?.token));
  const calls = script(() => later<Response>().promise, gone, issue("t2", "west"), issue("t3", "west"), done);
  expect(await outcome(session.save(7))).toBeUndefined();
  expect(session.export()).toEqual(ticket("t3", "west"));
  await session.end();
  await session.end();
  expect([heard, session.ended, session.export()]).toEqual([["t2", "t3", undefined], true, undefined]);
  expect(calls()).toEqual([
    `PUT ${east}/v1/session t1 {"state":7}`,
    `PUT ${west}/v1/session t1 {"state":7}`,
    `POST ${west}/v1/sessions/restore {"sealed":"seal-t1"}`,
    `PUT ${west}/v1/session t2 {"state":7}`,
    `DELETE ${west}/v1/session t3`,
  ]);
});

test.each([
  ["session_ended", true, [ended]],
  ["session_ended", true, [gone, ended]],
  ["limit_exceeded", false, [() => problem(413, "limit_exceeded")]],
  ["outcome_unknown", false, [() => new Response("", { status: 504 })]],
  ["no_primary", false, [gone, () => problem(503, "no_primary")]],
  ["session_gone", false, [gone]],
  ["bad_reply", false, [() => Response.json({})]],
])("a save fails with %s, and the session has ended: %s", async (code, over, steps) => {
  const session = start().client.importSession(ticket("t1"));
  script(...steps);
  expect([await outcome(session.save(1)), session.ended]).toMatchObject([{ code }, over]);
});

test("saves take turns with the state that they were given, and one that is aborted leaves the line", async () => {
  const session = start().client.importSession(ticket("t"));
  const first = later<Response>();
  const calls = script(() => first.promise, issue("t3"));
  const stop = new AbortController();
  const state = { n: 1 };
  const saves = [undefined, stop.signal, undefined].map((signal) => {
    const saved = session.save(state, { signal }).catch((error: unknown) => error);
    state.n++;
    return saved;
  });
  stop.abort("enough");
  expect(await saves[1]).toBe("enough");
  first.resolve(issue("t1")());
  await Promise.all(saves);
  expect(calls()).toEqual([
    `PUT ${east}/v1/session t {"state":{"n":1}}`,
    `PUT ${east}/v1/session t1 {"state":{"n":3}}`,
  ]);
});

test("the connection carries the latest token of a session, while that has a watch", async () => {
  const session = start().client.importSession(ticket("t1"));
  const unwatch = session.watch("a", () => {});
  const socket = await accept();
  script(issue("t2"), done);
  for (const step of [() => session.save(1), unwatch, () => session.watch("b", () => {}), () => session.end()]) {
    await step();
    await pass();
  }
  const told = socket.take().filter((frame) => "session" in frame);
  expect(told).toMatchObject([
    { type: "hello", session: "t1" },
    ...["t2", "", "t2", ""].map((token) => ({ type: "session", session: token })),
  ]);
});

test("what is no ticket, state or time to live is refused", async () => {
  const { client } = start();
  expect(() => client.importSession(JSON.parse("null"))).toThrow(/no token/);
  await expect(client.startSession(undefined)).rejects.toMatchObject({ code: "bad_request" });
  await expect(client.startSession(1, { ttlSeconds: 0.5 })).rejects.toMatchObject({ code: "bad_request" });
});

test("a session gets past two silent nodes, one of them the connection's", async () => {
  const session = start({ urls: [east, "http://east-2.test"] }).client.importSession(ticket("t1"));
  await accept({ heartbeat_ms: 1e6 });
  const steps = [gone, issue("t2", "west"), () => Response.json({ state: 7 })];
  const calls = serve(({ url }) => (url.startsWith(west) && steps.shift()?.()) || later<Response>().promise);
  expect([await outcome(session.read()), calls.length]).toEqual([7, 5]);
});
