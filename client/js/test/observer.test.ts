import { expect, onTestFinished, test, vi } from "vitest";
import { Roskva, RoskvaError, type ObserveOptions, type Observer } from "../src/node.js";
import { east, later, outcome, pass, problem, serve, west, type Sent } from "./rig.js";

type Answers = Record<string, (body: { max: number; ids: string[] }) => Response | Promise<Response> | undefined>;

/** Runs an observer on a server that hands out each of ids once. Answers go before the server's own, by last segment. */
function observe(ids: string[], observer: Observer, answers: Answers = {}, options: ObserveOptions = {}) {
  const dirty = [...ids];
  const calls = serve((sent) => {
    const body = JSON.parse(sent.body ?? "{}");
    const answer = answers[verbOf(sent)]?.(body);
    if (answer) return answer;
    if (verbOf(sent) === "read") return snapshot(body.ids, 5);
    if (verbOf(sent) !== "claim") return Response.json({});
    const claims = dirty.splice(0, body.max).map((id) => ({ claim: id, id, version: 5, deleted: false, attempts: 0 }));
    return after(claims.length > 0 ? 0 : body.wait_ms).then(() => Response.json({ claims }));
  });
  const errors: RoskvaError[] = [];
  const client = new Roskva({ urls: [east, west], token: "key", timeoutMs: 5000, onError: (e) => errors.push(e) });
  onTestFinished(() => void client.close());
  const done = client.observe("sum", "in/", observer, options).then(
    () => "stopped",
    (error: unknown) => error,
  );
  const sent = (verb: string) => calls.filter((call) => verbOf(call) === verb).map(({ body }) => JSON.parse(body));
  return { client, calls, errors, done, sent, released: () => sent("release").flatMap(({ claims }) => claims) };
}

const verbOf = ({ url }: Sent) => new URL(url).pathname.split("/").at(-1) ?? "";
const after = (ms: number) => new Promise<void>((resolve) => (ms > 0 ? setTimeout(resolve, ms) : resolve()));
const never = () => new Promise<never>(() => {});
const names = (count: number) => Array.from({ length: count }, (_, i) => `in/${i}`);
const copy: Observer = async (tx, { id }) => tx.put("out", await tx.get(id));
const snapshot = (ids: string[], version: number) =>
  Response.json({ objects: Object.fromEntries(ids.map((id) => [id, { version, value: version }])) });

test("reads become conditions, and a conflict runs the function again with the same claim", async () => {
  let conflicts = 2;
  const commit = () => (conflicts-- > 0 ? problem(409, "conflict") : undefined);
  const { sent, calls, errors } = observe(["in/a"], copy, { commit }, { durability: "regions" });
  await pass(1000);
  const body = { claim: "in/a", if: { "in/a": 5 }, put: { out: 5 }, delete: [] };
  expect([sent("sum"), sent("commit"), errors]).toEqual([[{ prefix: "in/" }], [body, body, body], []]);
  const commits = calls.filter(({ url }) => url.endsWith("/commit?durability=regions"));
  expect(new Set(commits.map(({ headers }) => headers["Idempotency-Key"])).size).toBe(3);
});

test("a long poll outlasts the client's timeouts, and stays with its node", async () => {
  const { calls, errors } = observe([], copy);
  await pass(70_000);
  expect(calls.filter((call) => verbOf(call) === "claim")).toHaveLength(4);
  expect([new Set(calls.map(({ url }) => new URL(url).origin)).size, errors]).toEqual([1, []]);
});

test("claims grow with the workers' pace, and no more than `workers` run at once", async () => {
  let [running, most] = [0, 0];
  const work = async () => {
    most = Math.max(most, ++running);
    await after(10);
    running--;
  };
  const { sent, released } = observe(names(1000), work, {}, { workers: 4 });
  await pass(3000);
  expect([most, sent("commit").length, released(), sent("claim")[0].max]).toEqual([4, 1000, [], 4]);
  expect(sent("claim").length).toBeLessThan(20);
});

test("claims that find no worker early in their lease are given back, and a run that hangs fails", async () => {
  const work: Observer = (_, { id }) => id === "in/1" && never();
  const { sent, released } = observe(names(4), work, {}, { workers: 1, leaseMs: 8000 });
  await pass(2100);
  expect([released(), sent("fail")]).toEqual([["in/2", "in/3"], []]);
  await pass(6000);
  expect(sent("fail")).toEqual([{ claim: "in/1", error: expect.stringContaining("raise leaseMs") }]);
});

test.each<[string, Observer, Answers, string]>([
  ["a throw", () => Promise.reject(new TypeError("no price")), {}, "TypeError: no price"],
  ["a throw of what has no text", () => Promise.reject(Object.create(null)), {}, "throw an Error"],
  ["a write beyond the key's grants", copy, { commit: () => problem(403, "forbidden") }, "forbidden"],
  ["a read beyond the key's grants", copy, { read: () => problem(403, "forbidden") }, "forbidden"],
  ["a commit past a limit", copy, { commit: () => problem(413, "limit_exceeded") }, "limit_exceeded"],
])("%s counts against the object", async (_, work, answers, text) => {
  const { sent, errors } = observe(["in/a"], work, answers);
  await pass(100);
  expect(sent("fail")).toEqual([{ claim: "in/a", error: expect.stringContaining(text) }]);
  expect(errors).toMatchObject([{ code: "observer_failed" }]);
});

const down = () => problem(503, "no_primary");
const wrapped = new Error("no rate", { cause: new RoskvaError("network", "no answer") });

