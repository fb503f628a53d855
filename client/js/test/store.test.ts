import { expect, test } from "vitest";
import type { Store } from "../src/index.js";
import { accept, confirm, later, memoryStore, notify, pass, say, start } from "./rig.js";

/** Returns the store of a client that has closed while it held ids at version 1. */
async function storeWith(ids: string[]): Promise<Store> {
  const store = memoryStore();
  const { client, watch } = start({ store });
  for (const id of ids) watch(id);
  const socket = await accept();
  await confirm(socket);
  await say(socket, notify(Object.fromEntries(ids.map((id) => [id, 1]))));
  await client.close();
  return store;
}

test("a restart with 10,000 ids resends nothing, and hears only of what changed", async () => {
  const ids = [...Array.from({ length: 9999 }, (_, i) => `o/${i}`), "__proto__"];
  const { client } = start({ store: await storeWith(ids) });
  const heard: string[] = [];
  for (const id of ids) client.watch(id, () => heard.push(id));
  const socket = await accept();
  await say(socket, notify({ "o/1": 2, "o/2": 1, "o/3": 2 }));
  expect(socket.take()).toEqual([{ type: "hello", auth: "key", client: "T", cursor: "C", digest: expect.any(String) }]);
  expect(heard).toEqual(["o/1", "o/3"]);
});

test("a signal that comes before the application watches again is kept for it", async () => {
  const { watch } = start({ store: await storeWith(["a", "b", "c", "d"]) });
  const socket = await accept();
  await say(socket, notify({ a: 2 }, { unknown: ["d"] }));
  const heard = [watch("a"), watch("b"), watch("c", { version: null }), watch("d")];
  expect((await confirm(socket)).slice(1)).toEqual([{ type: "register", objects: { d: 1 } }]);
  await say(socket, notify({}, { unknown: ["d"] }));
  expect(heard).toEqual([[2], [], [1], [null]]);
});

test("a signal that was not handled before the stop is asked for again", async () => {
  const store = await storeWith(["busy", "unclaimed"]);
  const { client } = start({ store });
  client.watch("busy", () => later().promise);
  await say(await accept(), notify({ busy: 2, unclaimed: 2 }));
  await client.close();

  start({ store });
  expect((await accept()).take()[1]).toEqual({ type: "register", objects: { busy: null, unclaimed: null } });
});

test("stored ids that are not watched again within a minute are dropped", async () => {
  start({ store: await storeWith(["a", "b"]) }).watch("a");
  const socket = await accept({ heartbeat_ms: 100_000 });
  await pass(60_000);
  expect(socket.take().slice(1)).toEqual([{ type: "unregister", ids: ["b"] }]);
});

test("the state is saved while it runs, with its format and regions, and without the credential", async () => {
  const store = memoryStore();
  start({ store, token: "secret" });
  await accept();
  await pass(1000);
  expect(JSON.parse(store.state ?? "")).toMatchObject({
    format: 1,
    client: "T",
    regions: { west: "http://west.test" },
  });
  expect(store.state).not.toContain("secret");
});

test.each(["{", `{"format": 2, "client": "T"}`, `{"format": 1, "client": "T", "regions": {}, "ids": [[7, 1]]}`])(
  "the unusable state %s gives a cold start",
  async (state) => {
    const { watch, errors } = start({ store: memoryStore(state) });
    watch("a");
    expect((await accept()).take()).toEqual([
      { type: "hello", auth: "key" },
      { type: "register", objects: { a: null } },
    ]);
    expect(errors).toMatchObject([{ code: "store_failed" }]);
  },
);

test("a close before the store has loaded leaves the store as it is", async () => {
  const saved: string[] = [];
  const loading = later<string>();
  await start({ store: { load: () => loading.promise, save: (state) => void saved.push(state) } }).client.close();
  loading.resolve("");
  await pass(5000);
  expect(saved).toEqual([]);
});

test("close says so if the store fails", async () => {
  const { client } = start({ store: { load: () => undefined, save: () => Promise.reject(new Error("disk full")) } });
  await accept();
  await expect(client.close()).rejects.toMatchObject({ code: "store_failed", cause: { message: "disk full" } });
});
