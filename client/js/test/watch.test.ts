import { expect, test } from "vitest";
import type { RoskvaError } from "../src/index.js";
import { accept, confirm, heartbeat, later, notify, pass, say, start } from "./rig.js";

test("a cold start, a change and an unknown version reach the one listener", async () => {
  const heard = start().watch("a");
  const socket = await accept();
  expect(await confirm(socket)).toEqual([
    { type: "hello", auth: "key" },
    { type: "register", objects: { a: null } },
  ]);
  for (const frame of [notify({ a: 1 }), notify({ a: 1 }), notify({ a: 2 }), notify({}, { unknown: ["a"] })]) {
    await say(socket, frame);
  }
  await say(socket, { type: "of a later server" }, notify({ a: 2, unwatched: 1 }));
  expect(heard).toEqual([1, 2, null, 2]);
});

test("the digest is the protocol's", async () => {
  const { client, watch } = start();
  const socket = await accept();
  const digest = async () => {
    await confirm(socket);
    await say(socket, { type: "pong" });
    await pass(heartbeat);
    return socket.take().at(-1)?.digest;
  };
  expect(await digest()).toBe("0000000000000000");
  watch("a");
  watch("b");
  expect(await digest()).toBe("f4b46904ca22e480");
  client.unwatch("b");
  expect(await digest()).toBe("ca978112ca1bbdca");
});

test("listeners of one id share a registration, which ends with the last", async () => {
  const { client } = start();
  const heard: string[] = [];
  const stopFirst = client.watch("a", ({ version }) => heard.push(`first ${version}`));
  const socket = await accept();
  await confirm(socket);
  await say(socket, notify({ a: 5 }));
  const stopSecond = client.watch("a", ({ version }) => heard.push(`second ${version}`));
  stopFirst();
  stopFirst();
  await pass();
  await say(socket, notify({ a: 6 }));
  expect(heard).toEqual(["first 5", "second 5", "second 6"]);
  expect(socket.take()).toEqual([]);
  stopSecond();
  expect(await confirm(socket)).toEqual([{ type: "unregister", ids: ["a"] }]);
});

test("a listener that holds a newer version brings the others up to it", async () => {
  const { watch } = start();
  const behind = watch("a", { version: 5 });
  const socket = await accept();
  await confirm(socket);
  const ahead = watch("a", { version: 7 });
  expect(await confirm(socket)).toEqual([{ type: "register", objects: { a: 7 } }]);
  expect([behind, ahead]).toEqual([[7], []]);
});

test("signals are skipped until the last register of their id is answered", async () => {
  const { client, watch } = start();
  watch("a");
  const socket = await accept();
  client.unwatch("a");
  const heard = watch("a", { version: 3 });
  await pass();
  await say(socket, { type: "registered", ids: ["a"] }, notify({ a: 2 }));
  await say(socket, { type: "registered", ids: ["a"] });
  expect(heard).toEqual([]);
  await say(socket, notify({ a: 4 }));
  expect(heard).toEqual([4]);
});

test("a refused id ends its watch, leaves the digest, and spoils no other", async () => {
  const { watch, errors } = start();
  const refusals: string[] = [];
  const onRefused = ({ code }: RoskvaError) => refusals.push(code);
  const heard = watch("a");
  watch("b", { onRefused });
  watch("half a pair \ud800", { onRefused });
  watch("c", { version: 1.5 });
  const socket = await accept();
  await say(socket, { type: "registered", ids: ["a"], refused: { b: "forbidden" } }, notify({ a: 1 }));
  await pass(heartbeat);
  expect(socket.take().slice(1)).toEqual([
    { type: "register", objects: { a: null, b: null } },
    { type: "ping", digest: "ca978112ca1bbdca" },
  ]);
  expect([heard, refusals, errors.map(({ code }) => code)]).toEqual([[1], ["bad_id", "forbidden"], ["bad_request"]]);
});

test("__proto__ and constructor are ordinary ids", async () => {
  const { watch } = start();
  const heard = [watch("__proto__"), watch("constructor")];
  const socket = await accept();
  expect(Object.keys((await confirm(socket))[1]?.objects ?? {})).toEqual(["__proto__", "constructor"]);
  await say(socket, notify(JSON.parse(`{"__proto__": 1, "constructor": 2}`)));
  expect(heard).toEqual([[1], [2]]);
});

test("resend registers all in frames within the limits, with replace on the first only", async () => {
  const { watch } = start();
  for (let i = 0; i < 12_000; i++) watch(`${i}${i % 4 ? "" : "€".repeat(339)}`, { version: i });
  const socket = await accept();
  await confirm(socket);
  await say(socket, { type: "resend" });
  const frames = socket.take();
  expect(frames.map(({ replace }) => replace)).toEqual([true, ...frames.slice(1).map(() => undefined)]);
  const versions = frames.map(({ objects }) => Object.values(objects ?? {}));
  expect(new Set(versions.flat()).size).toBe(12_000);
  expect(Math.max(...versions.map(({ length }) => length))).toBeLessThanOrEqual(10_000);
  expect(Math.max(...frames.map((frame) => Buffer.byteLength(JSON.stringify(frame))))).toBeLessThanOrEqual(1 << 20);
});

test("resend with no ids is one empty register", async () => {
  start();
  const socket = await accept();
  await say(socket, { type: "resend" });
  expect(socket.take().slice(1)).toEqual([{ type: "register", objects: {}, replace: true }]);
});

test("a server with lower limits gets smaller frames", async () => {
  const { watch } = start();
  for (let i = 0; i < 1000; i++) watch(String(i));
  await say(await accept(), { type: "error", code: "limit_exceeded", detail: "" });
  const sizes = (await confirm(await accept())).slice(1).map(({ objects }) => Object.keys(objects ?? {}).length);
  expect(sizes).toEqual([625, 375]);
});

test("a slow listener gets only the latest version, and a failing one is called again", async () => {
  const { client, errors } = start();
  const heard: (number | null)[] = [];
  const slow = later<void>();
  client.watch("a", async ({ version }) => {
    heard.push(version);
    await slow.promise;
    if (heard.length === 2) throw new Error("the read failed");
  });
  const socket = await accept();
  await confirm(socket);
  for (const a of [1, 2, 3]) await say(socket, notify({ a }));
  slow.resolve();
  await pass(5000);
  expect(heard).toEqual([1, 3, 3]);
  expect(errors).toMatchObject([{ code: "listener_failed", cause: { message: "the read failed" } }]);
});
