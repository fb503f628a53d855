import { expect, test } from "vitest";
import { outcome, problem, serve, start } from "./rig.js";

/** Serves reads from versions, whose values are ten times as much, and commits through commit. */
function database(versions: Map<string, number>, commit: () => Response) {
  const calls = serve(({ url, body }) => {
    if (url.includes("/v1/txn")) return commit();
    const object = (version = 0) => (version ? { version, value: version * 10 } : { version });
    const ids: string[] = JSON.parse(body).ids;
    return Response.json({ objects: Object.fromEntries(ids.map((id) => [id, object(versions.get(id))])) });
  });
  return () => calls.filter(({ url }) => url.includes("/v1/txn"));
}

test("reads become conditions, and a conflict runs the function again under a new key", async () => {
  const versions = new Map([["__proto__", 1]]);
  const commits = database(versions, () => {
    if (versions.get("__proto__") === 2) return Response.json({ versions: { b: 3 }, durability: "local" });
    versions.set("__proto__", 2);
    return problem(409, "conflict");
  });
  const done = start().client.txn(async (tx) => {
    const [value, absent] = await tx.getAll(["__proto__", "b"]);
    tx.put("b", { value });
    tx.delete("__proto__");
    return [absent, await tx.get("b"), await tx.get("__proto__")];
  });
  expect(await outcome(done)).toEqual({
    result: [undefined, { value: 20 }, undefined],
    versions: new Map([["b", 3]]),
    durability: "local",
  });
  expect(commits().map(({ body }) => body)).toEqual([
    `{"if":{"__proto__":1,"b":0},"put":{"b":{"value":10}},"delete":["__proto__"]}`,
    `{"if":{"__proto__":2,"b":0},"put":{"b":{"value":20}},"delete":["__proto__"]}`,
  ]);
  expect(new Set(commits().map(({ headers }) => headers["Idempotency-Key"])).size).toBe(2);
});

test("endless conflicts back off, and end as a conflict", async () => {
  const commits = database(new Map(), () => problem(409, "conflict"));
  expect(await outcome(start().client.txn((tx) => tx.put("a", 1)))).toMatchObject({ code: "conflict", status: 409 });
  expect(commits().length).toBeGreaterThan(20);
  expect(commits().length).toBeLessThan(150);
});

test("a transaction that only reads is run again if its reads were of different moments", async () => {
  const versions = new Map(Object.entries({ a: 1, b: 1 }));
  const commits = database(versions, () => Response.error());
  const done = start().client.txn(async (tx) => {
    const a = await tx.get("a");
    versions.set("a", 2).set("b", 2);
    return [a, await tx.get("b")];
  });
  expect(await outcome(done)).toMatchObject({ result: [20, 20] });
  expect(commits()).toEqual([]);
});

test("an error of the function, or a value with no JSON form, commits nothing", async () => {
  const { client } = start();
  const commits = database(new Map(), () => Response.error());
  const failing = client.txn((tx) => {
    tx.put("a", 1);
    throw new Error("no funds");
  });
  await expect(failing).rejects.toThrow("no funds");
  await expect(client.txn((tx) => tx.put("a", undefined))).rejects.toMatchObject({ code: "bad_request" });
  await expect(client.commit({ put: { a: undefined } })).rejects.toMatchObject({ code: "bad_request" });
  expect(commits()).toEqual([]);
});

test("read gives JSON, bytes or neither, and a transaction refuses bytes", async () => {
  const { client } = start();
  const objects = { a: { version: 1, value: null }, b: { version: 2, base64: "/wA=" }, c: { version: 0 } };
  serve(() => Response.json({ objects }));
  expect([...(await client.read(["a", "b", "c"])).values()]).toStrictEqual([
    { version: 1, value: null, stale: false },
    { version: 2, bytes: Uint8Array.of(255, 0), stale: false },
    { version: 0, stale: false },
  ]);
  await expect(client.txn((tx) => tx.get("b"))).rejects.toMatchObject({ code: "not_json" });
});
