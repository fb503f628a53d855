import { expect, test } from "vitest";
import { Roskva } from "../src/index.js";
import { accept, east, later, outcome, pass, problem, serve, start, west, written } from "./rig.js";

const redirect = (to: string) => new Response(null, { status: 307, headers: { Location: to } });
const unreachable = () => Promise.reject(new TypeError("fetch failed"));

test("a write keeps its Idempotency-Key through retries, and obeys Retry-After", async () => {
  const { client } = start();
  const replies = [
    unreachable,
    () => problem(503, "outcome_unknown", { "Retry-After": "3" }),
    () => problem(429, "overloaded", { "Retry-After": "5" }),
    () => new Response("<html>", { status: 502 }),
  ];
  const calls = serve((_, count) => replies[count - 1]?.() ?? written(7));
  expect(await outcome(client.put("a", "x"))).toMatchObject({ version: 7 });
  await outcome(client.put("a", "x"));
  const keys = calls.map(({ headers }) => headers["Idempotency-Key"]);
  expect(keys).toEqual([...Array(5).fill(keys[0]), expect.stringMatching(/^[0-9a-f]{32}$/)]);
  expect(keys[5]).not.toBe(keys[0]);
  const waits = calls.slice(1).map(({ at }, i) => at - (calls[i]?.at ?? 0));
  expect(waits[1]).toBeGreaterThanOrEqual(3000);
  expect(waits[2]).toBeGreaterThanOrEqual(5000);
});

test("a refusal is not retried", async () => {
  const calls = serve(() => problem(412, "precondition_failed"));
  const error = await outcome(start().client.put("a/../b c", "x", { ifMatch: 3, durability: "local" }));
  expect(error).toMatchObject({ code: "precondition_failed", status: 412, message: "it is precondition_failed" });
  expect(calls).toMatchObject([
    { url: `${east}/v1/objects/a%2F..%2Fb%20c?durability=local`, headers: { "If-Match": '"3"' } },
  ]);
});

test("when its time is up, a write says whether it may have been made", async () => {
  const { client } = start({ timeoutMs: 5000 });
  serve(() => problem(503, "no_primary"));
  expect(await outcome(client.put("a", "x"))).toMatchObject({ code: "no_primary" });
  serve((_, count) => (count === 1 ? unreachable() : problem(503, "no_primary")));
  expect(await outcome(client.put("a", "x"))).toMatchObject({ code: "outcome_unknown" });
  serve(() => later<Response>().promise);
  expect(await outcome(client.put("a", "x"))).toMatchObject({ code: "outcome_unknown" });
  expect(await outcome(client.get("a"))).toMatchObject({ code: "network" });
});

test("a 401 asks for one new token", async () => {
  let asked = 0;
  const { client } = start({ token: () => `t${++asked}` });
  const calls = serve(() => problem(401, "unauthorized"));
  expect(await outcome(client.get("a"))).toMatchObject({ code: "unauthorized" });
  expect(calls.map(({ headers }) => headers.Authorization)).toEqual(["Bearer t1", "Bearer t2"]);
});

test("a 307 to a known region is followed with the credential and the body", async () => {
  const { client } = start();
  await accept();
  const target = `${west}/v1/objects/a?roskva_via=east`;
  const calls = serve(({ url }) => (url.startsWith(east) ? redirect(target) : written(1)));
  expect(await outcome(client.put("a", "body"))).toMatchObject({ version: 1 });
  expect(calls[1]).toMatchObject({ url: target, method: "PUT", body: "body", headers: calls[0]?.headers });
});

test("a 307 to an unknown host is not followed", async () => {
  const calls = serve(() => redirect(`${east}.elsewhere.test/v1/objects/a`));
  expect(await outcome(start({ timeoutMs: 3000 }).client.put("a", "x"))).toMatchObject({ code: "redirected" });
  expect(new Set(calls.map(({ url }) => url))).toEqual(new Set([`${east}/v1/objects/a`]));
});

test("two regions that redirect to each other make no tight loop", async () => {
  const calls = serve(({ url }) => redirect(`${url.startsWith(east) ? west : east}/v1/objects/a`));
  expect(await outcome(start({ urls: [east, west] }).client.get("a"))).toMatchObject({ code: "redirected" });
  expect(calls.length).toBeLessThan(200);
});

test("a silent node is given up, and later calls leave it alone", async () => {
  const { client } = start({ urls: [east, west] });
  const calls = serve(({ url }) => (url.startsWith(east) ? later<Response>().promise : written(1)));
  for (let i = 0; i < 3; i++) expect(await outcome(client.put("a", "x"))).toMatchObject({ version: 1 });
  expect(calls.map(({ url }) => new URL(url).origin)).toEqual([east, west, west, west]);
});