test.each<[string, Observer, Answers, number?]>([
  ["a conflict that lasts", copy, { commit: () => problem(409, "conflict") }],
  ["an outage at the commit", copy, { commit: down }],
  ["an outage at a read", copy, { read: down }],
  ["an outage that the function swallows", (tx) => tx.get("a").catch(() => {}), { read: down }],
  ["an outage that the function wraps", () => Promise.reject(wrapped), {}],
  ["a read that is silent for the whole lease", copy, { read: never }, 1000],
])("%s gives the claim back, and is no failure", async (_, work, answers, leaseMs) => {
  const { sent, released } = observe(["in/a"], work, answers, { leaseMs });
  await pass(20_000);
  expect([released(), sent("fail")]).toEqual([["in/a"], []]);
});

test("a run that finds a deleted object back is run again, and told so", async () => {
  const claims = [{ claim: "c", id: "in/0", version: 4, deleted: true, attempts: 0 }];
  const claim = () => (claims.length > 0 ? Response.json({ claims: claims.splice(0) }) : undefined);
  const work: Observer = async (tx, { id, deleted }) => tx.put("out", [deleted, await tx.get(id)]);
  const { sent } = observe([], work, { claim });
  await pass(1000);
  expect(sent("commit")).toEqual([{ claim: "c", if: { "in/0": 5 }, put: { out: [false, 5] }, delete: [] }]);
});

test("a spent claim is dropped", async () => {
  const { sent, released, errors } = observe(["in/a"], copy, { commit: () => problem(409, "claim_spent") });
  await pass(5000);
  expect([sent("commit").length, released(), sent("fail"), errors]).toEqual([1, [], [], []]);
});

test("a throw over values of different moments runs the function again", async () => {
  let reads = 0;
  const work: Observer = async (tx) => {
    if ((await tx.get("a")) !== (await tx.get("b"))) throw new Error("they differ");
  };
  const { sent } = observe(["in/a"], work, { read: ({ ids }) => snapshot(ids, reads++ === 0 ? 1 : 2) });
  await pass(1000);
  expect([sent("commit"), sent("fail")]).toMatchObject([[{ if: { a: 2, b: 2 } }], []]);
});

test("a throw after a stale read is not counted against the object", async () => {
  const work: Observer = async (tx) => {
    if ((await tx.get("a")) === undefined) throw new Error("it is missing");
  };
  const read = () => Response.json({ objects: { a: { version: 0 } } }, { headers: { "Roskva-Stale": "9" } });
  const { sent, released, errors } = observe(["in/a"], work, { read });
  await pass(2000);
  expect([sent("fail"), released(), errors]).toMatchObject([[], ["in/a"], [{ code: "observer_delayed" }]]);
});

test("a read in a region that lags waits for the change", async () => {
  let version = 4;
  const { sent, calls } = observe(["a"], copy, {
    read: ({ ids }) => snapshot(ids, version),
    a: () => new Response("5", { headers: { ETag: `"${(version = 5)}"` } }),
  });
  await pass(100);
  expect(calls.map(({ url }) => url)).toContain(`${east}/v1/objects/a?min_version=5`);
  expect(sent("commit")).toMatchObject([{ put: { out: 5 } }]);
});

test("it outlasts an outage of any length", async () => {
  let out = true;
  const { sent, errors } = observe(["in/a"], copy, { claim: () => (out ? down() : undefined) });
  await pass(300_000);
  out = false;
  await pass(5000);
  expect(sent("commit")).toHaveLength(1);
  expect(new Set(errors.map(({ code }) => code))).toEqual(new Set(["observer_delayed"]));
});

test.each([
  ["sum", 400, "bad_id"],
  ["sum", 403, "forbidden"],
  ["claim", 401, "unauthorized"],
  ["claim", 404, "not_found"],
  ["commit", 404, "not_found"],
])("it rejects when %s is answered with %i", async (verb, status, code) => {
  const { done, sent } = observe(["in/a"], copy, { [verb]: () => problem(status, code) });
  expect([await outcome(done), sent("fail")]).toMatchObject([{ code }, []]);
});

test("a bad name or option is refused before any call", async () => {
  const { client, calls, done } = observe([], copy, {}, { workers: 0 });
  const tries = ["", "..", "a/b", "a?b", "a".repeat(64)].map((name) => client.observe(name, "in/", copy));
  tries.push(client.observe("sum", "in/", copy, { leaseMs: NaN }));
  const refusals = await Promise.all([done, ...tries.map((each) => each.catch((error: unknown) => error))]);
  for (const refusal of refusals) expect(refusal).toMatchObject({ code: "bad_request" });
  expect(calls).toEqual([]);
});

test("a stop lets runs finish, gives the rest back, counts no throw, and leaves no timer", async () => {
  const [gate, stop] = [later<void>(), new AbortController()];
  const claims = names(4).map((id) => ({ claim: id, id, version: 5 }));
  const work: Observer = async (_, { id }) => {
    await gate.promise;
    if (id === "in/1") throw new Error("the pool of connections is closed");
  };
  const answers = { claim: () => Response.json({ claims }) };
  const { client, done, sent, released } = observe([], work, answers, { workers: 2, signal: stop.signal });
  await pass(10);
  stop.abort();
  const closed = client.close();
  await pass(10);
  expect([released(), await Promise.race([done, "running"])]).toEqual([["in/2", "in/3"], "running"]);
  gate.resolve();
  expect(await outcome(closed.then(() => done))).toBe("stopped");
  expect([sent("commit"), released(), sent("fail")]).toMatchObject([[{ claim: "in/0" }], ["in/2", "in/3", "in/1"], []]);
  expect(vi.getTimerCount()).toBe(0);
  await expect(client.observe("sum", "in/", copy)).rejects.toMatchObject({ code: "closed" });
});