test("the circuit to the connection's own node stays open for longer after each failure", async () => {
  const { client } = start();
  await accept({ heartbeat_ms: 1e6 });
  const calls = serve(({ url }) => (url.startsWith(east) ? problem(503, "unavailable") : written(1)));
  for (let second = 0; second < 60; second++) {
    await outcome(client.put("a", "x"));
    await pass(1000);
  }
  // After rests of 2, 4, 8 and 16 s.
  expect(calls.filter(({ url }) => url.startsWith(east)).length).toBe(5);
});

test("a version that its own node lacks is sought elsewhere, and the next read is from its own node again", async () => {
  const { client } = start();
  await accept();
  const calls = serve(({ url }) =>
    url === `${east}/v1/objects/a?min_version=9`
      ? problem(503, "version_not_reached")
      : new Response("", { headers: { ETag: '"1"' } }),
  );
  await outcome(client.get("a", { minVersion: 9 }));
  await outcome(client.get("a"));
  expect(calls.map(({ url }) => new URL(url).origin)).toEqual([east, west, east]);
});

test("get tells a value, no value and no object apart", async () => {
  const { client } = start();
  const replies = [
    new Response(`{"é":1}`, { headers: { ETag: 'W/"5"', "Roskva-Stale": "9" } }),
    new Response(null, { status: 204, headers: { ETag: '"6"' } }),
    problem(404, "not_found"),
    new Response("another server", { status: 404 }),
  ];
  const calls = serve((_, count) => replies[count - 1] ?? Response.error());
  const object = await client.get("a", { minVersion: 5 });
  expect([object?.version, object?.stale, object?.json()]).toEqual([5, true, { é: 1 }]);
  expect(calls[0]?.url).toBe(`${east}/v1/objects/a?min_version=5`);
  expect(await client.get("a", { minVersion: null })).toMatchObject({ version: 6, bytes: undefined, stale: false });
  expect(await client.get("a")).toBeUndefined();
  await expect(client.get("a")).rejects.toMatchObject({ code: "bad_reply" });
  await expect(client.get("..")).rejects.toMatchObject({ code: "bad_id" });
});

test("list follows its pages", async () => {
  const pages = [
    { objects: [{ id: "p/a&b", version: 1 }], next: "p/a&b" },
    { objects: [{ id: "p/c", version: 2 }], next: null },
  ];
  const calls = serve((_, count) => Response.json(pages[count - 1]));
  const ids = [];
  for await (const { id } of start().client.list("p/")) ids.push(id);
  expect([ids, calls[1]?.url]).toEqual([["p/a&b", "p/c"], `${east}/v1/objects?prefix=p%2F&after=p%2Fa%26b`]);
});

test("list and read pass the stale mark on, also for an object that is absent", async () => {
  const { client } = start();
  const bodies = [{ objects: [{ id: "a", version: 1 }], next: null }, { objects: { b: { version: 0 } } }];
  serve((_, count) => Response.json(bodies[count - 1], { headers: { "Roskva-Stale": "9" } }));
  const listed = [];
  for await (const object of client.list("")) listed.push(object);
  expect(listed).toEqual([{ id: "a", version: 1, stale: true }]);
  expect((await client.read(["b"])).get("b")).toEqual({ version: 0, stale: true });
});

test("a signal and close each end a call", async () => {
  const { client } = start();
  serve(() => later<Response>().promise);
  const stop = new AbortController();
  const stopped = client.get("a", { signal: stop.signal });
  stop.abort("enough");
  expect(await outcome(stopped)).toBe("enough");
  const closed = outcome(client.get("a"));
  await client.close();
  expect([await closed, await outcome(client.get("a"))]).toMatchObject([{ code: "closed" }, { code: "closed" }]);
});

test.each([{ urls: [] }, { urls: "east.test" }, { urls: "http://u:secret@east.test" }, { token: "secret\n" }])(
  "the options %j are refused, and not quoted",
  (options) => {
    expect(() => new Roskva({ urls: east, token: "key", ...options })).toThrow(/^(?!.*secret).* must be /);
  },
);

test.each([
  ["outcome_unknown", () => problem(403, "forbidden")],
  ["outcome_unknown", () => problem(413, "limit_exceeded")],
  ["outcome_unknown", () => new Response("no such backend", { status: 404 })],
  ["precondition_failed", () => problem(412, "precondition_failed")],
])("a write whose reply is lost, and whose repeat is refused, fails with %s (%#)", async (code, refusal) => {
  serve((_, count) => (count === 1 ? unreachable() : refusal()));
  expect(await outcome(start().client.put("a", "x"))).toMatchObject({ code });
});
